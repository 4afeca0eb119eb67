"""What DSH's own wording tells us about a block of text."""

import re
from collections.abc import Iterable

from dsh_budget.core.model import Block, Part

OURS = "[dsh-budget:"
LOCAL_ANSWER = "**dsh-budget** (no model call was made)\n\n"
RUNTIME_CONTEXT = "Current runtime context."
GOAL_ROUND = "<goal_round>"
TITLE_REQUEST = "Generate the session title"
COMPACTION_REQUEST = "You are now acting as a compaction engine"
CHECKPOINT = "<compacted-summary>"
PRUNED = "[... tool result middle pruned ...]"
SEARCH_REQUEST = "Perform a web search for the query: "

_CHECKPOINT_EDGES = (CHECKPOINT, "</compacted-summary>")
_REMINDER = "<system-reminder>\n"
_INSTRUCTIONS = re.compile(r"^(?:Additional i|Updated i|I)nstructions from: ", re.MULTILINE)
_CATALOG = re.compile(r"^<available_skills>$", re.MULTILINE)
_RUNTIME = (
    RUNTIME_CONTEXT, GOAL_ROUND, "Time sampled while preparing turn", "The working directory changed from",
    "You are repeating the exact same tool call", "background job ", "Attached image(s) from tool result:",
    "Repeated tool call detected:", "<skill_content", "<goal_complete>", "<goal_blocked>", "[SCHEDULE REMINDER]",
    "[model changed:", "The approval policy changed", "The user switched this session",
)  # fmt: skip
_CHILD_REPORT = re.compile(r"Background subagent \S+|Agent \S+ sent a message: |Team message from ")
_PARENT = re.compile(r'Your parent agent id is "([\w.:-]{1,200})"')
# Older DSH joins a message's blocks, so there the marker follows the task's last word.
_JOINED_PARENT = re.compile(_PARENT.pattern + r"\. Before you finish")
_CWD = re.compile(r'Current working directory: "(.+)"\.|Your working directory is (.+?)\.(?:$| [A-Z])', re.MULTILINE)
_SKILL_ENTRY = re.compile(r"^- `([^`\n]+)`.*(?:\n(?!- `|</available_skills>).*)*\n?", re.MULTILINE)


def classify(blocks: list[Block]) -> None:
    """Set the part of each text block of one user message."""
    unmarked: Part = "user"
    for block in blocks:
        if block.kind != "text":
            continue
        text = block.text
        if text.startswith(_REMINDER):
            block.part, unmarked = _reminder_part(text), "user"
        elif text.startswith(_RUNTIME):
            block.part, unmarked = "runtime", "user"
        elif _CHILD_REPORT.match(text):  # what the child said follows in blocks with no mark of their own
            block.part = unmarked = "team"
        elif _PARENT.match(text):
            block.part, unmarked = "team", "user"
        elif text.startswith(_CHECKPOINT_EDGES) or text.rstrip().endswith(_CHECKPOINT_EDGES):
            block.part, unmarked = "other", "user" if "</compacted-summary>" in text else "other"
        elif text.startswith((COMPACTION_REQUEST, TITLE_REQUEST)):
            block.part = "other"
        elif block.part == "user":
            block.part = unmarked


def _reminder_part(text: str) -> Part:
    instructions, catalog = _INSTRUCTIONS.search(text), _CATALOG.search(text)
    if catalog and not (instructions and instructions.start() < catalog.start()):
        return "skills"
    return "agents" if instructions else "other"


def parent_named_in(blocks: Iterable[Block]) -> str:
    # A fork of a child repeats the child's marker before its own.
    found = (
        _PARENT.match(block.text) if block.part == "team" else _JOINED_PARENT.search(block.text)
        for block in blocks
        if block.part in ("team", "user")
    )
    named = [match[1] for match in found if match]
    return named[-1] if named else ""


def working_directory(system: str, blocks: Iterable[Block]) -> str:
    for text in [*(block.text for block in blocks if _is_runtime_context(block)), system]:
        if match := _CWD.search(text):
            return match[1].replace("\\\\", "\\") if match[1] else match[2]
    return ""


def _is_runtime_context(block: Block) -> bool:
    """Other runtime notices quote commands."""
    return block.part == "runtime" and block.text.startswith(RUNTIME_CONTEXT)


def skill_entries(catalog: str) -> dict[str, str]:
    listing = catalog.partition("<available_skills>")[2].partition("</available_skills>")[0]
    return {match[1]: match[0] for match in _SKILL_ENTRY.finditer(listing)}
