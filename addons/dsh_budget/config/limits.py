"""The limits in force: the rules' budget, under what was set with `limit` or on the page."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache

import msgspec
from msgspec import Struct

from dsh_budget.config.checking import SettingError, build, tidy
from dsh_budget.config.schema import Budget, Currency, Rules
from dsh_budget.errors import UserError
from dsh_budget.phrases import Problem

TOKEN_LIMITS = ("perTurn", "perSession")
MONEY_LIMITS = ("perSessionCost", "perDayCost", "perMonthCost")

CAP = "--max-cost"

_CRITICAL = 0.95
_CURRENCY_SIGNS: dict[Currency, re.Pattern[str]] = {
    "USD": re.compile(r"^(?:us)?\$|^usd|(?:\$|usd|美元)$"),
    "CNY": re.compile(r"^(?:¥|cny|rmb)|(?:¥|cny|rmb|yuan|元|块)$"),
}


class Override(Struct, frozen=True):
    """A budget key set with `limit` or on the page."""

    value: int | float | str
    currency: Currency | None = None  # of money; None until a proxy has shown which one the user works in


Overrides = dict[str, Override]


@dataclass(frozen=True)
class Limit:
    key: str
    amount: float
    currency: Currency | None  # None for tokens
    overridden: bool


@dataclass(frozen=True)
class Cap:
    """A limit on all that one command spends. It denies whatever the mode, and nothing stored changes it."""

    name: str  # of what it counts; the same again for a command that goes on from an earlier one
    amount: float
    currency: Currency


@dataclass(frozen=True)
class LimitsInForce:
    budget: Budget
    limits: tuple[Limit, ...] = ()
    unknown: bool = False  # the stored ones could not be read

    @property
    def any(self) -> bool:
        return self.unknown or bool(self.limits)

    def without_money(self) -> "LimitsInForce":
        return replace(self, limits=tuple(limit for limit in self.limits if not limit.currency))

    def with_cap(self, cap: Cap) -> "LimitsInForce":
        return replace(self, limits=(Limit(CAP, cap.amount, cap.currency, overridden=False), *self.limits))

    @property
    def enforced(self) -> tuple[Limit, ...]:
        """The others only warn."""
        return tuple(limit for limit in self.limits if limit.key == CAP or self.budget.mode != "warn")

    @property
    def denies(self) -> bool:
        return self.unknown or bool(self.enforced)


def limits_in_force(rules: Rules, overrides: Overrides | None) -> LimitsInForce:
    if overrides is None:
        return LimitsInForce(rules.budget, unknown=rules.enabled)
    return _limits_in_force(rules.budget, rules.currency, rules.enabled, tuple(overrides.items()))


@lru_cache(maxsize=8)
def _limits_in_force(
    from_rules: Budget, currency: Currency, enabled: bool, stored: tuple[tuple[str, Override], ...]
) -> LimitsInForce:
    overrides = dict(stored)
    budget = budget_in_force(from_rules, overrides)
    if not enabled:
        return LimitsInForce(budget)
    amounts = msgspec.to_builtins(budget)
    limits = tuple(
        Limit(key, amounts[key], currency_of(key, currency, overrides), key in overrides)
        for key in TOKEN_LIMITS + MONEY_LIMITS
        if amounts[key]
    )
    return LimitsInForce(budget, limits)


def budget_in_force(from_rules: Budget, overrides: Overrides) -> Budget:
    if not overrides:
        return from_rules
    merged = _merged(from_rules, overrides)
    # The rules file may have moved one threshold past the other since the override was set.
    merged["warnThreshold"] = min(merged["warnThreshold"], merged["alertThreshold"])
    return build(merged, Budget)


def currency_of(key: str, rules_currency: Currency | None, overrides: Overrides) -> Currency | None:
    if key not in MONEY_LIMITS:
        return None
    if key in overrides:
        return overrides[key].currency or rules_currency
    return rules_currency


def changed_overrides(
    overrides: Overrides, changes: object, from_rules: Budget, currencies: set[Currency]
) -> Overrides:
    """All the changes, or an error. A null gives a key back to the rules. `currencies` are those in use."""
    if not isinstance(changes, dict):
        raise UserError('expected a JSON object, such as {"perSession": 200000}')
    tidy(dict.fromkeys(changes.keys() - set(Budget.__struct_encode_fields__)), Budget)
    changed = {key: each for key, each in overrides.items() if key not in changes}
    for key, typed in changes.items():
        if typed is None:
            continue
        number, currency = _without_currency(key, typed)
        if key in MONEY_LIMITS and currency is None:
            currency = _lower_reading(currencies | {currency_of(key, None, overrides)})
        changed[key] = Override(tidy({key: number}, Budget)[key], currency)
    build(_merged(from_rules, changed), Budget)
    return changed


def _merged(from_rules: Budget, overrides: Overrides) -> dict[str, float]:
    written: dict[str, float] = msgspec.to_builtins(from_rules) | {key: each.value for key, each in overrides.items()}
    return written


def _without_currency(key: str, typed: object) -> tuple[object, Currency | None]:
    if not isinstance(typed, str):
        return typed, None
    text = unicodedata.normalize("NFKC", typed).replace("。", ".").strip().lower()  # a Chinese keyboard's point
    for currency, sign in _CURRENCY_SIGNS.items():
        if sign.search(text):
            if key not in MONEY_LIMITS:
                raise SettingError((key,), Problem.NOT_A_MONEY_LIMIT(typed=repr(typed), keys=", ".join(MONEY_LIMITS)))
            return sign.sub("", text, count=1).strip(), currency
    if key in MONEY_LIMITS and re.search(r"[€£]|[a-z]{3}", text):
        raise SettingError((key,), Problem.OTHER_CURRENCY(typed=repr(typed)))
    return text, None


def _lower_reading(currencies: set[Currency | None]) -> Currency | None:
    """Ten yuan taken for ten dollars would lift a limit sevenfold."""
    return min(filter(None, currencies), key=lambda currency: currency != "CNY", default=None)


def context_level(tokens: int, room: int, budget: Budget) -> float:
    """The highest threshold that a prompt has passed; 0 for none."""
    levels = (budget.warn_threshold, budget.alert_threshold, _CRITICAL)
    return max((level for level in levels if tokens >= level * room > 0), default=0)
