"""What the user is told before a trial runs or spends anything."""

import time
from collections.abc import Iterable
from datetime import date
from statistics import fmean, median

from dsh_budget import formatting as show
from dsh_budget.config.schema import Rules
from dsh_budget.counting.prices import at_peak, dearest_price
from dsh_budget.reports.sessions import families
from dsh_budget.store.interface import Ledger
from dsh_budget.trial.arms import ReadyArm
from dsh_budget.trial.results import Result
from dsh_budget.trial.tasks import Task

_PUBLISHED_DOLLARS = (0.12, 0.54)  # the mean of six published sessions, on Flash and on Pro


def commands(tasks: list[Task], arms: list[ReadyArm]) -> str:
    lines = ["These run outside DSH's sandbox, the checks on code that the model wrote:"]
    lines += _listed("set-up", (task.setup for task in tasks))
    lines += _listed("check", (task.check for task in tasks))
    lines += _listed("MCP server", (server for arm in arms for server in arm.servers)) or ["  no MCP server"]
    return "\n".join(lines)


def worst_case(cap: float, spent: float, jobs: int, arms: list[ReadyArm], rules: Rules) -> str:
    currency = rules.currency
    text = f"the cap is {show.exact_money(cap, currency)}"
    if spent:
        text += f", of which {show.money(spent, currency)} is spent"
    if price := dearest_price(at_peak(rules, date.today()), time.time(), currency):
        reply = max(arm.max_output for arm in arms) * price.output
        worst = show.money(cap + jobs * reply, currency)
        text += f". Output under way can pass it: at worst {worst} in all, and {show.money(reply, currency)} more"
        text += " for each subagent then at work"
    return text


def estimate(runs: int, earlier: list[Result], ledger: Ledger, currency: str) -> str:
    costs = [each.cost.get(currency, 0) for each in earlier if each.outcome != "lost"]
    if any(costs):
        return f"about {show.money(runs * fmean(costs), currency)}, going by this trial's runs so far"
    recent = families(ledger.latest_families(50, 0)[0])
    if costs := list(filter(None, (each.totals.cost.get(currency) for each in recent if each.totals.steps))):
        return f"about {show.money(runs * median(costs), currency)}, going by your recent sessions"
    flash, pro = (show.money(runs * each, "USD") for each in _PUBLISHED_DOLLARS)
    return f"about {flash} on Flash or {pro} on Pro, going by six published sessions"


def _listed(kind: str, items: Iterable[str | None]) -> list[str]:
    return [f"  {kind}: {each.strip()}" for each in dict.fromkeys(items) if each]
