"""One call to the model, from its arrival to its row."""

import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime

from dsh_budget.config.limits import LimitsInForce
from dsh_budget.config.prices import Price, price_at
from dsh_budget.config.rulebook import Rulebook
from dsh_budget.config.schema import Rules
from dsh_budget.core.account import Account, Measured
from dsh_budget.core.budget import Charge, Scope
from dsh_budget.core.dialects import Api
from dsh_budget.core.dialects.base import Expansion
from dsh_budget.core.plan import Plan
from dsh_budget.core.row import Row
from dsh_budget.proxy.registry import Live


@dataclass(frozen=True)
class Incoming:
    api: Api
    content: bytes  # as it came
    session: str
    compacting: bool
    book: Rulebook | None  # chosen by a URL prefix
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    encoding: str = ""


@dataclass(frozen=True)
class Answer:
    """A response of our own."""

    status: int
    content: bytes
    content_type: str = "application/json"


@dataclass(frozen=True)
class Outcome:
    http_status: int | None = None
    content: bytes = b""
    streamed: bool = False
    problem: str = ""
    forwarded: bool = True  # false if the request never left
    answered: bool = True  # false if no response began


@dataclass
class Attempt:
    api: Api
    book: Rulebook  # picks the gates, if this starts a session
    rules: Rules
    in_force: LimitsInForce
    row: Row
    scope: Scope
    placed: bool = True  # false if we could not read whose budget it draws on
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    live: Live | None = None
    account: Account = field(default_factory=Account)
    stream: bool = False
    plan: Plan | None = None  # until it is measured
    measured: Measured | None = None
    unread: bytes = b""  # the body, until it is counted
    prompt_tokens: int = 0  # counted, or estimated from the body
    exemption: Charge = field(default_factory=dict)
    finished: bool = False
    # What the addon is to do
    answer: Answer | None = None
    content: bytes | None = None  # None: forward the bytes that came
    adds_tools: bool = False
    expansion: Expansion | None = None

    @property
    def price(self) -> Price | None:
        return price_at(self.rules, self.row.model, self.row.time.timestamp(), self.row.currency)
