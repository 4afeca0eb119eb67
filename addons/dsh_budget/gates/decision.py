"""What gates decide, in the form that is stored, so that every later request is treated as the earlier ones were."""

from typing import Any

from msgspec import Struct

from dsh_budget.phrases import SILENCE, Phrase


class Decision(Struct, frozen=True, omit_defaults=True):
    """What to do with one block, made when it first appears. A block without one is sent whole."""

    gate: str = ""
    reason: Phrase = SILENCE
    text: str | None = None  # sent in the block's place
    needs: tuple[str, ...] = ()  # keys of earlier blocks that the text points at
    files: tuple[str, ...] = ()  # files that the text points at
    hides: tuple[tuple[int, int], ...] = ()  # line ranges of a file that the text leaves out
    succeeds: bool = False  # the text answers a call that the client could only fail
    fetch: bool = False  # the block exists only to get back something that we left out
    loads: tuple[str, ...] = ()  # hidden tools that the block asks for
    adds: tuple[str, ...] = ()  # tools announced right after the block
    remark: str = ""  # a message of ours that follows the block
    about: tuple[str, ...] = ()  # the hidden tools that the remark tells of


class OwnTool(Struct, frozen=True):
    """A tool that a gate offers, kept word for word so that an upgrade cannot change a running session's prompt."""

    gate: str
    name: str
    description: str
    schema: dict[str, Any]
    stands_for_hidden: bool = False  # it goes once they are all back in the list
    announced: bool = False  # in the history, because the list was in the cache before it


class Learned(Struct, frozen=True):
    """What recent sessions called, as it stood when this one began."""

    groups: tuple[str, ...] = ()  # MCP servers, and the names of other tools
    in_workspace: bool = False  # else the workspace had no history, and all recent sessions stand in


class ToolChoice(Struct, frozen=True):
    """How a session's tool list differs from its client's."""

    settled: bool = False  # from then on, only what keeps the prefix, or is asked for, may change
    mode: str = ""
    learned: Learned = Learned()
    shown: tuple[str, ...] | None = None  # left in when they first appeared; None if that was never recorded
    hidden: tuple[str, ...] = ()  # those on offer now, loaded since or not
    unlisted: tuple[str, ...] = ()  # hidden after the description of the tool that loads them was sent
    loaded: tuple[str, ...] = ()
    all_loaded: bool = False
    added: tuple[OwnTool, ...] = ()

    @property
    def unloaded(self) -> list[str]:
        loaded = set(self.loaded)
        return [name for name in self.hidden if name not in loaded]

    @property
    def own_announced(self) -> tuple[str, ...]:
        return tuple(tool.name for tool in self.added if tool.announced)

    def added_by(self, gate: str) -> OwnTool | None:
        return next((tool for tool in self.added if tool.gate == gate), None)


TOOL_LIST = "toolset"  # what hiding tools saves, and loading them costs, is booked to this
WHOLE = Decision()
CLIENTS_TOOLS = ToolChoice(settled=True)
