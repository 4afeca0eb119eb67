"""Server-sent events: framing only."""

import re
from itertools import pairwise

from dsh_budget.wire import jsonio

_EVENT_END = re.compile(rb"\r?\n\r?\n")


class Splitter:
    """Cuts a stream into whole events. Every byte fed comes back, in order, from `feed` or in `rest`."""

    def __init__(self) -> None:
        self.rest = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        searched = max(0, len(self.rest) - 3)
        self.rest += chunk
        ends = [0, *(match.end() for match in _EVENT_END.finditer(self.rest, searched))]
        events = [bytes(self.rest[start:end]) for start, end in pairwise(ends)]
        del self.rest[: ends[-1]]
        return events


def payload(event: bytes) -> jsonio.Json:
    """An event's JSON object; empty for a comment, `[DONE]` or anything unreadable."""
    data = b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:"))
    try:
        value: jsonio.Json = jsonio.decode(data, dict)
    except jsonio.Unparsable:
        return {}
    return value


def events_holding(stream: bytes, needles: tuple[bytes, ...]) -> list[bytes]:
    """The events that hold any needle, found without splitting the thousands that do not."""
    stream = stream.replace(b"\r\n", b"\n")
    spans: set[tuple[int, int]] = set()
    for needle in needles:
        found = stream.find(needle)
        while found >= 0:
            end = stream.find(b"\n\n", found)
            if end < 0:
                end = len(stream)
            spans.add((stream.rfind(b"\n\n", 0, found) + 1, end))
            found = stream.find(needle, end)
    return [stream[start:end] for start, end in sorted(spans)]


def frame(data: jsonio.Json, name: str = "") -> bytes:
    event = b"data: %b\n\n" % jsonio.encode(data)
    if name:
        return b"event: %b\n%b" % (name.encode(), event)
    return event
