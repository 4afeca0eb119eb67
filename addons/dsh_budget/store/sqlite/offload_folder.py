"""The folder of offloaded results, with its size cap and retention time.

A step never lists the folder once housekeeping has: it goes by that listing, and by what was written since.
"""

import os
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dsh_budget.config.schema import Tail
from dsh_budget.gates import offloads
from dsh_budget.paths import as_others_see, write_private
from dsh_budget.store.interface import DAY_SECONDS, Files
from dsh_budget.store.sqlite.decisions import SqliteSessions

# An agent may follow a pointer for this long after it was sent. A file deleted later is rebuilt by the next request.
_IN_USE_SECONDS = 3600
# A file this new may belong to a request whose decisions are not stored yet.
_NEW_SECONDS = 60
_LIST_EVERY_SECONDS = 60


@dataclass(frozen=True, order=True)
class _File:
    modified: float
    size: int
    path: str
    real_path: str

    @property
    def names(self) -> set[str]:
        """A pointer may hold either."""
        return {self.path, self.real_path}


@dataclass
class _Listing:
    folder: str
    made: float
    size: int
    idle: deque[_File]  # oldest first


def offload_folder(home: Path, rules: Tail) -> Path:
    return Path(rules.dir or home / "offload")


class OffloadFolder(Files):
    def __init__(self, home: Path, sessions: SqliteSessions) -> None:
        self._default = str(offload_folder(home, Tail()))
        self._sessions = sessions
        self._lock = threading.RLock()
        self._listing: _Listing | None = None
        self._stamps: dict[str, int] = {}  # each folder's time of change, as we last left it
        self._disturbances = 0
        self._resolved: dict[str, str] = {}

    def folder(self, rules: Tail) -> str:
        """The name for new pointers, which another program must be able to follow. Earlier pointers keep theirs."""
        named = self._named(rules)
        if named not in self._resolved:
            with suppress(OSError):  # writing the file will fail too, and say so
                self._resolved[named] = str(as_others_see(Path(named)))
        return self._resolved.get(named, named)

    def _named(self, rules: Tail) -> str:
        return rules.dir or self._default

    def add(self, contents: dict[str, bytes], rules: Tail) -> None:
        missing = {file: content for file, content in contents.items() if self.size(file) != len(content)}
        if not missing:
            return
        needed = sum(map(len, missing.values()))
        with self._lock:
            listing = self._listing
            if listing is None or listing.folder != self._named(rules):
                listing = self._list(self._named(rules), _IN_USE_SECONDS)
                self._listing = listing
            self._shrink(listing, rules.max_megabytes * 1e6 - needed, keep=set(contents))
            if listing.size + needed > rules.max_megabytes * 1e6:
                raise OSError(f"the offload folder is at its cap, tail.maxMegabytes: {rules.max_megabytes:g}")
            listing.size += needed
        self.restore(missing)

    def restore(self, contents: dict[str, bytes]) -> None:
        for file, content in contents.items():
            path = Path(file)
            with self._lock:
                self.disturbances(str(path.parent))
                write_private(path, content)
                self._stamps[str(path.parent)] = _stamp(str(path.parent))

    def size(self, file: str) -> int | None:
        try:
            return os.stat(file).st_size  # noqa: PTH116 (a Path costs more than the call)
        except OSError:
            return None

    def disturbances(self, folder: str) -> int:
        with self._lock:
            stamp = _stamp(folder)
            if self._stamps.get(folder) != stamp:
                self._stamps[folder] = stamp
                self._disturbances += 1
            return self._disturbances

    def keep_house(self, rules: Tail) -> None:
        last = self._listing
        if last and last.folder == self._named(rules) and time.time() < last.made + _LIST_EVERY_SECONDS:
            return
        listing = self._list(self._named(rules), _IN_USE_SECONDS)
        _delete_older(listing, rules.keep_days * DAY_SECONDS, dry_run=False)
        self._shrink(listing, rules.max_megabytes * 1e6, keep=set())
        with self._lock:
            self._listing = listing

    def prune(self, rules: Tail, in_use_for: float, max_age: float, dry_run: bool) -> tuple[int, int]:
        """Returns the files deleted and the bytes left."""
        listing = self._list(self._named(rules), in_use_for)
        return _delete_older(listing, max_age, dry_run), listing.size

    def _list(self, folder: str, in_use_for: float) -> _Listing:
        now = time.time()
        in_use = self._sessions.files_in_use(now - in_use_for)
        real_folder = os.path.realpath(folder)
        files = []
        with suppress(OSError), os.scandir(folder) as found:
            for each in found:
                with suppress(OSError):
                    if offloads.FILE_NAME.fullmatch(each.name):
                        real_path = os.path.join(real_folder, each.name)  # noqa: PTH118 (a Path for each is slow)
                        files.append(_File(each.stat().st_mtime, each.stat().st_size, each.path, real_path))
        idle = sorted(file for file in files if in_use.isdisjoint(file.names) and file.modified < now - _NEW_SECONDS)
        return _Listing(folder, now, sum(file.size for file in files), deque(idle))

    def _shrink(self, listing: _Listing, max_bytes: float, keep: set[str]) -> None:
        while listing.size > max_bytes and listing.idle:
            file = listing.idle.popleft()
            since = time.time() - _IN_USE_SECONDS
            if keep.isdisjoint(file.names) and not any(self._sessions.is_in_use(name, since) for name in file.names):
                Path(file.path).unlink(missing_ok=True)
                listing.size -= file.size


def _delete_older(listing: _Listing, max_age: float, dry_run: bool) -> int:
    deleted = 0
    while listing.idle and listing.idle[0].modified < listing.made - max_age:
        file = listing.idle.popleft()
        if not dry_run:
            Path(file.path).unlink(missing_ok=True)
        listing.size -= file.size
        deleted += 1
    return deleted


def _stamp(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns  # noqa: PTH116
    except OSError:
        return -1
