"""Totals by session, with subagents rolled up into their root."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from dsh_budget import formatting as show
from dsh_budget.reports.figures import Figures, figure_fields
from dsh_budget.reports.layout import Money, beginning, paragraph, sections, table
from dsh_budget.store.summary import Overview, Totals


class SessionRecord(Figures, kw_only=True):
    session: str
    parent_session: str | None
    first: datetime
    last: datetime
    rules: str
    model: str
    workspace: str
    title: str | UnsetType = UNSET
    subagents: "list[SessionRecord] | UnsetType" = UNSET


@dataclass(frozen=True)
class Family:
    root: str
    members: list[Overview]  # the root first, if it has rows of its own

    @property
    def totals(self) -> Totals:
        if len(self.members) == 1:
            return self.members[0].totals
        totals = Totals()
        for member in self.members:
            totals.add(member.totals)
        return totals


def families(overviews: list[Overview]) -> list[Family]:
    """Newest first."""
    grouped: defaultdict[str, list[Overview]] = defaultdict(list)
    for overview in sorted(overviews, key=lambda each: each.last, reverse=True):
        grouped[overview.root or overview.session].append(overview)
    return [
        Family(root, sorted(each, key=lambda one: (one.session != root, one.first))) for root, each in grouped.items()
    ]


def session_record(overview: Overview, totals: Totals | None = None) -> SessionRecord:
    return SessionRecord(
        session=overview.session,
        parent_session=overview.parent,
        first=overview.first,
        last=overview.last,
        rules=overview.rules,
        model=overview.model,
        workspace=overview.workspace,
        **figure_fields(totals or overview.totals, overview.currency),
    )


def family_record(family: Family) -> SessionRecord:
    return replace(
        session_record(family.members[0], family.totals),
        session=family.root,
        parent_session=None,
        last=max(member.last for member in family.members),
        subagents=[session_record(member) for member in family.members if member.session != family.root],
    )


def has_words(words: list[str], *texts: str) -> bool:
    text = "\n".join(texts).casefold()
    return all(word in text for word in " ".join(words).casefold().split())


def sessions_text(records: list[SessionRecord], limit: int | None) -> str:
    shown = records[:limit]
    lines = []
    for record in shown:
        lines.append(_line(record, show.short_id(record.session)[:11]))
        lines += [_line(child, " └ " + show.short_id(child.session)[:8]) for child in record.subagents or ()]
    notes = ["Totals include subagents. Savings are net of fetch-backs, at what each token would have cost."]
    if any(each.estimated_calls for each in shown):
        notes.append("~ is our estimate for what the provider did not report, at the uncached price.")
    if any(each.unpriced_calls for each in shown):
        notes.append("A last + means that some calls have no price.")
    if resold := dict.fromkeys(name for each in shown for name in each.at_list_price):
        notes.append(f"Calls through {', '.join(resold)} are shown at list price, which may not be what you pay.")
    if any(each.unverified_calls for each in shown):
        notes.append("? counted and billed prompts did not agree within 5%.")
    if len(records) > len(shown):
        notes.append(f"{len(records) - len(shown)} older sessions: use --all.")
    listing = table("<session|<last|steps|cost|saved|<title or project", lines)
    return sections(listing, "\n".join(map(paragraph, notes)))


def _line(record: SessionRecord, name: str) -> tuple[object, ...]:
    return (
        name,
        f"{record.last.astimezone():%m-%d %H:%M}",
        record.steps,
        record.cost_cell(),
        Money(record.saved_cost, record.currency, "?" * bool(record.unverified_calls)),
        beginning(record.title or show.project_name(record.workspace), 24),
    )
