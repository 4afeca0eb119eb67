"""The store, in four parts. Any method may raise StoreError unless it says otherwise.

Nothing here assumes one machine, except that offloaded files must be where the agent can read them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from dsh_budget.config.limits import Overrides
from dsh_budget.config.schema import Tail
from dsh_budget.errors import UserError
from dsh_budget.gates.decision import Decision
from dsh_budget.phrases import Problem
from dsh_budget.store.days import Day
from dsh_budget.store.posting import Charge, LastProxy, Posting, Reservation, Tallies
from dsh_budget.store.row import Alert, Catalog, Row
from dsh_budget.store.state import Carryover, State, StoredSession
from dsh_budget.store.stops import Stop
from dsh_budget.store.summary import Overview, Summary

T = TypeVar("T")

DAY_SECONDS = 86_400


class Sessions(ABC):
    """Each session's state and decisions. Apart from the ledger, because replacement text comes from the prompt."""

    @abstractmethod
    def revision(self, session: str) -> str:
        """Empty if the session is not stored."""

    @abstractmethod
    def session(self, session: str) -> StoredSession | None: ...

    @abstractmethod
    def decisions(self, session: str) -> list[tuple[str, Decision]]:
        """Every decision ever made, oldest first. For each key the last one holds."""

    @abstractmethod
    def carryover(self, session: str) -> Carryover | None: ...

    @abstractmethod
    def ending_on(self, tips: list[bytes]) -> str:
        """The session that sent the longest of these histories, given shortest first, as a whole request."""

    @abstractmethod
    def save(self, state: State, decisions: dict[str, Decision]) -> str:
        """Replaces the state and appends the decisions, both or neither. Returns the new revision."""

    @abstractmethod
    def save_carryover(self, session: str, carryover: Carryover) -> None: ...


class Files(ABC):
    """Offloaded results. Writing raises OSError."""

    @abstractmethod
    def folder(self, rules: Tail) -> str: ...

    @abstractmethod
    def add(self, contents: dict[str, bytes], rules: Tail) -> None:
        """New files, within the folder's size cap."""

    @abstractmethod
    def restore(self, contents: dict[str, bytes]) -> None:
        """Files that pointers already name, whatever the cap."""

    @abstractmethod
    def size(self, file: str) -> int | None: ...

    @abstractmethod
    def disturbances(self, folder: str) -> int:
        """Grows whenever a file may have left the folder."""


class Budgets(ABC):
    """The limits, the spending that they count, and the writing of rows, which must never part from it."""

    @abstractmethod
    def overrides(self) -> Overrides: ...

    @abstractmethod
    def overrides_if_known(self) -> Overrides | None:
        """Never raises: falls back on the last that were seen, or None."""

    @abstractmethod
    def change_overrides(self, change: Callable[[Overrides], Overrides]) -> None: ...

    @abstractmethod
    def day(self, moment: datetime) -> Day: ...

    @abstractmethod
    def open_day(self, moment: datetime) -> Day:
        """The same, fixed for every proxy. Never raises."""

    @abstractmethod
    def tallies(self, names: Iterable[str]) -> Tallies | None:
        """Over every proxy. Never raises: None if they cannot be read."""

    @abstractmethod
    def reserve(self, posting: Posting, caps: Charge) -> Reservation:
        """Put an attempt on record if its charge keeps each tally within its cap, atomically. Never raises."""

    @abstractmethod
    def settle(self, posting: Posting) -> None:
        """Turn the attempt's reservation, if any, into its one row and its charge. Never raises."""

    @abstractmethod
    def add_alert(self, alert: Alert) -> None:
        """Never raises."""

    @abstractmethod
    def stops(self) -> list[Stop]:
        """Newest first, whether or not they still stand."""

    @abstractmethod
    def note_stop(self, stop: Stop) -> None:
        """Never raises."""

    @abstractmethod
    def last_proxy(self) -> LastProxy | None: ...

    @abstractmethod
    def note_proxy(self, proxy: LastProxy) -> None:
        """Also gives its currency to any limit that was set without one."""


class Ledger(ABC):
    """Reading rows, and what is summed from them."""

    @abstractmethod
    def rows(self, session: str | None = None) -> Iterator[Row]:
        """In time order."""

    @abstractmethod
    def rows_after(self, last_id: int) -> list[Row]: ...

    @abstractmethod
    def row(self, number: int) -> Row | None: ...

    @abstractmethod
    def latest_rows(self, session: str | None, limit: int) -> list[Row]:
        """Newest first."""

    @abstractmethod
    def ids(self, session: str) -> list[int]:
        """In time order."""

    @abstractmethod
    def slices(self, session: str, shape: type[T]) -> list[tuple[int, T]]:
        """Ids and a few fields of each of a session's rows, which is quicker than whole rows."""

    @abstractmethod
    def last_id(self) -> int: ...

    @abstractmethod
    def sessions_starting(self, prefixes: tuple[str, ...]) -> list[str]: ...

    @abstractmethod
    def overviews(self, root: str | None = None) -> list[Overview]: ...

    @abstractmethod
    def latest_families(self, limit: int, offset: int) -> tuple[list[Overview], int]:
        """The sessions of a page of roots, newest first, and how many roots there are."""

    @abstractmethod
    def summaries(self, session: str | None = None) -> list[Summary]: ...

    @abstractmethod
    def catalogs(self) -> dict[str, Catalog]: ...

    @abstractmethod
    def alerts(self, limit: int = 200) -> list[Alert]:
        """Newest first."""

    def find_session(self, name: str | None) -> str:
        """The session that an id, or the start of one, names; by default the latest."""
        if not name:
            return next((row.session for row in self.latest_rows(None, 1)), "")
        matches = self.sessions_starting((name, f"session-{name}"))
        if name in matches:
            return name
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise UserError(f"{len(matches)} sessions start with {name!r}; `dsh-budget sessions` lists them")
        raise UserError(Problem.NO_SESSION(name=repr(name)))


@dataclass(frozen=True)
class Pruned:
    sessions: int = 0
    rows: int = 0
    files: int = 0
    bytes_left: int = 0


class Store(ABC):
    place: str  # for people
    sessions: Sessions
    files: Files
    budgets: Budgets
    ledger: Ledger

    def keep_house(self, rules: Tail) -> None:  # noqa: B027 (a store may need none)
        """Called about once a second while a proxy runs. Never raises."""

    def close(self) -> None:  # noqa: B027
        """Never raises."""
