"""The usage that a log records: of answers, and of the attempts that were billed and then failed."""

from dsh_budget.agents.dsh.logs.files import Event
from dsh_budget.wire import jsonio
from dsh_budget.wire.jsonio import Json
from dsh_budget.wire.reply import Usage, reported

# The events that `FailedAttempts` needs to see.
ATTEMPT_EVENTS = frozenset({"assistant/attempt", "assistant/chunk", "assistant/message", "llm/retry", "step/end"})


def usage_in(figures: object) -> Usage:
    return Usage(
        input=reported(figures, "inputTokens") or 0,
        cache_read=reported(figures, "cacheReadTokens") or 0,
        cache_write=reported(figures, "cacheWriteTokens") or 0,
        output=reported(figures, "outputTokens") or 0,
        reasoning=reported(figures, "reasoningTokens"),
    )


class FailedAttempts:
    """From format 2 on, one is an event. Before, it is a usage chunk that no message follows."""

    def __init__(self) -> None:
        self._pending: Json | None = None

    def ended_by(self, event: Event) -> Json | None:
        """The turn, step and usage of the attempt that this event shows to have failed, if it reported any."""
        if event.type == "assistant/attempt":
            data = jsonio.decode(event.data)
            return _with_usage(data, data.get("stream") or [])
        if event.type == "assistant/chunk":
            data = jsonio.decode(event.data)
            self._pending = _with_usage(data, [data]) or self._pending
        elif event.type == "assistant/message":
            self._pending = None
        elif event.type in ("llm/retry", "step/end"):
            failed = self._pending
            self._pending = None
            return failed
        return None


def is_empty_reply(event: Event) -> bool:
    """Such an attempt was billed, though DSH may log no usage for it."""
    if event.type != "assistant/attempt":
        return False
    reasons = (record.get("chunk", {}).get("reason") or {} for record in jsonio.decode(event.data).get("stream") or [])
    return any(reason.get("failure", {}).get("code") == "EMPTY_RESPONSE" for reason in reasons)


def _with_usage(data: Json, records: list[Json]) -> Json | None:
    chunks = (record.get("chunk") or {} for record in reversed(records))
    figures = next((chunk["usage"] for chunk in chunks if chunk.get("type") == "usage"), data.get("usage"))
    if not usage_in(figures).total:
        return None
    return {key: data[key] for key in ("turn", "step") if key in data} | {"usage": figures}
