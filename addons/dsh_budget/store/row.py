"""A ledger row: one attempt. It holds counts, hashes and names, never prompt text."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from dsh_budget.config.providers import DEEPSEEK
from dsh_budget.config.schema import Currency
from dsh_budget.phrases import SILENCE, Phrase
from dsh_budget.wire.prompt import PARTS, digest
from dsh_budget.wire.reply import Usage

Kind = Literal["step", "title", "compaction", "search", "other"]
Counting = Literal["exact", "estimated", "none"]
Status = Literal["ok", "error", "aborted", "denied", "local"]
Catalog = dict[str, int]  # tokens by tool or skill name

ANONYMOUS = "anon-"  # starts the name of a session whose client gave none
FETCH_BACK = "fetchback"  # stands beside the gates in `saved_cost_by_gate`
MAX_DRIFT = 0.05  # between counted and billed prompts, for a row to be verified


class Note(Struct):
    """What happened to one block at this step."""

    part: str
    hash: str
    received_tokens: int
    sent_tokens: int
    tool: str = ""
    path: str = ""  # the file that a read showed; for a shell command, only a hash of its name
    gate: str = ""
    reason: Phrase = SILENCE
    changed: bool = False
    new: bool = True  # false on a retry, and if revised
    revised: bool = False  # an older block, decided again at this step
    repeat: bool = False
    fetch: bool = False
    file: str = ""
    key: str = ""  # a hash of the key of its decision


def fingerprint(text: str) -> str:
    """Stands in the ledger for text that must not."""
    if not text:
        return ""
    return "#" + digest(text.encode()).hex()[:16]


class Miss(Struct):
    """A request that did not extend the one before, or that the cache did not serve."""

    by: str  # "client", "provider", or the gate or setting that asked for it
    section: str
    block: int | None = None  # counted from the system prompt, 0, and the tool table, 1
    tokens: int = 0
    cost: float | None = None

    @property
    def is_ours(self) -> bool:
        return self.by not in ("client", "provider")


class PerMillion(Struct):
    hit: float
    miss: float
    output: float


class Row(Struct, kw_only=True):
    id: int = 0
    time: datetime
    session: str
    parent_session: str | None = None
    root_session: str = ""
    turn: int = 0
    step: int = 0
    model: str = ""
    priced_as: str = ""
    effort: str = ""
    provider: str = DEEPSEEK.name
    agent: str = "dsh"
    rules: str = ""
    kind: Kind = "other"
    status: Status = "aborted"  # what an attempt stays if the proxy dies during it
    http_status: int | None = None
    forwarded: bool = True
    counting: Counting = "none"
    received_tokens: int = 0
    sent_tokens: int = 0
    parts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(PARTS, 0))
    saved: dict[str, int] = {}
    usage: Usage | None = None
    cost: float | None = None
    estimated_usage: Usage | None = None
    estimated_cost: float | None = None
    currency: Currency = "USD"
    price: PerMillion | None = None
    at_list_price: bool = False
    saved_cost: float | None = None
    saved_cost_by_gate: dict[str, float] = {}
    verified: bool | None = None
    fetchback_tokens: int = 0
    estimated_output: int | None = None
    room: int = 0
    cache_miss: Miss | None = None
    calls: list[str] = []
    skills_used: list[str] = []
    hidden_tools: int = 0
    hidden_calls: list[str] = []
    idle: dict[str, int] = {}
    tool_table: str = ""
    sent_tool_table: str = ""
    skill_catalog: str = ""
    workspace: str = ""
    note: Phrase = SILENCE
    blocks: list[Note] = []

    @property
    def prompt_tokens(self) -> int:
        """As charged: what was reported, and what was estimated."""
        return sum(each.prompt for each in (self.usage, self.estimated_usage) if each)

    @property
    def billed(self) -> bool:
        """Whether the model got this prompt."""
        return self.forwarded and bool(self.status in ("ok", "aborted") or self.usage or self.estimated_usage)


class Alert(Struct):
    time: datetime
    session: str
    kind: str
    text: Phrase
