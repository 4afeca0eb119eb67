"""DeepSeek's V4 and V4.1 chat templates, as far as counting needs them.

A prompt renders to pieces: text to tokenize, or a number of tokens for a special token or a fixed passage. The
numbers were measured with `deepseek-recipe`, and tests/test_counting.py holds them to it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from dsh_budget.config.schema import Model, Rules, TemplateName
from dsh_budget.wire import jsonio
from dsh_budget.wire.prompt import Block, Message, Prompt, Tool, arguments
from dsh_budget.wire.reply import Reply

Piece = tuple[Block, str | int]

SPECIAL = 1
# An image takes from about 180 to 1,000 tokens, by its size, which a file id does not tell us.
IMAGE_ESTIMATE = 800
_TOOLS_OUTRO = 17
_CALL_TAGS = 50  # for a call with two arguments
_GAP = "\n\n"


@dataclass(frozen=True)
class Template:
    inline_system: bool  # system messages and tool additions can stand in the history
    effort: dict[str, tuple[int, str]]  # a preamble's fixed tokens, and the end that can merge with what follows
    image: int
    tools_intro: int
    json_notice: int
    calls_tag: str
    tag_gap: str
    empty_call: str


TEMPLATES: dict[TemplateName, Template] = {
    "v4.1": Template(
        inline_system=True,
        effort=dict.fromkeys(("low", "high", "max"), (24, ")\n\n")),
        image=IMAGE_ESTIMATE,
        tools_intro=193,
        json_notice=22,
        calls_tag=" calls",
        tag_gap=" ",
        empty_call="\n",
    ),
    "v4": Template(
        inline_system=False,
        effort={"high": (78, ".\n\n"), "max": (91, ".\n\n")},
        image=5,
        tools_intro=203,
        json_notice=20,
        calls_tag="tool_calls",
        tag_gap="",
        empty_call="",
    ),
}


def template_for(rules: Rules, model: str) -> Template:
    return TEMPLATES[(rules.model(model) or Model()).template]


def output_framing(reply: Reply) -> int:
    """The billed tokens of an answer that its stream does not show: the end of reasoning, and the tags of calls."""
    return 2 * SPECIAL * any(reply.texts) + _CALL_TAGS * len(reply.calls)


def arranged(prompt: Prompt, template: Template) -> Prompt:
    """The prompt as the API sees it once the tool choice is applied and, on V4, system messages are moved."""
    options = prompt.options
    tools = tuple(
        tool
        for tool in prompt.tools
        if not tool.server and options.tool_choice != "none" and options.forced_tool in ("", tool.name)
    )
    prompt = replace(prompt, tools=tools)
    if template.inline_system or all(message.role != "system" for message in prompt.messages):
        return prompt
    system = [prompt.system]
    messages = []
    for message in prompt.messages:
        if message.role != "system":
            messages.append(message)
            continue
        text = _GAP.join(block.text for block in message.blocks if block.text)
        if options.joins_system_messages:
            system.append(text)
        elif text:
            reminder = Block("text", "system", f"<system-reminder>\n{text}\n</system-reminder>")
            messages.append(Message("user", [reminder], b""))
    return replace(prompt, system=_GAP.join(filter(None, system)), messages=messages)


def listed_tools(prompt: Prompt, template: Template) -> tuple[Tool, ...]:
    return tuple(tool for tool in prompt.tools if not (tool.deferred and template.inline_system))


def head(prompt: Prompt, template: Template, system: Block, table: Block) -> Iterator[Piece]:
    options = prompt.options
    tools = listed_tools(prompt, template)
    preamble = options.thinking and template.effort.get(options.effort)
    yield system, SPECIAL
    if template.inline_system and (preamble or prompt.system or tools or options.json_output):
        yield system, SPECIAL
    for piece in preamble or ():
        yield system, piece
    yield system, prompt.system + _GAP * bool(tools or options.json_output)
    if tools:
        yield table, template.tools_intro
        for tool in tools[:-1]:
            yield table, tool.line + "\n"
        yield table, tools[-1].line + _GAP
        yield table, _TOOLS_OUTRO
        yield table, ".\n" + _GAP * options.json_output
    if options.json_output and tools:
        yield table, template.json_notice
    elif options.json_output:
        yield system, template.json_notice


def turn(messages: list[Message], prompt: Prompt, template: Template) -> Iterator[Piece]:
    """One assistant or system message, or a run of messages on the user's side."""
    blocks = [block for message in messages for block in message.blocks]
    if messages[0].role == "assistant":
        return _assistant(blocks or [Block("text", "assistant", "")], prompt, template)
    if not template.inline_system:
        blocks = [block for block in blocks if block.text or block.images or block.kind == "result"] or blocks[:1]
    blocks = blocks or [Block("text", "other", "")]
    if messages[0].role == "system":
        return _system(blocks, prompt)
    return _user(blocks, template)


