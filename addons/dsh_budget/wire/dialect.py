"""An endpoint whose requests we can also read, rewrite and write."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar, Protocol

from msgspec import Raw

from dsh_budget.wire import jsonio
from dsh_budget.wire.api import Api
from dsh_budget.wire.jsonio import Fields, Json
from dsh_budget.wire.prompt import Block, Message, Options, Speaker, Tool


@dataclass(frozen=True)
class Expansion:
    """Calls to `tool` in a response become other calls."""

    tool: str
    # From one call's arguments to the (name, arguments) calls that take its place; None leaves it as it is.
    expand: Callable[[str], list[tuple[str, Json]] | None]


class StreamExpander(Protocol):
    def feed(self, event: bytes) -> list[bytes]: ...

    def flush(self) -> list[bytes]: ...


@dataclass(frozen=True)
class Settings:
    """What a request says besides its history and its tools."""

    model: str
    options: Options
    system: str = ""
    stream: bool = False
    max_tokens: int = 0


class Dialect(Api):
    history_field: ClassVar[str] = "messages"
    system_is_first_message: ClassVar[bool] = False
    splits_answers: ClassVar[bool] = False  # one answer is several messages in a row
    expands_calls: ClassVar[bool] = False
    announces_tools: ClassVar[bool] = False  # a tool can be added in the history, which keeps the prefix

    @abstractmethod
    def read_settings(self, fields: Fields) -> Settings: ...

    @abstractmethod
    def read_message(self, raw: bytes) -> Message: ...

    @abstractmethod
    def read_tool(self, raw: bytes) -> Tool: ...

    @abstractmethod
    def write_settings(self, settings: Settings) -> Json: ...

    @abstractmethod
    def write_messages(self, role: Speaker, blocks: list[Block]) -> list[bytes]:
        """One speaker's blocks, as however many messages this dialect needs for them."""

    @abstractmethod
    def define(self, name: str, description: str, schema: Json) -> Tool: ...

    @abstractmethod
    def rewrite_fields(self, message: Fields, changes: dict[Block, Block]) -> Json: ...

    @abstractmethod
    def answer(self, text: str, reasoning: str, model: str, stream: bool) -> bytes:
        """A whole response, as if from the model."""

    def split_history(self, history: bytes) -> list[bytes]:
        return list(map(bytes, jsonio.decode(history, list[Raw])))

    def stream_expander(self, expansion: Expansion) -> StreamExpander:
        raise NotImplementedError(f"{self.name} cannot expand calls")

    def expand_body(self, body: Json, expansion: Expansion) -> bool:
        raise NotImplementedError(f"{self.name} cannot expand calls")

    def deferred(self, tool: Tool) -> Tool:
        """A definition that stays out of the prompt until an addition names it."""
        raise NotImplementedError(f"{self.name} cannot announce tools")

    def announcing_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        """The headers to set on a request in which we announce a tool."""
        return {}

    def part_of(self, message: Message, blocks: list[Block]) -> Message:
        """The message with only some of its blocks."""
        fields = jsonio.decode(message.raw, Fields)
        content = jsonio.decode(fields["content"], list[Raw])
        kept = [content[block.slot] for block in blocks]
        return replace(message, blocks=blocks, raw=jsonio.encode(fields | {"content": kept}))

    def announcement(self, names: tuple[str, ...]) -> Message:
        (raw,) = self.write_messages("system", [Block("addition", "tools", "", name) for name in names])
        return self.read_message(raw)

    def remark(self, text: str) -> Message:
        """On the user's side: a system message in the history would be taken for a new system prompt."""
        (raw,) = self.write_messages("user", [Block("text", "tools", text)])
        message = self.read_message(raw)
        message.blocks[0].part = "tools"
        return message

    def rewrite(self, message: Message, changes: dict[Block, Block]) -> Message:
        """The message with some blocks' text replaced. Every other byte of it is kept."""
        raw = jsonio.encode(self.rewrite_fields(jsonio.decode(message.raw, Fields), changes))
        return replace(message, blocks=[changes.get(block, block) for block in message.blocks], raw=raw)

    @lru_cache(maxsize=16)  # noqa: B019 (dialects live as long as the process)
    def read_tools(self, raw: bytes) -> tuple[Tool, ...]:
        return tuple(self.read_tool(bytes(item)) for item in jsonio.decode(raw, list[Raw] | None) or ())

    def write_request(self, settings: Settings, tools: tuple[Tool, ...], messages: list[bytes], extras: Json) -> bytes:
        """A request from nothing, for a recording or the demo."""
        if self.system_is_first_message and settings.system:
            messages = self.write_messages("system", [Block("text", "system", settings.system)]) + messages
        body = {self.history_field: list(map(Raw, messages))} | self.write_settings(settings)
        if tools:
            body["tools"] = [Raw(tool.raw) for tool in tools]
        return jsonio.encode(body | extras)
