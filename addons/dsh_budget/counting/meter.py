"""Count a prompt block by block, tokenizing only what an earlier count did not cover."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from dsh_budget.counting import template as rendering
from dsh_budget.counting.template import Piece, Template
from dsh_budget.wire.prompt import PARTS, Block, Message, Prompt, shared_length

Count = Callable[[str], int]

SYSTEM = 0
TOOL_TABLE = 1
MARK_BYTES = 8

_LEADING_BLANK_LINES = re.compile(r"\s*[\r\n]")


@dataclass(slots=True)
class PromptCount:
    """A prompt's tokens. Only `count_prompt` changes one, and never once it has returned it.

    Its blocks are the system prompt, the tool table, then every block of every message, in the order rendered.
    """

    total: int = 0
    images: int = 0
    blocks: list[Block] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)  # tokens up to the end of each block
    marks: bytearray = field(default_factory=bytearray)  # a short hash of each block
    parts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(PARTS, 0))
    places: dict[Block, int] = field(default_factory=dict)
    reused: int = 0  # leading blocks that stand just as in the earlier count
    _setting: object = None
    _messages: list[Message] = field(default_factory=list)
    _turns: list[tuple[int, int]] = field(default_factory=list)  # where each turn starts, in messages and in blocks
    _closing: int = 0

    def size(self, block: Block) -> int:
        start, end = self.span(block)
        return end - start

    def span(self, block: Block) -> tuple[int, int]:
        place = self.places.get(block)
        if place is None:  # the template renders nothing for it
            return 0, 0
        if place == SYSTEM:
            return 0, self.ends[place]
        return self.ends[place - 1], self.ends[place]

    def middle(self, block: Block) -> int:
        return sum(self.span(block)) // 2


def count_prompt(prompt: Prompt, template: Template, count: Count, earlier: PromptCount | None = None) -> PromptCount:
    prompt = rendering.arranged(prompt, template)
    listed = rendering.listed_tools(prompt, template)
    setting = (template, count, prompt.options, prompt.system, bool(prompt.tools), [tool.line for tool in listed])
    if earlier and earlier._setting == setting:
        counted, start = _shared_part(earlier, prompt.messages)
    else:
        counted = PromptCount(_setting=setting)
        start = 0
        # The effort preamble is the start of the system block, so a change of effort is a change of that block.
        system = Block("text", "system", prompt.system, f"{prompt.options.thinking}{prompt.options.effort}")
        table = Block("text", "tools", "".join(tool.line for tool in listed))
        _add(counted, [system, table], rendering.head(prompt, template, system, table), count)
    _add_turns(counted, prompt, start, template, count)
    for piece in rendering.ending(prompt, template):
        counted._closing += _tokens(piece, count)
    counted.parts["assistant"] += counted._closing
    counted.total = counted.ends[-1] + counted._closing
    counted._messages = prompt.messages
    return counted


def _shared_part(earlier: PromptCount, messages: list[Message]) -> tuple[PromptCount, int]:
    """A copy of the earlier count, cut back to the whole turns that these messages start with, and their number."""
    start = shared_length(earlier._messages, messages)
    # A turn is counted as one, so a change inside it or an addition to it starts it again.
    if any(
        0 < start < len(each) and _is_one_turn(each[start - 1], each[start]) for each in (messages, earlier._messages)
    ):
        start -= 1
        while start and _is_one_turn(messages[start - 1], messages[start]):
            start -= 1
    turns = list(earlier._turns)
    kept = len(earlier.blocks)
    while turns and turns[-1][0] >= start:
        kept = turns.pop()[1]
    counted = PromptCount(
        images=earlier.images,
        blocks=earlier.blocks[:kept],
        ends=earlier.ends[:kept],
        marks=earlier.marks[: kept * MARK_BYTES],
        parts=earlier.parts.copy(),
        places=earlier.places.copy(),
        reused=kept,
        _setting=earlier._setting,
        _turns=turns,
    )
    counted.parts["assistant"] -= earlier._closing
    for block in earlier.blocks[kept:]:
        counted.parts[block.part] -= earlier.size(block)
        counted.images -= block.images
        del counted.places[block]
    return counted, start


def _is_one_turn(first: Message, second: Message) -> bool:
    """A run on the user's side, or the items of one answer."""
    return first.role == second.role != "system" and (first.role == "user" or first.answers == second.answers)


def _add_turns(counted: PromptCount, prompt: Prompt, start: int, template: Template, count: Count) -> None:
    messages = prompt.messages
    while start < len(messages):
        end = start + 1
        while end < len(messages) and _is_one_turn(messages[start], messages[end]):
            end += 1
        pieces = list(rendering.turn(messages[start:end], prompt, template))
        written = [block for message in messages[start:end] for block in message.blocks]
        counted._turns.append((start, len(counted.blocks)))
        _add(counted, list(dict.fromkeys([*written, *(block for block, _ in pieces)])), pieces, count)
        start = end


def _add(counted: PromptCount, blocks: list[Block], pieces: Iterable[Piece], count: Count) -> None:
    sizes = _sizes(blocks, pieces, count)
    end = sum(counted.ends[-1:])
    for block, size in sizes.items():
        end += size
        counted.places[block] = len(counted.blocks)
        counted.blocks.append(block)
        counted.ends.append(end)
        counted.marks += block.digest[:MARK_BYTES]
        counted.parts[block.part] += size
        counted.images += block.images


def _sizes(blocks: list[Block], pieces: Iterable[Piece], count: Count) -> dict[Block, int]:
    """Tokens by block, summing to what the joined text gives.

    Text that is followed by more text ends in a newline, and the tokenizer always splits after the last newline of a
    run of white space. So each piece can be counted alone, once it has handed its leading blank lines back.
    """
    sizes = dict.fromkeys(blocks, 0)
    owner = None
    held = ""
    for block, piece in pieces:
        if isinstance(piece, str) and owner and (blank := _LEADING_BLANK_LINES.match(piece)):
            held += blank[0]
            piece = piece[blank.end() :]
        if piece == "":
            continue
        if owner:
            sizes[owner] += count(held)
        if isinstance(piece, str):
            owner = block
            held = piece
        else:
            owner = None
            sizes[block] += piece
    if owner:
        sizes[owner] += count(held)
    return sizes


def _tokens(piece: str | int, count: Count) -> int:
    if isinstance(piece, str):
        return count(piece)
    return piece
