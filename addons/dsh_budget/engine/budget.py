"""What an attempt is charged, and to which tallies."""

from dataclasses import dataclass
from datetime import date
from typing import get_args

from dsh_budget.config.limits import CAP, MONEY_LIMITS, Limit
from dsh_budget.config.schema import Currency, Rules
from dsh_budget.counting.prices import dearest_price, price_at, web_tool_fee
from dsh_budget.store.days import day_tally, month_tally
from dsh_budget.store.posting import Charge
from dsh_budget.store.row import Row
from dsh_budget.wire.reply import Usage

_CURRENCIES: tuple[Currency, ...] = get_args(Currency)


@dataclass(frozen=True)
class Scope:
    """Where an attempt's spending counts. A subagent's counts to its root session and that session's turn."""

    root: str
    turn: str
    day: date
    family: str  # whose exempt calls it uses: the root, or all clients that send no session id
    by_the_call: bool = False
    certain: bool = True  # false if the session could not be read, so that root and turn are guesses
    command: str = ""  # the name of its cap, if it has one

    def tally(self, key: str, currency: Currency | None = None) -> str:
        if key == "perTurn":
            return f"turn {self.turn}"
        if key == CAP:
            return f"{currency} command {self.command}"
        if key == "perDayCost":
            return day_tally(str(currency), self.day)
        if key == "perMonthCost":
            return month_tally(str(currency), self.day)
        return f"{currency or 'tokens'} session {self.root}"

    def caps(self, limits: tuple[Limit, ...]) -> Charge:
        return {self.tally(limit.key, limit.currency): limit.amount for limit in limits}

    @property
    def steps_tally(self) -> str:
        return f"steps {self.family}"

    def exempt_tally(self, kind: str, steps: float) -> str:
        """A step that fits starts the count afresh."""
        return f"exempt {kind} {self.family} {steps:.0f}"


def charge_for(row: Row, scope: Scope, rules: Rules) -> Charge:
    """What was reported and what was estimated. In every currency, so that changing it does not reset a limit."""
    if not row.billed:
        return {}
    reported = row.usage or Usage()
    estimated = row.estimated_usage or Usage()
    tallies = (scope.tally("perTurn"), scope.tally("perSession"), day_tally("tokens", scope.day))
    charge: Charge = dict.fromkeys(tallies, reported.total + estimated.total)
    for currency in _CURRENCIES * rules.is_billed(row.provider):
        costs = _costs(row, scope, rules, currency)
        known, guessed = costs or (0, 0)
        if costs is None:
            charge[day_tally(f"unpriced {currency}", scope.day)] = 1
        for key in MONEY_LIMITS:
            charge[scope.tally(key, currency)] = known + guessed
        if scope.command:
            charge[scope.tally(CAP, currency)] = known + guessed
        if guessed:
            charge[day_tally(f"estimated {currency}", scope.day)] = guessed
    if row.kind == "step":
        charge[scope.steps_tally] = 1
    return charge


def _costs(row: Row, scope: Scope, rules: Rules, currency: Currency) -> tuple[float, float] | None:
    """The part that follows from the provider's figures, and the part that is our estimate. None if it has no price."""
    if scope.by_the_call:
        return web_tool_fee(rules, currency), 0
    reported = row.usage or Usage()
    estimated = row.estimated_usage or Usage()
    if price := price_at(rules, row.priced_as, row.time.timestamp(), currency, row.prompt_tokens):
        return price.cost(reported), price.cost(estimated)
    # Naming no model must not make a call free.
    if not row.model and (price := dearest_price(rules, row.time.timestamp(), currency)):
        return 0, price.cost(reported) + price.cost(estimated)
    return None
