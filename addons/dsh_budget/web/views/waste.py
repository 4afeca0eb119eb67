"""The waste reports."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from dsh_budget.errors import UserError
from dsh_budget.phrases import SILENCE, Phrase
from dsh_budget.reports import audit, trimming, usage
from dsh_budget.reports.evidence import Evidence, from_ledger
from dsh_budget.reports.waste import WasteRecord
from dsh_budget.spending import advising
from dsh_budget.web.query import Query

_ADVISED = 25
_LATEST_SESSIONS = 10  # fewer than the replays that are kept


class ToolsView(Struct):
    tools: list[usage.ToolRecord]
    sources: list[usage.SourceRecord]
    skills: list[usage.SkillRecord]
    logs: int  # sessions among these that went round the proxy
    how_to_hide: Phrase  # empty if the rules hide unused tools already


def tools(query: Query) -> ToolsView:
    metered = list(from_ledger(query.store.ledger))
    found = metered.copy()
    if "with_logs" in query.given:
        found += _from_logs(query)
    records = usage.tools(found)
    how = SILENCE
    if not query.rules.toolset.enabled:
        how = trimming.use_lean(query.status.rules)
    return ToolsView(records, usage.by_source(records), usage.skills(found), len(found) - len(metered), how)


def skills(query: Query) -> list[usage.SkillRecord]:
    return usage.skills(from_ledger(query.store.ledger))


def session_audit(query: Query) -> audit.Audit | None:
    ledger = query.store.ledger
    found = from_ledger(ledger, ledger.find_session(query.given.get("id")), with_rows=True)
    return next(advising.audits(found, query.open_books), None)


def sweep(query: Query) -> list[WasteRecord]:
    return advising.sweep(from_ledger(query.store.ledger), query.open_books, _ADVISED)


def _from_logs(query: Query) -> Iterator[Evidence]:
    for bill in sorted(query.books.bills, key=lambda each: each.last)[-_LATEST_SESSIONS:]:
        with suppress(UserError):  # the session's own view says what is wrong with its log
            if (store := query.store_of(bill.session)) is not query.store:
                yield from from_ledger(store.ledger)
