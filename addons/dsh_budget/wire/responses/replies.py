"""Reading and writing Responses responses."""

from typing import Any

from dsh_budget.wire import jsonio, sse
from dsh_budget.wire.api import Api, openai_error
from dsh_budget.wire.jsonio import Json
from dsh_budget.wire.reply import Reply, ToolCall, reported

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesReplies(Api):
    name = "responses"
    notable = (*(each.encode() for each in _ENDINGS), b'"error"')

    def read_event(self, reply: Reply, event: Json) -> None:
        kind = event.get("type", "")
        if kind in _ENDINGS:
            self.read_body(reply, event["response"])
            reply.complete = True
        elif kind == "error":
            reply.failed = True
        elif kind == "response.created":
            reply.model = str(event["response"].get("model", ""))
        elif kind == "response.output_item.added" and event["item"]["type"] == "function_call":
            reply.calls[event["output_index"]] = ToolCall(str(event["item"]["name"]))
        elif kind.endswith(".delta") and event.get("output_index") in reply.calls:
            reply.calls[event["output_index"]].pieces.append(str(event["delta"]))
        elif kind.endswith(".delta"):
            reply.texts.append(str(event["delta"]))

    def read_body(self, reply: Reply, body: Json) -> None:
        reply.model = str(body.get("model", reply.model))
        reply.failed |= bool(body.get("error"))
        read_usage(reply, body.get("usage"), final=True)
        if not body.get("output"):  # some providers do not repeat what they streamed
            return
        reply.texts.clear()
        for index, item in enumerate(body["output"]):
            if item.get("type") == "function_call":
                reply.calls[index] = ToolCall(str(item["name"]), [str(item["arguments"])])
            reply.texts += [str(part.get("text", "")) for part in item.get("content") or ()]

    def error(self, message: str, status: int) -> bytes:
        return openai_error(message, status)

    def answer(self, text: str, reasoning: str, model: str, stream: bool) -> bytes:
        items: list[Json] = [{"type": "message", "id": "msg_local", "role": "assistant", "status": "completed"}]
        items[0]["content"] = [{"type": "output_text", "text": text, "annotations": []}]
        if reasoning and "deepseek" in model.lower():  # others refuse reasoning that they did not write
            thought = [{"type": "reasoning_text", "text": reasoning}]
            items.insert(0, {"type": "reasoning", "id": "rs_local", "summary": [], "content": thought})
        usage = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
        head = {"id": "resp_local", "object": "response", "created_at": 0, "model": model}
        response = head | {"status": "completed", "output": items, "usage": usage}
        if not stream:
            return jsonio.encode(response)
        events = [
            {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
            *(event for index, item in enumerate(items) for event in _item_events(index, item)),
            {"type": "response.completed", "response": response},
        ]
        return b"".join(sse.frame(each | {"sequence_number": at}, str(each["type"])) for at, each in enumerate(events))


def read_usage(reply: Reply, figures: Any, final: bool) -> None:
    cached = reported(figures, "input_tokens_details", "cached_tokens")
    reply.report_prompt_total(reported(figures, "input_tokens"), cached)
    reasoning = reported(figures, "output_tokens_details", "reasoning_tokens")
    reply.report_output(reported(figures, "output_tokens"), reasoning, final)


def _item_events(index: int, item: Json) -> list[Json]:
    (part,) = item["content"]
    place = {"output_index": index, "item_id": item["id"], "content_index": 0}
    return [
        {"type": "response.output_item.added", "output_index": index, "item": item | {"content": []}},
        place | {"type": "response.content_part.added", "part": part | {"text": ""}},
        place | {"type": f"response.{part['type']}.delta", "delta": part["text"]},
        place | {"type": f"response.{part['type']}.done", "text": part["text"]},
        place | {"type": "response.content_part.done", "part": part},
        {"type": "response.output_item.done", "output_index": index, "item": item},
    ]
