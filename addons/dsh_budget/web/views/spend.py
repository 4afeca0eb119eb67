"""The bill, and the lists of sessions."""

from collections.abc import Callable
from datetime import date
from typing import Any

from msgspec import Struct

from dsh_budget import formatting as show
from dsh_budget.config.checking import suggest
from dsh_budget.errors import UserError
from dsh_budget.reports.levers import Lever
from dsh_budget.reports.limits import Value
from dsh_budget.reports.period import Period
from dsh_budget.reports.sessions import SessionRecord, families, family_record, has_words
from dsh_budget.reports.spend import Group
from dsh_budget.spending.listing import Listed, roots
from dsh_budget.web.query import Query
from dsh_budget.web.views import limits

PAGE_SIZE = 50
_DEAREST = 10
_ORDERS: dict[str, Callable[[Listed], Any]] = {
    "last": lambda each: each.last,
    "cost": lambda each: each.spent.cost + each.spent.estimated_cost,
    "steps": lambda each: each.spent.steps,
    "saved": lambda each: each.saved_cost,
    "title": lambda each: (each.title or show.short_id(each.session)).casefold(),
    "project": lambda each: show.project_name(each.workspace).casefold(),
}


class SpendView(Struct):
    first: date
    last: date
    total: Group
    today: Group
    days: list[Group]
    projects: list[Group]
    sessions: list[Group]
    gates_saved: float
    levers: list[Lever]
    not_replayed: int  # logs that the levers on trimming leave out
    has_any: bool  # in any period
    problems: list[str]


class Listing(Struct):
    sessions: list[Listed]
    count: int
    page_size: int


class SessionsView(Struct):
    sessions: list[SessionRecord]
    count: int
    page_size: int
    today: limits.Today
    day_limit: Value


def spend(query: Query) -> SpendView:
    """No log is replayed for it, since that would slow the proxy down."""
    today = date.today()
    period = Period.asked(query.given.get("since", "30d"), query.given.get("until", ""), today)
    books = query.books
    found = books.spend(period)
    dearest = found.by("session")[:_DEAREST]
    if query.may_read_text:
        for group in dearest:
            group.title = query.title_of(group.key)
    levers = books.levers(period, most_replays=0)
    return SpendView(
        first=period.first,
        last=period.last,
        total=found.total(),
        today=books.spend(Period(today, today)).total(),
        days=found.by("day"),
        projects=found.by("project")[:_DEAREST],
        sessions=dearest,
        gates_saved=books.gates_saved(period),
        levers=levers,
        not_replayed=books.not_replayed,
        has_any=bool(books.overviews) or any(bill.parcels for bill in books.bills),
        problems=query.problems,
    )


def listing(query: Query) -> Listing:
    """Without the token no title is searched either, or its words could be guessed one by one."""
    order = query.given.get("sort", "-last")
    name = order.removeprefix("-")
    if name not in _ORDERS:
        raise UserError(f"sort: {suggest(name, _ORDERS)}")
    found = roots(query.books)
    for each in found:
        each.title = query.title_of(each.session)
    words = [query.given.get("words", "")]
    found = [each for each in found if has_words(words, each.title, each.workspace, each.session)]
    found.sort(key=_ORDERS[name], reverse=order != name)
    return Listing(found[query.number("offset") :][:PAGE_SIZE], len(found), PAGE_SIZE)


def sessions(query: Query) -> SessionsView:
    """As the command of that name: the ledger's alone."""
    found, count = query.store.ledger.latest_families(PAGE_SIZE, query.number("offset"))
    records = list(map(family_record, families(found)))
    if query.may_read_text:
        for record in records:
            record.title = query.title_of(record.session)
    return SessionsView(records, count, PAGE_SIZE, limits.today(query), limits.report(query).value("perDayCost"))
