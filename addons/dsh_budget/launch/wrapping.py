"""`run`: a proxy for the life of one command, with only that command pointed at it."""

import asyncio
import logging
import os
import tempfile
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from dsh_budget.agents.dsh.home import adopt_proxy_variables
from dsh_budget.agents.dsh.settings import layers, plugin
from dsh_budget.agents.dsh.settings.layers import CHAT, SEARCH, Setting
from dsh_budget.config.addresses import OFFICIAL, OFFICIAL_HOST, Upstream, is_loopback
from dsh_budget.config.loading import load_rules
from dsh_budget.config.rulebook import BUILT_IN_RULES
from dsh_budget.errors import StoreError, UserError
from dsh_budget.launch import bypass, child, other_agents
from dsh_budget.launch.asking import Run
from dsh_budget.launch.environment import is_interceptable, pointing_at
from dsh_budget.launch.presence import announced, is_claimed, probe
from dsh_budget.launch.summing_up import Bookmark, sharing_notice
from dsh_budget.paths import as_others_see, private_folder, state_home
from dsh_budget.proxy.console import console
from dsh_budget.proxy.routes import Routes
from dsh_budget.proxy.server import running_proxy
from dsh_budget.store.sqlite.store import SqliteStore
from dsh_budget.web.status import Status
from dsh_budget.wire import jsonio

_CANNOT_CATCH = (
    "this command's calls would go to another address, so --max-cost and --off-peak cannot apply. "
    "Give `run` the `dsh` command itself"
)


def run(asked: Run) -> int:
    try:
        return _run(replace(asked, command=child.resolve(asked.command)))
    except child.CannotRun as error:
        asked.tell(f"error: {error}")
        return error.status


def _run(asked: Run) -> int:
    if other_agents.is_one(asked.command):
        return other_agents.run(asked)
    began = datetime.now(UTC)
    adopt_proxy_variables()
    status = _run_dsh(asked)
    with suppress(StoreError), closing(SqliteStore(state_home())) as store:
        if unseen := bypass.unseen_calls(store.ledger, began):
            asked.tell(f"warning: {bypass.describe(unseen)}, so no limit applied. `dsh-budget doctor` says why.")
    return status


def _run_dsh(asked: Run) -> int:
    chat = layers.for_command(CHAT, asked.command)
    search = layers.for_command(SEARCH, asked.command)
    for url in _possible_proxies(asked, chat):
        if found := probe(url):
            if asked.needs_own_proxy:
                return _run_in_place_of(found, asked, [chat, search])
            return asyncio.run(_reuse(asked, found, url, chat.saved))
    is_caught = asked.intercept or plugin.can_be_given_to(asked.command)
    if asked.needs_own_proxy and not is_caught and (chat.saved or layers.plugins_proxy_for(asked.command)):
        raise UserError(_CANNOT_CATCH)
    if layers.is_signed_in() and not (asked.upstream or os.environ.get(CHAT.variable) or is_caught):
        asked.tell(
            "DSH is signed in to an account, whose token goes only to DeepSeek's own address, "
            "so this run uses --intercept"
        )
        asked = replace(asked, intercept=True)
    with console(logging.WARNING):
        routes = _routes(asked, [chat, search])
        return asyncio.run(_wrap(asked, routes, [chat, search]))


def _run_in_place_of(found: Status, asked: Run, used: list[Setting]) -> int:
    """The running proxy serves other commands too, so this one gets its own, with the same rules and upstream."""
    if not plugin.can_be_given_to(asked.command):
        raise UserError(_CANNOT_CATCH)
    named = asked.upstream or os.environ.get(CHAT.variable)
    if named and not probe(named):  # a gateway's key must not go to that proxy's upstream
        routes = _routes(asked, used)
    else:
        search = Upstream.parse(layers.displaced_urls()[1] or found.upstream)
        routes = Routes(Upstream.parse(found.upstream), search, replaces_deepseek=True)
    with console(logging.WARNING):
        return asyncio.run(_wrap(replace(asked, rules=asked.rules or found.rules), routes, used, found.url))


def _possible_proxies(asked: Run, chat: Setting) -> list[str]:
    urls = []
    if chat.saved:
        urls.append(chat.url)
    if not asked.upstream:
        urls.append(os.environ.get(CHAT.variable, ""))
    # An upstream given on purpose is asked whether it is a dsh-budget only if one of ours has claimed its port.
    elif is_claimed(state_home(), Upstream.parse(asked.upstream).port):
        urls.append(asked.upstream)
    return [*urls, layers.plugins_proxy_for(asked.command)]


