"""Endpoints whose requests we do not read: metered by what their replies say, and otherwise by estimate."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dsh_budget.wire import jsonio
from dsh_budget.wire.chat.replies import ChatReplies
from dsh_budget.wire.jsonio import Json
from dsh_budget.wire.reply import Reply, reported
from dsh_budget.wire.responses.replies import read_usage

_WRITTEN = frozenset({"text", "content", "delta", "arguments", "thinking", "completion"})
_INLINE_IMAGE = re.compile(r'(?:;base64,|"data": ?")[A-Za-z0-9+/=]{1000,}')


class OtherEndpoint(ChatReplies):
    """Knows the usage of Completions, Responses and Gemini, which most other endpoints copy."""

    name = "other"

    def read_event(self, reply: Reply, event: Json) -> None:
        self._read(reply, event, final=False)

    def read_body(self, reply: Reply, body: Json) -> None:
        if isinstance(body, dict):
            self._read(reply, body, final=True)

    def _read(self, reply: Reply, body: Json, final: bool) -> None:
        super().read_event(reply, body)
        if "choices" not in body:
            reply.texts += _written(body.get("output", body))
        read_usage(reply, body.get("usage"), final)
        if figures := body.get("usageMetadata"):
            reply.model = str(body.get("modelVersion", ""))
            reply.complete |= any(each.get("finishReason") for each in body.get("candidates") or ())
            _read_geminis_usage(reply, figures, final or reply.complete)


def _read_geminis_usage(reply: Reply, figures: Json, final: bool) -> None:
    reply.report_prompt_total(reported(figures, "promptTokenCount"), reported(figures, "cachedContentTokenCount"))
    thoughts = reported(figures, "thoughtsTokenCount")
    reply.report_output((reported(figures, "candidatesTokenCount") or 0) + (thoughts or 0), thoughts, final)


class WebTool(OtherEndpoint):
    """DeepSeek's search and fetch, billed by the call."""

    name = "web tool"
    billed_by_the_call = True

    def read_reply(self, body: bytes) -> Reply:
        return Reply(complete=True)


@dataclass(frozen=True)
class Glance:
    """What can be told of a request without understanding it."""

    model: str
    text: str  # all of it that may be prompt
    images: int
    asked: str = ""  # a search's query, or the address to fetch


def glance_at(content: bytes, not_prompt: tuple[str, ...]) -> Glance:
    """`not_prompt` are the starts of the names of fields that the client sends beside the prompt."""
    try:
        fields = jsonio.decode(content, dict[str, Any])
        fields = {key: value for key, value in fields.items() if not key.startswith(not_prompt)}
        text = jsonio.encode(fields).decode()  # so that an escaped character counts as itself
    except (jsonio.Unparsable, RecursionError):
        fields = {}
        text = content.decode(errors="replace")
    text, images = _INLINE_IMAGE.subn("", text)
    model = fields.get("model")
    if not isinstance(model, str):
        model = ""
    asked = str(fields.get("query") or fields.get("url") or "")
    return Glance(model[:200], text, images, asked)


def _written(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _written(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _written(item, key)
    elif isinstance(value, str) and key in _WRITTEN:
        yield value
