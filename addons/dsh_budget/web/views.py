"""The page's views: the CLI's reports, plus a session's rows as columns for the chart."""

from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import asdict

from dsh_budget.config.limits import budget_in_force
from dsh_budget.config.schema import Rules
from dsh_budget.core.budget import context_level, day_tally
from dsh_budget.core.meter import PARTS
from dsh_budget.core.row import Miss, Row
from dsh_budget.errors import UserError
from dsh_budget.reports import limits, usage
from dsh_budget.reports import sessions as totals
from dsh_budget.reports.evidence import from_ledger
from dsh_budget.reports.layout import Record
from dsh_budget.store.ledger import Ledger

PAGE_SIZE = 50


class _Slice(Struct):
    turn: int
    step: int
    kind: str
    status: str
    received_tokens: int
    sent_tokens: int
    parts: dict[str, int]
    room: int
    cache_miss: Miss | None


def sessions(ledger: Ledger, rules: Rules, offset: int) -> Record:
    found, count = ledger.latest_families(PAGE_SIZE, offset)
    day_limit = next(each for each in budget_report(ledger, rules).settings if each.key == "perDayCost")
    currency = day_limit.currency if day_limit.value and day_limit.currency else rules.currency
    day = ledger.accounts.day(datetime.now(UTC)).name
    units = {"cost": currency, "estimated_cost": f"estimated {currency}", "tokens": "tokens"}
    tallies = {name: day_tally(unit, day) for name, unit in units.items()}
    spent = ledger.accounts.tallies(tallies.values())
    return {
        "sessions": [totals.family_record(family) for family in totals.families(found)],
        "count": count,
        "page_size": PAGE_SIZE,
        "today": {name: spent[tally] for name, tally in tallies.items()} | {"currency": currency},
        "day_limit": day_limit.value,
    }


def session(ledger: Ledger, rules: Rules, name: str, offset: int) -> Record:
    found = ledger.summaries(name := ledger.find_session(name))
    if not found:
        raise UserError("no session yet")
    overview, rows = found[0].overview, ledger.slices(name, _Slice)
    steps = [
        (number, row)
        for number, row in rows
        if row.kind == "step" and row.status in ("ok", "aborted") and row.sent_tokens
    ]
    budget = budget_in_force(rules.budget, ledger.accounts.overrides())
    current = next((row for _, row in reversed(rows) if row.kind == "step" and row.sent_tokens), None)
    return totals.session_record(overview) | {
        "subagents": [totals.session_record(each) for each in ledger.overviews(overview.root) if each.parent == name],
        "context": current
        and {
            "received_tokens": current.received_tokens,
            "sent_tokens": current.sent_tokens,
            "room": current.room,
            "parts": current.parts,
            "warn": budget.warn_threshold,
            "alert": budget.alert_threshold,
            "level": context_level(current.received_tokens, current.room, budget),
        },
        "chart": {
            "ids": [number for number, _ in steps],
            "labels": [f"{row.turn}.{row.step}" for _, row in steps],
            "parts": {part: [row.parts[part] for _, row in steps] for part in PARTS},
            "received": [row.received_tokens for _, row in steps],
            "misses": [at for at, (_, row) in enumerate(steps) if row.cache_miss and row.cache_miss.tokens],
        },
        "count": len(rows),
        "page_size": PAGE_SIZE,
        "rows": [step(ledger, number) for number, _ in rows[::-1][offset : offset + PAGE_SIZE]],
    }


def step(ledger: Ledger, number: int) -> Row:
    if (row := ledger.row(number)) is None:
        raise UserError(f"no row {number}")
    return row


def tools(ledger: Ledger) -> Record:
    found = list(from_ledger(ledger))
    records = usage.tools(found)
    return {"tools": records, "sources": usage.by_source(records), "skills": usage.skills(found)}


def budget_report(ledger: Ledger, rules: Rules) -> limits.LimitsReport:
    return limits.report(rules, ledger.accounts.overrides())


def budget(ledger: Ledger, rules: Rules) -> Record:
    found = budget_report(ledger, rules)
    return {each.key: each.value for each in found.settings} | asdict(found)
