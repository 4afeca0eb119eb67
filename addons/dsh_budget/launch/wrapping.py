"""`run`: a proxy for the life of one command, with only that command pointed at it."""

import asyncio
import os
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import urlsplit

from dsh_budget.config.rulebook import PACKS
from dsh_budget.core.summary import Summary
from dsh_budget.dsh import settings
from dsh_budget.dsh.settings import CHAT, SEARCH, Setting
from dsh_budget.errors import StoreError, UserError
from dsh_budget.launch import child
from dsh_budget.launch.environment import is_interceptable, pointing_at
from dsh_budget.launch.presence import Presence, announced, is_claimed, probe
from dsh_budget.paths import private_folder, state_home
from dsh_budget.proxy import routing
from dsh_budget.proxy.console import console
from dsh_budget.proxy.router import Router
from dsh_budget.proxy.routing import OFFICIAL, OFFICIAL_HOST, PAGE, Upstream
from dsh_budget.proxy.server import running_proxy
from dsh_budget.reports import limits
from dsh_budget.reports.sessions import total_text
from dsh_budget.store.ledger import Ledger
from dsh_budget.store.recorder import Recorder

Tell = Callable[[str], None]


def run(
    command: list[str], upstream: str | None, rules: str | None, intercept: bool, ca: Path | None, tell: Tell
) -> int:
    try:
        return _run(child.resolve(command), upstream, rules, intercept, ca, tell)
    except child.CannotRun as error:
        tell(f"error: {error}")
        return error.status


def _run(
    command: list[str], upstream: str | None, rules: str | None, intercept: bool, ca: Path | None, tell: Tell
) -> int:
    chat, search = (settings.for_command(endpoint, command) for endpoint in (CHAT, SEARCH))
    given = upstream or os.environ.get(CHAT.variable)
    # An upstream given on purpose is asked whether it is a dsh-budget only if one of ours has claimed its port.
    unclaimed = upstream and not is_claimed(state_home(), Upstream.parse(upstream).port)
    for url in filter(None, [chat.url if chat.saved else None, None if unclaimed else given]):
        if found := probe(url):
            if upstream and upstream != url and str(Upstream.parse(upstream)) != found.upstream:
                raise UserError(
                    f"DSH is connected to a proxy that sends to {found.upstream}, so --upstream cannot apply"
                )
            return asyncio.run(_reuse(found, url, chat.saved, command, rules, tell))
    if settings.is_signed_in() and not given and not intercept:
        tell(
            "DSH is signed in to an account, whose token goes only to DeepSeek's own address, "
            "so this run uses --intercept"
        )
        intercept = True
    with console(steps=False):
        return asyncio.run(_wrap(command, upstream, rules or "observe", intercept, ca, (chat, search), tell))


async def _reuse(found: Presence, url: str, saved: bool, command: list[str], rules: str | None, tell: Tell) -> int:
    tell(f"using the dsh-budget that is already running; page: {found.url}{PAGE}/")
    if rules and (saved or rules not in PACKS):
        if rules != found.rules and Path(rules).resolve() != Path(found.rules):
            # Going on without the budget that these rules may hold would be worse than stopping.
            raise UserError(
                f"that proxy has its own rules ({found.rules_name}), so --rules {rules} cannot apply; restart it "
                "with them, or leave --rules out"
            )
    elif rules:
        url = f"{found.url}/{rules}"
    ledger = Ledger(Path(found.home))
    overrides = Recorder(Path(found.home), loss="").overrides()
    tell(limits.notice(limits.over(found.budget, found.currency, found.enabled, overrides)))
    start = _last_id(ledger)
    status = await child.run_child(command, os.environ | {CHAT.variable: url, SEARCH.variable: f"{found.url}/v1"})
    summary = _summary(ledger, start, None)
    tell(
        f"all clients of that proxy, meanwhile: {summary}"
        if summary
        else f"no traffic came through the proxy. {_why_not([])}"
    )
    return status


async def _wrap(
    command: list[str],
    upstream: str | None,
    rules: str,
    intercept: bool,
    ca: Path | None,
    used: tuple[Setting, Setting],
    tell: Tell,
) -> int:
    chat_url, search_url = os.environ.get(CHAT.variable), os.environ.get(SEARCH.variable)
    target = Upstream.parse(upstream or chat_url or OFFICIAL)
    own_search = Upstream.parse(search_url) if search_url and not upstream and not probe(search_url) else None
    secure = [urlsplit(url) for url in (str(target), used[0].url, used[1].url) if url.startswith("https://")]
    hosts = frozenset({OFFICIAL_HOST, *(each.hostname or "" for each in secure)} if intercept else ())
    router = Router(target, own_search, hosts, reroute_intercepted=bool(upstream))
    bypasses = [each for each in used if each.saved and (each.host not in hosts or routing.is_loopback(each.host))]
    ledger = Ledger(state_home())
    # Not a temp folder: commands in DSH's sandbox inherit the CA's path, and cannot see those.
    keeping = (
        tempfile.TemporaryDirectory(prefix="ca-", dir=private_folder(state_home())) if intercept else nullcontext()
    )
    with keeping as ca_folder:
        async with running_proxy(router, 0, rules, ca, Path(ca_folder) if ca_folder else None) as proxy:
            seen = proxy.addon.exchanges.sessions = set()
            start = _last_id(ledger)
            tell(f"rules {rules}; page: {proxy.url}{PAGE}/")
            tell(proxy.addon.limits_notice())
            environment = os.environ | pointing_at(proxy, router, Path(ca_folder) if ca_folder else None, tell)
            for each in bypasses:
                tell(f"warning: {_why_not([each])}")
            with announced(state_home(), proxy.url):
                status = await child.run_child(command, environment)
    tell(_summary(ledger, start, seen) or f"no traffic came through the proxy. {_why_not(bypasses)}")
    return status


def _why_not(bypasses: list[Setting]) -> str:
    if not bypasses:
        return (
            "Either no model call was made, or DSH uses an account sign-in (try --intercept) or another "
            "provider. `dsh-budget doctor` checks."
        )
    setting = bypasses[0]
    fix = (
        "Use --intercept, or remove it there."
        if is_interceptable(setting.url)
        else "Remove it there (`dsh-budget disconnect`, if connect set it) and pass it as --upstream."
    )
    return (
        f"{setting.layer} sets DSH's {setting.endpoint.name} base URL to {setting.shown}, which outranks the "
        f"environment, so those calls bypass the proxy. {fix}"
    )


def _last_id(ledger: Ledger) -> int:
    try:
        return ledger.last_id()
    except StoreError:
        return 0


def _summary(ledger: Ledger, start: int, sessions: set[str] | None) -> str:
    try:
        rows = [row for row in ledger.rows_after(start) if sessions is None or row.session in sessions]
    except StoreError as error:
        return f"no summary: {error}"
    if not rows:
        return "calls came through, but the ledger could not be written" if sessions else ""
    summary = Summary.starting_with(rows[0])
    for row in rows:
        summary.add(row)
    return f"{total_text(summary.overview.totals, rows[-1].currency)}. Details: dsh-budget log"
