"""The way in: hands each call to its session's worker, and keeps as many workers as memory allows."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from dsh_budget.agents import agent_sending
from dsh_budget.agents.agent import Agent
from dsh_budget.config.rulebook import Rulebook
from dsh_budget.engine.alerts import Alerts
from dsh_budget.engine.attempt import MAX_BODY_MB, Answer, Forward, Hold, Incoming, Outcome, Ticket
from dsh_budget.engine.identity import Held, Identity, other_calls
from dsh_budget.engine.measure import Measure
from dsh_budget.engine.notifying import Notifier
from dsh_budget.engine.step import Step
from dsh_budget.engine.worker import Shared, Worker
from dsh_budget.store.interface import Store
from dsh_budget.store.row import Row
from dsh_budget.wire.compression import TooLarge, decompress

# A session takes three to five times its last request's size in memory. One that is dropped is read again on return.
_MAX_REQUEST_BYTES = 36_000_000
_MAX_WORKERS = 200


class Engine:
    """Safe to call from several threads. A replay passes `replaying`: no command is answered, and nothing printed."""

    def __init__(self, store: Store, rules: Callable[[], Rulebook], replaying: bool = False) -> None:
        self.store = store
        self.notifier = Notifier(lambda: rules().rules.notify)
        self.alerts = Alerts(store.budgets, replaying, self.notifier)
        self._rules = rules
        self._identity = Identity(store.sessions, self._held)
        self._shared = Shared(store, self._identity, self.alerts, replaying)
        self._lock = threading.Lock()
        self._workers: OrderedDict[str, Worker] = OrderedDict()  # least recently used first
        self._attempts: Counter[str] = Counter()  # under way, by session

    def begin(self, incoming: Incoming) -> Answer | Forward | Hold:
        incoming = _decompressed(incoming)
        agent = agent_sending(incoming.headers, incoming.content or b"")
        session = agent.session_id(incoming.headers) or self._session_for(incoming, agent)
        with self._lock:
            if session not in self._workers:
                self._workers[session] = Worker(session, self._shared)
            self._workers.move_to_end(session)
            self._attempts[session] += 1
        result = None
        try:
            result = self._workers[session].begin(incoming, agent, self._rules())
            return result
        finally:
            if not isinstance(result, Forward):
                self._release(session)

    def checkpoint(self, ticket: Ticket) -> tuple[Step, Measure] | None:
        """None if the attempt has ended."""
        worker = self._workers.get(ticket.session)
        if worker is None:
            return None
        return worker.checkpoint(ticket)

    def finish(self, ticket: Ticket, outcome: Outcome) -> Row:
        try:
            return self._workers[ticket.session].finish(ticket, outcome)
        finally:
            self._release(ticket.session)

    def _session_for(self, incoming: Incoming, agent: Agent) -> str:
        day = self.store.budgets.open_day(incoming.time).name
        with suppress(Exception):  # the worker meets the same fault, and reports it
            return self._identity.session_for(incoming.api, incoming.content or b"", agent, day)
        return other_calls(day)

    def _held(self) -> dict[str, Held]:
        """Newest first."""
        with self._lock:
            return {name: worker.held for name, worker in reversed(self._workers.items())}

    def _release(self, session: str) -> None:
        with self._lock:
            self._attempts[session] -= 1
            if not self._attempts[session]:
                del self._attempts[session]
            held = sum(worker.held.size for worker in self._workers.values())
            for name, worker in list(self._workers.items())[:-1]:
                if held <= _MAX_REQUEST_BYTES and len(self._workers) <= _MAX_WORKERS:
                    break
                if name not in self._attempts:
                    held -= worker.held.size
                    if worker.let_go():
                        del self._workers[name]


def _decompressed(incoming: Incoming) -> Incoming:
    encoding = incoming.headers.get("content-encoding")
    if not (encoding and incoming.content):
        return incoming
    try:
        return replace(incoming, content=decompress(incoming.content, encoding, MAX_BODY_MB << 20))
    except TooLarge:
        return replace(incoming, content=None)
