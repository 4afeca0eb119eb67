"""Play a recording to the engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec.structs import replace as with_rules

from dsh_budget.agents.dsh.logs.recording import Recorded
from dsh_budget.config.rulebook import Rulebook
from dsh_budget.config.schema import Budget
from dsh_budget.engine.attempt import Forward, Incoming, Outcome
from dsh_budget.engine.counters import token_counter
from dsh_budget.engine.engine import Engine
from dsh_budget.engine.measure import Measure
from dsh_budget.engine.step import Step
from dsh_budget.errors import UserError
from dsh_budget.paths import state_home
from dsh_budget.replay.earlier import Earlier, put_on_record
from dsh_budget.store.interface import Store
from dsh_budget.store.memory import MemoryStore
from dsh_budget.store.row import Row
from dsh_budget.wire.reply import Usage


@dataclass(frozen=True)
class Played:
    step: Step
    measure: Measure
    row: Row
    hit_without_us: int


class Player:
    """With `model_cache`, each row's usage is what the cache model predicts; without, what the log recorded."""

    def __init__(
        self, book: Rulebook, model_cache: bool, earlier: Sequence[Earlier] = (), store: Store | None = None
    ) -> None:
        self.store = store or MemoryStore(str(state_home() / "offload"))
        self._book = replace(book, rules=with_rules(book.rules, budget=Budget()))
        self._engine = Engine(self.store, lambda: self._book, replaying=True)
        self._model_cache = model_cache
        self._earlier = earlier

    def play(self, recorded: Recorded, pack: Rulebook | None = None) -> Played:
        put_on_record(self.store, self._earlier, recorded.time)
        self._earlier = ()
        forward = self._engine.begin(
            Incoming(recorded.dialect, recorded.content, recorded.headers, pack, recorded.time, recorded.provider)
        )
        counted = isinstance(forward, Forward) and self._engine.checkpoint(forward.ticket)
        if not (isinstance(forward, Forward) and counted and counted[1].counting != "none"):
            raise UserError("holds a request that cannot be rebuilt")
        step, measure = counted
        hit_without_us, hit = _hits(measure, recorded.reply.usage)
        reply = recorded.reply
        if self._model_cache:
            output = reply.figures.output or token_counter(self._book.rules.tokenizer)(reply.written)
            reply = replace(reply, figures=Usage(measure.sent.total - hit, hit, 0, output))
        return Played(step, measure, self._engine.finish(forward.ticket, Outcome.of_recording(reply)), hit_without_us)


def _hits(measure: Measure, billed: Usage | None) -> tuple[int, int]:
    """What the cache would have served without us, and with."""
    if billed is None or measure.earlier_tokens:
        return measure.received_hit, measure.sent_hit
    # Another session had warmed the cache with this system prompt and tool table, as it would have with ours.
    hit = min(billed.cache_read, measure.received.total)
    return hit, max(0, hit - (measure.received.total - measure.sent.total))
