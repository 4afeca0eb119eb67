"""Which session a call belongs to when it does not say, and which session a new one descends from."""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from itertools import dropwhile

from dsh_budget.agents.actions import ASKING
from dsh_budget.agents.agent import Agent, Hints
from dsh_budget.engine.step import Session
from dsh_budget.errors import StoreError
from dsh_budget.store.interface import Sessions
from dsh_budget.store.row import ANONYMOUS
from dsh_budget.store.state import Position, State
from dsh_budget.wire import jsonio
from dsh_budget.wire.api import Api
from dsh_budget.wire.dialect import Dialect
from dsh_budget.wire.other import glance_at
from dsh_budget.wire.prompt import Message, Prompt, arguments
from dsh_budget.wire.reply import Reply
from dsh_budget.wire.request import Request, read_request

_RETRY_SECONDS = 600
_MAX_ASKS = 5000


@dataclass(frozen=True)
class Held:
    """What a worker has in memory of its session."""

    session: Session | None = None
    revision: str = ""  # of the stored session that this one is, or has gone on from
    request: Request | None = None  # the last; only a cache

    @property
    def size(self) -> int:
        if self.request is None:
            return 0
        return self.request.size


class Identity:
    """Reads what workers hold, and changes none of it."""

    def __init__(self, sessions: Sessions, held: Callable[[], dict[str, Held]]) -> None:
        self._sessions = sessions
        self._held = held
        self._lock = threading.Lock()
        self._asked_by: dict[int, str] = {}
        self._last_caller = ""

    def session_for(self, api: Api, content: bytes, agent: Agent, day: date) -> str:
        """For a call that names no session: the one that it continues or that asked for it, or a new one."""
        if api.billed_by_the_call:
            return self._searcher(glance_at(content, agent.side_fields).asked, day)
        if not isinstance(api, Dialect):
            return other_calls(day)
        anonymous = {name: each.request for name, each in self._held().items() if name.startswith(ANONYMOUS)}
        warm = next((name for name, request in anonymous.items() if request and request.leads_to(content)), "")
        prompt = read_request(api, content, agent.label, anonymous.get(warm)).prompt
        if prompt.is_search:
            return self._searcher(agent.search_query(prompt), day)
        if reviewed := agent.call_reviewed_in(prompt):
            # A call made inside a script, or before a restart, is not on record.
            return self._asker(_call_text(*reviewed)) or self._last_caller or other_calls(day)
        earlier = warm * bool(prompt.frontier)
        with suppress(StoreError):
            earlier = self._continued(_past_the_opening(prompt)) or earlier or self._continued(prompt.messages)
            if not prompt.frontier and not self._never_answered(earlier):
                earlier = ""
        if earlier.startswith(ANONYMOUS):
            return earlier
        return ANONYMOUS + secrets.token_hex(6)

    def with_parent(self, hints: Hints, name: str, prompt: Prompt, agent: Agent) -> Hints:
        parent = hints.parent or agent.parent_named_in(prompt)
        if not (parent or hints.states_origin):
            askers = (self._asker(block.text) for block in prompt.newest_blocks if block.part == "user")
            parent = next(filter(None, askers), None)
        if parent == name:
            parent = None
        return replace(hints, parent=parent, subagent=hints.subagent or bool(parent and not hints.states_origin))

    def source_of(self, parent: str | None, prompt: Prompt) -> Session | None:
        """The session whose settings a new one carries on with."""
        name = parent or self._continued(_past_the_opening(prompt))
        state = name and self.state_of(name)
        if not state:
            return None
        if not prompt.frontier:
            return Session(state)
        decisions = dict(self._sessions.decisions(name))
        held = self._held().get(name, Held()).session
        if held:
            decisions = dict(held.decisions) | decisions
        return Session(state, decisions)

    def state_of(self, name: str) -> State | None:
        held = self._held().get(name, Held())
        try:
            if held.session is None or self._sessions.revision(name) not in ("", held.revision):
                stored = self._sessions.session(name)
                if stored is None:
                    return None
                return stored.state
        except StoreError:
            if held.session is None:
                raise
        return held.session.state

    def allowance_of(self, state: State) -> str:
        """The `perTurn` allowance that this session draws on: its own, or that of the session that leads it."""
        if state.lead == state.id:
            return state.position.allowance
        leading = self.state_of(state.lead)
        if leading is None:
            return Position().allowance
        return leading.position.allowance

    def note_asks(self, name: str, reply: Reply, agent: Agent) -> None:
        """Searches, reviews and some subagents do not name their session. Their text leads back to it."""
        for call in reply.calls.values():
            given = arguments(call.arguments) or {}
            texts = [_call_text(call.name, given)]
            if agent.role_of(call.name) in ASKING:
                texts += agent.action(call.name, given).asks
            with self._lock:
                self._last_caller = name
                for text in texts:
                    self._asked_by.pop(hash(text.strip()), None)
                    self._asked_by[hash(text.strip())] = name
                while len(self._asked_by) > _MAX_ASKS:
                    del self._asked_by[next(iter(self._asked_by))]

    def _asker(self, text: str) -> str | None:
        return self._asked_by.get(hash(text.strip()))

    def _searcher(self, query: str, day: date) -> str:
        return self._asker(query) or f"search-{day:%Y%m%d}"

    def _never_answered(self, name: str) -> bool:
        """Whether the same opening, sent again, is a retry rather than another run."""
        stored = self._sessions.session(name)
        return bool(stored and stored.active > time.time() - _RETRY_SECONDS and not self._sessions.carryover(name))

    def _continued(self, messages: list[Message]) -> str:
        tips = [block.chain for message in messages if message.role != "assistant" for block in message.blocks]
        return self._sessions.ending_on(tips)


def _call_text(tool: str, given: object) -> str:
    return tool + jsonio.encode(given, order="sorted").decode()


def other_calls(day: date) -> str:
    return f"other-{day:%Y%m%d}"


def _past_the_opening(prompt: Prompt) -> list[Message]:
    """Unrelated sessions often open alike. Only a history shared past the first answer proves kinship."""
    return list(dropwhile(lambda message: message.role != "assistant", prompt.messages))
