"""The limits, and where spending stands against them."""

from datetime import UTC, date, datetime

from msgspec import Struct
from msgspec.structs import asdict

from dsh_budget.engine.standing import stops_standing, used_now
from dsh_budget.errors import StoreError
from dsh_budget.reports import limits
from dsh_budget.store.days import day_tally
from dsh_budget.store.stops import Stop
from dsh_budget.web.query import Query
from dsh_budget.web.status import Status


class Today(Struct):
    day: date
    cost: float  # as charged to the limits, estimates included
    estimated_cost: float
    tokens: float
    unpriced_calls: int
    currency: str


class Standing(Struct):
    """The page asks for this every two seconds, so it is cheap."""

    status: Status
    has_token: bool
    settings: list[limits.Setting]
    today: Today
    stops: list[Stop]
    revision: str  # changes with each new row or alert


def standing(query: Query) -> Standing:
    store = query.store
    now = datetime.now(UTC)
    found = report(query)
    stops = stops_standing(store, query.budget, now)
    session = query.given.get("session") or next((each.session for each in stops), "")
    used = used_now(store, limits.limits_of(found), now, session)
    alerted = [each.time.timestamp() for each in store.ledger.alerts(1)]
    return Standing(
        status=query.status,
        has_token=query.may_read_text,
        settings=limits.with_use(found, used).settings,
        today=today(query),
        stops=stops,
        revision=f"{store.ledger.last_id()} {alerted}",
    )


def budget(query: Query) -> dict[str, object]:
    """The report, with each key's value also at the top, where scripts look for it."""
    found = report(query)
    return {each.key: each.value for each in found.settings} | asdict(found)


def report(query: Query) -> limits.LimitsReport:
    status = query.status
    return limits.over(status.budget, status.currency, status.enabled, query.store.budgets.overrides())


def today(query: Query) -> Today:
    """In the currency of the daily limit."""
    budgets = query.store.budgets
    day_limit = next(each for each in report(query).settings if each.key == "perDayCost")
    currency = query.status.currency
    if day_limit.value and day_limit.currency:
        currency = day_limit.currency
    day = budgets.day(datetime.now(UTC)).name
    names = [day_tally(unit, day) for unit in (currency, f"estimated {currency}", "tokens", f"unpriced {currency}")]
    tallies = budgets.tallies(names)
    if tallies is None:
        raise StoreError("today's spending cannot be read; `dsh-budget doctor` says why")
    cost, estimated_cost, tokens, unpriced = (tallies.spent[name] for name in names)
    return Today(day, cost, estimated_cost, tokens, int(unpriced), currency)
