"""Fold a log's events into the requests that DSH sent, and what came back."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from dsh_budget.core import jsonio, markers
from dsh_budget.core.calls import Kind
from dsh_budget.core.dialects.base import MISSHAPEN, thinking_options
from dsh_budget.core.model import Prompt, Tool
from dsh_budget.core.reply import Call, Reply, Usage, reported
from dsh_budget.core.request import Hints, History, Origin
from dsh_budget.errors import UserError
from dsh_budget.logs.files import Event, read_events
from dsh_budget.logs.wire import ChatWire, Json, MessagesWire, Wire

_MESSAGES = frozenset({"system/message", "developer/message", "user/message", "assistant/message", "tool/result"})


@dataclass(frozen=True)
class Step:
    kind: Kind
    prompt: Prompt
    hints: Hints
    time: datetime
    reply: Reply
    unbilled: bool  # a fork's copy of its parent's step, or a command that the proxy answered


class Recording:
    """`wire` overrides the dialect that the log's format implies."""

    def __init__(self, path: Path, wire: type[Wire] | None = None) -> None:
        self._events = read_events(path)
        header = self._header = next(self._events)
        self.origin = Origin(str(header.id), header.cwd, header.parent_session, header.origin)
        self.created = datetime.fromtimestamp(min(max(header.created_at, 0), 4e12) / 1000, UTC)
        self._seed_length = header.seed_length or (
            _seed_length(path) if header.is_seeded or header.parent_session else 0
        )
        self._wire_type = wire or (MessagesWire if header.version >= 4 else ChatWire)
        self._surface: list[tuple[int, Json]] = []
        self._request: Json = {}
        self._context: Json = {}
        self._wire = self._rebuilt([])
        self._history = History()
        self._tools: tuple[object, tuple[Tool, ...]] = (None, ())
        self._started = 0.0

    def __iter__(self) -> Iterator[Step]:
        for event in self._events:
            try:
                if step := self._take(event):
                    yield step
            except (*MISSHAPEN, OverflowError, OSError) as error:
                raise UserError(
                    f"event {event.seq} ({event.type[:40]}) is not as DSH writes it: {type(error).__name__}"
                ) from None

    def _take(self, event: Event) -> Step | None:
        step = None
        if event.type == "step/start":
            self._started = event.time
        elif event.type == "request/header":
            self._request = jsonio.decode(event.data)["header"]
        elif event.type == "request/context":
            self._context = jsonio.decode(event.data)
            self._wire = self._rebuilt(self._surface)
        elif event.type == "compaction/summary":
            step = self._compaction(event, jsonio.decode(event.data))
        elif event.type in _MESSAGES:
            data = jsonio.decode(event.data)
            message = {"role": "user"} | data if event.type == "user/message" else data["message"]
            if event.type == "assistant/message" and not isinstance(event.surface_op, dict):
                step = self._step("step", event, data, message["content"], self._wire, self._history)
            self._place(event, message)
        return step

    def _place(self, event: Event, message: Json) -> None:
        operation = event.surface_op
        if isinstance(operation, dict):
            start, end = (self._position(operation.get(f"{edge}Seq", operation.get(edge))) for edge in ("start", "end"))
            self._surface[start : end + 1] = [(event.seq, message)]
            self._wire = self._rebuilt(self._surface)
        else:
            self._surface.append((event.seq, message))
            self._wire.add(message)

    def _position(self, seq: object) -> int:
        return [each for each, _ in self._surface].index(seq)  # type: ignore[arg-type]

    def _rebuilt(self, surface: list[tuple[int, Json]]) -> Wire:
        wire = self._wire_type(self._context.get("systemPromptUpdate") == "in-history")
        for _, message in surface:
            wire.add(message)
        return wire

    def _compaction(self, event: Event, data: Json) -> Step | None:
        """The log does not keep the instruction's text, so this call's count leaves out a few hundred tokens."""
        if "usage" not in data:
            return None
        span = data.get("shadowedRange")
        wire = self._rebuilt(self._surface[: self._position(span["end"]) + 1] if span else self._surface)
        wire.add({"role": "user", "content": [{"type": "text", "text": markers.COMPACTION_REQUEST}]})
        return self._step("compaction", event, data, [], wire, History())

    def _step(self, kind: Kind, event: Event, data: Json, answer: list[Json], wire: Wire, history: History) -> Step:
        config, listed = self._request.get("config", {}), self._request.get("tools") or []
        if self._tools[0] != (key := (listed, set(wire.added_tools))):
            self._tools = key, wire.tools(listed)
        effort = config.get("reasoningEffort")
        prompt = Prompt(
            wire.dialect.name,
            str(config.get("model", "")),
            wire.system or self._request.get("system") or "",
            self._tools[1],
            history.read(wire.dialect, wire.raws()),
            thinking_options({}, "none" if effort == "off" else effort),
        )
        position = (int(data["turn"]), int(data["step"])) if kind == "step" and "turn" in data else None
        hints = Hints(self.origin, position, int(self._context.get("contextWindow") or 0))
        moment = (self._started if kind == "step" else 0) or event.time or self._header.created_at
        reply = Reply(_usage(data.get("usage")) or Usage(), prompt_is_whole=True, output_is_final=True, complete=True)
        reply.texts = [str(each["text"]) for each in answer if "text" in each]
        reply.calls = {
            at: Call(str(each["name"]), [str(each["arguments"])])
            for at, each in enumerate(answer)
            if each["type"] == "tool-call"
        }
        return Step(
            kind,
            prompt,
            hints,
            datetime.fromtimestamp(moment / 1000, UTC),
            reply,
            event.seq < self._seed_length or any(text.startswith(markers.LOCAL_ANSWER) for text in reply.texts),
        )


def _seed_length(path: Path) -> int:
    ends = (event for event in read_events(path) if event.type == "session/end-seed")
    return max((event.seq for event in ends if b'"inherited":true' in bytes(event.data).replace(b" ", b"")), default=0)


def _usage(figures: object) -> Usage | None:
    if not isinstance(figures, dict):
        return None
    counts = [reported(figures, f"{name}Tokens") or 0 for name in ("input", "cacheRead", "cacheWrite", "output")]
    return Usage(counts[0], counts[1], counts[2], counts[3], reported(figures, "reasoningTokens"))
