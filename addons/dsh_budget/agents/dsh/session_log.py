"""The session log that DSH sends beside a request. It is never part of the prompt."""

from msgspec import Raw, Struct

from dsh_budget.agents.agent import Hints
from dsh_budget.agents.dsh import wording
from dsh_budget.wire import jsonio


class Origin(Struct, rename="camel"):
    cwd: str = ""
    parent_session: str | None = None
    origin: str | None = None


class _Event(Struct):
    type: str = ""
    data: Raw = Raw(b"{}")


class _Log(Struct):
    session: Origin | None = None
    events: list[_Event] = []


def read_into(hints: Hints, content: Raw) -> None:
    log = jsonio.decode(content, _Log)
    if log.session:
        hints.states_origin = True
        hints.parent = log.session.parent_session
        hints.subagent = log.session.origin == "subagent"
        hints.workspace = log.session.cwd
    for event in log.events:
        if event.type == "step/start":
            data = jsonio.decode(event.data)
            hints.position = int(data["turn"]), int(data["step"])
        elif event.type == "request/context":
            hints.window = int(jsonio.decode(event.data).get("contextWindow") or 0)
        elif event.type == "user/message":
            _note_author(hints, jsonio.decode(event.data))


def write(origin: Origin, position: jsonio.Json, context: jsonio.Json) -> jsonio.Json:
    """The field as DSH would have sent it, as far as we read it, for a request that is rebuilt from a log."""
    events = [{"type": "request/context", "data": {"contextWindow": context.get("contextWindow")}}]
    if "turn" in position:
        events.append({"type": "step/start", "data": {"turn": position["turn"], "step": position["step"]}})
    return {wording.SESSION_LOG_FIELD: {"session": origin, "events": events}}


def _note_author(hints: Hints, message: jsonio.Json) -> None:
    author = wording.AUTHORS.get(message["source"]["kind"], "client")
    texts = [block.get("text", "") for block in message["content"]]
    hints.authors |= dict.fromkeys([*texts, "".join(texts)], author)  # older DSH joins a message's blocks
    if author == "person":
        hints.typed = frozenset(texts)
