"""A request body as a Prompt, parsing only what is new, and a Prompt as a body again."""

from dataclasses import dataclass, field

from msgspec import Raw, Struct

from dsh_budget.core import jsonio
from dsh_budget.core.dialects.base import MISSHAPEN, Dialect, flatten
from dsh_budget.core.model import Message, Prompt, digest, shared_length

_SETTINGS = ("model", "stream", "max_tokens", "system", "thinking", "output_config", "reasoning_effort", "tool_choice",
             "response_format")  # fmt: skip


class Origin(Struct, rename="camel"):
    """The header of a DSH session log."""

    id: str = ""
    cwd: str = ""
    parent_session: str | None = None
    origin: str | None = None


@dataclass(slots=True)
class Hints:
    """What DSH's session log says of a request. The log is never part of the prompt."""

    origin: Origin | None = None
    position: tuple[int, int] | None = None  # turn and step
    window: int = 0
    typed: frozenset[str] = frozenset()  # the texts of the last message that the person sent
    authors: dict[str, str] = field(default_factory=dict)  # the kind of source of each logged text
    compacting: bool = False


class History:
    """The parsed messages of a conversation's last request."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._dialect: Dialect | None = None
        self._raws: list[bytes] = []
        self._opening: bytes | memoryview = b""  # the last array, without its closing bracket

    def leads_to(self, array: bytes) -> bool:
        return bool(self._raws and self._opening) and array.startswith(self._opening)

    def read_array(self, dialect: Dialect, array: bytes) -> list[Message]:
        rest = array[len(self._opening) :].lstrip() if self.leads_to(array) else b""
        known = self._raws if rest else []
        added = jsonio.decode(b"[" + rest.removeprefix(b",") if rest else array, list[Raw])
        messages = self.read(dialect, [*known, *map(bytes, added)])
        self._opening = memoryview(array)[:-1]
        return messages

    def read(self, dialect: Dialect, raws: list[bytes]) -> list[Message]:
        messages = self.messages[: shared_length(self._raws, raws) if dialect is self._dialect else 0]
        chain = next((message.blocks[-1].chain for message in reversed(messages) if message.blocks), b"")
        for raw in raws[len(messages) :]:
            messages.append(message := dialect.message(raw))
            for block in message.blocks:
                chain = block.chain = digest(chain, message.role.encode(), block.call_id.encode(), block.digest)
        self.messages, self._dialect, self._raws, self._opening = messages, dialect, raws, b""
        return messages


class Body:
    """A request body, split at its top level. Whatever is not the prompt stays as it came."""

    def __init__(self, dialect: Dialect, content: bytes) -> None:
        self.dialect = dialect
        self._fields: jsonio.Fields = jsonio.decode(content, jsonio.Fields)
        self._settings = {key: jsonio.decode(self._fields[key]) for key in _SETTINGS if key in self._fields}
        self._system_message: list[Message] = []
        self.array = bytes(self._fields.get("messages", b""))
        self.stream = self._settings.get("stream") is True
        self.max_tokens = limit if isinstance(limit := self._settings.get("max_tokens"), int) else 0

    def prompt(self, history: History) -> Prompt:
        dialect = self.dialect
        try:
            messages = history.read_array(dialect, self.array)
            system = flatten(self._settings.get("system"))[0]
            if dialect.system_is_first_message and messages and messages[0].role == "system":
                self._system_message, system, messages = messages[:1], messages[0].blocks[0].text, messages[1:]
            tools = dialect.tools(bytes(self._fields.get("tools", b"[]")))
            model = str(self._settings.get("model", ""))[:200]
            return Prompt(dialect.name, model, system, tools, messages, dialect.options(self._settings))
        except MISSHAPEN as error:
            raise jsonio.Unparsable(type(error).__name__) from None

    def carrying(self, prompt: Prompt) -> bytes:
        arrays = {"messages": [message.raw for message in self._system_message + prompt.messages]}
        return jsonio.splice(
            self._fields, arrays | ({"tools": [tool.raw for tool in prompt.tools]} if prompt.tools else {})
        )

    def hints(self) -> Hints:
        hints = Hints()
        try:
            log = jsonio.decode(self._fields.get("dsh_session_log", b"{}"), _Log)
            hints.origin = log.session
            for event in log.events:
                _note(hints, event)
        except MISSHAPEN:
            pass  # hints are optional: the prompt itself says nearly as much
        return hints


class _Event(Struct):
    type: str = ""
    data: Raw = Raw(b"{}")


class _Log(Struct):
    session: Origin | None = None
    events: list[_Event] = []


def _note(hints: Hints, event: _Event) -> None:
    if event.type == "step/start":
        data = jsonio.decode(event.data)
        hints.position = int(data["turn"]), int(data["step"])
    elif event.type == "request/context":
        hints.window = int(jsonio.decode(event.data).get("contextWindow") or 0)
    elif event.type == "user/message":
        data = jsonio.decode(event.data)
        kind = data["source"]["kind"]
        texts = [block.get("text", "") for block in data["content"]]
        hints.authors |= dict.fromkeys([*texts, "".join(texts)], kind)  # older DSH joins a message's blocks
        if kind == "user":
            hints.typed = frozenset(texts)
