"""Reading `ledger.db`."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

from dsh_budget.phrases import Phrase
from dsh_budget.store.interface import Ledger
from dsh_budget.store.row import Alert, Catalog, Row
from dsh_budget.store.sqlite.codec import DAMAGED, decode
from dsh_budget.store.sqlite.database import Database
from dsh_budget.store.summary import Contents, Overview, Summary, summary_of

logger = logging.getLogger(__name__)
T = TypeVar("T")

_PAGE = 2000


class SqliteLedger(Ledger):
    def __init__(self, database: Database) -> None:
        self._database = database
        self._select = database.select

    def rows(self, session: str | None = None) -> Iterator[Row]:
        """A page at a time, so that no read holds the database for long."""
        match, given = _matching("session", session)
        query = f"SELECT time, id, row FROM rows WHERE {match} AND (time, id) > (?, ?) ORDER BY time, id LIMIT {_PAGE}"
        position = (-1.0, 0)
        while page := self._select(query, *given, *position):
            yield from _rows((number, stored) for _, number, stored in page)
            position = page[-1][:2]

    def rows_after(self, last_id: int) -> list[Row]:
        return _rows(self._select("SELECT id, row FROM rows WHERE id > ? ORDER BY id", last_id))

    def row(self, number: int) -> Row | None:
        return next(iter(_rows(self._select("SELECT id, row FROM rows WHERE id = ?", number))), None)

    def latest_rows(self, session: str | None, limit: int) -> list[Row]:
        match, given = _matching("session", session)
        return _rows(self._select(f"SELECT id, row FROM rows WHERE {match} ORDER BY time DESC LIMIT ?", *given, limit))

    def ids(self, session: str) -> list[int]:
        return [number for (number,) in self._select("SELECT id FROM rows WHERE session = ? ORDER BY time", session)]

    def slices(self, session: str, shape: type[T]) -> list[tuple[int, T]]:
        found = []
        for number, stored in self._select("SELECT id, row FROM rows WHERE session = ? ORDER BY time", session):
            with suppress(*DAMAGED):
                found.append((number, decode(stored, shape)))
        return found

    def last_id(self) -> int:
        return sum(number or 0 for (number,) in self._select("SELECT max(id) FROM rows"))

    def sessions_starting(self, prefixes: tuple[str, ...]) -> list[str]:
        starts = " OR ".join(["instr(session, ?) = 1"] * len(prefixes))
        return [session for (session,) in self._select(f"SELECT session FROM summaries WHERE {starts}", *prefixes)]

    def overviews(self, root: str | None = None) -> list[Overview]:
        match, given = _matching("root", root)
        return self._overviews(self._select(f"SELECT session, overview FROM summaries WHERE {match}", *given))

    def latest_families(self, limit: int, offset: int) -> tuple[list[Overview], int]:
        roots = "SELECT root FROM summaries GROUP BY root ORDER BY max(last) DESC LIMIT ? OFFSET ?"
        found = self._select(f"SELECT session, overview FROM summaries WHERE root IN ({roots})", limit, offset)
        count = sum(each for (each,) in self._select("SELECT count(DISTINCT root) FROM summaries"))
        return self._overviews(found), count

    def summaries(self, session: str | None = None) -> list[Summary]:
        match, given = _matching("session", session)
        found = []
        query = f"SELECT session, overview, habits FROM summaries WHERE {match}"
        for name, overview, contents in self._select(query, *given):
            try:
                found.append(Summary(decode(overview, Overview), decode(contents, Contents)))
            except DAMAGED:
                found += self._summed_again(name)
        return found

    def catalogs(self) -> dict[str, Catalog]:
        found = {}
        for name, stored in self._select("SELECT id, catalog FROM catalogs"):
            with suppress(*DAMAGED):
                found[name] = decode(stored, Catalog)
        return found

    def alerts(self, limit: int = 200) -> list[Alert]:
        found = []
        query = "SELECT time, session, kind, text FROM alerts ORDER BY id DESC LIMIT ?"
        for moment, session, kind, text in self._select(query, limit):
            with suppress(*DAMAGED):
                found.append(Alert(datetime.fromtimestamp(moment, UTC), session, kind, decode(text, Phrase)))
        return found

    def forget(self, before: float, dry_run: bool) -> tuple[list[str], int]:
        """Delete the sessions whose whole family has been idle since then. Returns them, and how many rows they had."""
        idle_roots = "SELECT root FROM summaries GROUP BY root HAVING max(last) < ?"
        old = f"SELECT session FROM summaries WHERE root IN ({idle_roots})"
        sessions = [session for (session,) in self._select(old, before)]
        if not sessions:
            return [], 0
        count = self._select(f"SELECT count(*) FROM rows WHERE session IN ({old})", before)[0][0]
        if not dry_run:
            with self._database.writing() as connection:
                connection.execute("DELETE FROM alerts WHERE time < ?", (before,))
                for table in ("rows", "summaries"):
                    connection.execute(f"DELETE FROM {table} WHERE session IN ({old})", (before,))
        return sessions, count

    def _overviews(self, stored: list[tuple[str, bytes]]) -> list[Overview]:
        found = []
        for session, overview in stored:
            try:
                found.append(decode(overview, Overview))
            except DAMAGED:
                found += [summary.overview for summary in self._summed_again(session)]
        return found

    def _summed_again(self, session: str) -> list[Summary]:
        """A summary holds nothing that its rows do not."""
        return list(filter(None, [summary_of(self.rows(session))]))


def _matching(column: str, value: str | None) -> tuple[str, list[str]]:
    if value is None:
        return "1", []
    return f"{column} = ?", [value]


def _rows(stored: Iterable[tuple[int, bytes]]) -> list[Row]:
    rows = []
    for number, content in stored:
        try:
            row = decode(content, Row)
        except DAMAGED:
            logger.warning("row %d of the ledger is damaged, and is left out", number)
            continue
        row.id = number
        rows.append(row)
    return rows
