"""`decisions.db`."""

import secrets
import time
from contextlib import suppress
from pathlib import Path

from dsh_budget.gates.decision import Decision
from dsh_budget.store.interface import Sessions
from dsh_budget.store.sqlite.codec import DAMAGED, decode, encode
from dsh_budget.store.sqlite.database import Database
from dsh_budget.store.sqlite.decisions_schema import SCHEMA
from dsh_budget.store.state import Carryover, State, StoredSession

_BATCH = 200


class SqliteSessions(Sessions):
    def __init__(self, home: Path, loss: str) -> None:
        self.database = Database(home / "decisions.db", SCHEMA, loss)
        self._select = self.database.select

    def revision(self, session: str) -> str:
        return next((str(each) for (each,) in self._select("SELECT revision FROM sessions WHERE id = ?", session)), "")

    def session(self, session: str) -> StoredSession | None:
        query = "SELECT revision, active, state FROM sessions WHERE id = ?"
        for revision, active, state in self._select(query, session):
            with suppress(*DAMAGED):  # a damaged session is taken as one met midway
                return StoredSession(revision, active, decode(state, State))
        return None

    def decisions(self, session: str) -> list[tuple[str, Decision]]:
        found = []
        for key, stored in self._select("SELECT key, decision FROM decided WHERE session = ? ORDER BY id", session):
            with suppress(*DAMAGED):  # its block is then sent whole
                found.append((key, decode(stored, Decision)))
        return found

    def carryover(self, session: str) -> Carryover | None:
        for (stored,) in self._select("SELECT carryover FROM carryovers WHERE session = ?", session):
            with suppress(*DAMAGED):
                return decode(stored, Carryover)
        return None

    def ending_on(self, tips: list[bytes]) -> str:
        for end in range(len(tips), 0, -_BATCH):
            batch = tips[max(0, end - _BATCH) : end]
            query = f"SELECT tip, session FROM tips WHERE tip IN ({','.join('?' * len(batch))})"
            if found := dict(self._select(query, *batch)):
                return next(str(found[tip]) for tip in reversed(batch) if tip in found)
        return ""

    def save(self, state: State, decisions: dict[str, Decision]) -> str:
        revision = secrets.token_hex(8)
        with self.database.writing() as connection:
            connection.execute(
                "INSERT INTO sessions VALUES (?, ?, ?, ?) ON CONFLICT (id) "
                "DO UPDATE SET revision = excluded.revision, active = excluded.active, state = excluded.state",
                (state.id, revision, time.time(), encode(state)),
            )
            connection.execute("REPLACE INTO tips VALUES (?, ?)", (state.position.tip, state.id))
            for key, decision in decisions.items():
                connection.execute("INSERT INTO decided VALUES (NULL, ?, ?, ?)", (state.id, key, encode(decision)))
                for file in decision.files:
                    connection.execute("INSERT OR IGNORE INTO pointers VALUES (?, ?)", (state.id, file))
        return revision

    def save_carryover(self, session: str, carryover: Carryover) -> None:
        with self.database.writing() as connection:
            connection.execute("REPLACE INTO carryovers VALUES (?, ?)", (session, encode(carryover)))

    def files_in_use(self, since: float) -> set[str]:
        query = "SELECT file FROM sessions JOIN pointers ON id = session WHERE active >= ?"
        return {file for (file,) in self._select(query, since)}

    def is_in_use(self, file: str, since: float) -> bool:
        query = "SELECT 1 FROM pointers JOIN sessions ON id = session WHERE file = ? AND active >= ? LIMIT 1"
        return bool(self._select(query, file, since))

    def forget(self, sessions: list[str], idle_since: float) -> None:
        idle = "SELECT id FROM sessions WHERE active < ? AND id IN (SELECT value FROM json_each(?))"
        given = (idle_since, encode(sessions).decode())
        with self.database.writing() as connection:
            connection.execute("PRAGMA secure_delete = ON")
            for table in ("carryovers", "decided", "pointers", "tips"):
                connection.execute(f"DELETE FROM {table} WHERE session IN ({idle})", given)
            connection.execute(f"DELETE FROM sessions WHERE id IN ({idle})", given)
