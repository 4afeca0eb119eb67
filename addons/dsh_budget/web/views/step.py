"""One row: why it cost what it did, and what the model saw."""

from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from dsh_budget.errors import UserError
from dsh_budget.phrases import SILENCE, Phrase, Problem
from dsh_budget.replay.recalling import Recall
from dsh_budget.replay.seen import Seen, seen_at
from dsh_budget.reports.growth import Growth, growth, step_before
from dsh_budget.reports.pricing import CostBy, split
from dsh_budget.reports.rows import describe_miss
from dsh_budget.store.interface import Store
from dsh_budget.store.row import PerMillion, Row
from dsh_budget.web.query import NoToken, Query
from dsh_budget.wire.reply import Usage


class Explained(Struct):
    row: Row
    growth: Growth | None
    cost_by: CostBy
    miss: Phrase


class Explanation(Explained):
    previous: int | None  # row ids, as is the next
    next: int | None
    title: str


def row_asked(query: Query) -> Row:
    row = _store(query).ledger.row(query.number("id"))
    if row is None or query.given.get("session", row.session) != row.session:
        raise UserError(Problem.NO_ROW(number=query.number("id")))
    return row


def explanation(query: Query) -> Explanation:
    row = row_asked(query)
    ledger = _store(query).ledger
    ids = ledger.ids(row.session)
    at = ids.index(row.id)
    found = explained(row, step_before(row, newest_first(ledger.row, ids[:at])))
    neighbours = (next(iter(ids[:at][-1:]), None), next(iter(ids[at + 1 :]), None))
    return Explanation(row, found.growth, found.cost_by, found.miss, *neighbours, query.title_of(row.session))


def text(query: Query) -> Seen:
    if not query.may_read_text:
        raise NoToken(Problem.NEEDS_TOKEN())
    row = row_asked(query)
    store = _store(query)
    ids = store.ledger.ids(row.session)
    before = step_before(row, newest_first(store.ledger.row, ids[: ids.index(row.id)]))
    path = None
    if log := query.books.log_of(row.session):
        path = Path(log.path)
    return seen_at(row, before, Recall(store, query.books.lineage(row.session)), path)


def explained(row: Row, before: Row | None) -> Explained:
    miss = SILENCE
    if row.cache_miss and row.cache_miss.tokens and row.billed:
        miss = describe_miss(row.cache_miss, row.currency, row.agent)
    return Explained(row, growth(row, before), cost_by(row.cost, row.usage, row.price), miss)


def cost_by(cost: float | None, usage: Usage | None, price: PerMillion | None) -> CostBy:
    if not (usage and price):
        return CostBy(cost or 0)
    return split(cost or 0, usage, price.hit / 1e6, price.output / 1e6)


def newest_first(read: Callable[[int], Row | None], ids: list[int]) -> Iterator[Row]:
    return filter(None, map(read, reversed(ids)))


def _store(query: Query) -> Store:
    if "session" in query.given:
        return query.store_of(query.given["session"])
    return query.store
