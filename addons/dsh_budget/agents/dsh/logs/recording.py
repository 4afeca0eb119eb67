"""Fold a log's events into the requests that DSH sent, and what came back."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from dsh_budget.agents.dsh import session_log, wording
from dsh_budget.agents.dsh.logs.files import Event, newer_format_notice, read_events
from dsh_budget.agents.dsh.logs.history import History
from dsh_budget.agents.dsh.logs.usage import FailedAttempts, usage_in
from dsh_budget.config.providers import DEEPSEEK, Provider
from dsh_budget.errors import UserError
from dsh_budget.markers import LOCAL_ANSWER
from dsh_budget.wire import jsonio
from dsh_budget.wire.dialect import Dialect, Settings
from dsh_budget.wire.endpoints import CHAT, MESSAGES
from dsh_budget.wire.jsonio import MISSHAPEN, Json
from dsh_budget.wire.prompt import Options, Tool
from dsh_budget.wire.reply import Reply, ToolCall

_MESSAGES = frozenset({"system/message", "developer/message", "user/message", "assistant/message", "tool/result"})
_FIRST_FORMAT_ON_MESSAGES = 4
LATEST_MILLISECOND = 4e12


@dataclass(frozen=True)
class Recorded:
    """One call to the model."""

    dialect: Dialect
    headers: dict[str, str]
    settings: Settings
    tools: tuple[Tool, ...]
    messages: list[bytes]
    extras: Json
    time: datetime
    ended: datetime
    position: tuple[object, object]  # turn and step
    reply: Reply
    answer: list[Json]  # as logged
    unbilled: bool  # a fork's copy of its parent's step, or a command that the proxy answered
    provider: Provider = DEEPSEEK

    @property
    def content(self) -> bytes:
        return self.dialect.write_request(self.settings, self.tools, self.messages, self.extras)


class Recording:
    """`dialect` overrides the one that the log's format implies. `with_refused` adds the steps that got no answer."""

    def __init__(self, path: Path, dialect: Dialect | None = None, with_refused: bool = False) -> None:
        self._events = read_events(path)
        header = next(self._events)
        self._header = header
        self.session = str(header.id)
        self.workspace = header.cwd
        self.notice = newer_format_notice(path, header.version)
        self.created = _moment(header.created_at)
        self._origin = session_log.Origin(header.cwd, header.parent_session, header.origin)
        self._seed_length = seed_length(header, path)
        self._dialect = dialect or _dialect_of(header)
        self._surface: list[tuple[int, Json]] = []
        self._request: Json = {}
        self._context: Json = {}
        self._history = self._rebuilt([])
        self._tools: tuple[Tool, ...] = ()
        self._tools_made_from: object = None
        self._step_began = 0.0
        self._with_refused = with_refused
        self._is_answered = True
        self._failures = FailedAttempts()

    def __iter__(self) -> Iterator[Recorded]:
        for event in self._events:
            try:
                if recorded := self._take(event):
                    yield recorded
            except (*MISSHAPEN, OverflowError, OSError) as error:
                if not self._header.is_newer:
                    raise UserError(event.complaint(error)) from None

    def _take(self, event: Event) -> Recorded | None:
        if failed := self._failures.ended_by(event):
            recorded = self._recorded(event, failed, [], self._history, self._step_began)
            recorded.reply.complete = False
            return recorded
        if event.type == "step/start":
            self._step_began = event.time
            self._is_answered = False
        elif event.type == "step/end" and self._with_refused and not self._is_answered:
            return self._recorded(event, jsonio.decode(event.data), [], self._history, self._step_began)
        elif event.type == "request/header":
            self._request = jsonio.decode(event.data)["header"]
        elif event.type == "request/context":
            self._context = jsonio.decode(event.data)
            self._history = self._rebuilt(self._surface)
        elif event.type == "compaction/summary":
            return self._compaction(event, jsonio.decode(event.data))
        elif event.type in _MESSAGES:
            return self._message(event, jsonio.decode(event.data))
        return None

    def _message(self, event: Event, data: Json) -> Recorded | None:
        if event.type == "user/message":
            message: Json = {"role": "user"} | data
        else:
            message = data["message"]
        if isinstance(event.surface_op, dict):
            self._replace(event, message)
            return None
        recorded = None
        if event.type == "assistant/message":
            recorded = self._recorded(event, data, message["content"], self._history, self._step_began)
            self._is_answered = True
        self._surface.append((event.seq, message))
        self._history.add(message)
        return recorded

    def _replace(self, event: Event, message: Json) -> None:
        operation = event.surface_op
        start = self._position(operation.get("startSeq", operation.get("start")))
        end = self._position(operation.get("endSeq", operation.get("end")))
        self._surface[start : end + 1] = [(event.seq, message)]
        self._history = self._rebuilt(self._surface)

    def _position(self, seq: int) -> int:
        return [each for each, _ in self._surface].index(seq)

    def _rebuilt(self, surface: list[tuple[int, Json]]) -> History:
        history = History(self._dialect, self._context.get("systemPromptUpdate") == "in-history")
        for _, message in surface:
            history.add(message)
        return history

    def _compaction(self, event: Event, data: Json) -> Recorded | None:
        """The log does not keep the instruction's text, so this call's count leaves out a few hundred tokens."""
        if "usage" not in data:
            return None
        surface = self._surface
        if span := data.get("shadowedRange"):
            surface = surface[: self._position(span["end"]) + 1]
        history = self._rebuilt(surface)
        history.add({"role": "user", "content": [{"type": "text", "text": wording.COMPACTION_REQUEST}]})
        return self._recorded(event, {"usage": data["usage"]}, [], history, event.time)

    def _recorded(self, event: Event, data: Json, answer: list[Json], history: History, began: float) -> Recorded:
        config = self._request.get("config", {})
        listed = self._request.get("tools") or []
        if self._tools_made_from != (listed, history.added_tools):
            self._tools_made_from = (listed, history.added_tools)
            self._tools = history.tools(listed)
        effort = config.get("reasoningEffort") or "high"
        options = Options(thinking=effort != "off", effort=effort)
        system = history.system or self._request.get("system") or ""
        if not isinstance(system, str):
            raise TypeError
        reply = _reply(data.get("usage"), answer)
        return Recorded(
            dialect=self._dialect,
            headers={wording.SESSION_HEADER: self.session, "user-agent": wording.USER_AGENT},
            settings=Settings(str(config.get("model", "")), options, system),
            tools=self._tools,
            messages=history.messages(),
            extras=session_log.write(self._origin, data, self._context),
            time=datetime.fromtimestamp((began or event.time or self._header.created_at) / 1000, UTC),
            ended=_moment(event.time),
            position=(data.get("turn"), data.get("step")),
            reply=reply,
            answer=answer,
            provider=provider_in(config),
            unbilled=event.seq < self._seed_length or any(text.startswith(LOCAL_ANSWER) for text in reply.texts),
        )


