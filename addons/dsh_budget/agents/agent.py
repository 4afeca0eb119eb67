"""What the rest of the code may ask about a client. This base class is also the agent for clients we do not know."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import ClassVar, Literal

from dsh_budget.agents.actions import Action, Listing, Role
from dsh_budget.phrases import SILENCE, Phrase
from dsh_budget.wire.jsonio import Fields, Json
from dsh_budget.wire.prompt import Block, Message, Prompt

Author = Literal["person", "goal", "client"]
SideCall = Literal["title", "compaction"]


@dataclass(slots=True)
class Hints:
    """What a client says of a request, beside the prompt."""

    compacting: bool = False
    states_origin: bool = False  # if so, it has no parent unless `parent` says so
    parent: str | None = None
    subagent: bool = False
    workspace: str = ""
    position: tuple[int, int] | None = None  # turn and step
    window: int = 0
    authors: dict[str, Author] = field(default_factory=dict)  # by text
    typed: frozenset[str] = frozenset()  # the texts of the last message that the person sent
    notice: Phrase = SILENCE  # to tell the person once


def header_id(headers: Mapping[str, str], name: str) -> str:
    """An id that a header gives, in a form that can be stored."""
    return headers.get(name, "")[:200].encode(errors="replace").decode()


class Agent:
    name: ClassVar[str] = "generic"
    title: ClassVar[str] = "the client"
    session_header: ClassVar[str] = ""
    side_fields: ClassVar[tuple[str, ...]] = ()  # the starts of the names of body fields that are not prompt
    roles: ClassVar[dict[str, Role]] = {}  # by tool name, which may hold `*`
    read_tool: ClassVar[str] = ""  # opens an offloaded file
    goal_tools: ClassVar[tuple[str, ...]] = ()  # without which a goal could never end
    essential_tools: ClassVar[frozenset[str]] = frozenset()

    def __init__(self) -> None:
        self._roles_found: dict[str, Role] = {}

    # Who is calling

    def is_named_in(self, headers: Mapping[str, str]) -> bool:
        return bool(self.session_id(headers))

    def waits_on_comments(self, headers: Mapping[str, str]) -> bool:
        """Whether a stream of nothing but comments keeps this call open for as long as we like."""
        return False

    def wrote(self, content: bytes) -> bool:
        return False

    def session_id(self, headers: Mapping[str, str]) -> str:
        if not self.session_header:
            return ""
        return header_id(headers, self.session_header)

    def hints(self, headers: Mapping[str, str], fields: Fields) -> Hints:
        return Hints()

    def side_call(self, prompt: Prompt) -> SideCall | None:
        """What a call is for, where the marks of its blocks are not enough to tell."""
        return None

    def parent_named_in(self, prompt: Prompt) -> str | None:
        return None

    def workspace_named_in(self, prompt: Prompt) -> str:
        return ""

    def search_query(self, prompt: Prompt) -> str:
        return "".join(block.text for block in prompt.newest_blocks)

    def call_reviewed_in(self, prompt: Prompt) -> tuple[str, Json] | None:
        """The tool and arguments, if this prompt asks whether a call that the model made may run."""
        return None

    def context_room(self, window: int, max_tokens: int) -> int:
        """The prompt size at which the client compacts, or else fails."""
        return window

    # What its messages mean

    def label(self, message: Message) -> None:
        """Set the part and the mark of each block that the client wrote, rather than the person."""

    def skills_in(self, catalog: Block) -> dict[str, str]:
        """Each skill's entry, by name."""
        return {}

    # What its tools do

    @property
    def knows_tools(self) -> bool:
        return bool(self.roles)

    def role_of(self, tool: str) -> Role:
        if tool not in self._roles_found:
            if len(self._roles_found) > 10_000:
                self._roles_found.clear()
            self._roles_found[tool] = self._find_role(tool)
        return self._roles_found[tool]

    def action(self, tool: str, given: Json) -> Action:
        return Action(self.role_of(tool))

    def server_of(self, tool: str) -> tuple[str, str]:
        """The MCP server that a tool comes from, if any, and its name there."""
        if not tool.startswith("mcp__"):
            return "", tool
        server, _, short = tool.removeprefix("mcp__").partition("__")
        return server, short or tool

    def is_built_in(self, tool: str) -> bool:
        return not self.server_of(tool)[0]

    def beyond_gates(self, offered: Collection[str], answers: int) -> Phrase:
        """Says why, if a session that has these tools after so many answers is in a mode that gates cannot help."""
        return SILENCE

    def read_call(self, file: str, first: int | None, count: int | None) -> Json:
        """The arguments with which `read_tool` shows these lines."""
        return {}

    # What their results mean

    def path_read(self, text: str) -> str:
        return ""

    def file_shown(self, action: Action, text: str) -> str:
        """The file that this call of the read tool showed, if it showed one."""
        return self.path_read(text)

    def listing(self, text: str) -> Listing | None:
        return None

    def has_failed(self, result: Block) -> bool:
        return result.is_error

    def is_exit_status(self, line: str) -> bool:
        return False

    def starts_errors(self, line: str) -> bool:
        """Whether the client put this line between a command's output and its error stream."""
        return False

    def spill_files(self, text: str) -> list[str]:
        """If the client has cut this result itself, the files where it put more of it; the most complete first."""
        return []

    def is_pruned(self, text: str) -> bool:
        """Whether the client has cut the middle out of this result, for room."""
        return False

    def matches_by_file(self, text: str) -> dict[str, int]:
        """If this is the result of the client's own search tool."""
        return {}

    def _find_role(self, tool: str) -> Role:
        if self.server_of(tool)[0]:
            return Role.SERVER
        return next((role for pattern, role in self.roles.items() if fnmatchcase(tool, pattern)), Role.UNKNOWN)
