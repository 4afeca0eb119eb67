"""Sessions' settings and decisions. Kept apart from the ledger, because replacement text comes from the prompt."""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import DecodeError
from msgspec.json import decode, encode

from dsh_budget.core.account import Carryover
from dsh_budget.core.state import Decision, State
from dsh_budget.store.database import Database
from dsh_budget.store.migrating import Schema

MIGRATIONS = (
    """
    CREATE TABLE sessions (id TEXT PRIMARY KEY, revision TEXT NOT NULL, active REAL NOT NULL, state BLOB NOT NULL);
    CREATE TABLE carryovers (session TEXT PRIMARY KEY, carryover BLOB NOT NULL);
    CREATE TABLE decisions (session TEXT, key TEXT, decision BLOB NOT NULL, PRIMARY KEY (session, key)) WITHOUT ROWID;
    CREATE TABLE pointers (session TEXT, file TEXT, PRIMARY KEY (session, file)) WITHOUT ROWID;
    CREATE TABLE tips (tip BLOB PRIMARY KEY, session TEXT NOT NULL) WITHOUT ROWID
    """,
)
_BATCH = 200


@dataclass(frozen=True)
class Stored:
    revision: str
    active: float
    state: State


class DecisionStore:
    def __init__(self, home: Path, loss: str = "") -> None:
        self.database = Database(home / "decisions.db", Schema(MIGRATIONS), loss)

    def revision(self, session: str) -> str:
        """Changes with every save, so a proxy can tell that another has served this session since."""
        found = self.database.select("SELECT revision FROM sessions WHERE id = ?", session)
        return str(found[0][0]) if found else ""

    def session(self, session: str) -> Stored | None:
        found = self.database.select("SELECT revision, active, state FROM sessions WHERE id = ?", session)
        for revision, active, state in found:
            with suppress(DecodeError, TypeError):  # a damaged session is taken as one met midway
                return Stored(revision, active, decode(state, type=State))
        return None

    def decisions(self, session: str) -> dict[str, Decision]:
        found = {}
        for key, stored in self.database.select("SELECT key, decision FROM decisions WHERE session = ?", session):
            with suppress(DecodeError, TypeError):  # its block is then sent whole
                found[key] = decode(stored, type=Decision)
        return found

    def carryover(self, session: str) -> Carryover | None:
        for (stored,) in self.database.select("SELECT carryover FROM carryovers WHERE session = ?", session):
            with suppress(DecodeError, TypeError):
                return decode(stored, type=Carryover)
        return None

    def session_ending_on(self, chains: list[bytes]) -> str:
        """The session that sent the longest of these histories, given shortest first, as a whole request."""
        for end in range(len(chains), 0, -_BATCH):
            batch = chains[max(0, end - _BATCH) : end]
            query = f"SELECT tip, session FROM tips WHERE tip IN ({','.join('?' * len(batch))})"
            if found := dict(self.database.select(query, *batch)):
                return next(str(found[chain]) for chain in reversed(batch) if chain in found)
        return ""

    def save(self, state: State, decisions: dict[str, Decision]) -> str:
        revision = secrets.token_hex(8)
        with self.database.writing() as connection:
            stored = (state.id, revision, time.time(), encode(state))
            connection.execute("REPLACE INTO sessions VALUES (?, ?, ?, ?)", stored)
            connection.execute("REPLACE INTO tips VALUES (?, ?)", (state.tip, state.id))
            rows = [(state.id, key, encode(decision)) for key, decision in decisions.items()]
            connection.executemany("REPLACE INTO decisions VALUES (?, ?, ?)", rows)
            if files := [(state.id, file) for decision in decisions.values() for file in decision.files]:
                connection.executemany("INSERT OR IGNORE INTO pointers VALUES (?, ?)", files)
        return revision

    def save_carryover(self, session: str, carryover: Carryover) -> None:
        with self.database.writing() as connection:
            connection.execute("REPLACE INTO carryovers VALUES (?, ?)", (session, encode(carryover)))

    def files_in_use(self, since: float) -> set[str]:
        query = "SELECT file FROM pointers JOIN sessions ON id = session WHERE active >= ?"
        return {file for (file,) in self.database.select(query, since)}

    def forget(self, sessions: list[str], idle_since: float) -> None:
        with self.database.writing() as connection:
            connection.execute("PRAGMA secure_delete = ON")
            idle = "SELECT id FROM sessions WHERE active < ? AND id IN (SELECT value FROM json_each(?))"
            for table in ("carryovers", "decisions", "pointers", "tips", "sessions"):
                query = f"DELETE FROM {table} WHERE {'id' if table == 'sessions' else 'session'} IN ({idle})"
                connection.execute(query, (idle_since, encode(sessions).decode()))
