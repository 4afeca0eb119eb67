"""Totals by session, with subagents rolled up into their root."""

from collections import defaultdict
from dataclasses import dataclass

import msgspec

from dsh_budget import formatting as show
from dsh_budget.core.summary import Overview, Totals
from dsh_budget.reports.layout import Record, paragraph, sections, table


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


def figures(totals: Totals, currency: str) -> Record:
    saved = sum(totals.saved.values())
    return {
        "steps": totals.steps,
        "turns": totals.turns,
        "statuses": totals.statuses,
        "received_tokens": totals.received_tokens,
        "sent_tokens": totals.sent_tokens,
        "saved": totals.saved,
        "saved_tokens": saved,
        "fetchbacks": totals.fetchbacks,
        "net_saved_tokens": saved - totals.fetchback_tokens,
        "usage": msgspec.structs.asdict(totals.usage),
        "cache_hit_rate": show.share(totals.usage.cache_read, totals.usage.prompt),
        "cache_misses": totals.cache_misses,
        "cost": totals.cost.get(currency, None if totals.unpriced else 0.0),
        "estimated_cost": totals.estimated_cost.get(currency, 0.0),
        "estimated_tokens": totals.estimated_tokens,
        "estimated_calls": totals.estimated,
        "saved_cost": totals.saved_cost.get(currency, None if totals.unpriced else 0.0),
        "currency": currency,
        "other_costs": {other: amount for other, amount in totals.cost.items() if other != currency},
        "unpriced_calls": totals.unpriced,
        "unverified_calls": totals.unverified,
    }


def session_record(overview: Overview) -> Record:
    named = {name: getattr(overview, name) for name in ("session", "first", "last", "rules", "model", "workspace")}
    return named | {"parent_session": overview.parent} | figures(overview.totals, overview.currency)


def family_record(family: Family) -> Record:
    head = family.members[0]
    children = [session_record(member) for member in family.members if member.session != family.root]
    record = session_record(head) | {"session": family.root, "parent_session": None, "subagents": children}
    if children:
        record |= {"last": max(member.last for member in family.members)} | figures(family.totals, head.currency)
    return record


def sessions_text(records: list[Record], limit: int | None) -> str:
    def line(record: Record, name: str) -> tuple[object, ...]:
        doubt = "?" if record["unverified_calls"] else ""
        return (
            name,
            f"{record['last'].astimezone():%m-%d %H:%M}",
            record["rules"][:9],
            record["steps"],
            show.tokens(record["sent_tokens"]),
            "-" if (rate := record["cache_hit_rate"]) is None else f"{rate:.0%}",
            show.costs(record),
            show.tokens(record["net_saved_tokens"]),
            show.money(record["saved_cost"], record["currency"]) + doubt,
        )

    shown = records[:limit]
    lines = [
        each
        for record in shown
        for each in [
            line(record, show.short_id(record["session"])),
            *(line(child, " └ " + show.short_id(child["session"])[:8]) for child in record["subagents"]),
        ]
    ]
    notes = ["Totals include subagents. Savings are net of fetch-backs, at what each token would have cost."]
    if any(each["estimated_calls"] for each in shown):
        notes.append("~ is our estimate for what the provider did not report, at the uncached price.")
    if any(each["unpriced_calls"] for each in shown):
        notes.append("A last + means that some calls have no price.")
    notes += ["? counted and billed prompts did not agree within 5%."] * any(each["unverified_calls"] for each in shown)
    notes += [f"{len(records) - len(shown)} older sessions: use --all."] * (len(records) > len(shown))
    return sections(
        table("<session|<last|<rules|steps|sent|hit|cost|saved|worth", lines), "\n".join(map(paragraph, notes))
    )


def total_text(totals: Totals, currency: str) -> str:
    record = figures(totals, currency)
    text = f"{show.counted(totals.steps, 'step')}, {show.tokens(totals.sent_tokens)} prompt tokens sent"
    text += (
        f" ({show.percent(record['cache_hit_rate'])} cached), {show.tokens(totals.usage.output)} "
        f"out, cost {show.costs(record)}"
    )
    if totals.saved:
        text += (
            f"; saved {show.tokens(record['net_saved_tokens'])} tokens, worth "
            f"{show.money(record['saved_cost'], currency)}"
        )
        text += " (unverified)" if totals.unverified else ""
    return text + "".join(
        f"; {count} {status}" for status, count in totals.statuses.items() if status not in ("ok", "local")
    )
