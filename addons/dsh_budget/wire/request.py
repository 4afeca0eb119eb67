"""A request body as a Prompt, reading only what the one before did not hold, and a Prompt as a body again."""

from collections.abc import Callable
from dataclasses import dataclass

from dsh_budget.wire import jsonio
from dsh_budget.wire.dialect import Dialect, Settings
from dsh_budget.wire.jsonio import MISSHAPEN, Fields, Unparsable
from dsh_budget.wire.prompt import Block, Message, Prompt, digest, last_block, shared_length


@dataclass(frozen=True)
class _Opening:
    """A body up to the bracket that closes its history, and the fields that stand before that history."""

    content: memoryview
    fields: Fields


@dataclass(frozen=True)
class Request:
    dialect: Dialect
    prompt: Prompt
    settings: Settings
    fields: Fields  # every top-level field as it came, the history aside
    size: int
    _history: list[Message]  # with the system prompt, where that is a message
    _opening: _Opening | None

    def leads_to(self, content: bytes) -> bool:
        """Whether that body starts with all of this one's history."""
        return self._opening is not None and content.startswith(self._opening.content)

    def carrying(self, prompt: Prompt) -> bytes:
        """The body with this prompt's history and tools in place of its own."""
        system = self._history[: len(self._history) - len(self.prompt.messages)]
        arrays = {self.dialect.history_field: [message.raw for message in system + prompt.messages]}
        if prompt.tools:
            arrays["tools"] = [tool.raw for tool in prompt.tools]
        return jsonio.splice(self.fields, arrays)


def read_request(
    dialect: Dialect, content: bytes, label: Callable[[Message], None], earlier: Request | None = None
) -> Request:
    """`label` is given each message that `earlier` did not hold."""
    if earlier and earlier.dialect is not dialect:
        earlier = None
    try:
        split = (earlier and _split_after(earlier, content)) or _split_whole(dialect, content, earlier)
        history = _extended(split.known, split.added, dialect, label)
        settings = dialect.read_settings(split.fields)
        system = settings.system
        messages = history
        if dialect.system_is_first_message and history and history[0].role == "system" and not system:
            system = history[0].blocks[0].text
            messages = history[1:]
        tools = dialect.read_tools(bytes(split.fields.get("tools", b"[]")))
    except MISSHAPEN as error:
        raise Unparsable(type(error).__name__) from None
    prompt = Prompt(settings.model, system, tools, messages, settings.options)
    return Request(dialect, prompt, settings, split.fields, len(content), history, split.opening)


@dataclass(frozen=True)
class _Split:
    fields: Fields
    known: list[Message]
    added: list[bytes]
    opening: _Opening | None


def _split_after(earlier: Request, content: bytes) -> _Split | None:
    """The usual case: the same bytes as last time, then more messages, then the other fields."""
    if not (earlier._opening and earlier.leads_to(content)):
        return None
    known = len(earlier._opening.content)
    if content[known : known + 1] == b",":
        known += 1
    elif content[known : known + 1] != b"]":
        return None
    name = earlier.dialect.history_field
    lead = b'{"%b":[' % name.encode()
    rest = b"".join([lead, memoryview(content)[known:]])
    fields = jsonio.decode(rest, Fields)
    array = bytes(fields[name])
    if not rest.startswith(array, len(lead) - 1):  # the field is given twice, or had to be mended
        return None
    opening = _Opening(memoryview(content)[: known + len(array) - 2], earlier._opening.fields)
    return _Split(opening.fields | fields, earlier._history, earlier.dialect.split_history(array), opening)


def _split_whole(dialect: Dialect, content: bytes, earlier: Request | None) -> _Split:
    fields = jsonio.decode(content, Fields)
    array = bytes(fields[dialect.history_field])
    raws = dialect.split_history(array)
    known = []
    if earlier:
        known = earlier._history[: shared_length([message.raw for message in earlier._history], raws)]
    opening = None
    if raws and array.endswith(b"]"):
        opening = _opening_of(content, array, dialect.history_field)
    return _Split(fields, known, raws[len(known) :], opening)


def _opening_of(content: bytes, array: bytes, name: str) -> _Opening | None:
    start = content.find(array[:256])
    if start < 0 or not content.startswith(array, start):
        return None
    try:
        before = jsonio.decode(content[:start] + b"[]}", Fields)
    except Unparsable:  # the same bytes also stand inside another field
        return None
    if list(before)[-1] != name:
        return None
    return _Opening(memoryview(content)[: start + len(array) - 1], before)


def _extended(
    known: list[Message], raws: list[bytes], dialect: Dialect, label: Callable[[Message], None]
) -> list[Message]:
    messages = list(known)
    last = last_block(known)
    answers = Prompt(messages=known).answers
    for raw in raws:
        message = dialect.read_message(raw)
        follows_answer = bool(messages) and messages[-1].role == "assistant"
        answers += message.role == "assistant" and not (dialect.splits_answers and follows_answer)
        message.answers = answers
        for block in message.blocks:
            _link(block, last, message.role.encode())
            last = block
        label(message)
        messages.append(message)
    return messages


def _link(block: Block, last: Block, role: bytes) -> None:
    block.chain = digest(last.chain, role, block.call_id.encode(), block.digest)
    if block.images:
        block.place = digest(last.place, role, block.call_id.encode(), block.text.encode())
    elif last.place == last.chain:
        block.place = block.chain
    else:
        block.place = digest(last.place, role, block.call_id.encode(), block.digest)
