"""Reading, rewriting and writing Messages requests."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from msgspec import Raw

from dsh_budget.wire import jsonio
from dsh_budget.wire.content import common_settings, flatten, tool_line, value_of, with_text, write_common_settings
from dsh_budget.wire.dialect import Dialect, Expansion, Settings, StreamExpander
from dsh_budget.wire.jsonio import Fields, Json
from dsh_budget.wire.messages.expanding import MessagesExpander, expand_content
from dsh_budget.wire.messages.replies import MessagesReplies
from dsh_budget.wire.prompt import Block, Message, Options, Part, Speaker, Tool, arguments

_TOOL_CHANGES_BETA = "mid-conversation-tool-changes-2026-07-01"
_TEXT_PARTS: dict[str, Part] = {"system": "system", "user": "user", "assistant": "assistant"}
_TOOL_CHOICES: dict[str, Literal["none", "required"]] = {"none": "none", "tool": "required"}


class Messages(MessagesReplies, Dialect):
    announces_tools = True
    expands_calls = True

    def read_settings(self, fields: Fields) -> Settings:
        choice = value_of(fields, "tool_choice") or {}
        options = Options(tool_choice=_TOOL_CHOICES.get(choice.get("type", ""), "auto"))
        options = replace(options, forced_tool=choice.get("name", ""))
        return common_settings(fields, (value_of(fields, "output_config") or {}).get("effort"), options)

    def read_message(self, raw: bytes) -> Message:
        wire = jsonio.decode(raw)
        items = wire["content"]
        if isinstance(items, str):
            items = [{"type": "text", "text": items}]
        part = _TEXT_PARTS[wire["role"]]
        return Message(wire["role"], [_read_block(item, part, slot) for slot, item in enumerate(items)], raw)

    def read_tool(self, raw: bytes) -> Tool:
        wire = jsonio.decode(raw)
        name = str(wire.get("name", ""))
        line = tool_line(name, wire.get("description"), wire.get("input_schema"))
        return Tool(name, line, raw, bool(wire.get("defer_loading")), wire.get("type") not in (None, "custom"))

    def write_settings(self, settings: Settings) -> Json:
        own = {"system": settings.system, "output_config": {"effort": settings.options.effort}}
        return write_common_settings(settings) | own

    def write_messages(self, role: Speaker, blocks: list[Block]) -> list[bytes]:
        content = [item for block in blocks for item in _write_block(block)]
        if not content:
            return []
        return [jsonio.encode({"role": role, "content": content})]

    def define(self, name: str, description: str, schema: Json) -> Tool:
        return self.read_tool(jsonio.encode({"name": name, "description": description, "input_schema": schema}))

    def deferred(self, tool: Tool) -> Tool:
        raw = jsonio.encode(jsonio.decode(tool.raw, Fields) | {"defer_loading": True})
        return replace(tool, raw=raw, deferred=True)

    def announcing_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        betas = headers.get("anthropic-beta", "")
        if _TOOL_CHANGES_BETA in betas:
            return {}
        return {"anthropic-beta": f"{betas},{_TOOL_CHANGES_BETA}".lstrip(",")}

    def rewrite_fields(self, message: Fields, changes: dict[Block, Block]) -> Json:
        content = jsonio.decode(message["content"], list[Raw] | str)
        for old, new in changes.items():
            if isinstance(content, str):
                return message | {"content": new.text}
            item = jsonio.decode(content[old.slot], Fields)
            if old.kind == "text":
                item["text"] = new.text
            else:
                item["content"] = with_text(item.get("content"), new.text)
            if new.is_error != old.is_error:
                item["is_error"] = new.is_error
            content[old.slot] = item
        return message | {"content": content}

    def stream_expander(self, expansion: Expansion) -> StreamExpander:
        return MessagesExpander(expansion)

    def expand_body(self, body: Json, expansion: Expansion) -> bool:
        before = body["content"]
        body["content"] = expand_content(before, expansion)
        return bool(body["content"] != before)


def _read_block(item: Json, text_part: Part, slot: int) -> Block:
    match item["type"]:
        case "text":
            return Block("text", text_part, item["text"], slot=slot)
        case "thinking":
            return Block("reasoning", "reasoning", item["thinking"], slot=slot)
        case "tool_use":
            return Block("call", "tool_calls", jsonio.as_rendered(item["input"]), item["name"], item["id"], slot=slot)
        case "tool_result":
            text, images, opaque = flatten(item.get("content"))
            failed = bool(item.get("is_error"))
            return Block("result", "tool_results", text, "", item["tool_use_id"], failed, images, opaque, slot)
        case "tool_addition":
            return Block("addition", "tools", "", item["tool"]["name"], slot=slot)
    _, images, opaque = flatten([item])
    if not images:
        text_part = "other"
    return Block("text", text_part, "", images=images, opaque=opaque, slot=slot)


def _write_block(block: Block) -> list[Json]:
    match block.kind:
        case "reasoning":
            return [{"type": "thinking", "thinking": block.text}]
        case "call":
            return [{"type": "tool_use", "id": block.call_id, "name": block.name, "input": arguments(block.text) or {}}]
        case "addition":
            return [{"type": "tool_addition", "tool": {"type": "tool_reference", "name": block.name}}]
        case "result":
            result = {"type": "tool_result", "tool_use_id": block.call_id, "is_error": block.is_error}
            return [result | {"content": _write_content(block)}]
    return _write_content(block)


def _write_content(block: Block) -> list[Json]:
    content: list[Json] = [{"type": "image", "source": {"type": "file", "file_id": block.opaque.hex()}}] * block.images
    if block.text:
        content.insert(0, {"type": "text", "text": block.text})
    return content
