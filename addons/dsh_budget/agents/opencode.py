"""opencode's headers, texts and tools."""

import re
from collections.abc import Mapping
from typing import ClassVar

from dsh_budget.agents.actions import Listing, Role
from dsh_budget.agents.agent import Hints, SideCall, header_id
from dsh_budget.agents.tabled import TabledAgent, numbered_listing
from dsh_budget.wire.jsonio import Fields
from dsh_budget.wire.prompt import Mark, Part, Prompt

_PARENT_HEADER = "x-parent-session-id"
_WORKSPACE = re.compile(r"<env>\n *Working directory: (.+)")
_READ_HEADER = re.compile(r"<path>(.+)</path>\n<type>file</type>\n<content>(?=\n)")
_SIDE_CALLS: dict[str, SideCall] = {
    "You are a title generator": "title",
    "You are a context summarization agent": "compaction",
}


class Opencode(TabledAgent):
    name = "opencode"
    title = "opencode"
    session_header = "x-session-id"
    read_tool = "read"
    file_argument = "filePath"
    essential_tools = frozenset({"read", "bash", "edit", "write", "apply_patch", "question", "plan_exit", "skill"})
    roles: ClassVar[dict[str, Role]] = {
        "read": Role.READ,
        "write": Role.WRITE,
        "edit": Role.WRITE,
        "apply_patch": Role.WRITE,
        "bash": Role.SHELL,
        "grep": Role.SEARCH,
        "glob": Role.SEARCH,
        "websearch": Role.WEB_SEARCH,
        "webfetch": Role.WEB_FETCH,
        "skill": Role.SKILL,
        "question": Role.QUESTION,
        "todowrite": Role.PLAN,
        "plan_exit": Role.PLAN,
        "task": Role.DELEGATE,
    }
    injections: ClassVar[dict[str, tuple[Part, Mark]]] = {
        "<system-reminder>": ("runtime", Mark.NONE),
        "<task id=": ("team", Mark.NONE),
        "Continue if you have next steps": ("runtime", Mark.NONE),
        "The previous request exceeded": ("runtime", Mark.NONE),
        "What did we do so far?": ("other", Mark.CHECKPOINT),  # it stands before a summary
    }

    def is_named_in(self, headers: Mapping[str, str]) -> bool:
        # Other clients use a header of that name too.
        return headers.get("user-agent", "").startswith("opencode/") or self.session_id(headers).startswith("ses_")

    def hints(self, headers: Mapping[str, str], fields: Fields) -> Hints:
        parent = header_id(headers, _PARENT_HEADER)
        return Hints(states_origin=True, parent=parent or None, subagent=bool(parent))

    def side_call(self, prompt: Prompt) -> SideCall | None:
        return next((kind for start, kind in _SIDE_CALLS.items() if prompt.system.startswith(start)), None)

    def workspace_named_in(self, prompt: Prompt) -> str:
        if match := _WORKSPACE.search(prompt.system):
            return match[1]
        return ""

    def is_built_in(self, tool: str) -> bool:
        return tool in self.roles  # nothing in the name of an MCP server's tool says that it is one

    def path_read(self, text: str) -> str:
        if match := _READ_HEADER.match(text):
            return match[1]
        return ""

    def listing(self, text: str) -> Listing | None:
        if match := _READ_HEADER.match(text):
            return numbered_listing(match[1], match[0], text[match.end() + 1 :], ": ")
        return None
