"""Postings that the ledger could not take, as files beside it, so that they outlive the proxy and others see them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from dsh_budget.paths import private_folder, write_private
from dsh_budget.store.posting import Posting
from dsh_budget.store.sqlite.codec import DAMAGED, decode, encode

_SUFFIXES = {False: ".open.json", True: ".settled.json"}


class Entry(Struct):
    posting: Posting
    owner: str
    settled: bool


class Journal:
    def __init__(self, home: Path) -> None:
        self._folder = home / "journal"
        self._own: dict[str, Entry] = {}  # kept here too: the disk may be full, or the folder deleted
        self._unwritten: set[str] = set()
        self._read: dict[str, Entry] = {}  # by file name

    @property
    def in_memory_only(self) -> int:
        return len(self._unwritten)

    def put(self, entry: Entry) -> None:
        self._own[entry.posting.attempt] = entry
        self._unwritten.add(entry.posting.attempt)
        self.write_out()

    def write_out(self) -> None:
        with suppress(OSError):
            for attempt in list(self._unwritten):
                entry = self._own[attempt]
                write_private(self._folder / (attempt + _SUFFIXES[entry.settled]), encode(entry))
                self._unwritten.remove(attempt)

    def entries(self) -> dict[str, Entry]:
        """Every proxy's, by attempt."""
        read = {}
        for name in self._names():  # sorted, so a settled entry follows its open one
            with suppress(OSError, *DAMAGED):
                if name in self._read and self._read[name].settled:
                    read[name] = self._read[name]
                else:
                    read[name] = decode((self._folder / name).read_bytes(), Entry)
        self._read = read
        return {entry.posting.attempt: entry for entry in read.values()} | self._own

    def drop(self, attempts: list[str]) -> None:
        if not (self._own or self._read):
            return
        for attempt in attempts:
            self._own.pop(attempt, None)
            self._unwritten.discard(attempt)
            for name in (attempt + suffix for suffix in _SUFFIXES.values()):
                self._read.pop(name, None)
                with suppress(OSError):
                    (self._folder / name).unlink()
        with suppress(OSError):
            self._folder.rmdir()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Takes the place of the ledger's own lock between proxies."""
        from filelock import FileLock  # slow to import, and seldom needed

        with ExitStack() as held:
            with suppress(OSError):
                lock = private_folder(self._folder.parent) / "journal.lock"
                held.enter_context(FileLock(lock, timeout=5, mode=0o600))
            yield

    def _names(self) -> list[str]:
        try:
            return sorted(file.name for file in self._folder.iterdir() if file.suffix == ".json")
        except OSError:
            return []
