"""Each proxy holds a file lock for as long as it lives, which tells others that its open attempts are not abandoned."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dsh_budget.paths import private_folder

if TYPE_CHECKING:
    from filelock import BaseFileLock


class Owners:
    def __init__(self, home: Path) -> None:
        self.own_name = secrets.token_hex(8)
        self._home = home
        self._own_marker = self._marker(self.own_name)
        self._held: BaseFileLock | None = None

    def claim(self) -> None:
        if self._held:
            return
        with suppress(OSError):
            private_folder(self._home)
            lock = _lock(self._own_marker)
            lock.acquire(timeout=1)
            self._held = lock

    def claim_again_if_deleted(self) -> None:
        if self._held and not self._own_marker.exists():
            self.release()
            self.claim()

    def is_dead(self, owner: str) -> bool:
        return owner != self.own_name and _is_free(self._marker(owner))

    def release(self) -> None:
        if self._held:
            with suppress(OSError):
                self._held.release()
                self._own_marker.unlink()
        self._held = None

    def _marker(self, owner: str) -> Path:
        return self._home / f"owner-{owner}.lock"


def first_release_is_running(home: Path) -> bool:
    """It could not write to a migrated file, and its rows would be lost."""
    return not all(map(_is_free, home.glob("proxy-*.lock")))


def _is_free(marker: Path) -> bool:
    """A free marker is cleared away."""
    if not marker.exists():
        return True
    try:
        with _lock(marker).acquire(timeout=0):
            pass
    except OSError:
        return False
    with suppress(OSError):
        marker.unlink()
    return True


def _lock(path: Path) -> "BaseFileLock":
    from filelock import FileLock  # slow to import, and reports seldom need it

    return FileLock(path, mode=0o600, thread_local=False)
