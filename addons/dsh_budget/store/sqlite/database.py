"""One SQLite file in WAL mode, and what to do when it is locked, corrupt or taken away."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from msgspec import DecodeError

from dsh_budget.errors import StoreError
from dsh_budget.paths import private_folder
from dsh_budget.store.sqlite.migrating import Schema

logger = logging.getLogger(__name__)

_PATIENCE_MS = 1000
_PATIENCE_AFTER_FAILURE_MS = 20  # a lock that outlasts one wait must not slow every request
_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_CANNOT_WRITE = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL)


class Database:
    """`loss` says what starting afresh costs; without it, a corrupt file is reported and left where it is.

    `restore` puts back what is known elsewhere, in a file that is new or has taken the place of the one we had.
    """

    def __init__(
        self, path: Path, schema: Schema, loss: str = "", restore: Callable[[Connection], None] | None = None
    ) -> None:
        self.path = path
        self.lock = threading.RLock()
        self._schema = schema
        self._loss = loss
        self._restore = restore
        self._connection: Connection | None = None
        self._inode = 0
        self._replaced = False
        self._patience = _PATIENCE_MS

    def exists(self) -> bool:
        """Or existed, for as long as we have known it."""
        try:
            return bool(self._inode or self.path.stat().st_size)
        except OSError:
            return False

    def select(self, query: str, *parameters: object) -> list[Any]:
        with self.lock, self._reporting():
            if not self.exists():  # reading creates nothing
                return []
            try:
                return self._connect().execute(query, parameters).fetchall()
            except sqlite3.Error as error:
                if self._connection or _code(error) not in _CANNOT_WRITE:
                    raise
            with closing(self._read_only()) as connection:
                return connection.execute(query, parameters).fetchall()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.lock, self._reporting():
            connection = self._connect()
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection
            self._set_patience(_PATIENCE_MS)

    def close(self) -> None:
        with self.lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _set_patience(self, milliseconds: int) -> None:
        if milliseconds != self._patience and self._connection:
            self._connection.execute(f"PRAGMA busy_timeout = {milliseconds}")
        self._patience = milliseconds

    def _connect(self) -> Connection:
        if self._connection and self._connection.in_transaction:
            return self._connection
        if self._inode and not self._replaced and _inode_of(self.path) != self._inode:
            # SQLite would go on writing, without complaint, to the file that nobody can open any more.
            logger.error("%s was deleted or replaced, so a new one is used: %s", self.path, self._loss)
            self._replaced = True
            self.close()
        if self._connection is None:
            try:
                self._connection = self._open()
            except sqlite3.Error as error:
                if _code(error) not in _CORRUPT or not self._set_aside():
                    raise
                self._connection = self._open()
        return self._connection

    def _open(self) -> Connection:
        if not self.path.exists():
            private_folder(self.path.parent)
            self.path.touch(mode=0o600)  # SQLite gives its side files the same mode
        self._inode = _inode_of(self.path)
        connection = sqlite3.connect(self.path, self._patience / 1000, isolation_level=None, check_same_thread=False)
        try:
            connection.execute("PRAGMA synchronous = NORMAL")
            self._schema.bring_up_to_date(connection, self.path, self._restore)
            if self._replaced and self._restore:
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    self._restore(connection)
        except BaseException:
            connection.close()
            raise
        self._replaced = False
        return connection

    def _read_only(self) -> Connection:
        """WAL needs to create a file even to read. On a disk that takes no writes, nobody else is writing."""
        connection = sqlite3.connect(f"{self.path.as_uri()}?immutable=1", uri=True)
        if self._schema.is_current(connection):
            return connection
        with closing(connection):
            copy = sqlite3.connect(":memory:", isolation_level=None)
            connection.backup(copy)
        self._schema.bring_up_to_date(copy, self.path, self._restore)
        return copy

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, DecodeError) as error:
            advice = ""
            if _code(error) in _CORRUPT:
                with suppress(OSError):
                    if not self._set_aside():
                        advice = "; `dsh-budget serve` sets it aside and starts a new one"
            elif _code(error) == sqlite3.SQLITE_READONLY:
                self.close()  # a connection that opened read-only stays so
            elif _code(error) == sqlite3.SQLITE_BUSY:
                self._set_patience(_PATIENCE_AFTER_FAILURE_MS)
            raise StoreError(f"{self.path}: {error}{advice}") from None

    def _set_aside(self) -> bool:
        if not self._loss:
            return False
        self.close()
        self._replaced = True
        if _inode_of(self.path) == self._inode:  # else another proxy has done it already
            aside = self.path.with_name(f"{self.path.name}.corrupt-{time.time_ns()}")
            for side in ("-wal", "-shm", ""):
                with suppress(FileNotFoundError):
                    Path(f"{self.path}{side}").rename(f"{aside}{side}")
            message = "%s is corrupt. It is kept as %s and a new one is started: %s"
            logger.error(message, self.path, aside.name, self._loss)
        return True


def _inode_of(path: Path) -> int:
    try:
        return path.stat().st_ino or 1  # some Windows drives have none
    except (FileNotFoundError, NotADirectoryError):
        return 0


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0) or 0) & 0xFF
