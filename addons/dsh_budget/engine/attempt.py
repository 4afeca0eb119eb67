"""What goes into the engine and comes out of it, for one call."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from dsh_budget.config.limits import Cap
from dsh_budget.config.providers import DEEPSEEK, Provider
from dsh_budget.config.rulebook import Rulebook
from dsh_budget.gates.decision import Learned
from dsh_budget.phrases import SILENCE, Phrase
from dsh_budget.wire.api import Api
from dsh_budget.wire.dialect import Expansion
from dsh_budget.wire.reply import Reply

# DSH inlines up to 20 MB of images (27 MB as base64) and 8 MB of log beside a prompt of a few MB.
MAX_BODY_MB = 96


@dataclass(frozen=True)
class Incoming:
    api: Api
    content: bytes | None  # as it came; None if it was too large to take
    headers: Mapping[str, str]  # by lower-case name
    book: Rulebook | None = None  # chosen by a URL prefix
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    provider: Provider = DEEPSEEK
    cap: Cap | None = None
    off_peak: bool = False
    may_wait: bool = True
    learned: Learned | None = None  # for a new session, in place of what the ledger would teach


@dataclass(frozen=True)
class Answer:
    """A response of our own. The attempt already has its row."""

    session: str
    status: int
    content: bytes
    content_type: str = "application/json"


@dataclass(frozen=True)
class Hold:
    """Not yet: the call is to be put again later. It has no row, and has reserved nothing."""

    session: str
    occasion: str  # as in a Caution


@dataclass(frozen=True)
class Ticket:
    """Names an attempt that is under way. It must be handed back with an Outcome."""

    session: str
    attempt: str


@dataclass(frozen=True)
class Forward:
    ticket: Ticket
    content: bytes | None = None  # None: the bytes that came
    headers: dict[str, str] = field(default_factory=dict)  # to set
    expansion: Expansion | None = None


@dataclass(frozen=True)
class Outcome:
    """How an attempt ended. The defaults are those of one that left and was never heard of again."""

    http_status: int | None = None
    content: bytes = b""
    encoding: str = ""
    streamed: bool = False
    problem: Phrase = SILENCE
    forwarded: bool = True
    answered: bool = False  # the provider began a response
    verdict: Literal["denied", "local", "error"] | None = None  # if we answered it ourselves
    recorded: Reply | None = None  # in a replay, in place of `content`

    @property
    def accepted(self) -> bool:
        return self.answered and self.http_status is not None and 200 <= self.http_status < 300

    @classmethod
    def of_recording(cls, reply: Reply) -> "Outcome":
        return cls(200, streamed=True, answered=True, recorded=reply)