def provider_in(config: Json) -> Provider:
    name = str(config.get("provider") or DEEPSEEK.name)[:200]
    return Provider(name, is_deepseek=name in wording.DEEPSEEK_PROVIDERS)


def _moment(milliseconds: float) -> datetime:
    return datetime.fromtimestamp(min(max(milliseconds, 0), LATEST_MILLISECOND) / 1000, UTC)


def _dialect_of(header: Event) -> Dialect:
    if header.version >= _FIRST_FORMAT_ON_MESSAGES:
        return MESSAGES
    return CHAT


def seed_length(header: Event, path: Path) -> int:
    """How many events a fork inherited."""
    if header.seed_length or not (header.is_seeded or header.parent_session):
        return header.seed_length or 0
    ends = (event for event in read_events(path, "session/end-seed".__eq__) if event.type == "session/end-seed")
    return max((event.seq for event in ends if b'"inherited":true' in bytes(event.data).replace(b" ", b"")), default=0)


def _reply(figures: object, answer: list[Json]) -> Reply:
    reply = Reply(usage_in(figures), prompt_is_whole=True, output_is_final=True, complete=True)
    for at, each in enumerate(answer):
        if each["type"] == "tool-call":
            reply.calls[at] = ToolCall(str(each["name"]), [str(each["arguments"])])
        elif "text" in each:
            reply.texts.append(str(each["text"]))
    return reply
