"""Fill in a row: what a plan counts to, and what it came to once the reply is known."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec import field as struct_field

from dsh_budget.config.prices import Price, price_at
from dsh_budget.config.schema import Rules
from dsh_budget.core import markers
from dsh_budget.core.cache import Trail
from dsh_budget.core.gates import age, read_many, toolset
from dsh_budget.core.inventory import Inventory
from dsh_budget.core.meter import Count, Meter
from dsh_budget.core.model import Block, Prompt, arguments
from dsh_budget.core.plan import Plan
from dsh_budget.core.reply import Reply, Usage
from dsh_budget.core.row import Miss, PerMillion, Row
from dsh_budget.core.template import Template, template_for

MAX_DRIFT = 0.05
FETCH_BACK = "fetchback"
_TOOL_TABLE = 1
_SKILL_NAME = re.compile(r"[\w.:@/-]{1,200}")


class Carryover(Struct):
    """What one step's accounting hands to the next."""

    received: Trail = struct_field(default_factory=Trail)  # the cache as it would be without us
    sent: Trail = struct_field(default_factory=Trail)
    savings: float = 0


@dataclass(frozen=True, slots=True)
class _Difference:
    """Tokens that DSH alone would have sent and we did not, or the reverse, and where they lie."""

    gate: str
    tokens: int
    received_at: int
    sent_at: int


@dataclass
class Measured:
    row: Row
    after: Carryover
    received_hit: int  # by the cache model
    sent_hit: int
    earlier_tokens: int
    differences: list[_Difference] = field(default_factory=list)
    only_fetches: int = 0  # tokens of the calls, if this step exists only to fetch things back


class Account:
    def __init__(self, carryover: Carryover | None = None) -> None:
        self.carryover = carryover or Carryover()
        self.inventory = Inventory()
        self._received, self._sent = Meter(), Meter()
        self._changed_by = ""  # kept until a step is billed: the miss may fall on a retry

    def market(
        self, rules: Rules, currency: str, moment: float, counter: Callable[[str], Count], prompt: Prompt
    ) -> age.Market | None:
        """What G4 weighs a batch by; None for an unpriced model."""
        if (price := price_at(rules, prompt.model, moment, currency)) is None:
            return None
        count = counter(rules.tokenizer)
        self._sent.measure(prompt, template_for(rules, prompt.model), count)
        return age.Market(self._sent, self.carryover.sent, prompt.model, price, self.carryover.savings, count)

    def measure(self, plan: Plan, row: Row, template: Template, count: Count) -> Measured:
        """Must run before the session's next plan, which changes the view that this one refers to."""
        received, sent, model = self._received, self._sent if plan.changed else self._received, plan.received.model
        received.measure(plan.received, template, count)
        if plan.changed:
            sent.measure(plan.sent, template, count)
        row.counting = "estimated" if sent.images else "exact"
        row.received_tokens, row.sent_tokens, row.parts = received.total, sent.total, sent.parts
        before = self.carryover
        received_shared, sent_shared = before.received.shared(received, model), before.sent.shared(sent, model)
        measured = Measured(
            row,
            Carryover(
                before.received.after(received, model, received_shared), before.sent.after(sent, model, sent_shared)
            ),
            before.received.hit(received, received_shared),
            before.sent.hit(sent, sent_shared),
            before.sent.tokens,
        )
        plan.changed_by = self._changed_by = plan.changed_by or self._changed_by
        row.cache_miss = _miss(plan, before, received, received_shared, sent, sent_shared)
        if plan.view:
            self.inventory.take(plan, plan.view, row, received, sent, count)
            _differences(measured, plan, received, sent, count)
            self._fetch_backs(measured, plan, received, sent)
        return measured

    def settle(self, measured: Measured, reply: Reply, price: Price | None) -> None:
        row, usage = measured.row, reply.usage
        row.usage, row.calls = usage, [call.name[:200] for call in reply.calls.values()]
        row.skills_used = _skills_used(reply)
        if not row.billed:
            return
        hit = measured.sent_hit
        if usage and usage.prompt and not (row.estimated_usage and row.estimated_usage.prompt):
            # Only a position in the prompt is taken from the bill; counted and billed tokens are never added up.
            hit = round(row.sent_tokens * usage.cache_read / usage.prompt)
            if row.kind != "search" and row.counting != "none":  # the server adds its findings to a search's prompt
                row.verified = abs(row.sent_tokens - usage.prompt) <= MAX_DRIFT * usage.prompt
            if not row.cache_miss and row.verified and row.kind == "step" and hit < 0.8 * measured.sent_hit - 128:
                row.cache_miss = Miss("provider", "nothing")
        if row.cache_miss and row.cache_miss.section != "hidden tools":
            row.cache_miss.tokens = max(0, min(measured.earlier_tokens, row.sent_tokens) - hit)
        if price:
            _price(measured, hit, price)
        if row.kind == "step":
            savings, self._changed_by = self.carryover.savings + (row.saved_cost or 0), ""
            self.carryover = Carryover(measured.after.received, measured.after.sent, savings)

    def _fetch_backs(self, measured: Measured, plan: Plan, received: Meter, sent: Meter) -> None:
        for entry in self.inventory.fetches:
            tokens = received.size(entry.block) + (received.size(entry.call) if entry.call else 0)
            measured.differences.append(_difference(FETCH_BACK, -tokens, received, entry.block, sent, entry.sent))
            measured.row.fetchback_tokens += tokens
        newest = [entry for entry in self.inventory.fetches if entry.step == (plan.view and plan.view.steps)]
        if newest and len(newest) == sum(block.kind == "result" for block in plan.received.newest_blocks):
            measured.only_fetches = sum(received.size(entry.call) for entry in newest if entry.call)


