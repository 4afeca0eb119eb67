"""Tokens that did no work, by cause; and `sweep`, which ranks sessions by them."""

from collections.abc import Iterable

from msgspec import Struct

from dsh_budget import formatting as show
from dsh_budget.reports.evidence import Evidence
from dsh_budget.reports.layout import Money, beginning, paragraph, sections, table
from dsh_budget.reports.levers import Lever
from dsh_budget.reports.usage import LAZY_SKILL_TOKENS
from dsh_budget.store.summary import Carried

_NOTE = (
    "Waste is prompt that did no work (tools and skills never used, repeats, long results past an excerpt) plus cache "
    "misses, ranked by what it cost. `dsh-budget audit` explains one session, and `spend --levers` the levers."
)


class WasteRecord(Struct):
    session: str
    workspace: str
    steps: int
    sent_tokens: int
    waste_tokens: int
    waste_cost: float | None
    currency: str
    main_cause: str
    waste: dict[str, int]
    source: str
    cost: float | None
    levers: list[Lever] = []


def causes(evidence: Evidence) -> dict[str, Carried]:
    """Summed over every step that carried them, and priced as they were billed there: mostly cached."""
    contents = evidence.summary.contents
    found = {
        "unused_tools": _unused(evidence, contents.sent_tool_tables, contents.calls, 0),
        "unused_skills": _unused(evidence, contents.skill_catalogs, contents.skills_used, LAZY_SKILL_TOKENS),
    }
    return {cause: each for cause, each in (found | contents.idle).items() if each.amount}


def if_priced(evidence: Evidence, cost: float) -> float | None:
    summary = evidence.summary
    if summary.overview.totals.unpriced and not any(each.cost for each in summary.contents.tool_tables.values()):
        return None
    return cost


def sweep(sessions: Iterable[Evidence]) -> list[WasteRecord]:
    records = sorted(map(_record, sessions), key=lambda each: -each.waste_tokens)
    if len({each.currency for each in records}) == 1:
        records.sort(key=lambda each: -(each.waste_cost or 0))
    return records


def sweep_text(records: list[WasteRecord], limit: int | None) -> str:
    lines = (
        (
            show.short_id(each.session)[:8],
            Money(each.cost, each.currency),
            Money(each.waste_cost, each.currency),
            each.main_cause.replace("_", " "),
            "".join(f"{lever.lever} {lever.share:.0%}" for lever in each.levers[:1]),
            beginning(show.project_name(each.workspace), 16),
        )
        for each in records
    )
    return sections(table("<session|cost|waste|<mostly|<best lever|<project", lines, limit), paragraph(_NOTE))


def _unused(evidence: Evidence, tables: dict[str, Carried], uses: dict[str, int], least: int) -> Carried:
    total = Carried()
    for name, steps in tables.items():
        catalog = evidence.catalogs.get(name, {})
        tokens = sum(size for each, size in catalog.items() if size >= least and each not in uses)
        total.add(tokens * steps.amount, tokens * steps.cost)
    return total


def _record(evidence: Evidence) -> WasteRecord:
    overview = evidence.summary.overview
    found = causes(evidence)
    return WasteRecord(
        session=overview.session,
        workspace=overview.workspace,
        steps=overview.totals.steps,
        sent_tokens=overview.totals.sent_tokens,
        # A miss is tokens that were dear, which may be the same ones that were idle.
        waste_tokens=sum(each.amount for cause, each in found.items() if cause != "cache_misses"),
        waste_cost=if_priced(evidence, sum(each.cost for each in found.values())),
        currency=overview.currency,
        main_cause=max(found, key=lambda cause: (found[cause].cost, found[cause].amount), default=""),
        waste={cause: each.amount for cause, each in found.items()},
        source=evidence.source,
        cost=overview.totals.cost.get(overview.currency),
    )
