"""Each proxy holds a file lock for as long as it lives, which tells others that its open attempts are not abandoned."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dsh_budget.paths import private_folder

if TYPE_CHECKING:
    from filelock import BaseFileLock


class Owners:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._held: BaseFileLock | None = None
        self._dead: set[str] = set()

    def claim(self, owner: str) -> None:
        if self._held and self._marker(owner).exists():
            return
        self.release()
        with suppress(OSError):
            private_folder(self._home)
            lock = _lock(self._marker(owner))
            lock.acquire(timeout=1)
            self._held = lock

    def is_alive(self, owner: str) -> bool:
        try:
            with _lock(self._marker(owner)).acquire(timeout=0):
                self._dead.add(owner)
                return False
        except OSError:
            return True

    def forget_dead(self) -> None:
        while self._dead:
            with suppress(OSError):
                self._marker(self._dead.pop()).unlink()

    def release(self) -> None:
        held, self._held = self._held, None
        if held:
            with suppress(OSError):
                held.release()
                Path(held.lock_file).unlink()

    def _marker(self, owner: str) -> Path:
        return self._home / f"proxy-{owner}.lock"


def _lock(path: Path) -> "BaseFileLock":
    from filelock import FileLock  # slow to import, and reports seldom need it

    return FileLock(path, mode=0o600, thread_local=False)
