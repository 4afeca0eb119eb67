"""The values that `plan` takes and returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from dsh_budget.agents.agent import Agent
from dsh_budget.config.providers import Provider
from dsh_budget.config.schema import Rules
from dsh_budget.counting.models import KnownModel, identify
from dsh_budget.engine.fold import Fold
from dsh_budget.gates.decision import Decision
from dsh_budget.phrases import Phrase
from dsh_budget.store.row import Kind
from dsh_budget.store.state import State
from dsh_budget.wire.api import Api
from dsh_budget.wire.dialect import Expansion
from dsh_budget.wire.prompt import Prompt


@dataclass(frozen=True)
class Session:
    """A conversation between two steps. A step makes a new one, so anyone may read this one at any time."""

    state: State
    decisions: Mapping[str, Decision] = field(default_factory=dict)
    fold: Fold | None = None  # of its last request; only a cache


@dataclass(frozen=True)
class Call:
    """What kind of call an attempt is, and whose."""

    time: datetime
    api: Api
    agent: Agent
    provider: Provider
    kind: Kind = "other"
    model: str = ""  # as the client named it
    known: KnownModel = field(default_factory=KnownModel)

    def of_model(self, model: str, rules: Rules) -> "Call":
        return replace(self, model=model, known=identify(rules, model, self.provider, self.time.date()))


@dataclass(frozen=True)
class Caution:
    """Something to tell the person. It is told at most once a minute for each session, kind and topic."""

    kind: str
    text: Phrase
    topic: str = ""
    once: bool = False  # for as long as the proxy runs, whatever the session
    occasion: str = ""  # the same for all that one cause stops, in any session; such an alert goes to `notify` too


@dataclass(frozen=True)
class Step:
    """What to do with one request. Without `received`, it could not be read, and goes as it came."""

    call: Call
    session: Session  # as it stands once this step is stored
    received: Prompt | None = None
    sent: Prompt | None = None
    decided: dict[str, Decision] = field(default_factory=dict)  # by this step
    revised: frozenset[str] = frozenset()  # those of them that replace an earlier decision
    first: bool = False
    command: str = ""
    hidden_calls: tuple[str, ...] = ()
    tool_reasons: tuple[tuple[tuple[str, ...], Phrase], ...] = ()  # for the tools that were decided at this step
    changed_by: str = ""  # what changed, on purpose, a part of the prompt that was sent before
    can_announce: bool = False
    room: int = 0
    expansion: Expansion | None = None
    cautions: tuple[Caution, ...] = ()

    @property
    def changed(self) -> bool:
        return self.sent is not self.received
