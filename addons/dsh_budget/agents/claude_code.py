"""Claude Code's headers, texts and tools."""

import re
from collections.abc import Mapping
from typing import ClassVar

from dsh_budget.agents.actions import Action, Listing, Role
from dsh_budget.agents.agent import Hints, SideCall, header_id
from dsh_budget.agents.tabled import TabledAgent, numbered_listing
from dsh_budget.wire.jsonio import Fields
from dsh_budget.wire.prompt import Mark, Part, Prompt

_SUBAGENT_HEADER = "x-claude-code-agent-id"
_PARENT_HEADER = "x-claude-code-parent-agent-id"
_WORKSPACE = re.compile(r"^ - Primary working directory: (.+)", re.MULTILINE)
_TITLE_REQUESTS = ("You are naming a coding session", "Generate a short kebab-case name")
_SEARCH_REQUEST = "Perform a web search for the query: "


class ClaudeCode(TabledAgent):
    name = "claude-code"
    title = "Claude Code"
    session_header = "x-claude-code-session-id"
    side_fields = ("metadata", "safeguards")
    read_tool = "Read"
    file_argument = "file_path"
    essential_tools = frozenset(
        {"Read", "Bash", "PowerShell", "Edit", "Write", "AskUserQuestion", "ExitPlanMode", "Skill", "ToolSearch"}
    )
    roles: ClassVar[dict[str, Role]] = {
        "Read": Role.READ,
        "Write": Role.WRITE,
        "*Edit": Role.WRITE,
        "Bash": Role.SHELL,
        "PowerShell": Role.SHELL,
        "Grep": Role.SEARCH,
        "Glob": Role.SEARCH,
        "WebSearch": Role.WEB_SEARCH,
        "WebFetch": Role.WEB_FETCH,
        "Skill": Role.SKILL,
        "ToolSearch": Role.SKILL,  # its result, too, is instructions that must stay whole
        "AskUserQuestion": Role.QUESTION,
        "*PlanMode": Role.PLAN,
        "TodoWrite": Role.PLAN,
        "Agent": Role.DELEGATE,
        "Task*": Role.DELEGATE,
        "SendMessage": Role.DELEGATE,
        "Workflow": Role.DELEGATE,
    }
    injections: ClassVar[dict[str, tuple[Part, Mark]]] = {
        "<system-reminder>\nCodebase and user instructions": ("agents", Mark.NONE),
        "<system-reminder>": ("runtime", Mark.NONE),
        "<task-notification>": ("team", Mark.NONE),
        "<local-command-": ("runtime", Mark.NONE),
        "[Request interrupted": ("runtime", Mark.NONE),
        "Stop hook feedback": ("runtime", Mark.NONE),
        "Output token limit hit": ("runtime", Mark.NONE),
        "The user stepped away": ("runtime", Mark.NONE),
        "This session is being continued": ("other", Mark.CHECKPOINT),
        "CRITICAL: Respond with TEXT ONLY": ("other", Mark.COMPACTION_REQUEST),
    }

    def session_id(self, headers: Mapping[str, str]) -> str:
        return self._id_within_session(headers, _SUBAGENT_HEADER)

    def hints(self, headers: Mapping[str, str], fields: Fields) -> Hints:
        if not header_id(headers, _SUBAGENT_HEADER):
            return Hints(states_origin=True)
        return Hints(states_origin=True, parent=self._id_within_session(headers, _PARENT_HEADER), subagent=True)

    def side_call(self, prompt: Prompt) -> SideCall | None:
        # A system message may follow the request for a summary, so it need not be the last block.
        marks = [block.mark for block in prompt.newest_blocks if block.part != "system"]
        if marks[-1:] == [Mark.COMPACTION_REQUEST]:
            return "compaction"
        if not prompt.tools and any(request in prompt.system for request in _TITLE_REQUESTS):
            return "title"
        return None

    def workspace_named_in(self, prompt: Prompt) -> str:
        # It stands in the system prompt, a system message or a reminder, depending on the version and the model.
        texts = [prompt.system, *(block.text for block in prompt.blocks if block.part in ("system", "runtime"))]
        return next((match[1] for text in texts if (match := _WORKSPACE.search(text))), "")

    def search_query(self, prompt: Prompt) -> str:
        return super().search_query(prompt).removeprefix(_SEARCH_REQUEST)

    def file_shown(self, action: Action, text: str) -> str:
        if self.listing(text):  # only the call names the file
            return action.file
        return ""

    def listing(self, text: str) -> Listing | None:
        return numbered_listing("", "", text, "\t")

    def _id_within_session(self, headers: Mapping[str, str], header: str) -> str:
        """A subagent sends its session's id, but has a history of its own and so needs a session of its own."""
        session = super().session_id(headers)
        subagent = header_id(headers, header)
        if session and subagent:
            return f"{subagent}.{session}"
        return session
