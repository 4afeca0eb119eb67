"""DSH's headers, texts, calls and results, read by the tables in `wording` and `tools`."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress

from dsh_budget.agents.actions import ASKING, Action, Listing, Role
from dsh_budget.agents.agent import Agent, Hints
from dsh_budget.agents.dsh import session_log, tools, wording
from dsh_budget.markers import SESSION_HEADER
from dsh_budget.phrases import SILENCE, Notice, Phrase
from dsh_budget.wire import jsonio
from dsh_budget.wire.jsonio import MISSHAPEN, Fields, Json
from dsh_budget.wire.prompt import Block, Mark, Message, Part, Prompt, arguments

_DEFAULT_MAX_TOKENS = 256_000
_COMPACTION_RESERVE = 65_536
_COMPACTION_SHARE = 0.8


class Dsh(Agent):
    name = "dsh"
    title = "DSH"
    session_header = wording.SESSION_HEADER
    side_fields = ("dsh_",)
    roles = tools.ROLES
    read_tool = tools.READ
    goal_tools = tools.GOAL_TOOLS
    essential_tools = tools.ESSENTIAL

    def is_named_in(self, headers: Mapping[str, str]) -> bool:
        return super().is_named_in(headers) or headers.get("user-agent", "").startswith(wording.USER_AGENT)

    def session_id(self, headers: Mapping[str, str]) -> str:
        """DSH names the session only to DeepSeek. For other providers our plugin does."""
        return super().session_id(headers) or super().session_id({self.session_header: headers.get(SESSION_HEADER, "")})

    def wrote(self, content: bytes) -> bool:
        return any(signature in content for signature in wording.SIGNATURES)

    def waits_on_comments(self, headers: Mapping[str, str]) -> bool:
        """DSH's DeepSeek client does, which sends this header. Its other clients are not known to."""
        return self.session_header in headers

    def hints(self, headers: Mapping[str, str], fields: Fields) -> Hints:
        hints = Hints(compacting=headers.get(wording.COMPACTION_HEADER) == "1")
        version = wording.VERSION.search(headers.get("user-agent", ""))
        if version and tuple(map(int, version.groups())) > wording.NEWEST_TESTED:
            tested = ".".join(map(str, wording.NEWEST_TESTED))
            hints.notice = Notice.UNTESTED_VERSION(version=".".join(version.groups()), tested=tested)
        with suppress(*MISSHAPEN):  # the log is optional: the prompt itself says nearly as much
            session_log.read_into(hints, fields[wording.SESSION_LOG_FIELD])
        return hints

    def parent_named_in(self, prompt: Prompt) -> str | None:
        patterns = {"team": wording.PARENT.match, "user": wording.JOINED_PARENT.search}
        for block in reversed(prompt.blocks):  # a fork of a child repeats the child's marker before its own
            if block.part in patterns and (match := patterns[block.part](block.text)):
                return match[1]
        return None

    def workspace_named_in(self, prompt: Prompt) -> str:
        for block in prompt.blocks:
            if block.mark is Mark.CONTEXT and (match := wording.CONTEXT_WORKSPACE.search(block.text)):
                return match[1].replace("\\\\", "\\")
        if match := wording.SYSTEM_WORKSPACE.search(prompt.system):
            return match[1]
        return ""

    def search_query(self, prompt: Prompt) -> str:
        return super().search_query(prompt).removeprefix(wording.SEARCH_REQUEST)

    def call_reviewed_in(self, prompt: Prompt) -> tuple[str, Json] | None:
        text = "".join(block.text for block in prompt.newest_blocks)
        if prompt.tools or not text.startswith(wording.REVIEW_REQUEST) or wording.REVIEWED_CALL not in text:
            return None
        action = arguments(text.rpartition(wording.REVIEWED_CALL)[2]) or {}
        return str(action.get("name")), action.get("arguments", {})

    def context_room(self, window: int, max_tokens: int) -> int:
        room = int(window * _COMPACTION_SHARE)
        before_output = window - (max_tokens or _DEFAULT_MAX_TOKENS) - _COMPACTION_RESERVE
        if before_output > 0:
            return min(room, before_output)
        return room

    def label(self, message: Message) -> None:
        if message.role != "user":
            return
        unmarked: Part = "user"
        for block in message.blocks:
            if block.kind == "text":
                unmarked = _label(block, unmarked)

    def skills_in(self, catalog: Block) -> dict[str, str]:
        listing = wording.SKILL_LISTING.search(catalog.text)
        if listing is None:
            return {}
        return {match[1]: match[0] for match in wording.SKILL_ENTRY.finditer(listing[1])}

    def action(self, tool: str, given: Json) -> Action:
        role = self.role_of(tool)
        if _text(given, "job_id").startswith("subagent"):
            role = Role.DELEGATE
        asks: list[object] = []
        if role in ASKING:
            asks = [given[name] for name in tools.ASKS if given.get(name)][:1]
        if asks and isinstance(asks[0], list):
            asks = asks[0]
        return Action(
            role,
            file=_text(given, *tools.FILE),
            command=_text(given, "command") * (role is Role.SHELL),
            folder=_text(given, "workdir"),
            subject=_text(given, *tools.SUBJECT),
            windowed=any(given.get(name) is not None for name in tools.WINDOW),
            quoted=_text(given, *tools.QUOTED),
            skill=_text(given, "name") * (role is Role.SKILL),
            asks=tuple(map(str, asks)),
            essence=tool + jsonio.encode(given | dict.fromkeys(tools.REMARKS), order="sorted").decode(),
        )

    def is_built_in(self, tool: str) -> bool:
        return tool in tools.BUILT_IN or tool.startswith(tools.BUILT_IN_FAMILIES)

    def beyond_gates(self, offered: Collection[str], answers: int) -> Phrase:
        if set(offered) == {tools.RUN_CODE}:
            return Notice.PTC_MODE()
        # Not at once: some presets start with the same few tools, and have the rest a step later.
        if answers and offered and tools.MINIMAL.issuperset(offered):
            return Notice.MINIMAL_PROFILE()
        return SILENCE

    def read_call(self, file: str, first: int | None, count: int | None) -> Json:
        given = {"file_path": file, "offset": first, "limit": count}
        return {name: value for name, value in given.items() if value is not None}

    def path_read(self, text: str) -> str:
        if match := wording.READ_HEADER.match(text):
            return match[1]
        return ""

    def listing(self, text: str) -> Listing | None:
        match = wording.READ_HEADER.match(text)
        if not match:
            return None
        body, gap, footer = text[match.end() :].rpartition("\n\n")
        lines = body.split("\n")
        first = lines[0].partition(":")[0]
        if not (gap and first.isdecimal() and len(first) < 10):
            return None
        if not all(line.startswith(f"{number}:") for number, line in enumerate(lines, int(first))):
            return None
        texts = [line.partition(": ")[2] for line in lines]
        return Listing(match[1], match[0][:-1], lines, "\n" + footer, int(first), texts)

    def has_failed(self, result: Block) -> bool:
        return result.is_error or result.text.startswith(wording.ERROR)  # Chat Completions has no flag

    def is_exit_status(self, line: str) -> bool:
        return wording.EXIT_STATUS.match(line) is not None

    def starts_errors(self, line: str) -> bool:
        return line.rstrip() == wording.STDERR

    def spill_files(self, text: str) -> list[str]:
        if not any(hint in text for hint in wording.SPILL_HINTS):
            return []
        found = [each for pattern in wording.SPILLS for each in pattern.findall(text)[-2:]]
        return [file for each in found for file in each.split(", ")]

    def is_pruned(self, text: str) -> bool:
        return wording.PRUNED in text

    def matches_by_file(self, text: str) -> dict[str, int]:
        if not text.startswith(wording.GREP_HEADER):
            return {}
        matches: Counter[str] = Counter()
        file = ""
        for line in text.split("\n")[1:]:
            if wording.GREP_MATCH.match(line):
                matches[file] += 1
            elif line:
                file = line
        return matches


