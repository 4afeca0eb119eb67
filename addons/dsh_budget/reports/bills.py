"""A session's calls, summed into a few parcels that each have one price. Nothing here depends on the rules."""

from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise

from msgspec import Struct, field

from dsh_budget.config.providers import DEEPSEEK, DEEPSEEK_ACCOUNT
from dsh_budget.counting.paid import AsBilled, PaidCall
from dsh_budget.reports.compaction import savings_by_threshold
from dsh_budget.store.interface import Ledger
from dsh_budget.store.row import ANONYMOUS, Miss, PerMillion
from dsh_budget.store.summary import Overview, add_into
from dsh_budget.wire.reply import Usage

_PARCEL_SECONDS = 900  # no time zone's day, and no price, starts inside a quarter of an hour
_TIER_TOKENS = 8000  # some vendors charge more past a multiple of this
_MIN_MISS_TOKENS = 512
_IDLE_SECONDS = 3600
_CHANGES = {"system": "system", "tools": "tools", "compaction": "compaction", "pruned result": "compaction"}


class Parcel(Struct, array_like=True):
    time: float
    model: str
    provider: str
    is_deepseek: bool
    effort: str
    billed: AsBilled | None
    longest_prompt: int = 0
    calls: int = 0
    steps: int = 0
    usage: Usage = field(default_factory=lambda: Usage(reasoning=0))
    estimated: Usage = field(default_factory=Usage)
    cost: float = 0  # as billed, if it was
    estimated_cost: float = 0
    reasoning: int = 0
    reasoning_resent: int = 0
    missed: dict[str, int] = {}  # tokens that the cache could have served, by cause


class Bill(Struct):
    session: str
    workspace: str
    last: float  # when its last call began
    parcels: list[Parcel]
    by_compacting: dict[int, Usage]  # for each threshold, the tokens that it would save; a figure may be negative


class _Row(Struct):
    time: datetime
    turn: int
    step: int
    kind: str
    model: str
    currency: str
    usage: Usage | None
    cost: float | None
    price: PerMillion | None
    parts: dict[str, int]
    cache_miss: Miss | None
    priced_as: str = ""
    provider: str = DEEPSEEK.name
    effort: str = ""
    at_list_price: bool = False
    estimated_usage: Usage | None = None
    estimated_cost: float | None = None


def metered_calls(ledger: Ledger, session: str) -> list[PaidCall]:
    rows = [row for _, row in ledger.slices(session, _Row) if row.usage or row.estimated_usage or row.cost]
    calls = list(map(_paid, rows))
    steps = [(row, call) for row, call in zip(rows, calls, strict=True) if call.step]
    for (row, call), (following, _) in pairwise(steps):
        if call.usage.reasoning is None:  # it shows in the next prompt, which we counted
            call.reasoning = min(call.usage.output, max(0, following.parts["reasoning"] - row.parts["reasoning"]))
    return calls


def unnamed_calls(ledger: Ledger, overviews: Iterable[Overview]) -> list[PaidCall]:
    unnamed = (each.session for each in overviews if each.session.startswith(ANONYMOUS))
    return [call for session in unnamed for call in metered_calls(ledger, session)]


def bill_of(session: str, workspace: str, calls: list[PaidCall]) -> Bill:
    calls = sorted(calls, key=lambda call: call.began)
    parcels: dict[object, Parcel] = {}
    steps: set[str] = set()
    last = None
    reasoning_held = 0
    for call in calls:
        parcel = _parcel_for(call, parcels)
        _add(parcel, call)
        if not call.step:
            continue
        parcel.steps += call.step not in steps
        steps.add(call.step)
        if call.change == "compaction":
            reasoning_held = 0
        parcel.reasoning_resent += min(reasoning_held, call.usage.cache_read)
        reasoning_held += call.reasoning
        if last and call.usage.prompt:
            add_into(parcel.missed, _missed(call, last))
        if call.usage.prompt:
            last = call
    prompts = [call.usage.prompt for call in calls if call.step and call.usage.prompt]
    began = max((call.began for call in calls), default=0)
    return Bill(session, workspace, began, list(parcels.values()), savings_by_threshold(prompts))


def _paid(row: _Row) -> PaidCall:
    usage = row.usage or Usage()
    began = row.time.timestamp()
    is_deepseek = row.provider in (DEEPSEEK.name, DEEPSEEK_ACCOUNT.name, "deepseek")
    call = PaidCall(began, began, row.priced_as or row.model, row.provider, is_deepseek, row.effort, usage)
    call.reasoning = usage.reasoning or 0
    call.estimated = row.estimated_usage
    if row.kind == "step":
        call.step = f"{row.turn}.{row.step}"
    if row.cache_miss and row.cache_miss.by != "provider":
        call.change = _CHANGES.get(row.cache_miss.section, "history")
    if row.price or row.cost:
        price = row.price or PerMillion(0, 0, 0)
        call.billed = AsBilled(row.currency, price.hit, price.output, row.at_list_price)
        call.cost = row.cost or 0
        call.estimated_cost = row.estimated_cost or 0
    return call


def _parcel_for(call: PaidCall, parcels: dict[object, Parcel]) -> Parcel:
    start = call.began // _PARCEL_SECONDS * _PARCEL_SECONDS
    tier = (call.usage.prompt - 1) // _TIER_TOKENS * ("deepseek" not in call.model.lower())
    key = (start, call.model, call.provider, call.is_deepseek, call.effort, call.billed)
    if (key, tier) not in parcels:
        parcels[key, tier] = Parcel(*key)
    return parcels[key, tier]


def _add(parcel: Parcel, call: PaidCall) -> None:
    parcel.calls += 1
    parcel.longest_prompt = max(parcel.longest_prompt, call.usage.prompt)
    parcel.usage.add(call.usage)
    parcel.estimated.add(call.estimated or Usage())
    parcel.cost += call.cost
    parcel.estimated_cost += call.estimated_cost
    parcel.reasoning += call.reasoning


def _missed(call: PaidCall, last: PaidCall) -> dict[str, int]:
    """The miss after a compaction is what compacting costs, and no fault."""
    tokens = min(last.usage.prompt, call.usage.prompt) - call.usage.cache_read
    if tokens < _MIN_MISS_TOKENS or call.change == "compaction":
        return {}
    if call.model != last.model:
        return {"model": tokens}
    if call.effort != last.effort and last.effort:
        return {"effort": tokens}
    if call.change:
        return {call.change: tokens}
    if call.began - last.ended > _IDLE_SECONDS:
        return {"idle": tokens}
    return {"provider": tokens}
