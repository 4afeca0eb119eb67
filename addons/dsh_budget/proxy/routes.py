"""Point a flow at its destination, or turn it away."""

import base64
from dataclasses import dataclass, field, replace
from urllib.parse import quote, unquote

from mitmproxy import connection, http

from dsh_budget.agents.dsh import wording
from dsh_budget.config import addresses
from dsh_budget.config.addresses import Upstream
from dsh_budget.config.limits import Cap
from dsh_budget.config.providers import DEEPSEEK, DEEPSEEK_ACCOUNT, Provider
from dsh_budget.config.rulebook import Rulebook
from dsh_budget.config.watching import WatchedRules
from dsh_budget.gates.decision import Learned
from dsh_budget.markers import PROVIDER_HEADER
from dsh_budget.paths import private_folder, state_home
from dsh_budget.proxy import internals
from dsh_budget.proxy.destinations import Destinations
from dsh_budget.wire.api import Api
from dsh_budget.wire.endpoints import api_at


@dataclass(frozen=True)
class Lane:
    """A URL prefix that belongs to one run of a trial."""

    book: Rulebook
    learned: Learned
    sessions: set[str] = field(default_factory=set)  # filled as its calls come


@dataclass(frozen=True)
class Route:
    api: Api | None = None  # set for a call that may be billed
    book: Rulebook | None = None
    page: str = ""
    provider: Provider = DEEPSEEK
    lane: Lane | None = None
    cap: Cap | None = None
    off_peak: bool = False


@dataclass(frozen=True)
class Routes:
    upstream: Upstream
    search_upstream: Upstream | None = None
    intercepted: frozenset[str] = frozenset()  # the hosts that `run --intercept` decrypts
    replaces_deepseek: bool = False  # calls meant for DeepSeek's own address go to the upstream too
    provider: Provider = DEEPSEEK  # behind the upstream
    destinations: Destinations = field(default_factory=lambda: Destinations(state_home() / "destinations"))
    lanes: dict[str, Lane] = field(default_factory=dict)  # by prefix
    cap: Cap | None = None
    off_peak: bool = False

    def route(self, flow: http.HTTPFlow, rules: WatchedRules) -> Route:
        first, path = _first_segment(flow.request.path)
        if lane := self.lanes.get(first):
            flow.request.path = path
            return replace(self._route(flow, rules), book=lane.book, lane=lane, cap=self.cap)
        return replace(self._route(flow, rules), cap=self.cap, off_peak=self.off_peak)

    def _route(self, flow: http.HTTPFlow, rules: WatchedRules) -> Route:
        request = flow.request
        if not internals.is_reverse(flow.client_conn.proxy_mode):
            return self._route_intercepted(flow)
        if not addresses.is_local_caller(request.host_header or "", request.headers.get("origin")):
            return _refuse(flow)
        first, path = _first_segment(request.path)
        book = rules.for_prefix(unquote(first))
        if not book:
            path = request.path
        if addresses.is_page(path):
            return Route(page="/" + path.lstrip("/"))
        first, rest = _first_segment(path)
        if first == addresses.DESTINATION_PREFIX:
            return self._route_to_destination(flow, rest, book)
        upstream = self.upstream
        if first == addresses.SEARCH_PREFIX:
            upstream = self.search_upstream or upstream
            path = rest
        send_to(flow, upstream, upstream.target(path))
        return Route(api_at(request.method, path), book, provider=_provider(request, self.provider))

    def _route_to_destination(self, flow: http.HTTPFlow, path: str, book: Rulebook | None) -> Route:
        name, path = _first_segment(path)
        destination = self.destinations.named(name)
        if destination is None:
            folder = quote(str(private_folder(self.destinations.folder)))
            flow.response = http.Response.make(409, "unknown destination\n", {"x-dsh-budget-destinations": folder})
            return Route()
        provider = DEEPSEEK
        if destination.origin != addresses.OFFICIAL:
            provider = Provider(destination.host)
        if provider.is_deepseek and self.replaces_deepseek:
            send_to(flow, self.upstream, self.upstream.target(path.removeprefix("/anthropic")))
        else:
            send_to(flow, destination, path)
        return Route(api_at(flow.request.method, path), book, provider=_provider(flow.request, provider))

    def authorize_tunnel(self, flow: http.HTTPFlow) -> None:
        proxy = addresses.outgoing_proxy("https") or addresses.outgoing_proxy("http")
        if proxy and proxy.username:
            secret = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}".encode()
            flow.request.headers["proxy-authorization"] = "Basic " + base64.b64encode(secret).decode()

    def _route_intercepted(self, flow: http.HTTPFlow) -> Route:
        request = flow.request
        if request.scheme != "https" or (request.host in self.intercepted and addresses.is_page(request.path)):
            return _refuse(flow)
        if request.host not in self.intercepted:
            return Route()
        api = api_at(request.method, request.path)
        if not self.replaces_deepseek:
            send_to(flow, Upstream("https", request.host, request.port, ""), request.path)
        elif request.host == self.upstream.host and request.path.startswith(self.upstream.path + "/"):
            send_to(flow, self.upstream, request.path)
        else:
            send_to(flow, self.upstream, self.upstream.target(request.path.removeprefix("/anthropic")))
        return Route(api, provider=_provider(request, self.provider))


def _first_segment(path: str) -> tuple[str, str]:
    first, _, rest = path.lstrip("/").partition("/")
    return first, "/" + rest.lstrip("/")


def _provider(request: http.Request, behind_address: Provider) -> Provider:
    """Under DSH's name for it, if our plugin gave that. The address alone says whether it is DeepSeek."""
    name = unquote(request.headers.pop(PROVIDER_HEADER, ""))[:200]
    is_misleading = name == DEEPSEEK.name and not behind_address.is_deepseek  # a gateway in DeepSeek's place
    if name and not is_misleading:
        return Provider(name, behind_address.is_deepseek)
    if behind_address == DEEPSEEK and wording.ACCOUNT_HEADER in request.headers:
        return DEEPSEEK_ACCOUNT
    return behind_address


def send_to(flow: http.HTTPFlow, upstream: Upstream, path: str) -> None:
    request = flow.request
    request.scheme = upstream.scheme
    request.data.port = upstream.port
    request.host = upstream.host  # this also sets the Host header
    request.path = path
    via = None
    if proxy := upstream.via:
        via = (proxy.scheme, (proxy.hostname, proxy.port or addresses.DEFAULT_PORTS[proxy.scheme]))
    if flow.server_conn.via != via:
        flow.server_conn = connection.Server(address=flow.server_conn.address, via=via)  # type: ignore[arg-type]


def _refuse(flow: http.HTTPFlow) -> Route:
    flow.response = http.Response.make(403, addresses.ONLY_LOCAL, {"content-type": "text/plain"})
    return Route()
