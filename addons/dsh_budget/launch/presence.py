"""Find out whether a dsh-budget is running, and where."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from dsh_budget.config.schema import Budget, Currency
from dsh_budget.paths import write_private
from dsh_budget.proxy.routing import PAGE, is_loopback


class Presence(msgspec.Struct):
    """What a proxy says of itself at /context/api/status."""

    product: str
    version: str
    home: str
    upstream: str
    rules: str
    rules_name: str
    rules_problem: str
    currency: Currency
    simulated: bool
    budget: Budget | None = None  # as its rules have it
    enabled: bool = True
    url: str = ""


def probe(url: str) -> Presence | None:
    """Only loopback is asked: a dsh-budget listens nowhere else."""
    with suppress(OSError, HTTPException, ValueError):
        parts = urlsplit(url)
        if parts.scheme == "http" and is_loopback(parts.hostname or ""):
            with closing(HTTPConnection(parts.netloc, timeout=2)) as connection:
                connection.request("GET", f"{PAGE}/api/status")
                found = msgspec.json.decode(connection.getresponse().read(100_000), type=Presence)
                return msgspec.structs.replace(found, url=f"http://{parts.netloc}")
    return None


@contextmanager
def announced(home: Path, url: str) -> Iterator[None]:
    """Leave this proxy's address where `rules`, `limit` and `doctor` look for it."""
    notice = home / f"listening-{urlsplit(url).port}"
    with suppress(OSError):
        write_private(notice, url.encode())
    try:
        yield
    finally:
        with suppress(OSError):
            notice.unlink()


def is_claimed(home: Path, port: int) -> bool:
    return (home / f"listening-{port}").exists()


def running_proxies(home: Path) -> list[Presence]:
    """Newest first."""
    found = []
    for notice in home.glob("listening-*"):
        with suppress(OSError):
            if (presence := probe(notice.read_text("utf-8"))) and Path(presence.home) == home:
                found.append((notice.stat().st_mtime, presence))
    return [presence for _, presence in sorted(found, key=lambda each: -each[0])]
