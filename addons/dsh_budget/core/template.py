"""DeepSeek's V4 and V4.1 chat templates, as far as counting needs them.

A prompt renders to pieces: text to tokenize, or a number of tokens for a special token or a fixed passage. The
numbers were measured with `deepseek-recipe`, and tests/test_counting.py holds them to it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from dsh_budget.config.schema import Model, Rules, TemplateName
from dsh_budget.core import jsonio
from dsh_budget.core.model import Block, Message, Prompt, Tool, arguments
from dsh_budget.core.reply import Reply

Piece = tuple[Block, str | int]

SPECIAL = 1
# An image takes from about 180 to 1,000 tokens, by its size, which a file id does not tell us.
IMAGE_ESTIMATE = 800
_TOOLS_OUTRO = 17
_CALL_TAGS = 50  # for a call with two arguments


@dataclass(frozen=True)
class Template:
    inline_system: bool  # system messages, tool additions and images can stand in the history
    effort: dict[str, tuple[int, str]]  # a preamble's fixed tokens, and the end that can merge with what follows
    tools_intro: int
    json_notice: int
    calls_tag: str
    tag_gap: str
    empty_call: str


TEMPLATES: dict[TemplateName, Template] = {
    "v4.1": Template(True, dict.fromkeys(("low", "high", "max"), (24, ")\n\n")), 193, 22, " calls", " ", "\n"),
    "v4": Template(False, {"high": (78, ".\n\n"), "max": (91, ".\n\n")}, 203, 20, "tool_calls", "", ""),
}


def template_for(rules: Rules, model: str) -> Template:
    return TEMPLATES[(rules.model(model) or Model()).template]


def output_framing(reply: Reply) -> int:
    """The billed tokens of an answer that its stream does not show: the end of reasoning, and the tags of calls."""
    return 2 * SPECIAL * any(reply.texts) + _CALL_TAGS * len(reply.calls)


def arranged(prompt: Prompt, template: Template) -> Prompt:
    """The prompt as the API sees it once the tool choice is applied and, on V4, system messages are moved."""
    options, system, messages = prompt.options, prompt.system, prompt.messages
    tools = tuple(
        tool
        for tool in prompt.tools
        if not tool.server and options.tool_choice != "none" and options.forced_tool in ("", tool.name)
    )
    if not template.inline_system and any(message.role == "system" for message in messages):
        texts = {m: "\n\n".join(b.text for b in m.blocks if b.text) for m in messages if m.role == "system"}
        if prompt.dialect == "chat":
            system = "\n\n".join(filter(None, [system, *texts.values()]))
        messages = [
            _as_reminder(texts[message]) if message in texts else message
            for message in messages
            if message not in texts or (texts[message] and prompt.dialect != "chat")
        ]
    return replace(prompt, system=system, tools=tools, messages=messages)


def _as_reminder(text: str) -> Message:
    return Message("user", [Block("text", "system", f"<system-reminder>\n{text}\n</system-reminder>")], b"")


def listed_tools(prompt: Prompt, template: Template) -> list[Tool]:
    return [tool for tool in prompt.tools if not (tool.deferred and template.inline_system)]


def head(prompt: Prompt, template: Template, system: Block, table: Block) -> Iterator[Piece]:
    options, tools = prompt.options, listed_tools(prompt, template)
    preamble = template.effort.get(options.effort) if options.thinking else None
    yield system, SPECIAL
    if template.inline_system and (preamble or prompt.system or tools or options.json_output):
        yield system, SPECIAL
    yield from ((system, piece) for piece in preamble or ())
    yield system, prompt.system + ("\n\n" if tools or options.json_output else "")
    yield table, template.tools_intro if tools else 0
    if tools:
        yield from ((table, tool.line + ("\n\n" if tool is tools[-1] else "\n")) for tool in tools)
        yield from ((table, _TOOLS_OUTRO), (table, ".\n\n\n" if options.json_output else ".\n"))
    if options.json_output:
        yield table if tools else system, template.json_notice


def turn(messages: list[Message], prompt: Prompt, template: Template) -> Iterator[Piece]:
    """One assistant or system message, or a run of messages on the user's side."""
    blocks = [block for message in messages for block in message.blocks]
    if messages[0].role == "assistant":
        return _assistant(blocks or [Block("text", "assistant", "")], prompt, template)
    if not template.inline_system:
        blocks = [block for block in blocks if block.text or block.images or block.kind == "result"] or blocks[:1]
    blocks = blocks or [Block("text", "other", "")]
    return _system(blocks, prompt) if messages[0].role == "system" else _user(blocks, template)


