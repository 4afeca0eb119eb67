"""All that leans on parts of mitmproxy which are not its addon API. tests/test_mitmproxy.py names what each needs."""

from collections.abc import Callable
from typing import Any

from mitmproxy import ctx, http, master
from mitmproxy.addons import core, next_layer, proxyserver, tlsconfig
from mitmproxy.proxy import layer, layers
from mitmproxy.proxy.layers.http import HttpStream
from mitmproxy.proxy.layers.http._events import ResponseProtocolError
from mitmproxy.proxy.mode_specs import ProxyMode, ReverseMode

Explain = Callable[[http.HTTPFlow, str], http.Response | None]


def watch_upstream(on_forwarded: Callable[[http.HTTPFlow], None], explain: Explain) -> Callable[[], None]:
    """No hook tells that a request has left, and the `error` hook cannot set a response. Returns the undoing."""
    handle_error = HttpStream.handle_protocol_error
    connect = HttpStream.make_server_connection

    def answering(stream: HttpStream, event: Any) -> layer.CommandGenerator[None]:
        waiting = isinstance(event, ResponseProtocolError) and stream.client_state == stream.state_done
        if waiting and stream.flow.response is None and (response := explain(stream.flow, event.message)):
            stream.flow.response = response
            yield from stream.send_response()
        else:
            yield from handle_error(stream, event)

    def telling(stream: HttpStream) -> layer.CommandGenerator[bool]:
        connected = yield from connect(stream)
        if connected:
            on_forwarded(stream.flow)
        return connected

    def use(handler: object, connector: object) -> None:
        HttpStream.handle_protocol_error = handler  # type: ignore[method-assign,assignment]
        HttpStream.make_server_connection = connector  # type: ignore[method-assign,assignment]

    use(answering, telling)
    return lambda: use(handle_error, connect)


def was_oversized(flow: http.HTTPFlow) -> bool:
    return flow.error is not None and "body_size_limit" in flow.error.msg and flow.response is None


def client_left(flow: http.HTTPFlow) -> bool:
    return not flow.client_conn.connected or (flow.error is not None and "client" in flow.error.msg.lower())


def is_reverse(mode: ProxyMode) -> bool:
    return isinstance(mode, ReverseMode)


def reverse_target() -> str:
    """What `--mode reverse:…` names, if that is the mode."""
    mode = ProxyMode.parse(ctx.options.mode[0])
    if not is_reverse(mode):
        return ""
    return mode.data


def listening_addresses() -> list[tuple[str, int]]:
    return [address[:2] for address in ctx.master.addons.get("proxyserver").listen_addrs()]


def listening_failure() -> Exception | None:
    servers = ctx.master.addons.get("proxyserver").servers
    return next((each.last_exception for each in servers if not each.is_running), None)


def add_essentials(proxy: master.Master, intercepted: frozenset[str]) -> None:
    """Only the addons that mitmproxy cannot do without: each of the others costs time at every hook."""
    proxy._legacy_log_events.uninstall()  # it would turn each of our log lines into a hook
    tls: tlsconfig.TlsConfig = _UpstreamTls()
    if intercepted:
        tls = tlsconfig.TlsConfig()
    proxy.addons.add(core.Core(), proxyserver.Proxyserver(), _Tunnels(intercepted), next_layer.NextLayer(), tls)


class _UpstreamTls(tlsconfig.TlsConfig):
    """TLS towards the upstream only, so no CA is made."""

    def configure(self, updated: Any) -> None:
        pass

    def running(self) -> None:
        pass

    def request(self, flow: Any) -> None:
        """mitmproxy 12 serves its CA's revocation list from this hook."""


class _Tunnels:
    """Leaves every CONNECT tunnel unread but those to the intercepted hosts."""

    def __init__(self, intercepted: frozenset[str]) -> None:
        self._intercepted = intercepted

    def next_layer(self, choice: layer.NextLayer) -> None:
        context = choice.context
        address = context.server.address
        if address and not is_reverse(context.client.proxy_mode) and address[0] not in self._intercepted:
            choice.layer = layers.TCPLayer(context, ignore=True)