def ending(prompt: Prompt, template: Template) -> list[str | int]:
    """What opens the model's answer."""
    if prompt.options.tool_choice == "required" and prompt.tools:
        return [2 * SPECIAL, "\n\n<", SPECIAL, template.calls_tag + ">\n"]
    return [2 * SPECIAL]


def _separated(blocks: list[Block], after_last: str) -> Iterator[Piece]:
    for block in blocks[:-1]:
        yield block, block.text + _GAP
    for block in blocks[-1:]:
        yield block, block.text + after_last


def _user(blocks: list[Block], template: Template) -> Iterator[Piece]:
    yield blocks[0], SPECIAL
    for block in blocks:
        if block.images:
            yield block, block.images * template.image
        text = block.text
        if block.kind == "result":
            text = f"<tool_result>{text}</tool_result>"
        if block is not blocks[-1]:
            text += _GAP
        yield block, text


def _system(blocks: list[Block], prompt: Prompt) -> Iterator[Piece]:
    texts = [block for block in blocks if block.kind == "text"]
    added = [block for block in blocks if block.kind == "addition"]
    yield blocks[0], SPECIAL
    yield from _separated(texts, _GAP * bool(added))
    if added:
        lines = {tool.name: tool.line for tool in prompt.tools}
        yield added[0], _GAP * (not texts) + "### Updated Tool Schemas\n\n"
        for block in added:
            yield block, lines.get(block.name, "") + "\n" * (block is not added[-1])


def _assistant(blocks: list[Block], prompt: Prompt, template: Template) -> Iterator[Piece]:
    texts = [block for block in blocks if block.kind == "text" and block.text]
    calls = [block for block in blocks if block.kind == "call"]
    frame = (texts or calls or blocks)[0]
    yield frame, 3 * SPECIAL
    if prompt.options.thinking and prompt.tools:  # without tools, earlier reasoning is dropped
        yield from _separated([block for block in blocks if block.kind == "reasoning"], "")
        yield frame, SPECIAL  # </think>
    yield from _separated(texts, _GAP * bool(calls))
    for block in calls:
        spans = _invocation(block, template, last=block is calls[-1])
        if block is calls[0]:
            spans = [_GAP * (not texts) + "<", template.calls_tag + ">\n<", *spans]
        for span in spans[:-1]:
            yield block, span
            yield block, SPECIAL
        yield block, spans[-1]
        yield block, SPECIAL * (block is not calls[-1])


def _invocation(call: Block, template: Template, last: bool) -> list[str]:
    """The spans of text between a call's DSML tokens."""
    gap = template.tag_gap
    given = arguments(call.text)
    if given is None:
        given = {"arguments": call.text}
    spans = [f'{gap}invoke name="{call.name}">\n']
    for name, value in given.items():
        spans[-1] += "<"
        if isinstance(value, str):
            spans.append(f'{gap}parameter name="{name}" string="true">{value}</')
        else:
            spans.append(f'{gap}parameter name="{name}" string="false">{jsonio.as_rendered(value)}</')
        spans.append(f"{gap}parameter>\n")
    if not given:
        spans[-1] += template.empty_call
    spans[-1] += "</"
    if last:
        return [*spans, f"{gap}invoke>\n</", template.calls_tag + ">"]
    return [*spans, f"{gap}invoke>\n<"]
