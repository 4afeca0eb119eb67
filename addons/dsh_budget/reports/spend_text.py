"""`spend` as people read it."""

import math
from collections.abc import Iterator, Mapping
from datetime import date, timedelta

from dsh_budget import formatting as show
from dsh_budget.reports.layout import Money, beginning, paragraph, sections, table
from dsh_budget.reports.levers import Lever
from dsh_budget.reports.period import Period
from dsh_budget.reports.spend import Group, Grouping, Spend

_BARS = "·▁▂▃▄▅▆▇█"
_MAX_BARS = 62
_DEAREST = 3
_NOTABLE_RISE = 1.05
_BASES = {
    "exact": "exact, if the model behaves the same",
    "billed": "as billed",
    "simulated": "simulated",
    "estimate": "an estimate",
}


def overview_text(spend: Spend, period: Period, titles: Mapping[str, str], gates_saved: float) -> str:
    total = spend.total()
    currency = total.currency
    days = spend.by("day")
    first = period.first
    last = period.last
    if (last - first).days >= _MAX_BARS:
        first = date.fromisoformat(days[0].key)
        last = date.fromisoformat(days[-1].key)
    steps = show.counted(total.steps, "step")
    headline = f"{show.money(total.cost, currency)}{_mark(total)} for {steps}, {first} to {last}"
    opening = "\n".join(map(paragraph, [headline, *_beside(total)]))
    if not total.cost:
        return opening
    split = [
        ("Reasoning", total.reasoning_cost),
        ("Other output", total.cost_by.output - total.reasoning_cost),
        ("Cached input", total.cost_by.cached),
        ("Uncached input", total.cost_by.uncached),
    ]
    parts = [(name, Money(cost, currency), show.percent(show.share(cost, total.cost), 0)) for name, cost in split]
    projects = [("project", *_named(each, show.project_name(each.key))) for each in spend.by("project")[:_DEAREST]]
    sessions = [("session", *_named(each, _session(each.key, titles))) for each in spend.by("session")[:_DEAREST]]
    saved = ""
    if gates_saved:
        saved = f"The gates saved {show.money(gates_saved, currency)}, net."
    return sections(
        opening,
        _without_heading(table("<||", parts)),
        _bars(days, first, last),
        table("<Dearest|cost|<", projects + sessions),
        saved,
    )


def groups_text(groups: list[Group], total: Group | None, grouping: Grouping, titles: Mapping[str, str]) -> str:
    named = [(each, _label(each.key, grouping, titles)) for each in groups]
    notes = ""
    if total:
        named.append((total, "all"))
        notes = "\n".join(map(paragraph, _beside(total)))
    digits = show.decimals_for(group.cost for group in groups)
    lines = [_line(group, label, digits) for group, label in named]
    return sections(table(f"<{grouping}|steps|cost|output|cached|uncached", lines), notes)


def levers_text(levers: list[Lever], in_full: bool, paid: float | None = None) -> str:
    if paid == 0:
        return "None of these calls has a price, so no change can be priced."
    if not levers:
        return "No change that we can price would save 1% or more."
    digits = show.decimals_for(each.saving for each in levers)
    today = show.money(levers[0].saving / levers[0].share, levers[0].currency, digits)
    lines = [paragraph(f"What would save most, of {today} at today's prices (do not add them up):")]
    if paid and levers[0].saving / levers[0].share > _NOTABLE_RISE * paid:
        lines.insert(0, "Prices have risen since these calls were made.")
    for number, lever in enumerate(levers, 1):
        saving = show.money(lever.saving, lever.currency, digits)
        if lever.range:
            saving = " to ".join(show.money(each, lever.currency, digits) for each in lever.range)
        worth = f"{saving}, {lever.share:.0%} ({_BASES[lever.basis]})"
        lines += [""] * in_full
        lines.append(paragraph(f"{number}. {lever.change}: {worth}", "   "))
        if in_full:
            lines += [paragraph(f"   {each}", "   ") for each in _details(lever, digits)]
    return "\n".join(lines)


def _details(lever: Lever, digits: int) -> Iterator[str]:
    if lever.by_cause:
        causes = (f"{cause} {show.money(cost, lever.currency, digits)}" for cause, cost in lever.by_cause.items())
        yield f"By cause: {', '.join(causes)}."
    yield f"How: {lever.how}"
    yield f"Test: {lever.test}"


def _beside(total: Group) -> Iterator[str]:
    currency = total.currency
    if total.estimated_cost:
        yield f"Plus about {show.money(total.estimated_cost, currency)} for calls whose usage was not reported."
    if steps := total.unpriced_steps - total.unrecorded_steps:
        models = ", ".join(filter(None, total.unpriced_models)) or "no model was named"
        yield f"Plus {show.counted(steps, 'step')} with no price ({models})."
    if total.unrecorded_steps:
        yield f"Plus {show.counted(total.unrecorded_steps, 'step')} with no price (no usage was recorded)."
    for provider, cost in total.at_list_price.items():
        yield f"{show.money(cost, currency)} of it is {provider} at list price, which may not be what you pay."
    if total.not_billed_cost:
        yield f"Not in it: {show.money(total.not_billed_cost, currency)}, at list price, on plans marked as not billed."


def _bars(days: list[Group], first: date, last: date) -> str:
    costs = {each.key: each.cost for each in days}
    first = max(first, last - timedelta(days=_MAX_BARS - 1))
    shown = [costs.get(str(first + timedelta(days=at)), 0) for at in range((last - first).days + 1)]
    dearest = max(days, key=lambda each: each.cost)
    if len(shown) == 1 or not max(shown):
        return ""
    bars = "".join(_BARS[math.ceil(cost / max(shown) * (len(_BARS) - 1))] for cost in shown)
    cost = show.money(dearest.cost, dearest.currency)
    return f"{first:%m-%d} {bars} {last:%m-%d}\nDearest day: {dearest.key}, {cost}"


def _named(group: Group, name: str) -> tuple[Money, str]:
    return Money(group.cost, group.currency), beginning(name, 56)


def _session(session: str, titles: Mapping[str, str]) -> str:
    return f"{show.short_id(session)[:8]}  {titles.get(session, '')}".strip()


def _label(key: str, grouping: Grouping, titles: Mapping[str, str]) -> str:
    if grouping == "session":
        key = _session(key, titles)
    elif grouping == "project":
        key = show.project_name(key)
    return beginning(key, 32)


def _line(group: Group, label: str, digits: int) -> tuple[object, ...]:
    by = group.cost_by
    cost, *parts = (
        show.money(each, group.currency, digits) for each in (group.cost, by.output, by.cached, by.uncached)
    )
    return label, group.steps, cost + _mark(group), *parts


def _mark(group: Group) -> str:
    return "+" * bool(group.unpriced_steps or group.estimated_cost)


def _without_heading(text: str) -> str:
    return text.partition("\n")[2]
