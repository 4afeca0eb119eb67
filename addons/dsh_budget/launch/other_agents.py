"""`run` for Claude Code and opencode."""

import asyncio
import logging
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dsh_budget.config.addresses import Upstream
from dsh_budget.config.loading import load_rules
from dsh_budget.errors import UserError
from dsh_budget.launch import child
from dsh_budget.launch.asking import Run
from dsh_budget.launch.claude_code import ClaudeCodeRedirect
from dsh_budget.launch.environment import direct_to_loopback
from dsh_budget.launch.opencode import OpencodeRedirect
from dsh_budget.launch.presence import announced, is_claimed, probe
from dsh_budget.launch.redirect import Redirect
from dsh_budget.launch.summing_up import Bookmark, sharing_notice
from dsh_budget.paths import state_home
from dsh_budget.proxy.console import console
from dsh_budget.proxy.routes import Routes
from dsh_budget.proxy.server import running_proxy
from dsh_budget.store.sqlite.offload_folder import offload_folder
from dsh_budget.web.status import Status

_REDIRECTS: dict[str, Callable[[list[str], str | None], Redirect]] = {
    "claude": ClaudeCodeRedirect,
    "opencode": OpencodeRedirect,
}
_NO_TRAFFIC = "no traffic came through the proxy. Either no model call was made, or another provider took it."


def is_one(command: list[str]) -> bool:
    return _program(command) in _REDIRECTS


def run(asked: Run) -> int:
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
        return asyncio.run(_reuse(asked, redirect, found))
    with console(logging.WARNING):
        return asyncio.run(_wrap(asked, redirect, upstream))


async def _wrap(asked: Run, redirect: Redirect, upstream: Upstream) -> int:
    launch = asked.launch(Routes(upstream))
    seen: set[str] = set()
    async with running_proxy(launch) as proxy:
        proxy.addon.exchanges.sessions = seen
        start = Bookmark(state_home())
        asked.tell(f"rules {launch.rules}; calls go to {upstream.origin}; page: {proxy.page_url}")
        asked.tell(proxy.addon.limits_notice())
        with announced(state_home(), proxy.url, proxy.addon.housekeeping.chores):
            status = await _run_child(redirect, proxy.url, _offload_folders(launch.rules))
    asked.tell(start.summary(seen) or _NO_TRAFFIC)
    return status


async def _reuse(asked: Run, redirect: Redirect, found: Status) -> int:
    asked.require_rules_of(found)
    asked.tell(sharing_notice(found))
    start = Bookmark(Path(found.home))
    url = redirect.upstream.rstrip("/").removesuffix("/v1")
    status = await _run_child(redirect, url, _offload_folders(found.rules, url.rpartition("/")[2]))
    asked.tell(start.summary(None) or _NO_TRAFFIC)
    return status


async def _run_child(redirect: Redirect, url: str, readable: list[Path]) -> int:
    with tempfile.TemporaryDirectory(prefix="dsh-budget-") as scratch:
        start = redirect.start(url, readable, Path(scratch))
        return await child.run_child(start.command, os.environ | direct_to_loopback() | start.variables)


def _offload_folders(*sources: str) -> list[Path]:
    """Both agents ask before they read outside the project, and refuse when nobody is there to answer."""
    folders = set()
    for source in sources:
        with suppress(UserError):  # a running proxy's rules may be broken just now, and its path may name no pack
            book = load_rules(source)
            if any(gates.tail.enabled for gates in (book.rules, *book.arms.values())):
                folders.add(offload_folder(state_home(), book.rules.tail))
    return sorted(folders)


def _program(command: list[str]) -> str:
    return Path(command[0]).stem.lower()
