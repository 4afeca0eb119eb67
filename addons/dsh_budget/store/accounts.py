"""The ledger's side of the budgets: limits, tallies, reservations and the day."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from sqlite3 import Connection
from typing import TypeVar

from msgspec import DecodeError, Struct, convert
from msgspec.json import decode, encode

from dsh_budget.config.checking import tidy
from dsh_budget.config.limits import MONEY_LIMITS, Override, Overrides
from dsh_budget.config.schema import Budget, Currency
from dsh_budget.core.budget import Charge
from dsh_budget.core.days import Day, day_at
from dsh_budget.errors import StoreError, UserError
from dsh_budget.store.database import Database
from dsh_budget.store.standby import Standby

T = TypeVar("T")


class LastProxy(Struct):
    """What the proxy that started last ran with, for commands that find none running."""

    rules: str
    currency: Currency


class Accounts:
    def __init__(self, database: Database, standby: Standby) -> None:
        self._database = database
        self._standby = standby
        self._parsed: tuple[object, Overrides] = ([], {})

    def overrides(self) -> Overrides:
        """Budget keys set from the page or the command line. They outrank the rules file."""
        if not self._database.exists():
            return self._standby.copy().overrides or {}
        stored = self._database.select("SELECT name, value, currency FROM limits")
        if stored != self._parsed[0]:
            self._parsed = stored, {name: self._override(name, *rest) for name, *rest in stored}
        self._standby.note_overrides(self._parsed[1])
        return self._parsed[1]

    def change_overrides(self, change: Callable[[Overrides], Overrides]) -> None:
        with self._database.writing() as connection:
            try:
                before = self.overrides()
            except StoreError:  # damaged, and this is the way to mend them
                before = self._standby.copy().overrides or {}
            after = change(before)
            connection.execute("DELETE FROM limits")
            _add_overrides(connection, after)
        self._standby.note_overrides(after)
        self._standby.save()

    def tallies(self, names: Iterable[str]) -> Charge:
        names = list(names)
        query = f"SELECT name, amount FROM tallies WHERE name IN ({','.join('?' * len(names))})"
        found = dict(self._database.select(query, *names))
        for name, amount in found.items():
            if not isinstance(amount, float):
                raise StoreError(f"{self._database.path}: the tally {name!r} is damaged")
        return dict.fromkeys(names, 0.0) | found

    def check_tallies(self) -> None:
        damaged = self._database.select("SELECT name FROM tallies WHERE typeof(amount) != 'real' LIMIT 1")
        self.tallies(name for (name,) in damaged)

    def reserved(self) -> dict[str, Charge]:
        """By attempt."""
        charges = {}
        for attempt, charge in self._database.select("SELECT id, charge FROM pending"):
            with suppress(DecodeError, TypeError):
                charges[attempt] = decode(charge, type=Charge)
        return charges

    def day(self, moment: datetime) -> Day:
        return day_at(moment, self._setting("day", Day))

    def open_day(self, moment: datetime) -> Day:
        with self._database.writing() as connection:
            day = self.day(moment)
            _set(connection, "day", day)
        return day

    def last_proxy(self) -> LastProxy | None:
        return self._setting("last proxy", LastProxy)

    def note_proxy(self, proxy: LastProxy) -> None:
        with self._database.writing() as connection:
            _set(connection, "last proxy", proxy)
            for key in MONEY_LIMITS:
                query = "UPDATE limits SET currency = ? WHERE name = ? AND currency IS NULL"
                connection.execute(query, (proxy.currency, key))

    def _setting(self, name: str, shape: type[T]) -> T | None:
        for (value,) in self._database.select("SELECT value FROM settings WHERE name = ?", name):
            with suppress(DecodeError, TypeError):
                return decode(value, type=shape)
        return None

    def _override(self, name: str, value: bytes, currency: str | None) -> Override:
        try:
            return convert({"value": tidy({name: decode(value)}, Budget)[name], "currency": currency}, Override)
        except (DecodeError, TypeError, UserError):
            problem = f"the stored limit {name!r} is damaged; `dsh-budget limit --reset` clears it"
            raise StoreError(f"{self._database.path}: {problem}") from None


def restore(standby: Standby, connection: Connection) -> None:
    """Carry the limits, and the spending that they count, into a ledger that replaces a lost one."""
    copy = standby.copy()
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


def _set(connection: Connection, name: str, value: object) -> None:
    connection.execute("REPLACE INTO settings VALUES (?, ?)", (name, encode(value)))
