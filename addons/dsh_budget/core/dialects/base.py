"""What every dialect does, and the parts that both do alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar, Protocol

from msgspec import Raw

from dsh_budget.core import jsonio, sse
from dsh_budget.core.model import Block, Message, Options, Tool, digest
from dsh_budget.core.reply import Reply

Json = dict[str, Any]
# Given one call's arguments, the (name, arguments) calls to put in its place; None leaves it as it is.
Expansion = Callable[[str], list[tuple[str, Json]] | None]
# What reading well-formed JSON of an unexpected shape raises.
MISSHAPEN = (AttributeError, KeyError, IndexError, TypeError, ValueError, RecursionError)


class StreamExpander(Protocol):
    def feed(self, event: bytes) -> list[bytes]: ...

    def flush(self) -> list[bytes]: ...


class Api(ABC):
    """What it takes to meter an endpoint: reading its replies, and refusing a call in its own words."""

    name: ClassVar[str]
    notable: ClassVar[tuple[bytes, ...]]  # only events that hold one of these carry usage, calls or an ending

    @abstractmethod
    def read_event(self, reply: Reply, event: Json) -> None: ...

    @abstractmethod
    def read_body(self, reply: Reply, body: Json) -> None: ...

    @abstractmethod
    def error(self, message: str, kind: str) -> bytes: ...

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


class Dialect(Api):
    """An endpoint whose requests we can also read and rewrite."""

    system_is_first_message: ClassVar[bool]

    @abstractmethod
    def message(self, raw: bytes) -> Message: ...

    @abstractmethod
    def tool(self, raw: bytes) -> Tool: ...

    @abstractmethod
    def options(self, settings: Json) -> Options: ...

    @abstractmethod
    def define(self, name: str, description: str, schema: Json) -> Tool: ...

    @abstractmethod
    def _rewritten(self, message: jsonio.Fields, changes: dict[int, tuple[Block, Block]]) -> Json: ...

    @abstractmethod
    def answer(self, text: str, reasoning: str, model: str, stream: bool) -> bytes: ...

    @abstractmethod
    def stream_expander(self, tool: str, expand: Expansion) -> StreamExpander: ...

    @abstractmethod
    def expand_body(self, body: Json, tool: str, expand: Expansion) -> bool: ...

    @lru_cache(maxsize=16)  # noqa: B019 (the two dialects live as long as the process)
    def tools(self, raw: bytes) -> tuple[Tool, ...]:
        return tuple(self.tool(bytes(item)) for item in jsonio.decode(raw, list[Raw] | None) or ())

    def rewrite(self, message: Message, changed: dict[Block, Block]) -> Message:
        """The message with some blocks' text replaced. Every other byte of it is kept."""
        changes = {old.slot: (old, new) for old, new in changed.items()}
        raw = jsonio.encode(self._rewritten(jsonio.decode(message.raw, jsonio.Fields), changes))
        return replace(message, blocks=[changed.get(block, block) for block in message.blocks], raw=raw)


def flatten(content: Any) -> tuple[str, int, bytes]:
    """A string or array of blocks as its text, its number of images, and a hash of all that is not text."""
    if content is None or isinstance(content, str):
        return content or "", 0, b""
    others = [item for item in content if item.get("type") != "text"]
    text = "\n\n".join(item["text"] for item in content if item.get("type") == "text")
    images = sum(item.get("type") in ("image", "image_url") for item in others)
    return text, images, digest(jsonio.encode(others)) if others else b""


def with_text(content: Raw | None, text: str) -> object:
    """Text in the same form, string or blocks, as the content it replaces, with any unknown fields kept."""
    old = jsonio.decode(content) if content else ""
    if not isinstance(old, list):
        return text
    return [{key: value for item in old for key, value in item.items()} | {"type": "text", "text": text}]


def tool_line(name: str, description: str | None, schema: object) -> str:
    return jsonio.as_rendered({"name": name, "description": description or "", "parameters": schema or {}})


def thinking_options(settings: Json, effort: str | None, **others: Any) -> Options:
    asked = (settings.get("thinking") or {}).get("type")
    level = {"minimal": "low", "low": "low", "max": "max"}.get(effort or "", "high")
    return Options(thinking=asked != "disabled" and (effort != "none" or asked == "enabled"), effort=level, **others)
