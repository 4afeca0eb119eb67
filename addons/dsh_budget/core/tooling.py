"""What we know of DSH's tools: their names, their arguments and the shape of their results."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

READ = "read"
READERS = frozenset({READ, "str_replace_editor"})
SHELLS = frozenset({"bash", "pwsh"})
WRITERS = frozenset({"write", "edit", "str_replace_editor"})
EXIT_STATUS = re.compile(r"\[(?:exit code: |timed out after|still running after|killed by|status: )")

_SPILLED = re.compile(
    r"Full \w+ result stored at: |(?:truncated|dropped)[^\n\]]{0,60}full output: |full output: [^\n\]]{0,300}dsh-"
)
_ENVELOPE = re.compile(r"<path>([^\n]*)</path>\n<type>file</type>\n<content>\n")
_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s'"<>;|&()]+)""")
_FILE_PRINTERS = frozenset(
    {"cat", "bat", "head", "tail", "sed", "awk", "nl", "less", "more", "tac", "type", "get-content", "gc"}
)


@dataclass(frozen=True, slots=True)
class Listing:
    """A `read` result taken apart. Joining the pieces with newlines gives it back."""

    path: str
    header: str
    lines: list[str]  # each "N: text"
    footer: str


def read_path(text: str) -> str:
    match = _ENVELOPE.match(text)
    return match[1] if match else ""


def listing(text: str) -> Listing | None:
    match = _ENVELOPE.match(text)
    if not match:
        return None
    body, gap, footer = text[match.end() :].rpartition("\n\n")
    lines = body.split("\n")
    first = line_number(lines[0])
    if not (gap and first.isdecimal() and len(first) < 10):
        return None
    if not all(line.startswith(f"{number}:") for number, line in enumerate(lines, int(first))):
        return None
    return Listing(match[1], match[0][:-1], lines, "\n" + footer)


def line_number(line: str) -> str:
    return line.partition(":")[0]


def is_spilled(text: str) -> bool:
    """Whether DSH has already cut this result and pointed at a file of its own."""
    return _SPILLED.search(text) is not None


def words(command: str) -> list[str]:
    return [match[1] or match[2] or match[3] or "" for match in _WORD.finditer(command)]


def pipelines(command: str) -> list[list[list[str]]]:
    """A shell command as pipelines of stages of words. Rough: it informs choices that err on the safe side."""
    plain = re.sub(r"\d?>&\d|\d?> ?/dev/null", " ", command)
    return [
        [stage for part in pipeline.split("|") if (stage := words(part))]
        for pipeline in re.split(r"&&|\|\||[;\n]", plain)
    ]


def program(stage: list[str]) -> str:
    return PurePosixPath(stage[0].replace("\\", "/")).name.lower().removesuffix(".exe")


def file_read_by(arguments: dict[str, Any]) -> str:
    """The file that a shell call prints, if that is what it does. A guess, which may be any part of the command."""
    command = str(arguments.get("command", ""))
    if re.search(r"<<|(?<![\d&])>(?! ?/dev/null)", command):
        return ""
    for first, *_ in filter(None, pipelines(command)):
        operands = [word for word in first[1:] if not word.startswith("-") and not word.isdecimal()]
        files = operands[1:] if program(first) in ("sed", "awk") else operands
        if program(first) in _FILE_PRINTERS and files and not {"-i", "-e", "-v"} & set(first):
            return files[-1] if len(files[-1]) < 260 else ""
    return ""


def source_of(tool: str) -> str:
    """Where a tool comes from: `mcp:<server>`, `plugin:<family>` or `built-in`."""
    if tool.startswith("mcp__"):
        return "mcp:" + tool.split("__")[1]
    if tool in ("load_tools", "read_many"):
        return "dsh-budget"
    if tool in BUILT_IN or tool.startswith(_BUILT_IN_FAMILIES):
        return "built-in"
    nouns = [word for word in re.split(r"[_-]+", tool) if word and word not in VERBS]
    return "plugin:" + (nouns[0] if nouns else tool)


VERBS = frozenset({"get", "set", "list", "create", "update", "delete", "add", "reset", "read", "write", "to", "or"})
BUILT_IN = frozenset({
    READ, *SHELLS, *WRITERS, "read_image", "glob", "grep", "skill", "todo_write", "web_fetch", "web_search",
    "subagent", "subagent_fork", "send_message", "list_agents", "interrupt_agent", "wait_agent", "spawn_teammate",
    "list_subagent_models", "ask_user_question", "exit_plan_mode", "create_goal", "get_goal", "update_goal",
    "workflow", "ralph", "working_directory", "create_worktree", "present", "load_workspace_dependencies",
    "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource",
})  # fmt: skip
_BUILT_IN_FAMILIES = ("job_", "schedule_", "session_", "terminal_", "team_task_", "cordis_", "plugin_")
