"""What a gate is: a name, a switch, and any of five hooks. Each hook is given a Context and returns a value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from dsh_budget.agents.agent import Agent
from dsh_budget.config.schema import Gates, Mode
from dsh_budget.gates.decision import Decision, ToolChoice
from dsh_budget.gates.view import Entry, View
from dsh_budget.phrases import Phrase
from dsh_budget.wire.dialect import Expansion
from dsh_budget.wire.prompt import Prompt


@dataclass(slots=True)
class Context:
    settings: Gates  # those that the session began with
    stock_mode: Mode  # the toolset mode that we ship
    agent: Agent
    prompt: Prompt  # as the client sent it
    view: View  # everything before the block at hand
    tools: ToolChoice
    workspace: str
    folder: str  # where offloaded files go
    exclude_tools: tuple[str, ...]
    exclude_paths: tuple[str, ...]
    can_read_files: bool  # the request holds a tool that can follow a pointer
    can_write_files: bool
    can_store: bool  # if not, a decision to leave something out might be forgotten
    can_expand: bool  # a call in the response can be turned into others
    can_announce: bool  # a tool can be added without touching the prefix
    command: str  # what the person typed for us, if anything
    hidden_calls: list[str]  # the hidden tools that the last answer called
    warn: Callable[[Phrase], None]
    explain: Callable[[tuple[str, ...], Phrase], None]  # why these tools were hidden, or left in


@dataclass(frozen=True)
class Revision:
    """Tools to load, or a remark to add. Unless tools can be announced, a load costs a miss, booked to its gate."""

    loads: tuple[str, ...] = ()
    load_all: bool = False  # from the next step on
    remark: Decision | None = None  # goes after the newest message, so it costs no miss


class Gate:
    name: ClassVar[str]  # in rows and reports
    needs_to_know_tools: ClassVar[bool] = True  # if so, it does not run for a client whose tools we do not know

    def is_on(self, settings: Gates) -> bool:
        raise NotImplementedError

    def on_tools(self, context: Context) -> ToolChoice:
        """The tool list, at every request that has one."""
        return context.tools

    def on_own_call(self, entry: Entry, context: Context) -> Decision | None:
        """The result of a call to a tool that this gate added."""
        return None

    def on_block(self, entry: Entry, context: Context) -> Decision | None:
        """A new block. A decision without text leaves it to the next gate, and says why."""
        return None

    def on_history(self, context: Context) -> Revision | None:
        """The whole conversation, once every new block is decided."""
        return None

    def on_response(self, context: Context) -> Expansion | None:
        """What to change in the response to this step."""
        return None
