"""How much of each limit is used: when asked, and when a call takes one near its end."""

from datetime import datetime

from dsh_budget.config.limits import Limit
from dsh_budget.engine.admission import Claim
from dsh_budget.engine.budget import Scope
from dsh_budget.engine.step import Caution
from dsh_budget.phrases import Notice
from dsh_budget.reports.balances import Balance
from dsh_budget.store.interface import Budgets, Store
from dsh_budget.store.posting import Charge

_NEARLY = 0.8


def used_now(store: Store, limits: tuple[Limit, ...], now: datetime) -> dict[str, float]:
    """By key. For a session's limits, the latest session's."""
    scope = Scope("", "", store.budgets.day(now).name, "")
    if latest := store.sessions.session(store.ledger.find_session(None)):
        lead = store.sessions.session(latest.state.lead) or latest
        scope = Scope(latest.state.root, f"{lead.state.id} {lead.state.position.allowance}", scope.day, "")
    names = {limit.key: scope.tally(limit.key, limit.currency) for limit in limits}
    tallies = store.budgets.tallies(names.values())
    if tallies is None:
        return {}
    return {key: tallies.spent[name] for key, name in names.items()}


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
