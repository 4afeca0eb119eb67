"""`replay`: what a recorded session would have cost under other rules."""

from msgspec import Struct

from dsh_budget import formatting as show
from dsh_budget.reports.layout import paragraph, sections, table
from dsh_budget.store.summary import add_into

CAVEAT = (
    "Simulated: the real gates with a model of the prefix cache. A replay holds the model's behaviour fixed, so it "
    "cannot show how the model would have acted on a changed prompt."
)
_NEEDED = (
    '"Needed later" counts recorded calls that used a hidden tool or quoted removed text; a live agent would have '
    "spent a step to get it back."
)


class Replay(Struct):
    session: str
    rules: str
    currency: str
    source: str = ""
    steps: int = 0
    received_tokens: int = 0
    sent_tokens: int = 0
    saved: dict[str, int] = {}
    cost_before: float | None = 0.0  # None if any of it is unpriced
    cost_after: float | None = 0.0
    saved_cost: dict[str, float] = {}
    cache_rebuilds: int = 0
    needed_later: int = 0
    needed_later_by_gate: dict[str, int] = {}
    simulated: bool = True

    def add(self, other: "Replay") -> None:
        self.steps += other.steps
        self.received_tokens += other.received_tokens
        self.sent_tokens += other.sent_tokens
        self.cost_before = _sum(self.cost_before, other.cost_before)
        self.cost_after = _sum(self.cost_after, other.cost_after)
        self.cache_rebuilds += other.cache_rebuilds
        self.needed_later += other.needed_later
        add_into(self.saved, other.saved)
        add_into(self.saved_cost, other.saved_cost)
        add_into(self.needed_later_by_gate, other.needed_later_by_gate)
        if self.cost_after is None:
            self.saved_cost = {}


def total_of(replays: list[Replay]) -> Replay:
    total = Replay("all", replays[0].rules, replays[0].currency)
    for each in replays:
        total.add(each)
    return total


def replay_text(replays: list[Replay]) -> str:
    lines = list(map(_line, replays))
    gates = []
    for rules in dict.fromkeys(each.rules for each in replays):
        group = [each for each in replays if each.rules == rules]
        total = total_of(group)
        if len(group) > 1:
            lines.append(_line(total))
        gates += [_gate_line(total, gate) for gate in total.saved | total.needed_later_by_gate]
    parts = [table("<session|<rules|tokens|after|change|cost|after|change", lines)]
    if gates:
        parts.append(table("<rules|<gate|tokens saved|worth|needed later", gates))
    return sections(*parts, paragraph(f"{CAVEAT} {_NEEDED}"))


def _line(replay: Replay) -> tuple[str, ...]:
    return (
        show.short_id(replay.session),
        replay.rules,
        show.tokens(replay.received_tokens),
        show.tokens(replay.sent_tokens),
        _change(replay.received_tokens, replay.sent_tokens),
        show.money(replay.cost_before, replay.currency),
        show.money(replay.cost_after, replay.currency),
        _change(replay.cost_before, replay.cost_after),
    )


def _gate_line(total: Replay, gate: str) -> tuple[object, ...]:
    worth = show.money(total.cost_after and total.saved_cost.get(gate, 0), total.currency)
    return total.rules, gate, show.tokens(total.saved.get(gate, 0)), worth, total.needed_later_by_gate.get(gate, 0)


def _change(before: float | None, after: float | None) -> str:
    if not before or after is None:
        return "-"
    return f"{after / before - 1:+.1%}"


def _sum(one: float | None, other: float | None) -> float | None:
    if one is None or other is None:
        return None
    return one + other
