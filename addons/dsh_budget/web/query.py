"""One request to the API, and all that a view may read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dsh_budget.config.limits import budget_in_force
from dsh_budget.config.schema import Budget, Rules
from dsh_budget.errors import UserError
from dsh_budget.spending.books import Books, Sources
from dsh_budget.store.interface import Store
from dsh_budget.web.replayed import Replays
from dsh_budget.web.status import Status


class NoToken(UserError):
    pass


@dataclass(frozen=True)
class Query:
    store: Store
    status: Status
    given: Mapping[str, str]
    sources: Sources
    replays: Replays
    may_read_text: bool
    problems: list[str]  # with logs that could not be read

    @property
    def rules(self) -> Rules:
        return self.sources.rules

    @property
    def budget(self) -> Budget:
        return budget_in_force(self.status.budget or Budget(), self.store.budgets.overrides())

    @cached_property
    def books(self) -> Books:
        return self.open_books([], None)

    def open_books(self, paths: list[Path], sessions: Collection[str] | None) -> Books:
        return Books(self.sources, paths, sessions)

    def title_of(self, session: str) -> str:
        if not self.may_read_text:
            return ""
        return self.books.titles.get(session, "")

    def number(self, key: str) -> int:
        text = self.given.get(key, "0")
        if not text.isdecimal() or len(text) > 15:
            raise UserError(f"{key} must be a whole number")
        return int(text)

    def store_of(self, session: str) -> Store:
        """A session that went round the proxy gets its rows from a replay of its log, as any does on request."""
        wants_log = session not in self.books.overviews or self.given.get("from") == "log"
        if wants_log and (log := self.books.log_of(session)):
            return self.replays.store_of(log, self.rules)
        return self.store
