"""`history.db`: what was read from logs, and worked out from them.

It holds titles, so it is kept apart from the ledger. If it cannot be used, every log is read again each time.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from dsh_budget.errors import StoreError
from dsh_budget.store.sqlite.database import Database
from dsh_budget.store.sqlite.migrating import Schema

T = TypeVar("T")

_FORMAT_1 = """
CREATE TABLE kept (kind TEXT, key TEXT, stamp TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (kind, key))
"""
_LOSS = "what was read from logs that are gone is not in it"


class History:
    def __init__(self, home: Path) -> None:
        self.database = Database(home / "history.db", Schema((_FORMAT_1,)), _LOSS)

    def close(self) -> None:
        self.database.close()


class Kept(Generic[T]):
    """Records of one kind, each with the stamp of what it was made from."""

    def __init__(self, history: History, kind: str, shape: type[T]) -> None:
        self._database = history.database
        self._kind = kind
        self._decode = msgspec.msgpack.Decoder(shape).decode
        self._unwritten: dict[str, tuple[str, T]] = {}

    def all(self) -> dict[str, tuple[str, T]]:
        return self._read("") | self._unwritten

    def some(self, keys: list[str]) -> dict[str, tuple[str, T]]:
        listed = msgspec.json.encode(keys).decode()
        return self._read("AND key IN (SELECT value FROM json_each(?))", listed) | self._unwritten

    def get(self, key: str) -> T | None:
        found = self.some([key])
        if key not in found:
            return None
        return found[key][1]

    def put(self, records: dict[str, tuple[str, T]]) -> None:
        if not records:
            return
        values = [(self._kind, key, stamp, msgspec.msgpack.encode(value)) for key, (stamp, value) in records.items()]
        try:
            with self._database.writing() as connection:
                connection.executemany("REPLACE INTO kept VALUES (?, ?, ?, ?)", values)
        except StoreError:
            self._unwritten |= records

    def _read(self, condition: str, *given: str) -> dict[str, tuple[str, T]]:
        stored: Iterable[tuple[str, str, bytes]] = ()
        query = f"SELECT key, stamp, value FROM kept WHERE kind = ? {condition}"
        with suppress(StoreError):
            stored = self._database.select(query, self._kind, *given)
        found = {}
        for key, stamp, value in stored:
            with suppress(msgspec.DecodeError, TypeError):
                found[key] = (stamp, self._decode(value))
        return found
