"""Pass a response on as it arrives, keeping a copy to read afterwards."""

import zlib
from collections.abc import Callable

from mitmproxy import http

from dsh_budget.engine.attempt import Outcome
from dsh_budget.phrases import Phrase
from dsh_budget.wire.api import Api
from dsh_budget.wire.dialect import Dialect, Expansion
from dsh_budget.wire.expanding import StreamedResponse, WholeResponse

_ZLIB = ("gzip", "deflate")
_GZIP_OR_ZLIB = 47


class Relay:
    """A mitmproxy stream callback. `on_end` is called as soon as the last event has passed."""

    def __init__(self, response: http.Response, api: Api, on_end: Callable[[], object]) -> None:
        self._status = response.status_code
        self._streamed = "event-stream" in response.headers.get("content-type", "")
        self._encoding = response.headers.get("content-encoding", "identity").lower()
        self._last_event = api.last_event
        self._on_end = on_end
        self._chunks: list[bytes] = []

    def __call__(self, chunk: bytes) -> bytes | list[bytes]:
        self._chunks.append(chunk)
        if chunk.endswith(self._last_event):
            self._on_end()
        return chunk

    def outcome(self, problem: Phrase) -> Outcome:
        content = b"".join(self._chunks)
        return Outcome(self._status, content, self._encoding, self._streamed, problem, answered=True)


class ExpandingRelay(Relay):
    """Also applies an expansion. That changes the body's length, and leaves it uncompressed."""

    def __init__(
        self, response: http.Response, dialect: Dialect, on_end: Callable[[], object], expansion: Expansion
    ) -> None:
        super().__init__(response, dialect, on_end)
        self._inflate: Callable[[bytes], bytes] = bytes
        if self._encoding in _ZLIB:
            self._inflate = zlib.decompressobj(_GZIP_OR_ZLIB).decompress
        self._encoding = "identity"
        self._body: StreamedResponse | WholeResponse = WholeResponse(dialect, expansion)
        if self._streamed:
            self._body = StreamedResponse(dialect, expansion)
        for header in ("content-length", "content-encoding"):
            response.headers.pop(header, None)
        if response.is_http11:
            response.headers["transfer-encoding"] = "chunked"

    def __call__(self, chunk: bytes) -> list[bytes]:
        ready = self._body.feed(self._inflate(chunk))
        if not chunk:
            ready += self._body.finish()
        super().__call__(ready)
        return list(filter(None, [ready]))  # an empty chunk would end the response


def relay_for(response: http.Response, api: Api, on_end: Callable[[], object], expansion: Expansion | None) -> Relay:
    readable = response.headers.get("content-encoding", "identity") in (*_ZLIB, "identity")
    if expansion and isinstance(api, Dialect) and response.status_code == 200 and readable:
        return ExpandingRelay(response, api, on_end, expansion)
    return Relay(response, api, on_end)
