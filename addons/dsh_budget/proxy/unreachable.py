"""Two things that mitmproxy's hooks cannot do: tell that a request has left, and answer when the upstream fails.

Its `error` hook cannot set a response: the client gets an HTML page, which DSH cannot show. So this wraps two of its
methods. tests/test_faults.py runs them on each supported mitmproxy.
"""

from collections.abc import Callable
from typing import Any

from mitmproxy import http
from mitmproxy.proxy import layer
from mitmproxy.proxy.layers.http import HttpStream
from mitmproxy.proxy.layers.http._events import ResponseProtocolError

Explain = Callable[[http.HTTPFlow, str], http.Response | None]


def watch_upstream(on_forwarded: Callable[[http.HTTPFlow], None], explain: Explain) -> Callable[[], None]:
    """Returns the function that undoes it."""
    handle_error, connect = HttpStream.handle_protocol_error, HttpStream.make_server_connection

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
