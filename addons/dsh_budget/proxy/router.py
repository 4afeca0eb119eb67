"""Point a flow at its destination, or turn it away."""

import base64
from dataclasses import dataclass
from urllib.parse import unquote

from mitmproxy import connection, http
from mitmproxy.proxy import mode_specs

from dsh_budget.config.rulebook import Rulebook
from dsh_budget.config.watching import WatchedRules
from dsh_budget.core.dialects import Api, api_at
from dsh_budget.proxy import routing
from dsh_budget.proxy.routing import Upstream


@dataclass(frozen=True)
class Route:
    api: Api | None = None  # set for a call that may be billed
    book: Rulebook | None = None
    page: str = ""


@dataclass(frozen=True)
class Router:
    upstream: Upstream
    search_upstream: Upstream | None = None
    intercepted: frozenset[str] = frozenset()  # the hosts that `run --intercept` decrypts
    reroute_intercepted: bool = False
    page_only: bool = False

    def route(self, flow: http.HTTPFlow, rules: WatchedRules) -> Route:
        request = flow.request
        if not isinstance(flow.client_conn.proxy_mode, mode_specs.ReverseMode):
            return self._route_intercepted(flow)
        if not routing.is_local_caller(request.host_header or "", request.headers.get("origin")):
            return _refuse(flow)
        first, _, rest = request.path.lstrip("/").partition("/")
        search = self.search_upstream if first == routing.SEARCH_PREFIX else None
        book = rules.for_prefix(unquote(first))
        path = "/" + rest.lstrip("/") if book or search else request.path
        if routing.is_page(path):
            return Route(page="/" + path.lstrip("/"))
        if self.page_only:
            return _refuse(flow)
        upstream = search or self.upstream
        _send_to(flow, upstream, upstream.target(path))
        return Route(api_at(request.method, path), book)

    def authorize_tunnel(self, flow: http.HTTPFlow) -> None:
        proxy = routing.outgoing_proxy("https") or routing.outgoing_proxy("http")
        if proxy and proxy.username:
            secret = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}".encode()
            flow.request.headers["proxy-authorization"] = "Basic " + base64.b64encode(secret).decode()

    def _route_intercepted(self, flow: http.HTTPFlow) -> Route:
        request = flow.request
        if request.scheme != "https" or (request.host in self.intercepted and routing.is_page(request.path)):
            return _refuse(flow)
        if request.host not in self.intercepted:
            return Route()
        api = api_at(request.method, request.path)
        if self.reroute_intercepted:
            own = request.host == self.upstream.host and request.path.startswith(self.upstream.path + "/")
            _send_to(
                flow,
                self.upstream,
                request.path if own else self.upstream.target(request.path.removeprefix("/anthropic")),
            )
        else:
            _send_to(flow, Upstream("https", request.host, request.port, ""), request.path)
        return Route(api)


def _send_to(flow: http.HTTPFlow, upstream: Upstream, path: str) -> None:
    request = flow.request
    request.scheme, request.port, request.host, request.path = upstream.scheme, upstream.port, upstream.host, path
    proxy = upstream.via
    via = (proxy.scheme, (proxy.hostname, proxy.port or (443 if proxy.scheme == "https" else 80))) if proxy else None
    if flow.server_conn.via != via:
        flow.server_conn = connection.Server(address=flow.server_conn.address, via=via)  # type: ignore[arg-type]


def _refuse(flow: http.HTTPFlow) -> Route:
    flow.response = http.Response.make(
        403, "dsh-budget answers only to 127.0.0.1, and to no other site.\n", {"content-type": "text/plain"}
    )
    return Route()