def ending(prompt: Prompt, template: Template) -> list[str | int]:
    """What opens the model's answer."""
    forced = prompt.options.tool_choice == "required" and prompt.tools
    return [2 * SPECIAL, *(("\n\n<", SPECIAL, template.calls_tag + ">\n") if forced else ())]


def _user(blocks: list[Block], template: Template) -> Iterator[Piece]:
    yield blocks[0], SPECIAL
    for block in blocks:
        if block.images:
            yield block, block.images * (IMAGE_ESTIMATE if template.inline_system else 5)
        text = f"<tool_result>{block.text}</tool_result>" if block.kind == "result" else block.text
        yield block, text if block is blocks[-1] else text + "\n\n"


def _system(blocks: list[Block], prompt: Prompt) -> Iterator[Piece]:
    texts = [block for block in blocks if block.kind == "text"]
    added = [block for block in blocks if block.kind == "addition"]
    yield blocks[0], SPECIAL
    yield from ((block, block.text if block is texts[-1] and not added else block.text + "\n\n") for block in texts)
    if added:
        lines = {tool.name: tool.line for tool in prompt.tools}
        yield added[0], ("" if texts else "\n\n") + "### Updated Tool Schemas\n\n"
        yield from ((block, lines.get(block.name, "") + ("" if block is added[-1] else "\n")) for block in added)


def _assistant(blocks: list[Block], prompt: Prompt, template: Template) -> Iterator[Piece]:
    thoughts = [block for block in blocks if block.kind == "reasoning"]
    texts = [block for block in blocks if block.kind == "text" and block.text]
    calls = [block for block in blocks if block.kind == "call"]
    replayed = prompt.options.thinking and bool(prompt.tools)  # without tools, earlier reasoning is dropped
    frame = (texts or calls or blocks)[0]
    yield frame, (4 if replayed else 3) * SPECIAL
    if replayed:
        yield from ((block, block.text if block is thoughts[-1] else block.text + "\n\n") for block in thoughts)
        yield frame, 0  # </think>, counted above, keeps reasoning and text from merging
    yield from ((block, block.text if block is texts[-1] and not calls else block.text + "\n\n") for block in texts)
    for block in calls:
        opening = [("" if texts else "\n\n") + "<", template.calls_tag + ">\n<"] if block is calls[0] else []
        spans = [*opening, *_invocation(block, template, last=block is calls[-1])]
        for span in spans[:-1]:
            yield from ((block, span), (block, SPECIAL))
        yield from ((block, spans[-1]), (block, 0 if block is calls[-1] else SPECIAL))


def _invocation(call: Block, template: Template, last: bool) -> list[str]:
    """The spans of text between a call's DSML tokens."""
    given, gap = arguments(call.text), template.tag_gap
    spans = [f'{gap}invoke name="{call.name}">\n']
    for name, value in ({"arguments": call.text} if given is None else given).items():
        spans[-1] += "<"
        flag, text = ("true", value) if isinstance(value, str) else ("false", jsonio.as_rendered(value))
        spans += [f'{gap}parameter name="{name}" string="{flag}">{text}</', f"{gap}parameter>\n"]
    spans[-1] += (template.empty_call if given == {} else "") + "</"
    return [*spans, f"{gap}invoke>\n</", template.calls_tag + ">"] if last else [*spans, f"{gap}invoke>\n<"]
