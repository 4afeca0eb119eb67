"""`run` for Claude Code and opencode."""

import asyncio
import logging
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dsh_budget.config.addresses import PAGE, Upstream
from dsh_budget.config.loading import load_rules
from dsh_budget.errors import StoreError, UserError
from dsh_budget.launch import child
from dsh_budget.launch.claude_code import ClaudeCodeRedirect
from dsh_budget.launch.opencode import OpencodeRedirect
from dsh_budget.launch.presence import announced, is_claimed, probe
from dsh_budget.launch.redirect import Redirect
from dsh_budget.paths import state_home
from dsh_budget.proxy.console import console
from dsh_budget.proxy.routes import Routes
from dsh_budget.proxy.server import running_proxy
from dsh_budget.store.sqlite.offload_folder import offload_folder
from dsh_budget.store.sqlite.store import SqliteStore
from dsh_budget.web.status import Status

if TYPE_CHECKING:
    from dsh_budget.launch.wrapping import Run

# From a store, the last row before the run, and the sessions that count; None is all of them.
Summary = Callable[[SqliteStore, int, set[str] | None], str]

_REDIRECTS: dict[str, Callable[[list[str], str | None], Redirect]] = {
    "claude": ClaudeCodeRedirect,
    "opencode": OpencodeRedirect,
}
_NO_TRAFFIC = "no traffic came through the proxy. Either no model call was made, or another provider took it."


def is_one(command: list[str]) -> bool:
    return _program(command) in _REDIRECTS


def run(asked: "Run", summary: Summary) -> int:
    program = _program(asked.command)
    if asked.intercept:
        raise UserError(f"--intercept is for DSH; {program} needs none")
    redirect = _REDIRECTS[program](asked.command, asked.upstream)
    if redirect.warning:
        asked.tell(f"warning: {redirect.warning}")
    upstream = Upstream.parse(redirect.upstream)
    # A second proxy on the same ledger would count every call twice.
    if is_claimed(state_home(), upstream.port) and (found := probe(redirect.upstream)):
        if asked.needs_own_proxy:
            raise UserError(
                f"{program} is pointed at a running dsh-budget; for these options, give the API as --upstream"
            )
        return asyncio.run(_reuse(asked, redirect, found, summary))
    with console(logging.WARNING):
        return asyncio.run(_wrap(asked, redirect, upstream, summary))


async def _wrap(asked: "Run", redirect: Redirect, upstream: Upstream, summary: Summary) -> int:
    launch = asked.launch(Routes(upstream))
    store = SqliteStore(state_home())
    seen: set[str] = set()
    async with running_proxy(launch) as proxy:
        proxy.addon.exchanges.sessions = seen
        start = _last_id(store)
        asked.tell(f"rules {launch.rules}; calls go to {upstream.origin}; page: {proxy.page_url}")
        asked.tell(asked.limits_notice(proxy))
        with announced(state_home(), proxy.url, proxy.addon.housekeeping.chores):
            status = await _run_child(redirect, proxy.url, _offload_folders(launch.rules))
    asked.tell(summary(store, start, seen) or _NO_TRAFFIC)
    return status


async def _reuse(asked: "Run", redirect: Redirect, found: Status, summary: Summary) -> int:
    if asked.rules and asked.rules != found.rules and Path(asked.rules).resolve() != Path(found.rules):
        raise UserError(
            f"the dsh-budget at {found.url} has its own rules ({found.rules_name}), so --rules {asked.rules} cannot "
            "apply; restart it with them, or leave --rules out"
        )
    asked.tell(f"using the dsh-budget that is already running; page: {found.url}{PAGE}/")
    store = SqliteStore(Path(found.home))
    start = _last_id(store)
    url = redirect.upstream.rstrip("/").removesuffix("/v1")
    status = await _run_child(redirect, url, _offload_folders(found.rules, url.rpartition("/")[2]))
    if text := summary(store, start, None):
        asked.tell(f"all clients of that proxy, meanwhile: {text}")
    else:
        asked.tell(_NO_TRAFFIC)
    return status


async def _run_child(redirect: Redirect, url: str, readable: list[Path]) -> int:
    skipped = [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1,localhost"]
    direct = dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(filter(None, skipped)))  # past a company's proxy
    with tempfile.TemporaryDirectory(prefix="dsh-budget-") as scratch:
        start = redirect.start(url, readable, Path(scratch))
        return await child.run_child(start.command, os.environ | direct | start.variables)


def _offload_folders(*sources: str) -> list[Path]:
    """Both agents ask before they read outside the project, and refuse when nobody is there to answer."""
    folders = set()
    for source in sources:
        with suppress(UserError):  # a running proxy's rules may be broken just now, and its path may name no pack
            book = load_rules(source)
            if any(gates.tail.enabled for gates in (book.rules, *book.arms.values())):
                folders.add(offload_folder(state_home(), book.rules.tail))
    return sorted(folders)


def _last_id(store: SqliteStore) -> int:
    with suppress(StoreError):
        return store.ledger.last_id()
    return 0


def _program(command: list[str]) -> str:
    return Path(command[0]).stem.lower()
