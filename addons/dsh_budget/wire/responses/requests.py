"""Reading, rewriting and writing Responses requests. Each item of `input` is one Message."""

from dataclasses import replace
from typing import Any

from msgspec import Raw

from dsh_budget.wire import jsonio
from dsh_budget.wire.content import closed_schema, common_settings, flatten, tool_line, value_of, with_text
from dsh_budget.wire.dialect import Dialect, Settings
from dsh_budget.wire.jsonio import Fields, Json
from dsh_budget.wire.prompt import Block, Message, Options, Part, Speaker, Tool
from dsh_budget.wire.responses.replies import ResponsesReplies


class Responses(ResponsesReplies, Dialect):
    history_field = "input"
    system_is_first_message = True
    splits_answers = True

    def read_settings(self, fields: Fields) -> Settings:
        choice: Any = value_of(fields, "tool_choice") or "auto"
        forced = ""
        if isinstance(choice, dict):
            forced = choice.get("name", "")
            choice = "required"
        json_output = ((value_of(fields, "text") or {}).get("format") or {}).get("type") == "json_object"
        options = Options(tool_choice=choice, forced_tool=forced, json_output=json_output, joins_system_messages=True)
        settings = common_settings(fields, (value_of(fields, "reasoning") or {}).get("effort"), options)
        max_tokens = int(value_of(fields, "max_output_tokens") or 0)
        return replace(settings, system=flatten(value_of(fields, "instructions"))[0], max_tokens=max_tokens)

    def split_history(self, history: bytes) -> list[bytes]:
        if history.startswith(b'"'):
            return [jsonio.encode({"role": "user", "content": Raw(history)})]
        return super().split_history(history)

    def read_message(self, raw: bytes) -> Message:
        wire = jsonio.decode(raw)
        match wire.get("type", "message"):
            case "message":
                return _read_said(wire, raw)
            case "reasoning":
                thought = "\n".join(part["text"] for part in wire.get("content") or ())
                return Message("assistant", [Block("reasoning", "reasoning", thought)], raw)
            case "function_call":
                call = Block("call", "tool_calls", wire["arguments"], wire["name"], wire["call_id"])
                return Message("assistant", [call], raw)
            case "function_call_output":
                text, images, opaque = flatten(wire["output"])
                result = Block("result", "tool_results", text, "", wire["call_id"], False, images, opaque)
                return Message("user", [result], raw)
        unknown = Block("text", "other", "", opaque=flatten([wire])[2])
        if wire["type"].endswith("_call"):
            return Message("assistant", [unknown], raw)
        return Message("user", [unknown], raw)

    def read_tool(self, raw: bytes) -> Tool:
        wire = jsonio.decode(raw)
        if wire.get("type") != "function":
            return Tool(str(wire.get("name") or wire.get("type")), "", raw, server=True)
        schema = wire.get("parameters")
        if wire.get("strict"):
            schema = closed_schema(schema)
        return Tool(str(wire["name"]), tool_line(str(wire["name"]), wire.get("description"), schema), raw)

    def write_settings(self, settings: Settings) -> Json:
        return {"model": settings.model, "stream": settings.stream, "reasoning": {"effort": settings.options.effort}}

    def write_messages(self, role: Speaker, blocks: list[Block]) -> list[bytes]:
        return [jsonio.encode(_write_item(role, block)) for block in blocks]

    def define(self, name: str, description: str, schema: Json) -> Tool:
        wire = {"type": "function", "name": name, "description": description, "parameters": schema, "strict": False}
        return self.read_tool(jsonio.encode(wire))

    def rewrite_fields(self, message: Fields, changes: dict[Block, Block]) -> Json:
        (new,) = changes.values()  # only a result is ever changed, and an item holds one
        return message | {"output": with_text(message["output"], new.text, "input_text")}


def _read_said(wire: Json, raw: bytes) -> Message:
    role: Speaker = "system"
    if wire["role"] in ("user", "assistant"):
        role = wire["role"]
    contents = [wire["content"]]
    if role == "user" and isinstance(wire["content"], list):
        contents = [[part] for part in wire["content"]]
    part: Part = role
    blocks = []
    for slot, content in enumerate(contents):
        text, images, opaque = flatten(content)
        blocks.append(Block("text", part, text, images=images, opaque=opaque, slot=slot))
    return Message(role, blocks, raw)


def _write_item(role: Speaker, block: Block) -> Json:
    match block.kind:
        case "reasoning":
            return {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": block.text}]}
        case "call":
            return {"type": "function_call", "call_id": block.call_id, "name": block.name, "arguments": block.text}
        case "result":
            return {"type": "function_call_output", "call_id": block.call_id, "output": block.text}
    return {"role": role, "content": block.text}
