"""What is stored about a session."""

from msgspec import Struct

from dsh_budget.config.schema import Currency, Gates
from dsh_budget.counting.cache import CachedPrompt
from dsh_budget.gates.decision import ToolChoice


class Position(Struct, frozen=True):
    """Where the last step stood."""

    turn: int = 0
    step: int = 0
    tip: bytes = b""
    allowance: str = "0"  # names the message that last renewed the `perTurn` allowance
    answers: int = 0  # in its history
    last_answer: bytes = b""
    unanswered: tuple[bytes, ...] = ()  # hashes of the texts after that answer


class State(Struct, frozen=True, kw_only=True):
    id: str
    agent: str
    rules: str
    currency: Currency  # of its rows, so that its totals never mix two
    root: str
    lead: str  # the session whose turn this one's spending counts to
    parent: str | None = None
    subagent: bool = False
    workspace: str = ""
    window: int = 0
    gates: Gates = Gates()
    late_tool_models: tuple[str, ...] = ()
    tools: ToolChoice = ToolChoice()
    position: Position = Position()


class Carryover(Struct, frozen=True):
    """What one step's accounting hands to the next."""

    received: CachedPrompt = CachedPrompt()  # the cache as it would be without us
    sent: CachedPrompt = CachedPrompt()
    effort: str = ""


class StoredSession(Struct, frozen=True):
    revision: str  # changes with every save, so a proxy can tell that another has served the session since
    active: float
    state: State
