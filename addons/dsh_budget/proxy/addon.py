"""The mitmproxy addon: its options, and what happens at each hook."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from mitmproxy import connection, ctx, exceptions, http
from mitmproxy.addonmanager import Loader
from mitmproxy.proxy import mode_specs

from dsh_budget.config.watching import WatchedRules
from dsh_budget.core.dialects import MESSAGES
from dsh_budget.errors import UserError
from dsh_budget.paths import state_home
from dsh_budget.proxy import routing
from dsh_budget.proxy.exchanges import Exchanges
from dsh_budget.proxy.pipeline import MAX_BODY_MB, Pipeline
from dsh_budget.proxy.router import Router
from dsh_budget.proxy.routing import Upstream
from dsh_budget.proxy.unreachable import watch_upstream
from dsh_budget.reports import limits
from dsh_budget.web.site import Site

logger = logging.getLogger(__name__)

_JSON = {"content-type": "application/json"}
_CREDENTIALS = ("authorization", "x-api-key", "x-dsh-auth-token", "proxy-authorization", "cookie")


class ContextBudget:
    def __init__(self, router: Router | None = None) -> None:
        self._router = router
        self._undo: Callable[[], None] = lambda: None
        self._housekeeping: asyncio.Task[None] | None = None
        self.exchanges: Exchanges
        self._site: Site

    def load(self, loader: Loader) -> None:
        loader.add_option("budget_rules", str, "observe", "A rule pack (observe, lean, max, ab) or a rules file.")
        # We set the Host ourselves, after checking the caller's.
        options: dict[str, Any] = {
            "keep_host_header": True,
            "connection_strategy": "lazy",
            "body_size_limit": f"{MAX_BODY_MB}m",
        }
        if not ctx.options.listen_host:
            options["listen_host"] = "127.0.0.1"
        ctx.options.update(**options)

    def configure(self, updated: set[str]) -> None:
        if "budget_rules" not in updated:
            return
        try:
            rules = WatchedRules(ctx.options.budget_rules)
        except UserError as error:
            raise exceptions.OptionsError(str(error)) from None
        if hasattr(self, "exchanges"):
            self.exchanges.pipeline.rules = rules
        else:
            self.exchanges = Exchanges(Pipeline(state_home(), rules))

    def running(self) -> None:
        self.exchanges.pipeline.start()
        if not self._router:  # under mitmdump
            self._router = Router(_listen_on_loopback_in_reverse())
            logger.info("%s", self.limits_notice())
        self._site = Site(
            state_home(), self.exchanges.pipeline.rules, str(self._router.upstream), self._router.page_only
        )
        self._undo = watch_upstream(self.exchanges.note_forwarded, self.exchanges.explain_failure)
        self._housekeeping = asyncio.create_task(self.exchanges.keep_house())

    def limits_notice(self) -> str:
        pipeline = self.exchanges.pipeline
        return limits.notice(limits.report(pipeline.rules.current().rules, pipeline.recorder.overrides()))

    def client_connected(self, client: connection.Client) -> None:
        if not routing.is_loopback(client.peername[0].removeprefix("::ffff:")):
            client.error = "dsh-budget serves this machine only"

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        if self._router:
            self._router.authorize_tunnel(flow)

    async def request(self, flow: http.HTTPFlow) -> None:
        if flow.response or not self._router:
            return
        try:
            route = self._router.route(flow, self.exchanges.pipeline.rules)
            if route.page:
                flow.response = await self._site.respond(flow.request, route.page)
            elif route.api:
                await self.exchanges.begin(flow, route.api, route.book)
        except Exception as error:  # mitmproxy would log it and send the request on, past every limit
            message = (
                f"dsh-budget stopped this call: a fault of its own ({type(error).__name__}) kept it off the ledger"
            )
            logger.error("%s", message)
            flow.response = http.Response.make(400, MESSAGES.error(message, "api_error"), _JSON)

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
        self._undo()
        if self._housekeeping:
            self._housekeeping.cancel()
        if hasattr(self, "exchanges"):
            self.exchanges.close()


def _listen_on_loopback_in_reverse() -> Upstream:
    """Under mitmdump, which by default is a forward proxy and may have bound every interface before we were loaded."""
    mode = mode_specs.ProxyMode.parse(ctx.options.mode[0])
    is_reverse = isinstance(mode, mode_specs.ReverseMode)
    given = mode.data if is_reverse else routing.OFFICIAL
    upstream = Upstream.parse(given if "://" in given else f"https://{given}")
    addresses = ctx.master.addons.get("proxyserver").listen_addrs()
    if addresses and not (is_reverse and all(routing.is_loopback(address[0]) for address in addresses)):
        ctx.options.update(mode=[f"reverse:{upstream.origin}@127.0.0.1:{addresses[0][1]}"])
    return upstream


def _redact(flow: http.HTTPFlow) -> None:
    """Once a request has gone, take its credentials out, so that mitmproxy's own dumps cannot show them."""
    for name in _CREDENTIALS:
        if name in flow.request.headers:
            flow.request.headers[name] = "(removed)"
