"""`replay`: what a recorded session would have cost under other rules."""

from msgspec import Struct

from dsh_budget import formatting as show
from dsh_budget.gates.decision import TOOL_LIST
from dsh_budget.reports.layout import Money, paragraph, sections, table
from dsh_budget.store.summary import add_into

CAVEAT = (
    "Simulated: the real gates with a model of the prefix cache. A replay holds the model's behaviour fixed, so it "
    "cannot show how the model would have acted on a changed prompt."
)
_NEEDED = (
    "The change in cost is net: a cut is needed later if the recorded agent went on to call a hidden tool or to use "
    "words that only the removed text held, and is then charged a step and the text. Billed is the log's own usage at "
    "the same prices; it is higher where the real cache expired."
)
_LOADED = "Except on Flash that costs a whole cache miss, once: later sessions keep the tools that were called."


class Replay(Struct):
    session: str
    rules: str
    currency: str
    source: str = ""
    steps: int = 0
    received_tokens: int = 0
    sent_tokens: int = 0
    saved: dict[str, int] = {}
    billed_cost: float | None = 0.0  # each is None if any of it is unpriced, or unknown
    cost_before: float | None = 0.0
    cost_after: float | None = 0.0  # with the cost of needs
    needs_cost: float = 0.0
    saved_cost: dict[str, float] = {}
    cache_rebuilds: int = 0
    cuts: dict[str, int] = {}
    needed_later: int = 0
    needed_later_by_gate: dict[str, int] = {}
    simulated: bool = True

    def add(self, other: "Replay") -> None:
        self.steps += other.steps
        self.received_tokens += other.received_tokens
        self.sent_tokens += other.sent_tokens
        self.billed_cost = _sum(self.billed_cost, other.billed_cost)
        self.needs_cost += other.needs_cost
        add_into(self.cuts, other.cuts)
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
    parts = [table("<session|<rules|net change|billed|simulated|after|tokens", lines)]
    if gates:
        parts.append(table("<rules|<gate|tokens saved|net saving|cuts|needed later", gates))
    short = [show.short_id(each.session) for each in replays if TOOL_LIST in each.needed_later_by_gate]
    if short:
        parts.append(paragraph(f"Had to load a hidden tool: {', '.join(dict.fromkeys(short))}. {_LOADED}"))
    return sections(*parts, paragraph(f"{CAVEAT} {_NEEDED}"))


def _line(replay: Replay) -> tuple[object, ...]:
    billed: object = "-"
    if replay.billed_cost is not None:
        billed = Money(replay.billed_cost, replay.currency)
    return (
        show.short_id(replay.session),
        replay.rules,
        _change(replay.cost_before, replay.cost_after),
        billed,
        Money(replay.cost_before, replay.currency),
        Money(replay.cost_after, replay.currency),
        _change(replay.received_tokens, replay.sent_tokens),
    )


def _gate_line(total: Replay, gate: str) -> tuple[object, ...]:
    worth = Money(total.cost_after and total.saved_cost.get(gate, 0), total.currency)
    counts = (total.cuts.get(gate, 0), total.needed_later_by_gate.get(gate, 0))
    return total.rules, gate, show.tokens(total.saved.get(gate, 0)), worth, *counts


def _change(before: float | None, after: float | None) -> str:
    if not before or after is None:
        return "-"
    return f"{after / before - 1:+.1%}"


def _sum(one: float | None, other: float | None) -> float | None:
    if one is None or other is None:
        return None
    return one + other
