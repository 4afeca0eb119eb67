"""Numbered migrations. Script N takes a database from format N - 1 to N, which `PRAGMA user_version` records."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from dsh_budget.errors import StoreError
from dsh_budget.store.sqlite.owners import first_release_is_running

# A script creates this table to have what it removed cleared from the file's free pages as well.
_SCRUB_DUE = "scrub_due"


@dataclass(frozen=True)
class Schema:
    scripts: tuple[str, ...]
    functions: dict[str, Callable[[Any], Any]] = field(default_factory=dict)  # that the scripts call

    def is_current(self, connection: Connection) -> bool:
        return _version(connection) == len(self.scripts)

    def bring_up_to_date(self, connection: Connection, path: Path, fill: Callable[[Connection], None] | None) -> None:
        """`fill` is given a new database before anyone else can see it."""
        if not self.is_current(connection):
            _use_wal(connection)
            for name, function in self.functions.items():
                connection.create_function(name, 1, function)
        while (version := _version(connection)) < len(self.scripts):
            if version == 1 and first_release_is_running(path.parent):
                raise StoreError(f"{path} is in use by a dsh-budget 0.1.0 proxy; stop that, and it will be upgraded")
            self._migrate(connection, version, fill)
        if version > len(self.scripts):
            raise StoreError(f"{path} is in format {version}, from a newer dsh-budget; upgrade to open it")
        with suppress(sqlite3.OperationalError):  # it is tried again at the next opening
            _scrub_if_due(connection)

    def _migrate(self, connection: Connection, version: int, fill: Callable[[Connection], None] | None) -> None:
        # A script opens its own transaction, so the check that nobody was quicker has to be part of it.
        check = (
            f"CREATE TEMP TABLE migrating (version CHECK (version = {version}));"
            "INSERT INTO migrating SELECT user_version FROM pragma_user_version; DROP TABLE migrating"
        )
        scripts = [check, *self.scripts[version:], f"PRAGMA user_version = {len(self.scripts)}"]
        try:
            with connection:
                connection.executescript(";\n".join(["BEGIN IMMEDIATE", *scripts]))
                if fill and not version:
                    fill(connection)
        except sqlite3.IntegrityError:
            if _version(connection) == version:
                raise


def _version(connection: Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _use_wal(connection: Connection) -> None:
    for _ in range(50):  # this pragma does not wait for a process that is creating the same file
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError:
            if connection.execute("PRAGMA page_count").fetchone()[0] > 1:
                raise
            time.sleep(0.01)


def _scrub_if_due(connection: Connection) -> None:
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (_SCRUB_DUE,)).fetchone():
        return
    connection.execute("VACUUM")
    blocked = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    if not blocked:
        connection.execute(f"DROP TABLE {_SCRUB_DUE}")
