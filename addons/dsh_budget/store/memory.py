"""A store that keeps everything in this process, for replays. Only one thread may write to it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from dsh_budget.config.limits import Overrides
from dsh_budget.config.schema import Tail
from dsh_budget.gates.decision import Decision
from dsh_budget.store.days import Day, day_at
from dsh_budget.store.interface import Budgets, Files, Ledger, Sessions, Store
from dsh_budget.store.posting import Charge, LastProxy, Posting, Reservation, Tallies
from dsh_budget.store.row import Alert, Catalog, Row
from dsh_budget.store.state import Carryover, State, StoredSession
from dsh_budget.store.stops import Stop, with_stop
from dsh_budget.store.summary import Overview, Summary, add_into

T = TypeVar("T")


class MemoryStore(Store):
    def __init__(self, offload_folder: str) -> None:
        """Pointers name a real folder, so that they are as long as they would be. Nothing is written there."""
        self.place = "memory"
        self.sessions = _Sessions()
        self.files = _Files(offload_folder)
        self.ledger = _Ledger()
        self.budgets = _Budgets(self.ledger)


class _Sessions(Sessions):
    def __init__(self) -> None:
        self._stored: dict[str, StoredSession] = {}
        self._decisions: defaultdict[str, list[tuple[str, Decision]]] = defaultdict(list)
        self._carryovers: dict[str, Carryover] = {}
        self._tips: dict[bytes, str] = {}
        self._saves = 0

    def revision(self, session: str) -> str:
        if session not in self._stored:
            return ""
        return self._stored[session].revision

    def session(self, session: str) -> StoredSession | None:
        return self._stored.get(session)

    def decisions(self, session: str) -> list[tuple[str, Decision]]:
        return list(self._decisions[session])

    def carryover(self, session: str) -> Carryover | None:
        return self._carryovers.get(session)

    def ending_on(self, tips: list[bytes]) -> str:
        return next((self._tips[tip] for tip in reversed(tips) if tip in self._tips), "")

    def save(self, state: State, decisions: dict[str, Decision]) -> str:
        self._saves += 1
        self._stored[state.id] = StoredSession(str(self._saves), datetime.now().timestamp(), state)
        self._decisions[state.id] += decisions.items()
        self._tips[state.position.tip] = state.id
        return str(self._saves)

    def save_carryover(self, session: str, carryover: Carryover) -> None:
        self._carryovers[session] = carryover


class _Files(Files):
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._sizes: dict[str, int] = {}

    def folder(self, rules: Tail) -> str:
        return rules.dir or self._folder

    def add(self, contents: dict[str, bytes], rules: Tail) -> None:
        self.restore(contents)

    def restore(self, contents: dict[str, bytes]) -> None:
        self._sizes |= {file: len(content) for file, content in contents.items()}

    def size(self, file: str) -> int | None:
        return self._sizes.get(file)

    def disturbances(self, folder: str) -> int:
        return 0


class _Ledger(Ledger):
    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._by_session: defaultdict[str, list[Row]] = defaultdict(list)
        self._summaries: dict[str, Summary] = {}
        self._catalogs: dict[str, Catalog] = {}
        self.alert_history: list[Alert] = []

    def append(self, posting: Posting) -> None:
        row = replace(posting.row, id=len(self._rows) + 1)
        self._rows.append(row)
        self._by_session[row.session].append(row)
        self._summaries.setdefault(row.session, Summary.starting_with(row)).add(row)
        self._catalogs |= posting.catalogs

    def rows(self, session: str | None = None) -> Iterator[Row]:
        rows = self._rows
        if session is not None:
            rows = self._by_session.get(session, [])
        return iter(sorted(rows, key=lambda row: row.time))

    def rows_after(self, last_id: int) -> list[Row]:
        return self._rows[last_id:]

    def row(self, number: int) -> Row | None:
        return next(iter(self._rows[number - 1 : number]), None)

    def latest_rows(self, session: str | None, limit: int) -> list[Row]:
        return list(self.rows(session))[::-1][:limit]

    def ids(self, session: str) -> list[int]:
        return [row.id for row in self.rows(session)]

    def slices(self, session: str, shape: type[T]) -> list[tuple[int, T]]:
        return [(row.id, msgspec.convert(row, shape, from_attributes=True)) for row in self.rows(session)]

    def last_id(self) -> int:
        return len(self._rows)

    def sessions_starting(self, prefixes: tuple[str, ...]) -> list[str]:
        return [session for session in self._by_session if session.startswith(prefixes)]

    def overviews(self, root: str | None = None) -> list[Overview]:
        return [each.overview for each in self.summaries() if root in (None, each.overview.root)]

    def latest_families(self, limit: int, offset: int) -> tuple[list[Overview], int]:
        overviews = sorted(self.overviews(), key=lambda each: each.last, reverse=True)
        roots = list(dict.fromkeys(each.root for each in overviews))
        page = set(roots[offset : offset + limit])
        return [each for each in overviews if each.root in page], len(roots)

    def summaries(self, session: str | None = None) -> list[Summary]:
        return [summary for name, summary in self._summaries.items() if session in (None, name)]

    def catalogs(self) -> dict[str, Catalog]:
        return self._catalogs

    def alerts(self, limit: int = 200) -> list[Alert]:
        return self.alert_history[::-1][:limit]


class _Budgets(Budgets):
    def __init__(self, ledger: _Ledger) -> None:
        self._ledger = ledger
        self._overrides: Overrides = {}
        self._day: Day | None = None
        self._spent: Charge = {}
        self._under_way: dict[str, Charge] = {}
        self._stops: list[Stop] = []
        self._last_proxy: LastProxy | None = None

    def overrides(self) -> Overrides:
        return self._overrides

    def overrides_if_known(self) -> Overrides:
        return self._overrides

    def change_overrides(self, change: Callable[[Overrides], Overrides]) -> None:
        self._overrides = change(self._overrides)

    def day(self, moment: datetime) -> Day:
        return day_at(moment, self._day)

    def open_day(self, moment: datetime) -> Day:
        self._day = self.day(moment)
        return self._day

    def tallies(self, names: Iterable[str]) -> Tallies:
        return Tallies.of({name: self._spent.get(name, 0) for name in names}, self._under_way.values())

    def reserve(self, posting: Posting, caps: Charge) -> Reservation:
        self._under_way.pop(posting.attempt, None)
        tallies = self.tallies(caps)
        granted = tallies.have_room(posting.charge, caps)
        if granted:
            self._under_way[posting.attempt] = posting.charge
        return Reservation(granted, tallies)

    def settle(self, posting: Posting) -> None:
        self._under_way.pop(posting.attempt, None)
        add_into(self._spent, posting.charge)
        self._ledger.append(posting)

    def add_alert(self, alert: Alert) -> None:
        self._ledger.alert_history.append(alert)

    def stops(self) -> list[Stop]:
        return self._stops

    def note_stop(self, stop: Stop) -> None:
        self._stops = with_stop(self._stops, stop)

    def last_proxy(self) -> LastProxy | None:
        return self._last_proxy

    def note_proxy(self, proxy: LastProxy) -> None:
        self._last_proxy = proxy