def _text(given: Json, *names: str) -> str:
    return next((given[name] for name in names if isinstance(given.get(name), str)), "")


def _label(block: Block, unmarked: Part) -> Part:
    """Returns the part of any unmarked text that follows."""
    text = block.text
    edges = (wording.CHECKPOINT_START, wording.CHECKPOINT_END)
    if start := next(filter(text.startswith, wording.INJECTIONS), None):
        block.part, block.mark = wording.INJECTIONS[start]
    elif text.startswith(wording.NOTICES):
        block.part = "runtime"
    elif text.startswith(wording.REMINDER):
        block.part = _reminder_part(text)
    elif wording.PARENT.match(text):
        block.part = "team"
    elif wording.CHILD_REPORT.match(text):
        block.part = "team"
        return "team"  # what the child said follows in blocks with no mark of their own
    elif text.startswith(edges) or text.rstrip().endswith(edges):
        block.part = "other"
        block.mark = Mark.CHECKPOINT
        if wording.CHECKPOINT_END not in text:
            return "other"
    else:
        if block.part == "user":
            block.part = unmarked
        return unmarked
    return "user"


def _reminder_part(text: str) -> Part:
    instructions = wording.INSTRUCTIONS.search(text)
    catalog = wording.SKILL_CATALOG.search(text)
    if catalog and not (instructions and instructions.start() < catalog.start()):
        return "skills"
    if instructions:
        return "agents"
    return "other"
