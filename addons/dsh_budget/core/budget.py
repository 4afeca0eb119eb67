"""Budgets: what an attempt is charged to, and the words for one that does not fit."""

from dataclasses import dataclass
from datetime import date
from typing import get_args

from dsh_budget import formatting
from dsh_budget.config.limits import Limit
from dsh_budget.config.prices import dearest_price, price_at, web_tool_fee
from dsh_budget.config.schema import Budget, Currency, Rules
from dsh_budget.core.reply import Usage
from dsh_budget.core.row import Row

Charge = dict[str, float]  # amounts by tally

# Without these calls DSH could neither name a session nor shrink it, so this many in a row may pass a limit.
EXEMPT_CALLS = {"title": 1, "compaction": 2}
UNREADABLE = (
    "dsh-budget stopped this step: it cannot read its limits or the spending so far, so it cannot tell whether the "
    "step fits. `dsh-budget doctor` says why."
)

_DSH_MAX_TOKENS = 256_000
_DSH_RESERVE = 65_536
_CRITICAL = 0.95


@dataclass(frozen=True)
class Scope:
    """Where an attempt's spending counts. A subagent's counts to its root session and that session's turn."""

    root: str
    turn: str
    day: date
    family: str  # whose exempt calls it uses: the root, or all clients that send no session id

    def tally(self, key: str, currency: Currency | None) -> str:
        return {
            "perTurn": f"turn {self.turn}",
            "perSession": f"tokens session {self.root}",
            "perSessionCost": f"{currency} session {self.root}",
            "perDayCost": day_tally(f"{currency}", self.day),
        }[key]

    @property
    def steps_tally(self) -> str:
        return f"steps {self.family}"

    def exempt_tally(self, kind: str, steps: float) -> str:
        """A step that fits starts the count afresh."""
        return f"exempt {kind} {self.family} {steps:.0f}"


def day_tally(unit: str, day: date) -> str:
    return f"{unit} day {day}"


def charge_for(row: Row, scope: Scope, rules: Rules, by_the_call: bool) -> Charge:
    """What was reported and what was estimated. In every currency, so that changing it does not reset a limit."""
    if not row.billed:
        return {}
    reported, estimated = row.usage or Usage(), row.estimated_usage or Usage()
    tallies = (scope.tally("perTurn", None), scope.tally("perSession", None), day_tally("tokens", scope.day))
    charge: Charge = dict.fromkeys(tallies, reported.total + estimated.total)
    for currency in get_args(Currency):
        known, guessed = (web_tool_fee(rules, currency), 0) if by_the_call else _costs(row, rules, currency)
        charge[scope.tally("perSessionCost", currency)] = known + guessed
        charge[scope.tally("perDayCost", currency)] = known + guessed
        if guessed:
            charge[day_tally(f"estimated {currency}", scope.day)] = guessed
    if row.kind == "step":
        charge[scope.steps_tally] = 1
    return charge


def _costs(row: Row, rules: Rules, currency: Currency) -> tuple[float, float]:
    """The part that follows from the provider's figures, and the part that is our estimate."""
    listed = price_at(rules, row.model, row.time.timestamp(), currency)
    price = listed
    if not row.model:  # naming no model must not make a call free
        price = dearest_price(rules, row.time.timestamp(), currency)
    if price is None:
        return 0, 0
    reported, estimated = (
        price.cost(usage.prompt, usage.cache_read, usage.output) if usage else 0
        for usage in (row.usage, row.estimated_usage)
    )
    if listed is None:
        return 0, reported + estimated
    return reported, estimated


@dataclass(frozen=True)
class Balance:
    """One limit, and what stands against it."""

    limit: Limit
    spent: float
    reserved: float  # by other calls that are under way
    asked: float

    @property
    def over(self) -> bool:
        return self.spent + self.reserved + self.asked > self.limit.amount

    def show(self, amount: float) -> str:
        if self.limit.currency:
            return formatting.money(amount, self.limit.currency)
        return f"{amount:,.0f} tokens"

    def __str__(self) -> str:
        text = f"{self.limit.key} is {self.show(self.limit.amount)}; {self.show(self.spent)} used so far"
        if self.reserved:
            text += f", {self.show(self.reserved)} reserved by calls under way"
        return f"{text}, and this step needs {self.show(self.asked)} more"


# DSH sorts errors by their wording. These stay clear of its phrases for a spent quota and a full context, which would
# hide our message or start a compaction.
def denial(balance: Balance) -> str:
    key = balance.limit.key
    uncached = " if the cache misses" if balance.limit.currency else ""
    elsewhere = "" if balance.limit.overridden else f", or set budget.{key} in the rules file"
    return (
        f"dsh-budget stopped this step: {balance}{uncached}. To go on, run `dsh-budget limit {key}=N` "
        f"(0 is no limit){elsewhere}. No restart is needed."
    )


def unpriced_denial(model: str, currency: str) -> str:
    return (
        f"dsh-budget stopped this step: a money limit is set, but {model!r} has no {currency} price. Add one under "
        f"`models:` in the rules file, or run `dsh-budget limit perSessionCost=0 perDayCost=0`. No restart is needed."
    )


def context_room(window: int, max_tokens: int) -> int:
    """The prompt size at which DSH starts to compact."""
    before_output = window - (max_tokens or _DSH_MAX_TOKENS) - _DSH_RESERVE
    return min(int(window * 0.8), before_output if before_output > 0 else window)


def context_level(tokens: int, room: int, budget: Budget) -> float:
    """The highest threshold passed; 0 for none."""
    return max(
        (level for level in (budget.warn_threshold, budget.alert_threshold, _CRITICAL) if tokens >= level * room > 0),
        default=0,
    )
