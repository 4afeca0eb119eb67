"""Pass a response on as it arrives, keeping a copy to read afterwards."""

import zlib
from collections.abc import Callable
from contextlib import suppress

from mitmproxy import http

from dsh_budget.core import jsonio, sse
from dsh_budget.core.compression import TooLarge, decompress
from dsh_budget.core.dialects.base import MISSHAPEN, Dialect, Expansion
from dsh_budget.core.gates import read_many

_ENDINGS = (b'"message_stop"}\n\n', b"data: [DONE]\n\n")
_ZLIB = ("gzip", "deflate")
_GZIP_OR_ZLIB = 47
_MAX_REPLY_BYTES = 256_000_000  # the longest output, streamed a token an event, is under half of this


class Relay:
    """A mitmproxy stream callback. `on_end` is called as soon as the last event has passed."""

    def __init__(self, response: http.Response, on_end: Callable[[], object]) -> None:
        self.status = response.status_code
        self.streamed = "event-stream" in response.headers.get("content-type", "")
        self._encoding = response.headers.get("content-encoding", "identity").lower()
        self._chunks: list[bytes] = []
        self._on_end = on_end

    def __call__(self, chunk: bytes) -> bytes | list[bytes]:
        self._chunks.append(chunk)
        if chunk.endswith(_ENDINGS):
            self._on_end()
        return chunk

    def content(self) -> bytes:
        """As much of the body as arrived, decompressed."""
        try:
            return decompress(b"".join(self._chunks), self._encoding, _MAX_REPLY_BYTES)
        except TooLarge:
            return b""


class ExpandingRelay(Relay):
    """Also turns `read_many` calls into `read` calls. That changes the body's length, and leaves it uncompressed."""

    def __init__(
        self, response: http.Response, on_end: Callable[[], object], dialect: Dialect, expand: Expansion
    ) -> None:
        super().__init__(response, on_end)
        self._dialect, self._expand = dialect, expand
        self._inflate = zlib.decompressobj(_GZIP_OR_ZLIB).decompress if self._encoding in _ZLIB else bytes
        self._splitter = sse.Splitter()
        self._expander = dialect.stream_expander(read_many.NAME, expand)
        self._encoding = "identity"
        for header in ("content-length", "content-encoding"):
            response.headers.pop(header, None)
        if response.is_http11:
            response.headers["transfer-encoding"] = "chunked"

    @staticmethod
    def can_expand(response: http.Response) -> bool:
        return response.status_code == 200 and response.headers.get("content-encoding", "identity") in (
            *_ZLIB,
            "identity",
        )

    def __call__(self, chunk: bytes) -> list[bytes]:
        plain = self._inflate(chunk)
        if not self.streamed:
            self._splitter.rest += plain
            ready = b"" if chunk else self._expanded_body(bytes(self._splitter.rest))
        else:
            ready = b"".join(each for event in self._splitter.feed(plain) for each in self._expanded(event))
            ready += b"" if chunk else b"".join([*self._expander.flush(), self._splitter.rest])
        super().__call__(ready)
        return [ready] if ready else []  # an empty chunk would end the response

    def _expanded(self, event: bytes) -> list[bytes]:
        try:
            return self._expander.feed(event)
        except MISSHAPEN:
            return [event]

    def _expanded_body(self, content: bytes) -> bytes:
        with suppress(*MISSHAPEN):
            body = jsonio.decode(content)
            if self._dialect.expand_body(body, read_many.NAME, self._expand):
                return jsonio.encode(body)
        return content
