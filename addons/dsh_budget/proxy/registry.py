"""The sessions that are in memory."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

from dsh_budget.core.account import Account
from dsh_budget.core.request import History
from dsh_budget.core.session import Session
from dsh_budget.core.state import Decision, State
from dsh_budget.errors import StoreError
from dsh_budget.store.decisions import DecisionStore

# A session takes several times its last request's size in memory. One that is dropped is folded again when it returns.
_MAX_REQUEST_BYTES = 12_000_000
_MAX_SESSIONS = 200


@dataclass(eq=False)
class Live:
    id: str
    lock: threading.RLock = field(default_factory=threading.RLock)
    history: History = field(default_factory=History)
    session: Session | None = None
    account: Account = field(default_factory=Account)
    revision: str = ""
    unsaved: bool = False
    file_sizes: dict[str, int] = field(default_factory=dict)
    measure_last: Callable[[], None] | None = None  # has to run before the next plan, which changes the view
    request_bytes: int = 0
    users: int = 0
    context_level: float = 0
    cache_is_cold: bool = False


class Registry:
    def __init__(self, store: DecisionStore) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._live: OrderedDict[str, Live] = OrderedDict()

    def acquire(self, session_id: str) -> Live:
        with self._lock:
            live = self._live.get(session_id) or self._live.setdefault(session_id, Live(session_id))
            self._live.move_to_end(session_id)
            live.users += 1
            return live

    def release(self, live: Live) -> None:
        with self._lock:
            live.users -= 1
            held = sum(each.request_bytes for each in self._live.values())
            for each in list(self._live.values())[:-1]:
                if held <= _MAX_REQUEST_BYTES and len(self._live) <= _MAX_SESSIONS:
                    break
                if not each.users:
                    held -= each.request_bytes
                    if each.unsaved and each.session:  # its decisions exist nowhere else; drop only the bulk
                        each.history, each.request_bytes = History(), 0
                        each.account = Account(each.account.carryover)
                        each.session.forget_view()
                    else:
                        del self._live[each.id]

    def newest_first(self) -> list[Live]:
        with self._lock:
            return list(reversed(self._live.values()))

    def refresh(self, live: Live) -> None:
        """Load the session if we do not hold it, or if another proxy has served it since we did."""
        try:
            revision = self._store.revision(live.id)
            if not revision and live.session:  # the store may have been lost under us
                live.session.unsaved = dict(live.session.decisions)
            if revision in ("", live.revision) or not (stored := self._store.session(live.id)):
                return
            unsaved = live.session.unsaved if live.session else {}
            session = Session(stored.state, self._store.decisions(live.id) | unsaved)
            session.unsaved = unsaved
            live.account = Account(self._store.carryover(live.id))
            live.session, live.revision = session, stored.revision
        except StoreError:
            if live.session is None and self._store.database.path.exists():
                raise

    def state(self, session_id: str) -> State | None:
        held = self._live.get(session_id)
        if held and held.session:
            return held.session.state
        stored = self._store.session(session_id)
        return stored.state if stored else None

    def decisions(self, session_id: str) -> dict[str, Decision]:
        held = self._live.get(session_id)
        return self._store.decisions(session_id) | (dict(held.session.unsaved) if held and held.session else {})
