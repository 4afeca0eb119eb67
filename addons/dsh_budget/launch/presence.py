"""Find out whether a dsh-budget is running, and where."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from dsh_budget.config.addresses import PAGE, is_loopback
from dsh_budget.paths import write_private
from dsh_budget.web.status import Status


def probe(url: str) -> Status | None:
    """Only loopback is asked: a dsh-budget listens nowhere else."""
    with suppress(OSError, HTTPException, ValueError):
        parts = urlsplit(url)
        if parts.scheme == "http" and is_loopback(parts.hostname or ""):
            with closing(HTTPConnection(parts.netloc, timeout=2)) as connection:
                connection.request("GET", f"{PAGE}/api/status")
                found = msgspec.json.decode(connection.getresponse().read(100_000), type=Status)
                if found.is_proxy:
                    return msgspec.structs.replace(found, url=f"http://{parts.netloc}")
    return None


@contextmanager
def announced(home: Path, url: str, chores: list[Callable[[], None]]) -> Iterator[None]:
    """Leave this proxy's address where `rules`, `limit` and `doctor` look for it, and again if that is deleted."""
    notice = home / f"listening-{urlsplit(url).port}"

    def announce() -> None:
        with suppress(OSError):
            if not notice.exists():
                write_private(notice, url.encode())

    announce()
    chores.append(announce)
    try:
        yield
    finally:
        chores.remove(announce)
        with suppress(OSError):
            notice.unlink()


def is_claimed(home: Path, port: int) -> bool:
    return (home / f"listening-{port}").exists()


def running_proxies(home: Path) -> list[Status]:
    """Newest first."""
    found = []
    for notice in home.glob("listening-*"):
        with suppress(OSError):
            if (presence := probe(notice.read_text("utf-8"))) and Path(presence.home) == home:
                found.append((notice.stat().st_mtime, presence))
    return [presence for _, presence in sorted(found, key=lambda each: -each[0])]
