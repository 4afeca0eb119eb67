"""The page's views: the CLI's reports, plus a session's rows as columns for the chart."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from dsh_budget.config.limits import budget_in_force, context_level
from dsh_budget.config.schema import Rules
from dsh_budget.errors import StoreError, UserError
from dsh_budget.reports import ab, audit, limits, usage
from dsh_budget.reports.converting import in_latest_currency
from dsh_budget.reports.evidence import from_ledger
from dsh_budget.reports.levers import Lever
from dsh_budget.reports.period import Period
from dsh_budget.reports.sessions import SessionRecord, families, family_record, session_record
from dsh_budget.reports.spend import Group
from dsh_budget.spending import advising
from dsh_budget.spending.books import Books, Sources
from dsh_budget.store.days import day_tally
from dsh_budget.store.interface import Store
from dsh_budget.store.row import Miss, Row
from dsh_budget.wire.prompt import PARTS

PAGE_SIZE = 50
_ADVISED = 25
_DEAREST = 10


@dataclass(frozen=True)
class Query:
    store: Store
    rules: Rules
    given: Mapping[str, str]
    sources: Sources
    may_read_text: bool

    def books(self, paths: list[Path], sessions: Collection[str] | None) -> Books:
        return Books(self.sources, paths, sessions)

    def number(self, key: str) -> int:
        text = self.given.get(key, "0")
        if not text.isdecimal() or len(text) > 15:
            raise UserError(f"{key} must be a whole number")
        return int(text)

    def session(self) -> str:
        return self.store.ledger.find_session(self.given.get("id"))


class Today(Struct):
    cost: float  # as charged to the limits, estimates included
    estimated_cost: float
    tokens: float
    currency: str


class SessionsView(Struct):
    sessions: list[SessionRecord]
    count: int
    page_size: int
    today: Today
    day_limit: limits.Value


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


class SessionView(SessionRecord, kw_only=True):
    context: Context | None
    chart: Chart
    count: int
    page_size: int
    rows: list[Row]


class ToolsView(Struct):
    tools: list[usage.ToolRecord]
    sources: list[usage.SourceRecord]
    skills: list[usage.SkillRecord]


class SpendView(Struct):
    first: date
    last: date
    total: Group
    days: list[Group]
    projects: list[Group]
    sessions: list[Group]
    gates_saved: float
    levers: list[Lever]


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


def spend(query: Query) -> SpendView:
    """No log is replayed for it, since that would slow the proxy down."""
    period = Period.asked(query.given.get("since", "30d"), query.given.get("until", ""), date.today())
    books = query.books([], None)
    found = books.spend(period)
    dearest = found.by("session")[:_DEAREST]
    if query.may_read_text:
        for group in dearest:
            group.title = books.titles.get(group.key, "")
    return SpendView(
        first=period.first,
        last=period.last,
        total=found.total(),
        days=found.by("day"),
        projects=found.by("project")[:_DEAREST],
        sessions=dearest,
        gates_saved=books.gates_saved(period),
        levers=books.levers(period, most_replays=0),
    )


def sessions(query: Query) -> SessionsView:
    found, count = query.store.ledger.latest_families(PAGE_SIZE, query.number("offset"))
    day_limit = next(each for each in _limits(query).settings if each.key == "perDayCost")
    currency = query.rules.currency
    if day_limit.value and day_limit.currency:
        currency = day_limit.currency
    records = list(map(family_record, families(found)))
    if query.may_read_text:
        titles = query.books([], {each.session for each in records}).titles
        for record in records:
            record.title = titles.get(record.session, "")
    return SessionsView(records, count, PAGE_SIZE, _today(query.store, currency), day_limit.value)


def _today(store: Store, currency: str) -> Today:
    day = store.budgets.day(datetime.now(UTC)).name
    names = [day_tally(unit, day) for unit in (currency, f"estimated {currency}", "tokens")]
    tallies = store.budgets.tallies(names)
    if tallies is None:
        raise StoreError("today's spending cannot be read; `dsh-budget doctor` says why")
    cost, estimated_cost, tokens = (tallies.spent[name] for name in names)
    return Today(cost, estimated_cost, tokens, currency)


def session(query: Query) -> SessionView:
    ledger = query.store.ledger
    name = query.session()
    found = ledger.summaries(name)
    if not found:
        raise UserError("no session yet")
    overview = found[0].overview
    record = session_record(overview)
    record.subagents = [session_record(each) for each in ledger.overviews(overview.root) if each.parent == name]
    rows = ledger.slices(name, _Slice)
    steps = [(number, row) for number, row in rows if row.kind == "step" and row.sent_tokens]
    offset = query.number("offset")
    return SessionView(
        context=next((_context(query, row) for _, row in reversed(steps)), None),
        chart=_chart([(number, row) for number, row in steps if row.status in ("ok", "aborted")]),
        count=len(rows),
        page_size=PAGE_SIZE,
        rows=list(filter(None, (ledger.row(number) for number, _ in rows[::-1][offset : offset + PAGE_SIZE]))),
        **asdict(record),
    )


def _context(query: Query, row: _Slice) -> Context:
    budget = budget_in_force(query.rules.budget, query.store.budgets.overrides())
    level = context_level(row.received_tokens, row.room, budget)
    thresholds = (budget.warn_threshold, budget.alert_threshold)
    return Context(row.received_tokens, row.sent_tokens, row.room, row.parts, *thresholds, level)


def _chart(steps: list[tuple[int, _Slice]]) -> Chart:
    return Chart(
        ids=[number for number, _ in steps],
        labels=[f"{row.turn}.{row.step}" for _, row in steps],
        parts={part: [row.parts[part] for _, row in steps] for part in PARTS},
        received=[row.received_tokens for _, row in steps],
        misses=[at for at, (_, row) in enumerate(steps) if row.cache_miss and row.cache_miss.tokens],
    )


def step(query: Query) -> Row:
    row = query.store.ledger.row(query.number("id"))
    if row is None:
        raise UserError(f"no row {query.number('id')}")
    return row


def tools(query: Query) -> ToolsView:
    found = list(from_ledger(query.store.ledger))
    records = usage.tools(found)
    return ToolsView(records, usage.by_source(records), usage.skills(found))


def session_audit(query: Query) -> audit.Audit | None:
    return next(advising.audits(from_ledger(query.store.ledger, query.session(), with_rows=True), query.books), None)


def budget(query: Query) -> dict[str, object]:
    """The report, with each key's value also at the top, where scripts look for it."""
    found = _limits(query)
    return {each.key: each.value for each in found.settings} | asdict(found)


def revision(query: Query) -> list[object]:
    """Changes whenever a view would, so that the page can poll cheaply."""
    return [query.store.ledger.last_id(), query.store.ledger.alerts(1), query.store.budgets.overrides()]


def _limits(query: Query) -> limits.LimitsReport:
    return limits.report(query.rules, query.store.budgets.overrides())


VIEWS: dict[str, Callable[[Query], object]] = {
    "revision": revision,
    "spend": spend,
    "sessions": sessions,
    "session": session,
    "step": step,
    "tools": tools,
    "skills": lambda query: usage.skills(from_ledger(query.store.ledger)),
    "ab": lambda query: ab.compare(families(in_latest_currency(query.store.ledger, query.rules))),
    "audit": session_audit,
    "sweep": lambda query: advising.sweep(from_ledger(query.store.ledger), query.books, _ADVISED),
    "alerts": lambda query: query.store.ledger.alerts(),
    "budget": budget,
    "overflow": budget,
}
