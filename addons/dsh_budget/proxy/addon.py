"""The mitmproxy addon: its options, and what happens at each hook."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mitmproxy import connection, ctx, exceptions, http
from mitmproxy.addonmanager import Loader

from dsh_budget.config.addresses import OFFICIAL, Upstream, is_loopback
from dsh_budget.config.watching import WatchedRules
from dsh_budget.engine.attempt import MAX_BODY_MB
from dsh_budget.engine.engine import Engine
from dsh_budget.errors import UserError
from dsh_budget.markers import SESSION_HEADER
from dsh_budget.paths import state_home
from dsh_budget.phrases import Notice
from dsh_budget.proxy import internals
from dsh_budget.proxy.exchanges import Exchanges
from dsh_budget.proxy.housekeeping import Housekeeping
from dsh_budget.proxy.page import Page
from dsh_budget.proxy.routes import Routes
from dsh_budget.proxy.waiting_room import STILL_HELD, Held, WaitingRoom
from dsh_budget.reports import limits
from dsh_budget.store.sqlite.store import SqliteStore
from dsh_budget.wire.endpoints import MESSAGES

logger = logging.getLogger(__name__)

_CREDENTIALS = (
    "authorization",
    "x-api-key",
    "x-dsh-auth-token",
    "api-key",
    "x-goog-api-key",
    "proxy-authorization",
    "cookie",
)


class ContextBudget:
    """Under mitmdump it is given nothing."""

    def __init__(self, routes: Routes | None = None) -> None:
        self._routes = routes
        self._store = SqliteStore(state_home(), for_proxy=True)
        self._rules: WatchedRules
        self.page: Page
        self._undo: list[Callable[[], object]] = []
        self.exchanges = Exchanges(Engine(self._store, lambda: self._rules.current()))
        self.housekeeping: Housekeeping
        self._waiting_room = WaitingRoom(lambda hold: self.exchanges.tell_end_of(hold, Notice.LEFT_WHILE_HELD()))

    def load(self, loader: Loader) -> None:
        loader.add_option("budget_rules", str, "observe", "A rule pack (observe, lean, max, ab) or a rules file.")
        # We set the Host ourselves, after checking the caller's.
        options: dict[str, Any] = {"keep_host_header": True, "connection_strategy": "lazy"}
        options["body_size_limit"] = f"{MAX_BODY_MB}m"
        options["listen_host"] = ctx.options.listen_host or "127.0.0.1"
        ctx.options.update(**options)

    def configure(self, updated: set[str]) -> None:
        if "budget_rules" not in updated:
            return
        try:
            self._rules = WatchedRules(ctx.options.budget_rules)
        except UserError as error:
            raise exceptions.OptionsError(str(error)) from None

    def running(self) -> None:
        self.housekeeping = Housekeeping(self._store, self._rules)
        self.housekeeping.tick()
        if not self._routes:
            self._routes = Routes(_listen_on_loopback_in_reverse(), replaces_deepseek=True)
            logger.info("%s", self.limits_notice())
        self.page = Page(Path(self._store.place), self._rules, str(self._routes.upstream))
        self._undo.append(internals.watch_upstream(self.exchanges.note_forwarded, self.exchanges.explain_failure))
        self._undo.append(asyncio.create_task(self.housekeeping.run(self.exchanges.in_thread)).cancel)

    def limits_notice(self) -> str:
        found = limits.report(self._rules.current().rules, self._store.budgets.overrides_if_known())
        return limits.notice(found, self._routes.cap if self._routes else None)

    def client_connected(self, client: connection.Client) -> None:
        if not is_loopback(client.peername[0].removeprefix("::ffff:")):
            client.error = "dsh-budget serves this machine only"

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        if self._routes:
            self._routes.authorize_tunnel(flow)

    async def request(self, flow: http.HTTPFlow) -> None:
        if flow.response:
            return
        try:
            await self._take(flow)
        except Exception as error:  # mitmproxy would log it and send the request on, past every limit
            message = (
                f"dsh-budget stopped this call: a fault of its own ({type(error).__name__}) kept it off the ledger"
            )
            logger.error("%s", message)
            flow.response = http.Response.make(400, MESSAGES.error(message, 400), {"content-type": "application/json"})

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        _redact(flow)
        self.exchanges.relay(flow)

    async def response(self, flow: http.HTTPFlow) -> None:
        _redact(flow)
        await self.exchanges.end(flow.id)

    async def error(self, flow: http.HTTPFlow) -> None:
        _redact(flow)
        await self.exchanges.fail(flow)

    async def client_disconnected(self, client: connection.Client) -> None:
        await self.exchanges.abandon(client.id)

    def done(self) -> None:
        was_running = bool(self._undo)
        while self._undo:
            self._undo.pop()()
        self._waiting_room.close()
        self.exchanges.close()
        if was_running:
            self._store.close()

    async def _take(self, flow: http.HTTPFlow) -> None:
        if not (self._routes and self._undo):
            raise RuntimeError("not running yet")
        if held := self._waiting_room.put_again(flow):
            if await self.exchanges.begin(flow, held.api, held.route):
                flow.response = http.Response.make(STILL_HELD)
            elif flow.response is None:
                self.exchanges.tell_end_of(held.hold, Notice.RESUMED())
        elif (route := self._routes.route(flow, self._rules)).page:
            flow.response = await self.page.respond(flow.request, route.page)
        elif route.api and (hold := await self.exchanges.begin(flow, route.api, route)):
            await self._waiting_room.take(flow, Held(flow.request.copy(), route.api, route, hold))
        flow.request.headers.pop(SESSION_HEADER, None)


def _listen_on_loopback_in_reverse() -> Upstream:
    """Under mitmdump, which by default is a forward proxy and may have bound every interface before we were loaded."""
    target = internals.reverse_target()
    if target and "://" not in target:
        target = f"https://{target}"
    upstream = Upstream.parse(target or OFFICIAL)
    addresses = internals.listening_addresses()
    if addresses and not (target and all(is_loopback(host) for host, _ in addresses)):
        ctx.options.update(mode=[f"reverse:{upstream.origin}@127.0.0.1:{addresses[0][1]}"])
    return upstream


def _redact(flow: http.HTTPFlow) -> None:
    """Once a request has gone, take its credentials out, so that mitmproxy's own dumps cannot show them."""
    for name, _ in flow.request.headers.fields:
        if name.lower().decode("latin-1") in _CREDENTIALS:
            flow.request.headers[name] = "(removed)"
