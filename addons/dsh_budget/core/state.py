"""What is stored about a session so that every later request is treated as the earlier ones were."""

from typing import Any

from msgspec import Struct, field

from dsh_budget.config.schema import FULL_MODE, Gates


class Decision(Struct, frozen=True, omit_defaults=True):
    """What to do with one block, made when it first appears. A block without one is sent whole."""

    gate: str = ""
    reason: str = ""
    text: str | None = None  # sent in the block's place
    needs: tuple[str, ...] = ()  # keys of earlier blocks that the text points at
    files: tuple[str, ...] = ()  # files that the text points at
    hides: tuple[tuple[int, int], ...] = ()  # line ranges of a file that the text leaves out
    succeeds: bool = False  # the text answers a call that DSH could only fail
    fetch: bool = False  # the block exists only to get back something that we left out
    adds: tuple[str, ...] = ()  # tools announced right after the block


class OwnTool(Struct, frozen=True):
    """A tool that we offer, kept word for word so that an upgrade cannot change a running session's prompt."""

    name: str
    description: str
    schema: dict[str, Any]


class State(Struct):
    id: str
    rules: str
    gates: Gates = field(default_factory=Gates)
    parent: str | None = None
    root: str = ""
    lead: str = ""  # the session whose turn this one's spending counts to
    currency: str = "USD"  # of its rows, so that its totals never mix two
    subagent: bool = False
    workspace: str = ""
    window: int = 0
    # The tool list
    mode: str = ""  # empty until chosen
    late_tool_models: tuple[str, ...] = ()
    tools_settled: bool = False
    loader: OwnTool | None = None
    read_many: OwnTool | None = None
    loaded: tuple[str, ...] = ()
    all_loaded: bool = False
    # The last step
    turn: int = 0
    step: int = 0
    tip: bytes = b""
    allowance: str = ""  # names the message that last renewed the `perTurn` allowance
    answers: int = 0  # in its history
    last_answer: bytes = b""
    unanswered: tuple[bytes, ...] = ()  # hashes of the texts after that answer

    @property
    def allowance_name(self) -> str:
        return self.allowance or str(max(self.turn, 1))  # format 1 went by the turn's number

    def leave_tools_alone(self) -> None:
        self.mode, self.tools_settled = FULL_MODE, True
        self.loader = self.read_many = None
