"""The waste reports, with each session's levers."""

from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from dsh_budget.reports import audit, waste
from dsh_budget.reports.evidence import Evidence
from dsh_budget.reports.levers import Lever
from dsh_budget.spending.books import Books

OpenBooks = Callable[[list[Path], Collection[str]], Books]  # for these logs, and only these sessions


def audits(sessions: Iterable[Evidence], open_books: OpenBooks) -> Iterator[audit.Audit]:
    for each in sessions:
        yield audit.audit(each, _levers({each.session: each.source}, open_books).get(each.session, []))


def sweep(sessions: Iterable[Evidence], open_books: OpenBooks, advised: int | None) -> list[waste.WasteRecord]:
    """Only the first `advised` get their levers, since each may take a replay."""
    records = waste.sweep(sessions)
    found = _levers({each.session: each.source for each in records[:advised]}, open_books)
    for record in records:
        record.levers = found.get(record.session, [])
    return records


def _levers(sources: dict[str, str], open_books: OpenBooks) -> dict[str, list[Lever]]:
    logs = [Path(source) for source in sources.values() if source != Evidence.source]
    return open_books(logs, sources).levers_by_session()
