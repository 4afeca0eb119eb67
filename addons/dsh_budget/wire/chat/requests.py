"""Reading, rewriting and writing Chat Completions requests."""

from typing import Any

from msgspec import Raw

from dsh_budget.wire import jsonio
from dsh_budget.wire.chat.expanding import ChatExpander, expand_calls
from dsh_budget.wire.chat.replies import ChatReplies
from dsh_budget.wire.content import (
    closed_schema,
    common_settings,
    flatten,
    tool_line,
    value_of,
    with_text,
    write_common_settings,
)
from dsh_budget.wire.dialect import Dialect, Expansion, Settings, StreamExpander
from dsh_budget.wire.jsonio import Fields, Json
from dsh_budget.wire.prompt import Block, Message, Options, Part, Speaker, Tool


class ChatCompletions(ChatReplies, Dialect):
    system_is_first_message = True
    expands_calls = True

    def read_settings(self, fields: Fields) -> Settings:
        choice: Any = value_of(fields, "tool_choice") or "auto"
        forced = ""
        if isinstance(choice, dict):
            forced = choice["function"]["name"]
            choice = "required"
        json_output = (value_of(fields, "response_format") or {}).get("type") == "json_object"
        options = Options(tool_choice=choice, forced_tool=forced, json_output=json_output, joins_system_messages=True)
        return common_settings(fields, value_of(fields, "reasoning_effort"), options)

    def read_message(self, raw: bytes) -> Message:
        wire = jsonio.decode(raw)
        content = wire.get("content")
        match wire["role"]:
            case "user" if isinstance(content, list):
                return Message("user", [_text_block([item], "user", slot) for slot, item in enumerate(content)], raw)
            case "user":
                return Message("user", [_text_block(content, "user")], raw)
            case "tool":
                text, images, opaque = flatten(content)
                result = Block("result", "tool_results", text, "", wire["tool_call_id"], False, images, opaque)
                return Message("user", [result], raw)
            case "assistant":
                return Message("assistant", _read_answer(wire), raw)
        return Message("system", [_text_block(content, "system")], raw)

    def read_tool(self, raw: bytes) -> Tool:
        wire = jsonio.decode(raw)
        function = wire.get("function")
        if not function:
            return Tool(str(wire.get("type")), "", raw, server=True)
        schema = function.get("parameters")
        if function.get("strict"):
            schema = closed_schema(schema)
        name = str(function["name"])
        return Tool(name, tool_line(name, function.get("description"), schema), raw)

    def write_settings(self, settings: Settings) -> Json:
        return write_common_settings(settings) | {"reasoning_effort": settings.options.effort}

    def write_messages(self, role: Speaker, blocks: list[Block]) -> list[bytes]:
        if role == "assistant":
            return [jsonio.encode(_write_answer(blocks))]
        written: list[Json] = []
        for block in blocks:
            if block.kind == "result":
                written.append({"role": "tool", "tool_call_id": block.call_id, "content": block.text})
        if text := _joined(blocks, "text"):
            written.append({"role": role, "content": text})
        for block in blocks:
            image = {"type": "image_url", "image_url": {"url": block.opaque.hex()}}
            written += [{"role": "user", "content": [image]}] * block.images
        return list(map(jsonio.encode, written))

    def define(self, name: str, description: str, schema: Json) -> Tool:
        function = {"name": name, "description": description, "parameters": schema}
        return self.read_tool(jsonio.encode({"type": "function", "function": function}))

    def rewrite_fields(self, message: Fields, changes: dict[Block, Block]) -> Json:
        content = jsonio.decode(message["content"], list[Raw] | str | None)
        for old, new in changes.items():
            if old.kind == "result" or not isinstance(content, list):
                return message | {"content": with_text(message["content"], new.text)}
            content[old.slot] = jsonio.decode(content[old.slot], Fields) | {"text": new.text}
        return message | {"content": content}

    def stream_expander(self, expansion: Expansion) -> StreamExpander:
        return ChatExpander(expansion)

    def expand_body(self, body: Json, expansion: Expansion) -> bool:
        message = body["choices"][0]["message"]
        before = message.get("tool_calls") or []
        message["tool_calls"] = expand_calls(before, expansion)
        return bool(message["tool_calls"] != before)


def _text_block(content: Any, part: Part, slot: int = 0) -> Block:
    text, images, opaque = flatten(content)
    return Block("text", part, text, images=images, opaque=opaque, slot=slot)


def _read_answer(wire: Json) -> list[Block]:
    blocks = []
    if thought := wire.get("reasoning_content"):
        blocks.append(Block("reasoning", "reasoning", thought))
    if content := wire.get("content"):
        blocks.append(_text_block(content, "assistant"))
    for call in wire.get("tool_calls") or ():
        blocks.append(Block("call", "tool_calls", call["function"]["arguments"], call["function"]["name"], call["id"]))
    return blocks


def _write_answer(blocks: list[Block]) -> Json:
    answer: Json = {"role": "assistant", "content": _joined(blocks, "text")}
    answer["reasoning_content"] = _joined(blocks, "reasoning")
    for block in blocks:
        if block.kind == "call":
            function = {"name": block.name, "arguments": block.text}
            answer.setdefault("tool_calls", []).append({"id": block.call_id, "type": "function", "function": function})
    return answer


def _joined(blocks: list[Block], kind: str) -> str:
    return "".join(block.text for block in blocks if block.kind == kind)
