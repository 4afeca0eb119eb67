"""Reading the ledger."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import DecodeError, Struct
from msgspec.json import decode

from dsh_budget.core.row import Catalog, Row
from dsh_budget.core.summary import Habits, Overview, Summary
from dsh_budget.errors import UserError
from dsh_budget.store.accounts import Accounts, restore
from dsh_budget.store.database import Database
from dsh_budget.store.ledger_schema import SCHEMA
from dsh_budget.store.standby import Standby

logger = logging.getLogger(__name__)
T = TypeVar("T")

_PAGE = 2000
_DAMAGED = (DecodeError, TypeError)


class Alert(Struct):
    time: datetime
    session: str
    kind: str
    text: str


class Ledger:
    def __init__(self, home: Path, loss: str = "") -> None:
        self.home = home
        self.standby = Standby(home)
        self.database = Database(home / "ledger.db", SCHEMA, loss, partial(restore, self.standby))
        self.accounts = Accounts(self.database, self.standby)
        self.select = self.database.select

    def find_session(self, name: str | None) -> str:
        """The session that an id, or the start of one, names; by default the latest."""
        if not name:
            found = self.select("SELECT session FROM rows ORDER BY time DESC LIMIT 1")
            return str(found[0][0]) if found else ""
        query = "SELECT session FROM summaries WHERE instr(session, ?) = 1 OR instr(session, ?) = 1"
        matches = [str(session) for (session,) in self.select(query, name, f"session-{name}")]
        if name in matches or len(matches) == 1:
            return name if name in matches else matches[0]
        problem = f"{len(matches)} sessions start with" if matches else "no session"
        raise UserError(f"{problem} {name!r}; `dsh-budget sessions` lists them")

    def rows(self, session: str | None = None) -> Iterator[Row]:
        """In time order, a page at a time, so that no read holds the database for long."""
        where, given = ("session = ? AND", [session]) if session is not None else ("", [])
        query = f"SELECT time, id, row FROM rows WHERE {where} (time, id) > (?, ?) ORDER BY time, id LIMIT {_PAGE}"
        position = (-1.0, 0)
        while page := self.select(query, *given, *position):
            yield from _rows((number, stored) for _, number, stored in page)
            position = page[-1][:2]

    def rows_after(self, last_id: int) -> list[Row]:
        return list(_rows(self.select("SELECT id, row FROM rows WHERE id > ? ORDER BY id", last_id)))

    def row(self, number: int) -> Row | None:
        return next(_rows(self.select("SELECT id, row FROM rows WHERE id = ?", number)), None)

    def latest_rows(self, session: str, limit: int) -> list[Row]:
        query = "SELECT id, row FROM rows WHERE session = ? ORDER BY time DESC LIMIT ?"
        return list(_rows(self.select(query, session, limit)))

    def slices(self, session: str, shape: type[T]) -> list[tuple[int, T]]:
        """Ids and a few fields of each of a session's rows, which is quicker than whole rows."""
        decoder = msgspec.json.Decoder(shape)
        query = "SELECT id, row FROM rows WHERE session = ? ORDER BY time"
        found = []
        for number, stored in self.select(query, session):
            with suppress(*_DAMAGED):
                found.append((number, decoder.decode(stored)))
        return found

    def last_id(self) -> int:
        return next((int(number or 0) for (number,) in self.select("SELECT max(id) FROM rows")), 0)

    def overviews(self, root: str | None = None) -> list[Overview]:
        where, given = ("WHERE root = ?", [root]) if root is not None else ("", [])
        return self._overviews(self.select(f"SELECT session, overview FROM summaries {where}", *given))

    def latest_families(self, limit: int, offset: int) -> tuple[list[Overview], int]:
        """The sessions of a page of roots, newest first, and how many roots there are."""
        roots = "SELECT root FROM summaries GROUP BY root ORDER BY max(last) DESC LIMIT ? OFFSET ?"
        found = self.select(f"SELECT session, overview FROM summaries WHERE root IN ({roots})", limit, offset)
        count = sum(each for (each,) in self.select("SELECT count(DISTINCT root) FROM summaries"))
        return self._overviews(found), count

    def revision(self) -> list[object]:
        """Changes whenever a view would, so that the page can poll cheaply."""
        return [self.last_id(), self.select("SELECT max(id) FROM alerts"), self.accounts.overrides()]

    def summaries(self, session: str | None = None) -> list[Summary]:
        where, given = ("WHERE session = ?", [session]) if session is not None else ("", [])
        found = []
        for name, overview, habits in self.select(f"SELECT session, overview, habits FROM summaries {where}", *given):
            try:
                found.append(Summary(decode(overview, type=Overview), decode(habits, type=Habits)))
            except _DAMAGED:
                found += self._summed_again(name)
        return found

    def catalogs(self) -> dict[str, Catalog]:
        return {name: decode(stored, type=Catalog) for name, stored in self.select("SELECT id, catalog FROM catalogs")}

    def alerts(self, limit: int = 200) -> list[Alert]:
        found = self.select("SELECT time, session, kind, text FROM alerts ORDER BY id DESC LIMIT ?", limit)
        return [Alert(datetime.fromtimestamp(moment, UTC), *rest) for moment, *rest in found]

    def forget(self, before: float, dry_run: bool) -> tuple[list[str], int]:
        """Delete the sessions whose whole family has been idle since then. Returns them, and how many rows they had."""
        old = (
            "SELECT session FROM summaries WHERE root IN (SELECT root FROM summaries GROUP BY "
            "root HAVING max(last) < ?)"
        )
        sessions = [session for (session,) in self.select(old, before)]
        if not sessions:
            return [], 0
        count = self.select(f"SELECT count(*) FROM rows WHERE session IN ({old})", before)[0][0]
        if not dry_run:
            with self.database.writing() as connection:
                connection.execute("DELETE FROM alerts WHERE time < ?", (before,))
                for table in ("rows", "summaries"):
                    connection.execute(f"DELETE FROM {table} WHERE session IN ({old})", (before,))
        return sessions, count

    def _overviews(self, stored: list[tuple[str, bytes]]) -> list[Overview]:
        found = []
        for session, overview in stored:
            try:
                found.append(decode(overview, type=Overview))
            except _DAMAGED:
                found += [summary.overview for summary in self._summed_again(session)]
        return found

    def _summed_again(self, session: str) -> list[Summary]:
        """A summary holds nothing that its rows do not."""
        rows = list(self.rows(session))
        if not rows:
            return []
        summary = Summary.starting_with(rows[0])
        for row in rows:
            summary.add(row)
        return [summary]


def _rows(stored: Iterable[tuple[int, bytes]]) -> Iterator[Row]:
    for number, content in stored:
        try:
            row = decode(content, type=Row)
        except _DAMAGED:
            logger.warning("row %d of the ledger is damaged, and is left out", number)
            continue
        row.id = number
        yield row
