"""What proxy/internals.py needs of mitmproxy beyond its addon API. A failure here means that mitmproxy has changed."""

import dataclasses
import inspect

import pytest
from mitmproxy import master
from mitmproxy.addons import proxyserver, tlsconfig
from mitmproxy.proxy import mode_servers
from mitmproxy.proxy.layers.http import HttpStream, ResponseProtocolError

NEEDS = {
    "watch_upstream": [
        (HttpStream, "handle_protocol_error", ["self", "event"]),
        (HttpStream, "make_server_connection", ["self"]),
        (HttpStream, "send_response", ["self", "already_streamed"]),
        (HttpStream, "state_done", ["self", "_"]),
    ],
    "listening_addresses": [(proxyserver.Proxyserver, "listen_addrs", ["self"])],
    "add_essentials": [
        (tlsconfig.TlsConfig, "configure", ["self", "updated"]),
        (tlsconfig.TlsConfig, "running", ["self"]),
    ],
}


@pytest.mark.parametrize(("user", "need"), [(user, need) for user, needs in NEEDS.items() for need in needs])
def test_the_methods_that_we_replace_or_call_are_as_they_were(user, need):
    owner, name, parameters = need
    assert hasattr(owner, name), f"internals.{user} needs {owner.__name__}.{name}, which is gone"
    found = list(inspect.signature(getattr(owner, name)).parameters)
    assert found == parameters, f"internals.{user} needs {owner.__name__}.{name}{parameters}"


@pytest.mark.parametrize(
    ("user", "holder", "word"),
    [
        ("was_oversized", HttpStream.check_body_size, "exceeds mitmproxy's body_size_limit"),
        ("watch_upstream", HttpStream.state_consume_request_body, "self.make_server_connection()"),
        ("listening_failure", mode_servers.ServerInstance, "self.last_exception = "),
        ("add_essentials", master.Master.__init__, "self._legacy_log_events = "),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_the_words_and_fields_that_we_read_are_still_there(user, holder, word):
    assert word in inspect.getsource(holder), f"internals.{user} needs {word!r} in {holder.__qualname__}"


def test_an_upstream_failure_still_carries_its_reason():
    fields = {field.name for field in dataclasses.fields(ResponseProtocolError)}
    assert "message" in fields, "internals.watch_upstream reads ResponseProtocolError.message"
