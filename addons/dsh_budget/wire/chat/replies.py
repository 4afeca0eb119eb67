"""Reading and writing Chat Completions responses."""

from typing import Any

from dsh_budget.wire import jsonio, sse
from dsh_budget.wire.api import Api, openai_error
from dsh_budget.wire.jsonio import Json
from dsh_budget.wire.reply import Reply, ToolCall, reported


class ChatReplies(Api):
    name = "chat"
    notable = (b'_tokens"', b'"tool_calls"', b'"error"', b"[DONE]")

    def read_event(self, reply: Reply, event: Json) -> None:
        reply.model = str(event.get("model", reply.model))
        reply.failed |= bool(event.get("error"))
        choices = event.get("choices") or []
        _read_usage(reply, event.get("usage"), final=not any(map(_is_writing, choices)))
        for choice in choices:
            reply.complete |= bool(choice.get("finish_reason") and reply.usage)
            reply.texts.append(_said(choice))
            for position, piece in enumerate(_delta(choice).get("tool_calls") or ()):
                function = piece.get("function") or {}
                call = reply.calls.setdefault(piece.get("index", position), ToolCall(str(function.get("name"))))
                call.pieces.append(str(function.get("arguments") or ""))

    def read_body(self, reply: Reply, body: Json) -> None:
        ChatReplies.read_event(self, reply, body)
        _read_usage(reply, body.get("usage"), final=True)

    def error(self, message: str, status: int) -> bytes:
        return openai_error(message, status)

    def answer(self, text: str, reasoning: str, model: str, stream: bool) -> bytes:
        message = {"role": "assistant", "content": text}
        if reasoning:
            message["reasoning_content"] = reasoning
        head = {"id": "chatcmpl-local", "object": "chat.completion", "created": 0, "model": model}
        usage = {"usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}}
        if not stream:
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            return jsonio.encode(head | {"choices": [choice]} | usage)
        head["object"] = "chat.completion.chunk"
        opening = head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]}
        closing = head | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]} | usage
        return sse.frame(opening) + sse.frame(closing) + self.last_event


def _delta(choice: Json) -> Json:
    delta: Json = choice.get("delta") or choice.get("message") or {}
    return delta


def _said(choice: Json) -> str:
    delta = _delta(choice)
    thought = delta.get("reasoning_content") or delta.get("reasoning")
    return "".join(str(text) for text in (thought, delta.get("content"), choice.get("text")) if text)


def _is_writing(choice: Json) -> bool:
    return not choice.get("finish_reason") and bool(_said(choice) or _delta(choice).get("tool_calls"))


def _read_usage(reply: Reply, figures: Any, final: bool) -> None:
    hits = reported(figures, "prompt_cache_hit_tokens") or reported(figures, "prompt_tokens_details", "cached_tokens")
    reply.report_prompt_total(reported(figures, "prompt_tokens"), hits)
    reasoning = reported(figures, "completion_tokens_details", "reasoning_tokens")
    reply.report_output(reported(figures, "completion_tokens"), reasoning, final)
