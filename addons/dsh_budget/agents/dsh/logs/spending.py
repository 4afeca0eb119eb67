"""What a log says was spent. No request is rebuilt and nothing is tokenized, so it is quick."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from dsh_budget.agents.dsh.logs.files import Event, read_events
from dsh_budget.agents.dsh.logs.recording import LATEST_MILLISECOND, provider_in, seed_length
from dsh_budget.agents.dsh.logs.usage import ATTEMPT_EVENTS, FailedAttempts, is_empty_reply, usage_in
from dsh_budget.counting.paid import PaidCall
from dsh_budget.errors import UserError
from dsh_budget.markers import LOCAL_ANSWER
from dsh_budget.wire import jsonio
from dsh_budget.wire.jsonio import MISSHAPEN, Json
from dsh_budget.wire.reply import Usage

_WANTED = ATTEMPT_EVENTS | {"step/start", "request/header", "system/message", "session/title"}
_MAX_TITLE = 200


class Heading(Struct):
    session: str
    parent: str | None
    workspace: str
    created: float
    version: int
    title: str = ""
    calls: int = 0


class Spending(Struct):
    heading: Heading
    calls: list[PaidCall] = []
    first_called: dict[str, float] = {}  # when, by tool


def read_spending(path: Path) -> Spending:
    events = read_events(path, lambda kind: kind in _WANTED or kind.startswith("compaction/"))
    header = next(events)
    reader = _Reader(header, seed_length(header, path))
    for event in events:
        try:
            reader.take(event)
        except MISSHAPEN as error:
            if not header.is_newer:
                raise UserError(event.complaint(error)) from None
    reader.found.heading.calls = len(reader.found.calls)
    return reader.found


class _Reader:
    def __init__(self, header: Event, inherited: int) -> None:
        created = _seconds(header.created_at)
        self.found = Spending(Heading(str(header.id), header.parent_session, header.cwd, created, header.version))
        self._inherited = inherited
        self._failures = FailedAttempts()
        self._request: Json = {}
        self._began = 0.0
        self._change = ""
        self._unmeasured = 0  # attempts at this step that were billed, and have no usage
        self._last_prompt = 0

    def take(self, event: Event) -> None:
        if failed := self._failures.ended_by(event):
            self._add(event, failed)
        elif is_empty_reply(event):
            self._add(event, jsonio.decode(event.data))
            self._unmeasured += 1
        elif event.type == "step/start":
            self._began = _seconds(event.time)
        elif event.type == "session/title":
            self.found.heading.title = str(jsonio.decode(event.data)["title"])[:_MAX_TITLE]
        elif event.type == "request/header":
            self._take_request(jsonio.decode(event.data)["header"])
        elif event.type == "system/message":
            self._change = self._change or "system"
        elif event.type == "assistant/message":
            self._take_answer(event, jsonio.decode(event.data))
        elif event.type.startswith("compaction/"):
            self._take_compaction(event, jsonio.decode(event.data))

    def _take_request(self, request: Json) -> None:
        for part in ("system", "tools"):
            if request.get(part) != self._request.get(part):
                self._change = self._change or part
        self._request = request

    def _take_compaction(self, event: Event, data: Json) -> None:
        if "usage" in data and (call := self._add(event, {"usage": data["usage"]})):
            call.step = ""
        self._change = "compaction"

    def _take_answer(self, event: Event, data: Json) -> None:
        content = data["message"]["content"]
        if any(str(each.get("text")).startswith(LOCAL_ANSWER) for each in content):
            return
        call = self._add(event, data)
        self._change = ""
        if call is None:
            return
        self._estimate_attempts_before(call)
        if call.usage.reasoning is None:
            call.reasoning = round(call.usage.output * _reasoning_share(content))
        for each in content:
            if each["type"] == "tool-call":
                self.found.first_called.setdefault(str(each["name"]), call.ended)

    def _estimate_attempts_before(self, answered: PaidCall) -> None:
        """They sent the same prompt, and the first of them paid for what was new in it."""
        prompt = answered.usage.prompt
        cached = min(prompt, self._last_prompt)
        for attempt in self.found.calls[-1 - self._unmeasured : -1]:
            if attempt.step == answered.step and not attempt.usage.total:
                attempt.estimated = Usage(input=prompt - cached, cache_read=cached)
                cached = prompt
        self._unmeasured = 0
        self._last_prompt = prompt

    def _add(self, event: Event, data: Json) -> PaidCall | None:
        if event.seq < self._inherited and self._inherited:
            return None
        config = self._request.get("config", {})
        provider = provider_in(config)
        usage = usage_in(data.get("usage"))
        ended = _seconds(event.time) or self.found.heading.created
        call = PaidCall(
            began=self._began or ended,
            ended=ended,
            model=str(config.get("model", ""))[:200],
            provider=provider.name,
            is_deepseek=provider.is_deepseek,
            effort=str(config.get("reasoningEffort") or "high")[:20],
            usage=usage,
            step=f"log {data.get('turn')}.{data.get('step', event.seq)}",
            reasoning=usage.reasoning or 0,
            change=self._change,
        )
        self.found.calls.append(call)
        return call


def _reasoning_share(content: list[Any]) -> float:
    """By characters, where the provider does not say."""
    sizes = [len(str(each.get("text") or each.get("arguments") or "")) for each in content]
    reasoning = sum(size for size, each in zip(sizes, content, strict=True) if each["type"] == "reasoning")
    return reasoning / max(1, sum(sizes))


def _seconds(milliseconds: float) -> float:
    return min(max(milliseconds, 0), LATEST_MILLISECOND) / 1000
