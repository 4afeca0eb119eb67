"""Sum up what each set of rules does to a recorded session."""

from collections.abc import Iterable, Sequence
from dataclasses import replace as with_fields
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from dsh_budget.agents.dsh.logs.recording import Recorded, Recording
from dsh_budget.config.rulebook import Rulebook
from dsh_budget.counting.prices import Price, as_of, price_at
from dsh_budget.gates.decision import TOOL_LIST
from dsh_budget.replay.earlier import Earlier
from dsh_budget.replay.needs import Needs
from dsh_budget.replay.playing import Played, Player
from dsh_budget.reports.replays import Replay
from dsh_budget.store.row import FETCH_BACK
from dsh_budget.store.summary import add_into
from dsh_budget.wire.reply import Usage

_UNPRICED = Price(0, 0, 0)


def replay_log(books: list[Rulebook], earlier: Sequence[Earlier], path: Path) -> list[Replay]:
    recording = Recording(path)
    return replay_steps(recording, recording.session, books, earlier, str(path))


def replay_steps(
    steps: Iterable[Recorded], session: str, books: list[Rulebook], earlier: Sequence[Earlier] = (), source: str = ""
) -> list[Replay]:
    comparisons = [Comparison(session, book, earlier, source) for book in books]
    for recorded in steps:
        for comparison in comparisons:
            comparison.add(recorded)
    return [comparison.replay for comparison in comparisons]


class Comparison:
    """One session under one set of rules. G1 learns from what the `earlier` ones had called when it began."""

    def __init__(self, session: str, book: Rulebook, earlier: Sequence[Earlier], source: str = "") -> None:
        self._book = with_fields(book, rules=as_of(book.rules, date.today()))
        self._needs = Needs()
        others = [each for each in earlier if each.session != session]
        self.player = Player(self._book, model_cache=True, earlier=others)
        self.replay = Replay(session, book.name, book.rules.currency, source)

    def add(self, recorded: Recorded) -> None:
        played = self.player.play(recorded)
        if not recorded.unbilled:
            self.replay.add(_one_step(played, recorded, self._needs, self._book))


def _one_step(played: Played, recorded: Recorded, needs: Needs, book: Rulebook) -> Replay:
    row = played.row
    replay = Replay(
        row.session, book.name, row.currency, steps=row.kind == "step" and row.status == "ok", saved=row.saved
    )
    replay.received_tokens = row.received_tokens
    replay.sent_tokens = row.sent_tokens
    replay.cache_rebuilds = bool(row.cache_miss and row.cache_miss.by != "client")
    for note in row.blocks:
        if note.changed and (note.new or note.revised) and not note.fetch:
            add_into(replay.cuts, {note.gate: 1})
    price = price_at(book.rules, row.priced_as, row.time.timestamp(), row.currency, row.prompt_tokens)
    needs_cost = _add_needs(replay, played, recorded, needs, price or _UNPRICED)
    if not (price and row.usage and row.cost is not None):
        return replace(replay, billed_cost=None, cost_before=None, cost_after=None)
    hit = played.hit_without_us
    replay.billed_cost = None
    if recorded.reply.usage:
        replay.billed_cost = price.cost(recorded.reply.usage)
    replay.cost_before = price.cost(Usage(row.received_tokens - hit, hit, 0, row.usage.output))
    replay.needs_cost = sum(needs_cost.values())
    replay.cost_after = row.cost + replay.needs_cost
    replay.saved_cost = _by_gate(played, replay.cost_before - row.cost)
    add_into(replay.saved_cost, {gate: -cost for gate, cost in needs_cost.items()})
    return replay


def _add_needs(replay: Replay, played: Played, recorded: Recorded, needs: Needs, price: Price) -> dict[str, float]:
    """Returns what they cost at this step, by gate."""
    costs: dict[str, float] = {}
    for gate, tokens in needs.carried(played.step, played.measure):
        add_into(costs, {gate: tokens * price.hit})
    for need in needs.found(played.step, played.measure, recorded.reply, price):
        add_into(costs, {need.gate: need.cost})
        add_into(replay.needed_later_by_gate, {need.gate: 1})
        replay.needed_later += 1
        replay.cache_rebuilds += need.gate == TOOL_LIST and not played.step.can_announce
    return costs


def _by_gate(played: Played, saving: float) -> dict[str, float]:
    """Adds up to the saving. What the cache's rounding, or a miss that was avoided, leaves over goes to the largest."""
    # The recording made its second reads with or without us, so they are not held against the gates here.
    shares = {gate: each for gate, each in played.row.saved_cost_by_gate.items() if gate != FETCH_BACK}
    if shares:
        shares[max(shares, key=lambda gate: abs(shares[gate]))] += saving - sum(shares.values())
    return shares
