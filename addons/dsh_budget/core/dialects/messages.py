"""Anthropic Messages, which current DSH speaks."""

from dataclasses import replace
from typing import Any

from msgspec import Raw

from dsh_budget.core import jsonio, markers, sse
from dsh_budget.core.dialects.base import (
    Dialect,
    Expansion,
    Json,
    StreamExpander,
    flatten,
    thinking_options,
    tool_line,
    with_text,
)
from dsh_budget.core.dialects.messages_stream import MessagesExpander, block_events, expanded_blocks
from dsh_budget.core.model import Block, Message, Options, Part, Tool
from dsh_budget.core.reply import Call, Reply, reported

TOOL_CHANGES_BETA = "mid-conversation-tool-changes-2026-07-01"

_TEXT_PARTS: dict[str, Part] = {"system": "system", "user": "user", "assistant": "assistant"}


class Messages(Dialect):
    name = "messages"
    system_is_first_message = False
    notable = (b'"message_', b'"tool_use"', b'"input_json_delta"', b'"error"')

    def message(self, raw: bytes) -> Message:
        wire = jsonio.decode(raw)
        role, content = wire["role"], wire["content"]
        items = [{"type": "text", "text": content}] if isinstance(content, str) else content
        blocks = [_block(item, _TEXT_PARTS[role], slot) for slot, item in enumerate(items)]
        if role == "user":
            markers.classify(blocks)
        return Message(role, blocks, raw)

    def tool(self, raw: bytes) -> Tool:
        wire = jsonio.decode(raw)
        line = tool_line(name := str(wire.get("name", "")), wire.get("description"), wire.get("input_schema"))
        return Tool(name, line, raw, bool(wire.get("defer_loading")), wire.get("type") not in (None, "custom"))

    def options(self, settings: Json) -> Options:
        choice = settings.get("tool_choice") or {}
        return thinking_options(
            settings,
            (settings.get("output_config") or {}).get("effort"),
            tool_choice={"none": "none", "tool": "required"}.get(choice.get("type", ""), "auto"),
            forced_tool=choice.get("name", ""),
        )

    def define(self, name: str, description: str, schema: Json) -> Tool:
        return self.tool(jsonio.encode({"name": name, "description": description, "input_schema": schema}))

    def deferred(self, tool: Tool) -> Tool:
        """A definition that stays out of the prompt until an addition names it."""
        raw = jsonio.encode(jsonio.decode(tool.raw, jsonio.Fields) | {"defer_loading": True})
        return replace(tool, raw=raw, deferred=True)

    def addition(self, names: list[str]) -> Message:
        content = [{"type": "tool_addition", "tool": {"type": "tool_reference", "name": name}} for name in names]
        return self.message(jsonio.encode({"role": "system", "content": content}))

    def part_of(self, message: Message, start: int, end: int) -> Message:
        wire = jsonio.decode(message.raw, jsonio.Fields)
        content = jsonio.decode(wire["content"], list[Raw])[start:end]
        return replace(message, blocks=message.blocks[start:end], raw=jsonio.encode(wire | {"content": content}))

    def _rewritten(self, message: jsonio.Fields, changes: dict[int, tuple[Block, Block]]) -> Json:
        content = jsonio.decode(message["content"], list[Raw] | str)
        if isinstance(content, str):
            return message | {"content": changes[0][1].text}
        for slot, (old, new) in changes.items():
            item = jsonio.decode(content[slot], jsonio.Fields)
            if old.kind == "text":
                content[slot] = item | {"text": new.text}
            else:
                flag = {} if new.is_error == old.is_error else {"is_error": new.is_error}
                content[slot] = item | {"content": with_text(item.get("content"), new.text)} | flag
        return message | {"content": content}

    def read_event(self, reply: Reply, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                reply.model = str(event["message"].get("model", ""))
                _read_usage(reply, event["message"].get("usage"), final=False)
            case "message_delta":
                _read_usage(reply, event.get("usage"), final=True)
            case "content_block_start" if event["content_block"]["type"] == "tool_use":
                reply.calls[event["index"]] = Call(str(event["content_block"]["name"]))
            case "content_block_start":
                reply.texts.append(_said(event["content_block"]))
            case "content_block_delta" if event.get("index") in reply.calls:
                reply.calls[event["index"]].pieces.append(str(event["delta"]["partial_json"]))
            case "content_block_delta":
                reply.texts.append(_said(event["delta"]))
            case "message_stop":
                reply.complete = True
                _read_usage(reply, event.get("usage"), final=True)
            case "error":
                reply.failed = True

    def read_body(self, reply: Reply, body: Json) -> None:
        reply.model = str(body.get("model", ""))
        _read_usage(reply, body.get("usage"), final=True)
        for index, item in enumerate(body["content"]):
            reply.texts.append(_said(item))
            if item["type"] == "tool_use":
                reply.calls[index] = Call(str(item["name"]), [jsonio.as_rendered(item["input"])])

    def error(self, message: str, kind: str) -> bytes:
        return jsonio.encode({"type": "error", "error": {"type": kind, "message": message}})

    def answer(self, text: str, reasoning: str, model: str, stream: bool) -> bytes:
        content: list[Json] = [{"type": "thinking", "thinking": reasoning, "signature": "local"}] if reasoning else []
        content.append({"type": "text", "text": text})
        usage = {"input_tokens": 0, "output_tokens": 0}
        message = {"id": "msg_local", "type": "message", "role": "assistant", "model": model, "usage": usage}
        ending = {"stop_reason": "end_turn", "stop_sequence": None}
        if not stream:
            return jsonio.encode(message | ending | {"content": content})
        events: list[Json] = [
            {"type": "message_start", "message": message | dict.fromkeys(ending) | {"content": []}},
            *(event for index, block in enumerate(content) for event in block_events(index, block)),
            {"type": "message_delta", "delta": ending, "usage": usage},
            {"type": "message_stop"},
        ]
        return b"".join(sse.frame(event, event["type"]) for event in events)

    def stream_expander(self, tool: str, expand: Expansion) -> StreamExpander:
        return MessagesExpander(tool, expand)

    def expand_body(self, body: Json, tool: str, expand: Expansion) -> bool:
        before = body["content"]
        body["content"] = [
            block
            for item in before
            for block in (
                item["type"] == "tool_use"
                and item["name"] == tool
                and expanded_blocks(item, jsonio.as_rendered(item["input"]), expand)
            )
            or [item]
        ]
        return bool(body["content"] != before)


def _block(item: Json, text_part: Part, slot: int) -> Block:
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
    return Block("text", text_part if images else "other", "", images=images, opaque=opaque, slot=slot)


def _said(block: Json) -> str:
    return str(block.get("text") or block.get("thinking") or block.get("partial_json") or "")


def _read_usage(reply: Reply, figures: Any, final: bool) -> None:
    reply.report_prompt_parts(
        reported(figures, "input_tokens"),
        reported(figures, "cache_read_input_tokens"),
        reported(figures, "cache_creation_input_tokens"),
    )
    reasoning = reported(figures, "output_tokens_details", "thinking_tokens")
    reply.report_output(reported(figures, "output_tokens"), reasoning, final)
