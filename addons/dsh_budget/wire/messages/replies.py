"""Reading and writing Messages responses."""

from typing import Any

from dsh_budget.wire import jsonio, sse
from dsh_budget.wire.api import Api, error_type
from dsh_budget.wire.jsonio import Json
from dsh_budget.wire.reply import Reply, ToolCall, reported


class MessagesReplies(Api):
    name = "messages"
    notable = (b'"message_', b'"tool_use"', b'"input_json_delta"', b'"error"')
    last_event = b'"message_stop"}\n\n'

    def read_event(self, reply: Reply, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                reply.model = str(event["message"].get("model", ""))
                _read_usage(reply, event["message"].get("usage"), final=False)
            case "message_delta":
                _read_usage(reply, event.get("usage"), final=True)
            case "content_block_start" if event["content_block"]["type"] == "tool_use":
                reply.calls[event["index"]] = ToolCall(str(event["content_block"]["name"]))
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
                reply.calls[index] = ToolCall(str(item["name"]), [jsonio.as_rendered(item["input"])])

    def error(self, message: str, status: int) -> bytes:
        return jsonio.encode({"type": "error", "error": {"type": error_type(status), "message": message}})

    def answer(self, text: str, reasoning: str, model: str, stream: bool) -> bytes:
        content: list[Json] = [{"type": "text", "text": text}]
        if reasoning:
            content.insert(0, {"type": "thinking", "thinking": reasoning, "signature": "local"})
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


def block_events(index: int, block: Json) -> list[Json]:
    if block["type"] == "tool_use":
        empty: Json = {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": jsonio.as_rendered(block["input"])}]
    else:
        empty = {key: "" for key in block if key != "type"}
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in empty]
    return [
        {"type": "content_block_start", "index": index, "content_block": block | empty},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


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
