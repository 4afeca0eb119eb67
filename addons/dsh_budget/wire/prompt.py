"""The neutral form of a request, the same for every dialect."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Literal, get_args

from dsh_budget.wire import jsonio

Part = Literal[
    "system", "tools", "agents", "skills", "runtime", "team", "user",
    "assistant", "reasoning", "tool_calls", "tool_results", "other",
]  # fmt: skip
PARTS: tuple[Part, ...] = get_args(Part)
BlockKind = Literal["text", "reasoning", "call", "result", "addition"]
Speaker = Literal["system", "user", "assistant"]  # a tool's result is on the user's side


class Mark(Enum):
    """What an agent knows a text to be, where that matters beyond its part."""

    NONE = auto()
    CONTEXT = auto()  # the state of the run, which the client sends again when it changes
    GOAL = auto()  # starts another round of work towards the person's goal
    CHECKPOINT = auto()  # stands for history that was compacted
    TITLE_REQUEST = auto()
    COMPACTION_REQUEST = auto()


def digest(*pieces: bytes) -> bytes:
    return hashlib.sha256(b"\0".join(pieces)).digest()[:16]


@dataclass(slots=True, eq=False)
class Block:
    """One piece of a message. A call's `text` is its arguments as JSON; an addition's `name` is the tool it adds."""

    kind: BlockKind
    part: Part
    text: str
    name: str = ""
    call_id: str = ""
    is_error: bool = False
    images: int = 0
    opaque: bytes = b""  # hash of the content that is not text, if there is any
    slot: int = 0  # place in the message's content array
    mark: Mark = Mark.NONE
    chain: bytes = b""  # hash of the history up to and including this block
    place: bytes = b""  # the same, blind to images: a client uploads them again, under new ids, for each base URL
    digest: bytes = field(init=False)

    def __post_init__(self) -> None:
        self.digest = digest(self.kind.encode(), self.name.encode(), self.text.encode(), self.opaque)


_NO_BLOCK = Block("text", "other", "")


@dataclass(slots=True, eq=False)
class Message:
    """Compared by identity: a request shares with the one before it the very messages that it repeats."""

    role: Speaker
    blocks: list[Block]
    raw: bytes
    answers: int = 0  # of the model, up to and including this message


@dataclass(frozen=True, slots=True, eq=False)
class Tool:
    name: str
    line: str  # as the chat template renders it
    raw: bytes
    deferred: bool = False
    server: bool = False


@dataclass(frozen=True, slots=True)
class Options:
    """The settings that change how a prompt is rendered."""

    thinking: bool = True
    effort: str = "high"
    tool_choice: Literal["auto", "none", "required"] = "auto"
    forced_tool: str = ""
    json_output: bool = False
    joins_system_messages: bool = False  # on a model that takes none in the history, they join the system prompt

    @property
    def level(self) -> str:
        if not self.thinking:
            return "off"
        return self.effort


@dataclass(frozen=True, slots=True)
class Prompt:
    model: str = ""
    system: str = ""
    tools: tuple[Tool, ...] = ()
    messages: list[Message] = field(default_factory=list)
    options: Options = Options()

    @property
    def frontier(self) -> int:
        """Where the messages start that the model has not answered yet."""
        index = len(self.messages)
        while index and self.messages[index - 1].role != "assistant":
            index -= 1
        return index

    @property
    def answers(self) -> int:
        if not self.messages:
            return 0
        return self.messages[-1].answers

    @property
    def is_search(self) -> bool:
        return bool(self.tools) and all(tool.server for tool in self.tools)

    @property
    def blocks(self) -> list[Block]:
        return [block for message in self.messages for block in message.blocks]

    @property
    def newest_blocks(self) -> list[Block]:
        return [block for message in self.messages[self.frontier :] for block in message.blocks]

    @property
    def tip(self) -> bytes:
        return last_block(self.messages).chain


def last_block(messages: list[Message]) -> Block:
    return next((message.blocks[-1] for message in reversed(messages) if message.blocks), _NO_BLOCK)


def arguments(text: str) -> dict[str, Any] | None:
    """A call's arguments, or None where the model wrote something other than an object."""
    try:
        value: dict[str, Any] = jsonio.decode(text.encode(), dict)
    except jsonio.Unparsable:
        return None
    return value


def shared_length(old: Sequence[Any], new: Sequence[Any]) -> int:
    """How many leading items two lists share; quickest when `new` only adds to `old`."""
    if new[: len(old)] == old:
        return len(old)
    return next((index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), len(new))