def _skills_used(reply: Reply) -> list[str]:
    names = [(arguments(call.arguments) or {}).get("name") for call in reply.calls.values() if call.name == "skill"]
    return [name for name in names if isinstance(name, str) and _SKILL_NAME.fullmatch(name)]


def unreported(reply: Reply, prompt_tokens: int, output_tokens: int) -> Usage | None:
    """Our count of what the provider left out. Nothing says that the cache held it, so it is taken as uncached."""
    estimate = Usage()
    missing = prompt_tokens - reply.figures.prompt
    if not reply.prompt_is_whole and missing > MAX_DRIFT * prompt_tokens:
        estimate.input = missing
    if not reply.output_is_final:
        estimate.output = max(0, output_tokens - reply.figures.output)
    return estimate if estimate.total else None


def _difference(gate: str, tokens: int, received: Meter, block: Block, sent: Meter, sent_block: Block) -> _Difference:
    return _Difference(gate, tokens, sum(received.span(block)) // 2, sum(sent.span(sent_block)) // 2)


def _differences(measured: Measured, plan: Plan, received: Meter, sent: Meter, count: Count) -> None:
    if not (plan.changed and plan.view):
        return
    tables = received.blocks[_TOOL_TABLE], sent.blocks[_TOOL_TABLE]
    found = [
        _difference(
            each.decision.gate, received.size(each.block) - sent.size(each.sent), received, each.block, sent, each.sent
        )
        for each in plan.view.changed
    ]
    for block in plan.view.announced:
        middle = sum(sent.span(block)) // 2
        found.append(_Difference(toolset.NAME, -sent.size(block), middle, middle))
    if (own := plan.sent.tools != plan.received.tools) and (extra := _added_tool(plan, read_many.NAME)):
        found.append(_difference(read_many.GATE, -count(extra + "\n"), received, tables[0], sent, tables[1]))
    # The rest is the tool table's or, where that is as it came, a token that merged across a block's edge.
    rest = received.total - sent.total - sum(each.tokens for each in found)
    gate = toolset.NAME if own and (plan.hidden or abs(rest) > 2 or not found) else found[0].gate
    measured.differences = [*found, _difference(gate, rest, received, tables[0], sent, tables[1])]
    saved: Counter[str] = Counter()
    for each in measured.differences:
        saved[each.gate] += each.tokens
    measured.row.saved = {gate: tokens for gate, tokens in saved.items() if tokens}


def _added_tool(plan: Plan, name: str) -> str:
    return next((tool.line for tool in plan.sent.tools if tool.name == name and tool not in plan.received.tools), "")


def _miss(
    plan: Plan, before: Carryover, received: Meter, received_shared: int, sent: Meter, shared: int
) -> Miss | None:
    def broke(trail: Trail, meter: Meter, count: int) -> bool:
        # A compaction call is meant to stop short and end on its instruction.
        return not trail.is_extended(count) and not (plan.kind == "compaction" and count >= len(meter.blocks) - 1)

    by_client = broke(before.received, received, received_shared)
    if not broke(before.sent, sent, shared):
        return Miss("client", "hidden tools", _TOOL_TABLE) if by_client and received_shared == _TOOL_TABLE else None
    if before.sent.model != plan.received.model:
        return Miss("client", "model")
    if by_client and received_shared <= shared:
        return Miss(
            "client", _section(received, received_shared, received.total < before.received.tokens), received_shared
        )
    ours = plan.changed_by or (toolset.NAME if shared == _TOOL_TABLE else "restored content")
    return Miss(ours, _section(sent, shared), shared)


def _section(meter: Meter, place: int, shrank: bool = False) -> str:
    if place >= len(meter.blocks):
        return "history cut short"
    if markers.PRUNED in meter.blocks[place].text:
        return "pruned result"
    opening = meter.blocks[_TOOL_TABLE + 1 : _TOOL_TABLE + 3]
    compacted = shrank and any(markers.CHECKPOINT in block.text for block in opening if block.part == "other")
    return "compaction" if compacted and place > _TOOL_TABLE else meter.blocks[place].part


def _price(measured: Measured, hit: int, price: Price) -> None:
    """A token that we left out is worth what it would have cost: the cached price if it lay in the cached prefix."""
    row, miss = measured.row, measured.row.cache_miss
    row.price = PerMillion(*(round(rate * 1e6, 9) for rate in (price.hit, price.miss, price.output)))
    if usage := row.usage:
        row.cost = price.cost(usage.prompt, usage.cache_read, usage.output)
    if estimate := row.estimated_usage:
        row.estimated_cost = price.cost(estimate.prompt, estimate.cache_read, estimate.output)
    if miss:
        miss.cost = miss.tokens * (price.miss - price.hit)
    ours = miss is not None and miss.by not in ("client", "provider")
    by_gate: dict[str, float] = {}
    baseline_hit = hit
    for each in measured.differences:
        cached = each.sent_at < hit or (ours and each.received_at < measured.received_hit)
        by_gate[each.gate] = by_gate.get(each.gate, 0) + each.tokens * (price.hit if cached else price.miss)
        baseline_hit += each.tokens if cached and each.gate != FETCH_BACK else 0
    if miss and ours:
        rebuilt = max(0, measured.received_hit - baseline_hit)
        by_gate[miss.by] = by_gate.get(miss.by, 0) - rebuilt * (price.miss - price.hit)
    if measured.only_fetches:  # without us there would have been one step fewer
        by_gate[FETCH_BACK] -= baseline_hit * price.hit + measured.only_fetches * price.output
    row.saved_cost_by_gate = {gate: amount for gate, amount in by_gate.items() if amount}
    row.saved_cost = sum(by_gate.values(), 0.0)