async def _reuse(asked: Run, found: Status, url: str, saved: bool) -> int:
    upstream = asked.upstream
    rules = asked.rules
    if upstream and upstream != url and str(Upstream.parse(upstream)) != found.upstream:
        raise UserError(f"DSH is connected to a proxy that sends to {found.upstream}, so --upstream cannot apply")
    if rules in BUILT_IN_RULES and not saved:
        url = f"{found.url}/{rules}"
    else:
        asked.require_rules_of(found)
    asked.tell(sharing_notice(found))
    start = Bookmark(Path(found.home))
    environment = dict(os.environ)
    if not (layers.is_signed_in() and plugin.can_be_given_to(asked.command)):
        for endpoint, address in ((CHAT, url), (SEARCH, f"{found.url}/v1")):
            present = Setting(endpoint, os.environ.get(endpoint.variable, ""), "", False)
            # A gateway's key must not go to that proxy's upstream.
            if not present.url or present.is_at(found.url) or asked.upstream:
                environment[endpoint.variable] = address
    entry = plugin.entry_for(plugin.SOURCE, url, _hides_tools(rules or found.rules))
    status = await _run_child(asked, environment, entry)
    asked.tell(start.summary(None) or f"no traffic came through the proxy. {_why_not([])}")
    return status


async def _wrap(asked: Run, routes: Routes, used: list[Setting], replaced: str = "") -> int:
    bypasses = [each for each in used if each.saved and (each.host not in routes.intercepted or is_loopback(each.host))]
    has_plugin = plugin.can_be_given_to(asked.command)
    if has_plugin:  # it catches calls at any address
        bypasses = []
    launch = asked.launch(routes)
    seen: set[str] = set()
    with ExitStack() as running:
        if asked.intercept:
            # Not a temp folder: commands in DSH's sandbox inherit the CA's path, and cannot see those.
            parent = as_others_see(private_folder(state_home()))
            folder = running.enter_context(tempfile.TemporaryDirectory(prefix="ca-", dir=parent))
            launch = replace(launch, ca_folder=Path(folder))
        async with running_proxy(launch) as proxy:
            proxy.addon.exchanges.sessions = seen
            start = Bookmark(state_home())
            asked.tell(f"rules {launch.rules}; page: {proxy.page_url}")
            asked.tell(proxy.addon.limits_notice())
            environment = os.environ | pointing_at(proxy, launch, has_plugin, asked.tell)
            others = list(filter(None, [replaced, layers.plugins_proxy_for(asked.command)]))
            entry = plugin.entry_for(plugin.SOURCE, proxy.url, _hides_tools(launch.rules), routes.intercepted, others)
            for each in bypasses:
                asked.tell(f"warning: {_why_not([each])}")
            with announced(state_home(), proxy.url, proxy.addon.housekeeping.chores):
                status = await _run_child(asked, environment, entry)
    asked.tell(start.summary(seen) or f"no traffic came through the proxy. {_why_not(bypasses)}")
    return status


async def _run_child(asked: Run, environment: dict[str, str], plugin_entry: object) -> int:
    with tempfile.TemporaryDirectory(prefix="dsh-budget-") as folder:
        patch = Path(folder, "dsh-budget.patch.yml")
        patch.write_bytes(jsonio.encode([plugin_entry]))
        return await child.run_child(plugin.with_patch(asked.command, patch) or asked.command, environment)


def _hides_tools(rules: str) -> bool:
    try:
        book = load_rules(rules)
    except UserError:  # a running proxy has its last good ones
        return True
    return any(gates.toolset.enabled for gates in (book.rules, *book.arms.values()))


def _routes(asked: Run, used: list[Setting]) -> Routes:
    target = Upstream.parse(asked.upstream or os.environ.get(CHAT.variable) or OFFICIAL)
    routes = Routes(target, replaces_deepseek=bool(asked.upstream))
    search_url = os.environ.get(SEARCH.variable)
    if search_url and not asked.upstream and not probe(search_url):
        routes = replace(routes, search_upstream=Upstream.parse(search_url))
    if asked.intercept:
        secure = [url for url in (str(target), *(each.url for each in used)) if url.startswith("https://")]
        routes = replace(
            routes, intercepted=frozenset({OFFICIAL_HOST, *(urlsplit(url).hostname or "" for url in secure)})
        )
    return routes


def _why_not(bypasses: list[Setting]) -> str:
    if not bypasses:
        return (
            "Either no model call was made, or a script started DSH on an account or another provider, which needs "
            "`dsh-budget connect`. `dsh-budget doctor` checks."
        )
    setting = bypasses[0]
    fix = "Remove it there (`dsh-budget disconnect`, if connect set it) and pass it as --upstream."
    if is_interceptable(setting.url):
        fix = "Use --intercept, or remove it there."
    return (
        f"{setting.layer} sets DSH's {setting.endpoint.name} base URL to {setting.shown}, which outranks the "
        f"environment, so those calls bypass the proxy. {fix}"
    )
