"""Budgets that hold whatever happens to `ledger.db`. What it cannot take goes to the journal, and still counts."""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from dsh_budget.config.limits import Overrides
from dsh_budget.errors import StoreError
from dsh_budget.phrases import Notice
from dsh_budget.store.days import Day, day_at
from dsh_budget.store.interface import Budgets, Ledger
from dsh_budget.store.posting import Charge, LastProxy, Posting, Reservation, Tallies
from dsh_budget.store.row import Alert
from dsh_budget.store.sqlite import accounts
from dsh_budget.store.sqlite.database import Database
from dsh_budget.store.sqlite.journal import Entry, Journal
from dsh_budget.store.sqlite.owners import Owners
from dsh_budget.store.sqlite.standby import Standby
from dsh_budget.store.stops import Stop, with_stop
from dsh_budget.store.summary import Summary, add_into

logger = logging.getLogger(__name__)

_CANNOT_WRITE = (
    "cannot write the ledger (%s). Rows wait in a journal beside it and count to the limits. In deny mode, steps are "
    "stopped for as long as the spending so far cannot be read."
)


class SqliteBudgets(Budgets):
    def __init__(self, home: Path, database: Database, ledger: Ledger, standby: Standby) -> None:
        self._database = database
        self._ledger = ledger
        self._standby = standby
        self._accounts = accounts.Accounts(database)
        self._journal = Journal(home)
        self._owners = Owners(home)
        self._under_way: dict[str, Charge] = {}  # our own
        self._waiting_alerts: deque[Alert] = deque(maxlen=1000)
        self._day: Day | None = None
        self._failing = False

    def overrides(self) -> Overrides:
        with self._database.lock:
            if not self._database.exists():
                return self._standby.copy().overrides or {}
            overrides = self._accounts.overrides()
            self._standby.note_overrides(overrides)
            return overrides

    def overrides_if_known(self) -> Overrides | None:
        with self._database.lock:
            try:
                return self.overrides()
            except StoreError:
                return self._standby.copy().overrides

    def change_overrides(self, change: Callable[[Overrides], Overrides]) -> None:
        with self._database.lock:
            with self._database.writing() as connection:
                accounts.put_overrides(connection, change(self.overrides_if_known() or {}))
            self.keep_standby()

    def day(self, moment: datetime) -> Day:
        return day_at(moment, self._accounts.setting("day", Day))

    def open_day(self, moment: datetime) -> Day:
        if self._day and self._day.holds(moment):
            return self._day
        with self._database.lock:
            try:
                with self._database.writing() as connection:
                    day = self.day(moment)
                    accounts.put_setting(connection, "day", day)
            except StoreError:
                day = day_at(moment, self._standby.copy().day)
            self._standby.note_day(day)
            self._day = day
            return day

    def tallies(self, names: Iterable[str], other_than: str = "") -> Tallies | None:
        with self._database.lock:
            # In this order, a posting that moves on meanwhile is seen twice rather than not at all.
            journaled = self._journal.entries()
            try:
                under_way = self._accounts.reserved_by_others(self._owners.own_name) | self._under_way
                spent = self._accounts.spent(names)
                waiting = [entry for attempt, entry in journaled.items() if not self._accounts.has_row(attempt)]
            except StoreError:
                return None
            self._standby.note_tallies(spent)
            for entry in waiting:
                under_way[entry.posting.attempt] = entry.posting.charge
                if entry.settled:
                    add_into(spent, under_way.pop(entry.posting.attempt))
            under_way.pop(other_than, None)
            return Tallies.of(spent, under_way.values())

    def reserve(self, posting: Posting, caps: Charge) -> Reservation:
        with self._database.lock:
            self._owners.claim()
            try:
                with self._database.writing() as connection:
                    reservation = self._judge(posting, caps)
                    if reservation.granted:
                        accounts.hold(connection, posting, self._owners.own_name)
            except StoreError as error:
                self._complain(error)
                with self._journal.locked():
                    reservation = self._judge(posting, caps)
                    if reservation.granted:
                        self._journal.put(Entry(posting, self._owners.own_name, settled=False))
            if reservation.granted:
                self._under_way[posting.attempt] = posting.charge
            return reservation

    def settle(self, posting: Posting) -> None:
        with self._database.lock:
            self._under_way.pop(posting.attempt, None)
            try:
                self._record([posting])
            except StoreError as error:
                self._complain(error)
                self._journal.put(Entry(posting, self._owners.own_name, settled=True))

    def add_alert(self, alert: Alert) -> None:
        with self._database.lock, suppress(StoreError):
            self._waiting_alerts.append(alert)
            self._record([])

    def stops(self) -> list[Stop]:
        return self._accounts.setting("stops", list[Stop]) or []

    def note_stop(self, stop: Stop) -> None:
        with suppress(StoreError), self._database.writing() as connection:
            accounts.put_setting(connection, "stops", with_stop(self.stops(), stop))

    def last_proxy(self) -> LastProxy | None:
        return self._accounts.setting("last proxy", LastProxy)

    def note_proxy(self, proxy: LastProxy) -> None:
        with self._database.writing() as connection:
            accounts.put_setting(connection, "last proxy", proxy)
            accounts.fill_in_currency(connection, proxy.currency)

    def check(self) -> None:
        """Raises what a proxy would run into."""
        self.overrides()
        self._accounts.check_tallies()

    def catch_up(self) -> None:
        """Record what waits in the journal, and as aborted the attempts of proxies that died."""
        with self._database.lock, suppress(StoreError):
            self._owners.claim_again_if_deleted()
            self._journal.write_out()
            due: dict[str, Posting] = {}
            for owner in filter(self._owners.is_dead, self._accounts.owners()):
                due |= {posting.attempt: _abandoned(posting) for posting in self._accounts.postings_of(owner)}
            for attempt, entry in self._journal.entries().items():
                if entry.settled:
                    due[attempt] = entry.posting
                elif self._owners.is_dead(entry.owner):
                    due[attempt] = _abandoned(entry.posting)
            if due or self._waiting_alerts:
                self._record(sorted(due.values(), key=lambda posting: posting.row.time))

    def keep_standby(self) -> None:
        with self._database.lock:
            self.overrides_if_known()
            self._standby.save()

    def close(self) -> None:
        if lost := self._journal.in_memory_only:
            logger.error("%d rows are lost: neither the ledger nor its journal could be written", lost)
        self._owners.release()

    def _judge(self, posting: Posting, caps: Charge) -> Reservation:
        if not caps:
            return Reservation(True, Tallies({}))
        tallies = self.tallies(caps, other_than=posting.attempt)
        return Reservation(tallies is not None and tallies.have_room(posting.charge, caps), tallies)

    def _record(self, postings: list[Posting]) -> None:
        totals: Charge = {}
        with self._database.writing() as connection:
            for posting in postings:
                accounts.release(connection, posting.attempt)
                if not self._accounts.has_row(posting.attempt):
                    accounts.add_row(connection, posting, self._summary_with(posting))
                with suppress(StoreError):  # a damaged tally must not cost the row
                    totals |= self._accounts.spent(posting.charge)
            for alert in self._waiting_alerts:
                accounts.add_alert(connection, alert)
        self._waiting_alerts.clear()
        self._journal.drop([posting.attempt for posting in postings])
        self._standby.note_tallies(totals)
        if self._failing:
            self._failing = False
            logger.warning("the ledger can be written again")

    def _summary_with(self, posting: Posting) -> Summary:
        stored = self._ledger.summaries(posting.row.session)
        summary = next(iter(stored), None) or Summary.starting_with(posting.row)
        summary.add(posting.row)
        return summary

    def _complain(self, error: StoreError) -> None:
        if not self._failing:
            self._failing = True
            logger.error(_CANNOT_WRITE, error)


def _abandoned(posting: Posting) -> Posting:
    posting.row.note = Notice.DIED()
    return posting
