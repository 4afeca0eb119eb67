"""One session: what it and its subagents cost, and its steps as columns for the charts."""

from functools import cache

from msgspec import Struct
from msgspec.structs import asdict

from dsh_budget.config.limits import context_level
from dsh_budget.errors import UserError
from dsh_budget.phrases import Problem
from dsh_budget.reports.growth import step_before
from dsh_budget.reports.sessions import SessionRecord, session_record
from dsh_budget.spending.listing import Listed, tree
from dsh_budget.store.interface import Ledger
from dsh_budget.store.row import Miss, PerMillion, Row
from dsh_budget.store.summary import Overview
from dsh_budget.web.query import Query
from dsh_budget.web.views.spend import PAGE_SIZE
from dsh_budget.web.views.step import Explained, cost_by, explained, newest_first
from dsh_budget.wire.prompt import PARTS
from dsh_budget.wire.reply import Usage

_MOST_LISTED = 3 * PAGE_SIZE  # so that a list which opens on the latest page can grow without moving


class Context(Struct):
    received_tokens: int
    sent_tokens: int
    room: int
    parts: dict[str, int]
    warn: float
    alert: float
    level: float


class Chart(Struct):
    ids: list[int]
    labels: list[str]
    parts: dict[str, list[int]]
    received: list[int]
    misses: list[int]
    costs: dict[str, list[float]]


class Requests(Struct):
    """Oldest first."""

    start: int
    listed: list[Explained]


class SessionView(SessionRecord, kw_only=True):
    """The fields of the record are of its own rows."""

    whole: Listed
    members: list[Listed]
    from_log: bool
    context: Context | None
    chart: Chart
    count: int
    page_size: int
    rows: list[Row]
    requests: Requests


class _Slice(Struct):
    turn: int
    step: int
    kind: str
    status: str
    received_tokens: int
    sent_tokens: int
    parts: dict[str, int]
    room: int
    cache_miss: Miss | None
    usage: Usage | None
    cost: float | None
    price: PerMillion | None
    estimated_cost: float | None = None
    forwarded: bool = True


def session(query: Query) -> SessionView:
    books = query.books
    name = query.given.get("id", "")
    found = tree(books, name)
    if found is None and query.store.sessions.revision(name):
        raise UserError(Problem.NO_CALL_YET())
    found = found or tree(books, query.store.ledger.find_session(name))
    if found is None:
        raise UserError("no session yet")
    name = found.whole.session
    for each in (found.whole, *found.members):
        each.title = query.title_of(each.session)
    store = query.store_of(name)
    ledger = store.ledger
    nothing = Overview(name, found.whole.last, found.whole.last, currency=query.rules.currency)
    record = session_record(next((each.overview for each in ledger.summaries(name)), nothing))
    below = (each.session for each in found.members if each.session != name)
    record.subagents = [session_record(books.overviews[each]) for each in below if each in books.overviews]
    rows = ledger.slices(name, _Slice)
    ids = [number for number, _ in rows]
    steps = [(number, row) for number, row in rows if row.kind == "step" and row.sent_tokens]
    start = max(0, len(ids) - PAGE_SIZE)
    if "start" in query.given:
        start = query.number("start")
    return SessionView(
        whole=found.whole,
        members=found.members,
        from_log=store is not query.store,
        context=next((_context(query, row) for _, row in reversed(steps)), None),
        chart=_chart([(number, row) for number, row in steps if _reached_the_model(row)]),
        count=len(rows),
        page_size=PAGE_SIZE,
        rows=list(filter(None, map(ledger.row, ids[::-1][query.number("offset") :][:PAGE_SIZE]))),
        requests=_requests(ledger, ids, start, PAGE_SIZE if "paged" in query.given else _MOST_LISTED),
        **asdict(record),
    )


def _reached_the_model(row: _Slice) -> bool:
    return row.forwarded and bool(row.status in ("ok", "aborted") or row.usage or row.estimated_cost)


def _requests(ledger: Ledger, ids: list[int], start: int, most: int) -> Requests:
    read = cache(ledger.row)  # each row looks back over those before it
    listed = []
    for at, number in enumerate(ids[start : start + most], start):
        if row := read(number):
            listed.append(explained(row, step_before(row, newest_first(read, ids[:at]))))
    return Requests(start, listed)


def _context(query: Query, row: _Slice) -> Context:
    budget = query.budget
    level = context_level(row.received_tokens, row.room, budget)
    thresholds = (budget.warn_threshold, budget.alert_threshold)
    return Context(row.received_tokens, row.sent_tokens, row.room, row.parts, *thresholds, level)


def _chart(steps: list[tuple[int, _Slice]]) -> Chart:
    costs = [cost_by(row.cost, row.usage, row.price) for _, row in steps]
    return Chart(
        ids=[number for number, _ in steps],
        labels=[f"{row.turn}.{row.step}" for _, row in steps],
        parts={part: [row.parts[part] for _, row in steps] for part in PARTS},
        received=[row.received_tokens for _, row in steps],
        misses=[at for at, (_, row) in enumerate(steps) if row.cache_miss and row.cache_miss.tokens],
        costs={
            "cached": [each.cached for each in costs],
            "uncached": [each.uncached for each in costs],
            "output": [each.output for each in costs],
            "estimated": [row.estimated_cost or 0 for _, row in steps],
        },
    )
