"""The state folder as a Store."""

import time
from contextlib import suppress
from pathlib import Path

from dsh_budget.config.schema import Tail
from dsh_budget.errors import StoreError
from dsh_budget.store.interface import DAY_SECONDS, Pruned, Store
from dsh_budget.store.sqlite import accounts
from dsh_budget.store.sqlite.budgets import SqliteBudgets
from dsh_budget.store.sqlite.database import Database
from dsh_budget.store.sqlite.decisions import SqliteSessions
from dsh_budget.store.sqlite.ledger import SqliteLedger
from dsh_budget.store.sqlite.ledger_schema import SCHEMA
from dsh_budget.store.sqlite.offload_folder import OffloadFolder
from dsh_budget.store.sqlite.standby import Standby

_LOSSES = {
    "ledger": "earlier rows are not in it, but the limits and the spending that they count are carried over",
    "decisions": "a session that this proxy is not holding pays one cache miss, and goes on with its history whole",
}


class SqliteStore(Store):
    sessions: SqliteSessions
    files: OffloadFolder
    budgets: SqliteBudgets
    ledger: SqliteLedger

    def __init__(self, home: Path, for_proxy: bool = False) -> None:
        """Only a proxy sets a corrupt file aside and keeps the standby copy; to a report, reading creates nothing."""
        losses = dict.fromkeys(_LOSSES, "")
        if for_proxy:
            losses = _LOSSES
        standby = Standby(home)
        self._for_proxy = for_proxy
        self._database = Database(
            home / "ledger.db", SCHEMA, losses["ledger"], lambda fresh: accounts.restore(fresh, standby.copy())
        )
        self.place = str(home)
        self.sessions = SqliteSessions(home, losses["decisions"])
        self.files = OffloadFolder(home, self.sessions)
        self.ledger = SqliteLedger(self._database)
        self.budgets = SqliteBudgets(home, self._database, self.ledger, standby)

    def keep_house(self, rules: Tail) -> None:
        self.budgets.catch_up()
        self.budgets.keep_standby()
        with suppress(StoreError, OSError):
            self.files.keep_house(rules)

    def prune(self, days: float, rules: Tail, dry_run: bool) -> Pruned:
        """A session used in the last 24 hours always stays, with every file that it points to."""
        idle = max(days, 1) * DAY_SECONDS
        sessions, rows = self.ledger.forget(time.time() - idle, dry_run)
        if sessions and not dry_run:
            self.sessions.forget(sessions, time.time() - idle)
        files, bytes_left = self.files.prune(rules, idle, days * DAY_SECONDS, dry_run)
        return Pruned(len(sessions), rows, files, bytes_left)

    def close(self) -> None:
        if self._for_proxy:
            self.budgets.catch_up()
            self.budgets.keep_standby()
        self.budgets.close()
        self._database.close()
        self.sessions.database.close()


def open_for_reports(home: Path) -> SqliteStore:
    store = SqliteStore(home)
    store.budgets.catch_up()
    return store
