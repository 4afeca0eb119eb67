"""The SQL behind the budgets: limits, tallies, reservations, and adding a row. Writes need an open transaction."""

from collections.abc import Iterable
from contextlib import suppress
from sqlite3 import Connection
from typing import TypeVar

from msgspec import convert, json

from dsh_budget.config.checking import tidy
from dsh_budget.config.limits import MONEY_LIMITS, Override, Overrides
from dsh_budget.config.schema import Budget, Currency
from dsh_budget.errors import StoreError, UserError
from dsh_budget.store.posting import Charge, Posting
from dsh_budget.store.row import Alert, Row
from dsh_budget.store.sqlite.codec import DAMAGED, decode, encode
from dsh_budget.store.sqlite.database import Database
from dsh_budget.store.sqlite.standby import Copy
from dsh_budget.store.summary import Summary

T = TypeVar("T")


class Accounts:
    def __init__(self, database: Database) -> None:
        self._path = database.path
        self._select = database.select
        self._stored_overrides: object = []
        self._overrides: Overrides = {}

    def overrides(self) -> Overrides:
        stored = self._select("SELECT name, value, currency FROM limits")
        if stored != self._stored_overrides:
            self._overrides = {name: self._override(name, value, currency) for name, value, currency in stored}
            self._stored_overrides = stored
        return self._overrides

    def spent(self, tallies: Iterable[str]) -> Charge:
        spent: Charge = dict.fromkeys(tallies, 0.0)
        query = f"SELECT name, amount FROM tallies WHERE name IN ({','.join('?' * len(spent))})"
        for name, amount in self._select(query, *spent):
            if not isinstance(amount, float):
                raise StoreError(f"{self._path}: the tally {name!r} is damaged")
            spent[name] = amount
        return spent

    def check_tallies(self) -> None:
        self.spent(name for (name,) in self._select("SELECT name FROM tallies WHERE typeof(amount) != 'real' LIMIT 1"))

    def reserved_by_others(self, owner: str) -> dict[str, Charge]:
        """By attempt."""
        charges = {}
        for attempt, charge in self._select("SELECT id, charge FROM under_way WHERE owner != ?", owner):
            with suppress(*DAMAGED):
                charges[attempt] = decode(charge, Charge)
        return charges

    def owners(self) -> list[str]:
        return [owner for (owner,) in self._select("SELECT DISTINCT owner FROM under_way")]

    def postings_of(self, owner: str) -> list[Posting]:
        postings = []
        for attempt, row, charge in self._select("SELECT id, row, charge FROM under_way WHERE owner = ?", owner):
            with suppress(*DAMAGED):
                postings.append(Posting(attempt, decode(row, Row), decode(charge, Charge)))
        return postings

    def has_row(self, attempt: str) -> bool:
        return bool(self._select("SELECT 1 FROM rows WHERE attempt = ?", attempt))

    def setting(self, name: str, shape: type[T]) -> T | None:
        for (value,) in self._select("SELECT value FROM settings WHERE name = ?", name):
            with suppress(*DAMAGED):
                return decode(value, shape)
        return None

    def _override(self, name: str, value: bytes, currency: str | None) -> Override:
        try:
            number = tidy({name: json.decode(value)}, Budget)[name]
            return convert({"value": number, "currency": currency}, Override)
        except (*DAMAGED, UserError):
            problem = f"the stored limit {name!r} is damaged; `dsh-budget limit --reset` clears it"
            raise StoreError(f"{self._path}: {problem}") from None


def put_setting(connection: Connection, name: str, value: object) -> None:
    connection.execute("REPLACE INTO settings VALUES (?, ?)", (name, encode(value)))


def put_overrides(connection: Connection, overrides: Overrides) -> None:
    connection.execute("DELETE FROM limits")
    _add_overrides(connection, overrides)


def fill_in_currency(connection: Connection, currency: Currency) -> None:
    for key in MONEY_LIMITS:
        connection.execute("UPDATE limits SET currency = ? WHERE name = ? AND currency IS NULL", (currency, key))


def hold(connection: Connection, posting: Posting, owner: str) -> None:
    values = (posting.attempt, owner, encode(posting.row), encode(posting.charge))
    connection.execute("REPLACE INTO under_way VALUES (?, ?, ?, ?)", values)


def release(connection: Connection, attempt: str) -> None:
    connection.execute("DELETE FROM under_way WHERE id = ?", (attempt,))


def add_row(connection: Connection, posting: Posting, summary: Summary) -> None:
    """With the session's new summary, and its share of the tallies."""
    row = posting.row
    overview = summary.overview
    connection.execute(
        "INSERT INTO rows VALUES (NULL, ?, ?, ?, ?)", (row.time.timestamp(), row.session, encode(row), posting.attempt)
    )
    connection.execute(
        "REPLACE INTO summaries VALUES (?, ?, ?, ?, ?)",
        (row.session, overview.root, overview.last.timestamp(), encode(overview), encode(summary.contents)),
    )
    # A damaged tally stays so: SQLite would take its text for 0, and refill the limit.
    connection.executemany(
        "INSERT INTO tallies VALUES (?, ?) ON CONFLICT (name) "
        "DO UPDATE SET amount = amount + excluded.amount WHERE typeof(amount) = 'real'",
        posting.charge.items(),
    )
    for name, catalog in posting.catalogs.items():
        connection.execute("INSERT OR IGNORE INTO catalogs VALUES (?, ?)", (name, encode(catalog)))


def add_alert(connection: Connection, alert: Alert) -> None:
    values = (alert.time.timestamp(), alert.session, alert.kind, encode(alert.text))
    connection.execute("INSERT INTO alerts VALUES (NULL, ?, ?, ?, ?)", values)


def restore(connection: Connection, copy: Copy) -> None:
    """Carry the limits, and the spending that they count, into a ledger that replaces a lost one."""
    _add_overrides(connection, copy.overrides or {})
    connection.executemany(
        "INSERT INTO tallies VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET amount = max(amount, excluded.amount)",
        copy.tallies.items(),
    )
    if copy.day:
        connection.execute("INSERT OR IGNORE INTO settings VALUES ('day', ?)", (encode(copy.day),))


def _add_overrides(connection: Connection, overrides: Overrides) -> None:
    values = [(key, encode(each.value), each.currency) for key, each in overrides.items()]
    connection.executemany("INSERT OR IGNORE INTO limits VALUES (?, ?, ?)", values)
