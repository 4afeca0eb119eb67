"""How much of each limit is used, when asked and when a call takes one near its end, and which calls are stopped."""

from datetime import datetime, timedelta
from typing import Any

import msgspec

from dsh_budget.config.limits import Limit
from dsh_budget.config.schema import Budget
from dsh_budget.engine.admission import Claim
from dsh_budget.engine.budget import Scope
from dsh_budget.engine.step import Caution
from dsh_budget.phrases import Notice
from dsh_budget.reports.balances import Balance
from dsh_budget.store.interface import Budgets, Ledger, Store
from dsh_budget.store.posting import Charge
from dsh_budget.store.stops import Stop

_NEARLY = 0.8
_STILL_HELD = timedelta(seconds=3)
_JUST_DENIED = timedelta(minutes=10)
_LATEST_ROWS = 5


def used_now(store: Store, limits: tuple[Limit, ...], now: datetime, session: str = "") -> dict[str, float]:
    """By key. A session's limits are those of the latest session, unless one is named."""
    scope = Scope("", "", store.budgets.day(now).name, "")
    if latest := store.sessions.session(session or store.ledger.find_session(None)):
        lead = store.sessions.session(latest.state.lead) or latest
        scope = Scope(latest.state.root, f"{lead.state.id} {lead.state.position.allowance}", scope.day, "")
    names = {limit.key: scope.tally(limit.key, limit.currency) for limit in limits}
    tallies = store.budgets.tallies(names.values())
    if tallies is None:
        return {}
    return {key: tallies.spent[name] for key, name in names.items()}


def stops_standing(store: Store, budget: Budget, now: datetime) -> list[Stop]:
    """A denial stands until its cause is lifted, its day ends or its session goes on; briefly, if others go on."""
    stops = store.budgets.stops()
    values = msgspec.to_builtins(budget)
    held = [each for each in stops if each.held and now - each.time < _STILL_HELD and not _has_room(each, values)]
    today = store.budgets.day(now).name
    denied = [each for each in stops if not each.held and each.time.astimezone().date() >= today]
    return held + [
        each
        for each in denied
        if not (_is_lifted(each, values) or _went_on(store.ledger, each.session, each.time))
        and (now - each.time < _JUST_DENIED or not _went_on(store.ledger, None, each.time))
    ]


def _has_room(stop: Stop, budget: dict[str, Any]) -> bool:
    return bool(stop.needs) and all(budget[key] >= needed for key, needed in stop.needs.items())


def _is_lifted(stop: Stop, budget: dict[str, Any]) -> bool:
    if not stop.needs:
        return False
    return budget["mode"] == "warn" or not any(0 < budget[key] < needed for key, needed in stop.needs.items())


def _went_on(ledger: Ledger, session: str | None, since: datetime) -> bool:
    rows = ledger.latest_rows(session, _LATEST_ROWS)
    return any(row.kind == "step" and row.forwarded and row.time > since for row in rows)


def nearly_used(budgets: Budgets, claim: Claim, charge: Charge) -> dict[str, Caution]:
    """The warnings that this charge brings on, each under the tally that marks it as given, for every proxy."""
    marks = {name: f"warned {name} {amount}" for name, amount in claim.caps.items()}
    tallies = marks and charge and budgets.tallies([*marks, *marks.values()])
    if not tallies:
        return {}
    due = {}
    for limit, (name, mark) in zip(claim.in_force.limits, marks.items(), strict=True):
        balance = Balance(limit, tallies.spent[name] + charge.get(name, 0))
        if balance.spent >= _NEARLY * limit.amount and not tallies.spent[mark]:
            share = balance.spent / limit.amount
            text = Notice.NEARLY(
                key=limit.key, share=share, spent=balance.show(balance.spent), limit=balance.show(limit.amount)
            )
            due[mark] = Caution("nearing", text, occasion=mark)
    return due
