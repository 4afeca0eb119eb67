"""Postings that the ledger could not take, as files beside it, so that they outlive the proxy and others see them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from dsh_budget.paths import private_folder, write_private
from dsh_budget.store.posting import Posting

_OPEN = ".open.json"
_SETTLED = ".settled.json"


class Journal:
    def __init__(self, home: Path) -> None:
        self._folder = home / "journal"
        self._own: dict[str, Posting] = {}  # kept here too: the disk may be full, or the folder deleted
        self._unwritten: set[str] = set()
        self._read: dict[str, Posting] = {}  # by file name

    @property
    def in_memory_only(self) -> int:
        return len(self._unwritten)

    def put(self, posting: Posting) -> None:
        self._own[posting.attempt] = posting
        self._unwritten.add(posting.attempt)
        self.write_out()

    def write_out(self) -> None:
        with suppress(OSError):
            for attempt in list(self._unwritten):
                posting = self._own[attempt]
                suffix = _SETTLED if posting.settled else _OPEN
                write_private(self._folder / f"{attempt}{suffix}", msgspec.json.encode(posting))
                self._unwritten.remove(attempt)

    def postings(self) -> dict[str, Posting]:
        """Every proxy's, by attempt."""
        found: dict[str, Posting] = {}
        names = self._names()
        self._read = {name: self._read[name] for name in names if name in self._read}
        for name in names:  # sorted, so a settled posting follows its open one
            with suppress(OSError, msgspec.DecodeError):
                if name not in self._read or name.endswith(_OPEN):
                    self._read[name] = msgspec.json.decode((self._folder / name).read_bytes(), type=Posting)
                found[self._read[name].attempt] = self._read[name]
        return found | self._own

    def drop(self, attempts: list[str]) -> None:
        if not (self._own or self._read):
            return
        for attempt in attempts:
            self._own.pop(attempt, None)
            self._unwritten.discard(attempt)
            for name in (attempt + _OPEN, attempt + _SETTLED):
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
            return sorted(file.name for file in self._folder.iterdir() if file.name.endswith((_OPEN, _SETTLED)))
        except OSError:
            return []
