"""Writing the ledger. What it cannot take now goes to the journal, and still counts to the budgets."""

import logging
import secrets
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from sqlite3 import Connection

from msgspec import DecodeError
from msgspec.json import decode, encode

from dsh_budget.config.limits import Overrides
from dsh_budget.core.budget import Charge
from dsh_budget.core.days import Day, day_at
from dsh_budget.core.row import Row
from dsh_budget.core.summary import Summary, add_into
from dsh_budget.errors import StoreError
from dsh_budget.store.journal import Journal
from dsh_budget.store.ledger import Ledger
from dsh_budget.store.owners import Owners
from dsh_budget.store.posting import Posting, Reservation

logger = logging.getLogger(__name__)

LOSS = "earlier rows are not in it, but the limits and the spending that they count are carried over"


class Recorder:
    def __init__(self, home: Path, loss: str = LOSS) -> None:
        self.ledger = Ledger(home, loss)
        self._database = self.ledger.database
        self._accounts = self.ledger.accounts
        self._standby = self.ledger.standby
        self._journal = Journal(home)
        self._owners = Owners(home)
        self._name = secrets.token_hex(8)
        self._open: dict[str, Charge] = {}
        self._waiting_alerts: deque[tuple[float, str, str, str]] = deque(maxlen=1000)
        self._day: Day | None = None
        self._failing = False

    def overrides(self) -> Overrides | None:
        """None if there is no telling."""
        with self._database.lock:
            try:
                return self._accounts.overrides()
            except StoreError:
                return self._standby.copy().overrides

    def day(self, moment: datetime) -> Day:
        with self._database.lock:
            if self._day is None or not self._day.holds(moment):
                try:
                    self._day = self._accounts.open_day(moment)
                except StoreError:
                    self._day = day_at(moment, self._standby.copy().day)
                self._standby.note_day(self._day)
            return self._day

    def balance(self, tallies: Iterable[str], other_than: str = "") -> Reservation:
        """What every proxy on this home has spent and reserved. Nothing is granted."""
        with self._database.lock:
            # In this order, a posting that moves on meanwhile is seen twice rather than not at all.
            journaled = self._journal.postings()
            try:
                under_way = self._accounts.reserved() | self._open
                spent = self._accounts.tallies(tallies)
                journaled = {name: each for name, each in journaled.items() if not self._is_recorded(name)}
            except StoreError:
                return Reservation(False)
            self._standby.note_tallies(spent)
            for attempt, posting in journaled.items():
                under_way[attempt] = posting.charge
                if posting.settled:
                    add_into(spent, under_way.pop(attempt))
            under_way.pop(other_than, None)
            reserved: Charge = {}
            for charge in under_way.values():
                add_into(reserved, charge)
            return Reservation(False, spent, reserved)

    def reserve(self, posting: Posting, caps: Charge) -> Reservation:
        """Put an attempt on record if its charge keeps each tally within its cap. No other proxy gets in between."""
        posting.owner = self._name
        with self._database.lock:
            try:
                with self._database.writing() as connection:
                    self._owners.claim(self._name)
                    reservation = self._judge(posting, caps)
                    if reservation.granted:
                        values = (posting.attempt, self._name, encode(posting.row), encode(posting.charge))
                        connection.execute("REPLACE INTO pending VALUES (?, ?, ?, ?)", values)
            except StoreError as error:
                self._complain(error)
                with self._journal.locked():
                    self._owners.claim(self._name)
                    reservation = self._judge(posting, caps)
                    if reservation.granted:
                        self._journal.put(posting)
            if reservation.granted:
                self._open[posting.attempt] = posting.charge
            return reservation

    def settle(self, posting: Posting) -> None:
        posting.settled = True
        with self._database.lock:
            self._open.pop(posting.attempt, None)
            try:
                self._record([posting])
            except StoreError as error:
                self._complain(error)
                self._journal.put(posting)

    def alert(self, session: str, kind: str, text: str) -> None:
        with self._database.lock, suppress(StoreError):
            self._waiting_alerts.append((time.time(), session, kind, text))
            self._record([])

    def catch_up(self) -> None:
        """Record what waits in the journal, and as aborted the attempts of proxies that died."""
        with self._database.lock:
            self._journal.write_out()
            with suppress(StoreError):
                due = {posting.attempt: posting for posting in self._abandoned()}
                for attempt, posting in self._journal.postings().items():
                    if posting.settled or self._is_dead(posting.owner):
                        due[attempt] = posting
                if due or self._waiting_alerts:
                    self._record(list(due.values()))
                self._owners.forget_dead()

    def keep_standby(self) -> None:
        with self._database.lock:
            self.overrides()
            self._standby.save()

    def close(self) -> None:
        self.catch_up()
        self.keep_standby()
        if lost := self._journal.in_memory_only:
            logger.error("%d rows are lost: neither the ledger nor its journal could be written", lost)
        self._database.close()
        self._owners.release()

    def _judge(self, posting: Posting, caps: Charge) -> Reservation:
        if not caps:
            return Reservation(True, {})
        found = self.balance(caps, other_than=posting.attempt)
        if found.spent is not None:
            asked = (found.spent, found.reserved, posting.charge)
            found.granted = all(sum(each.get(name, 0) for each in asked) <= cap for name, cap in caps.items())
        return found

    def _is_dead(self, owner: str) -> bool:
        return owner != self._name and not self._owners.is_alive(owner)

    def _is_recorded(self, attempt: str) -> bool:
        return bool(self._database.select("SELECT 1 FROM rows WHERE attempt = ?", attempt))

    def _abandoned(self) -> list[Posting]:
        postings = []
        for (owner,) in self._database.select("SELECT DISTINCT owner FROM pending"):
            if self._is_dead(owner):
                query = "SELECT id, row, charge FROM pending WHERE owner = ?"
                for attempt, row, charge in self._database.select(query, owner):
                    with suppress(DecodeError, TypeError):
                        postings.append(Posting(attempt, decode(row, type=Row), decode(charge, type=Charge)))
        return postings

    def _record(self, postings: list[Posting]) -> None:
        with self._database.writing() as connection:
            for posting in sorted(postings, key=lambda each: each.row.time):
                connection.execute("DELETE FROM pending WHERE id = ?", (posting.attempt,))
                if not posting.settled:
                    posting.row.note = "the proxy stopped before this call ended"
                if not self._is_recorded(posting.attempt):
                    self._append(connection, posting)
            connection.executemany("INSERT INTO alerts VALUES (NULL, ?, ?, ?, ?)", self._waiting_alerts)
        self._waiting_alerts.clear()
        self._journal.drop([posting.attempt for posting in postings])
        for posting in postings:
            with suppress(StoreError):
                self._standby.note_tallies(self._accounts.tallies(posting.charge))
        if self._failing:
            self._failing = False
            logger.warning("the ledger can be written again")

    def _append(self, connection: Connection, posting: Posting) -> None:
        """Add a row, with its share of the session's summary and of the budgets' tallies."""
        row = posting.row
        summary = next(iter(self.ledger.summaries(row.session)), None) or Summary.starting_with(row)
        summary.add(row)
        overview = summary.overview
        connection.execute(
            "INSERT INTO rows VALUES (NULL, ?, ?, ?, ?)",
            (row.time.timestamp(), row.session, encode(row), posting.attempt),
        )
        connection.execute(
            "REPLACE INTO summaries VALUES (?, ?, ?, ?, ?)",
            (row.session, overview.root, overview.last.timestamp(), encode(overview), encode(summary.habits)),
        )
        # A damaged tally stays so: SQLite would take its text for 0, and refill the limit.
        connection.executemany(
            "INSERT INTO tallies VALUES (?, ?) ON CONFLICT (name) "
            "DO UPDATE SET amount = amount + excluded.amount WHERE typeof(amount) = 'real'",
            posting.charge.items(),
        )
        catalogs = [(name, encode(catalog)) for name, catalog in posting.catalogs.items()]
        connection.executemany("INSERT OR IGNORE INTO catalogs VALUES (?, ?)", catalogs)

    def _complain(self, error: StoreError) -> None:
        if not self._failing:
            self._failing = True
            logger.error(
                "cannot write the ledger (%s). Rows wait in a journal beside it and count to the limits. In deny "
                "mode, steps are stopped for as long as the spending so far cannot be read.",
                error,
            )
