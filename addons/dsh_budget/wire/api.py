"""What it takes to meter an endpoint: reading its replies, and refusing a call in its own words."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import ClassVar

from dsh_budget.wire import jsonio, sse
from dsh_budget.wire.jsonio import MISSHAPEN, Json
from dsh_budget.wire.reply import Reply


class Api(ABC):
    name: ClassVar[str]
    notable: ClassVar[tuple[bytes, ...]]  # only events that hold one of these carry usage, calls or an ending
    last_event: ClassVar[bytes] = b"data: [DONE]\n\n"
    billed_by_the_call: ClassVar[bool] = False

    @abstractmethod
    def read_event(self, reply: Reply, event: Json) -> None: ...

    @abstractmethod
    def read_body(self, reply: Reply, body: Json) -> None: ...

    @abstractmethod
    def error(self, message: str, status: int) -> bytes: ...

    def read_reply(self, body: bytes) -> Reply:
        if not body.lstrip().startswith((b"{", b"[")):  # by content, since gateways mislabel it
            return self._read_stream(body)
        reply = Reply()
        with suppress(*MISSHAPEN):
            self.read_body(reply, jsonio.decode(body))
            reply.complete = True
        return reply

    def _read_stream(self, body: bytes) -> Reply:
        reply = self._read_events(sse.events_holding(body, self.notable))
        if reply.output_is_final:
            return reply
        return self._read_events(sse.Splitter().feed(body + b"\n\n"))

    def _read_events(self, events: list[bytes]) -> Reply:
        reply = Reply()
        for event in events:
            reply.complete |= event.strip() in (b"data: [DONE]", b"data:[DONE]")
            with suppress(*MISSHAPEN):
                self.read_event(reply, sse.payload(event))
        return reply


def error_type(status: int) -> str:
    return {400: "invalid_request_error", 413: "request_too_large"}.get(status, "api_error")


def openai_error(message: str, status: int) -> bytes:
    kind = error_type(status)
    return jsonio.encode({"error": {"message": message, "type": kind, "param": None, "code": kind}})
