"""For Windows: restart a service's command whenever it ends, until its record is replaced or deleted."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dsh_budget.launch.service.definition import Service, read_record
from dsh_budget.paths import private_folder

_POLL_SECONDS = 1
_HANDOVER_SECONDS = 15


def keep(record: Path) -> None:
    with suppress(Timeout), _lock(record).acquire(_HANDOVER_SECONDS):
        written = _written(record)
        if service := read_record(record):
            _keep_running(service, record, written)


def is_keeping(record: Path) -> bool:
    with suppress(Timeout), _lock(record).acquire(0):
        return False
    return True


def start_unseen(command: list[str], environment: dict[str, str] | None, errors: int) -> subprocess.Popen[bytes]:
    """With no window, and apart from our terminal, whose closing would end it."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW
    return subprocess.Popen(
        command,
        env=environment,
        cwd=Path.home(),  # Windows cannot delete a folder that a process is in
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=errors,
        creationflags=flags,
    )


def _keep_running(service: Service, record: Path, written: int | None) -> None:
    log = Path(service.log)
    private_folder(log.parent)
    with log.open("wb") as errors:
        child = start_unseen(service.command, os.environ | service.environment, errors.fileno())
        while _written(record) == written:
            if child.poll() is not None:
                child = start_unseen(service.command, os.environ | service.environment, errors.fileno())
            time.sleep(_POLL_SECONDS)
        child.terminate()
        child.wait()


def _lock(record: Path) -> FileLock:
    return FileLock(record.with_suffix(".lock"))


def _written(record: Path) -> int | None:
    with suppress(OSError):
        return record.stat().st_mtime_ns
    return None


if __name__ == "__main__":
    keep(Path(sys.argv[1]))
