"""Apply an Expansion to a response as it passes."""

from contextlib import suppress

from dsh_budget.wire import jsonio, sse
from dsh_budget.wire.dialect import Dialect, Expansion
from dsh_budget.wire.jsonio import MISSHAPEN


class StreamedResponse:
    """Holds back only the events of a call that is to be expanded."""

    def __init__(self, dialect: Dialect, expansion: Expansion) -> None:
        self._splitter = sse.Splitter()
        self._expander = dialect.stream_expander(expansion)

    def feed(self, chunk: bytes) -> bytes:
        return b"".join(each for event in self._splitter.feed(chunk) for each in self._expanded(event))

    def finish(self) -> bytes:
        return b"".join([*self._expander.flush(), self._splitter.rest])

    def _expanded(self, event: bytes) -> list[bytes]:
        try:
            return self._expander.feed(event)
        except MISSHAPEN:
            return [event]


class WholeResponse:
    def __init__(self, dialect: Dialect, expansion: Expansion) -> None:
        self._dialect = dialect
        self._expansion = expansion
        self._content = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        self._content += chunk
        return b""

    def finish(self) -> bytes:
        content = bytes(self._content)
        with suppress(*MISSHAPEN):
            body = jsonio.decode(content)
            if self._dialect.expand_body(body, self._expansion):
                return jsonio.encode(body)
        return content
