"""Chat Completions, which older DSH and other clients speak."""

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
from dsh_budget.core.dialects.chat_stream import ChatExpander, expanded_calls
from dsh_budget.core.model import Block, Message, Options, Part, Tool
from dsh_budget.core.reply import Call, Reply, reported


class ChatCompletions(Dialect):
    name = "chat"
    system_is_first_message = True
    notable = (b'_tokens"', b'"tool_calls"', b'"error"', b"[DONE]")

    def message(self, raw: bytes) -> Message:
        wire = jsonio.decode(raw)
        content = wire.get("content")
        if wire["role"] == "user":
            items = content if isinstance(content, list) else [{"type": "text", "text": content}]
            blocks = [_text_block([item], "user", slot) for slot, item in enumerate(items)]
            markers.classify(blocks)
            return Message("user", blocks, raw)
        if wire["role"] == "tool":
            text, images, opaque = flatten(content)
            result = Block("result", "tool_results", text, "", wire["tool_call_id"], False, images, opaque)
            result.is_error = text.startswith("Error: ")  # this dialect has no flag
            return Message("user", [result], raw)
        if wire["role"] != "assistant":
            return Message("system", [_text_block(content, "system")], raw)
        blocks = [Block("reasoning", "reasoning", thought)] if (thought := wire.get("reasoning_content")) else []
        blocks += [_text_block(content, "assistant")] if content else []
        for call in wire.get("tool_calls") or ():
            blocks.append(
                Block("call", "tool_calls", call["function"]["arguments"], call["function"]["name"], call["id"])
            )
        return Message("assistant", blocks, raw)

    def tool(self, raw: bytes) -> Tool:
        wire = jsonio.decode(raw)
        if not (function := wire.get("function")):
            return Tool(str(wire.get("type")), "", raw, server=True)
        schema = _closed(function.get("parameters")) if function.get("strict") else function.get("parameters")
        return Tool(name := str(function["name"]), tool_line(name, function.get("description"), schema), raw)

    def options(self, settings: Json) -> Options:
        choice = settings.get("tool_choice") or "auto"
        forced = choice["function"]["name"] if isinstance(choice, dict) else ""
        return thinking_options(
            settings,
            settings.get("reasoning_effort"),
            tool_choice="required" if forced else choice,
            forced_tool=forced,
            json_output=(settings.get("response_format") or {}).get("type") == "json_object",
        )

    def define(self, name: str, description: str, schema: Json) -> Tool:
        function = {"name": name, "description": description, "parameters": schema}
        return self.tool(jsonio.encode({"type": "function", "function": function}))

    def _rewritten(self, message: jsonio.Fields, changes: dict[int, tuple[Block, Block]]) -> Json:
        content = jsonio.decode(message["content"], list[Raw] | str | None)
        for slot, (old, new) in changes.items():
            if old.kind == "result" or not isinstance(content, list):
                return message | {"content": with_text(message["content"], new.text)}
            content[slot] = jsonio.decode(content[slot], jsonio.Fields) | {"text": new.text}
        return message | {"content": content}

    def read_event(self, reply: Reply, event: Json) -> None:
        reply.model = str(event.get("model", reply.model))
        reply.failed |= bool(event.get("error"))
        choices = event.get("choices") or []
        is_last = all(choice.get("finish_reason") or not (_said(choice) or _has_calls(choice)) for choice in choices)
        _read_usage(reply, event.get("usage"), is_last)
        for choice in choices:
            reply.complete |= bool(choice.get("finish_reason") and reply.usage)
            reply.texts.append(_said(choice))
            delta = choice.get("delta") or choice.get("message") or {}
            for position, piece in enumerate(delta.get("tool_calls") or ()):
                function = piece.get("function") or {}
                call = reply.calls.setdefault(piece.get("index", position), Call(str(function.get("name"))))
                call.pieces.append(str(function.get("arguments") or ""))

    def read_body(self, reply: Reply, body: Json) -> None:
        self.read_event(reply, body)

    def error(self, message: str, kind: str) -> bytes:
        return jsonio.encode({"error": {"message": message, "type": kind, "param": None, "code": kind}})

    def answer(self, text: str, reasoning: str, model: str, stream: bool) -> bytes:
        message = {"role": "assistant", "content": text} | ({"reasoning_content": reasoning} if reasoning else {})
        head = {"id": "chatcmpl-local", "object": "chat.completion", "created": 0, "model": model}
        usage = {"usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}}
        if not stream:
            return jsonio.encode(
                head | {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]} | usage
            )
        head["object"] = "chat.completion.chunk"
        opening = head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]}
        closing = head | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]} | usage
        return sse.frame(opening) + sse.frame(closing) + b"data: [DONE]\n\n"

    def stream_expander(self, tool: str, expand: Expansion) -> StreamExpander:
        return ChatExpander(tool, expand)

    def expand_body(self, body: Json, tool: str, expand: Expansion) -> bool:
        message = body["choices"][0]["message"]
        before = message.get("tool_calls") or []
        after = [
            each
            for call in before
            for each in (
                call["function"]["name"] == tool and expanded_calls(call, call["function"]["arguments"], expand)
            )
            or [call]
        ]
        message["tool_calls"] = [call | {"index": at} if "index" in call else call for at, call in enumerate(after)]
        return after != before


def _text_block(content: Any, part: Part, slot: int = 0) -> Block:
    text, images, opaque = flatten(content)
    return Block("text", part, text, images=images, opaque=opaque, slot=slot)


def _said(choice: Json) -> str:
    delta = choice.get("delta") or choice.get("message") or {}
    thought = delta.get("reasoning_content") or delta.get("reasoning")
    return "".join(str(text) for text in (thought, delta.get("content"), choice.get("text")) if text)


def _has_calls(choice: Json) -> bool:
    return bool((choice.get("delta") or {}).get("tool_calls"))


def _read_usage(reply: Reply, figures: Any, is_last: bool) -> None:
    hits = reported(figures, "prompt_cache_hit_tokens") or reported(figures, "prompt_tokens_details", "cached_tokens")
    reply.report_prompt_total(reported(figures, "prompt_tokens"), hits)
    reasoning = reported(figures, "completion_tokens_details", "reasoning_tokens")
    reply.report_output(reported(figures, "completion_tokens"), reasoning, is_last)


def _closed(schema: Any) -> Any:
    """The API fills in what a strict tool's schema leaves out before it renders it."""
    if not isinstance(schema, dict):
        return schema
    closed = {key: _closed(value) for key, value in schema.items()}
    if closed.get("type") == "object":
        closed.setdefault("additionalProperties", False)
        closed.setdefault("required", [])
    return closed
