"""Parcels with their prices: what each one cost on its day, and what it would cost today."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache

from msgspec import Struct

from dsh_budget.config.providers import Provider
from dsh_budget.config.schema import Rules
from dsh_budget.counting.models import KnownModel, identify
from dsh_budget.counting.prices import Price, as_of, price_at, web_tool_fee
from dsh_budget.reports.bills import Parcel
from dsh_budget.wire.reply import Usage


class CostBy(Struct):
    uncached: float = 0
    cached: float = 0
    output: float = 0


def split(cost: float, usage: Usage, hit_price: float, output_price: float) -> CostBy:
    """The prices are per token. Whatever else was charged counts as uncached."""
    cached = usage.cache_read * hit_price
    output = usage.output * output_price
    return CostBy(max(0, cost - cached - output), cached, output)


@dataclass(frozen=True, slots=True)
class Paid:
    uncached: float  # with fees that are charged by the call
    cached: float
    output: float
    reasoning: float  # part of `output`
    estimated: float
    at_list_price: bool

    @property
    def total(self) -> float:
        return self.uncached + self.cached + self.output


class Pricing:
    def __init__(self, rules: Rules, today: date) -> None:
        self.rules = rules
        self.todays_rules = as_of(rules, today)
        self._identify = cache(lambda name, provider: identify(rules, name, provider, today))

    def model(self, parcel: Parcel) -> KnownModel:
        return self._identify(parcel.model, Provider(parcel.provider, parcel.is_deepseek))

    def paid(self, parcel: Parcel) -> Paid | None:
        """As the proxy priced it, if it did so in this currency; else from the table. None if it has no price."""
        usage = parcel.usage
        billed = parcel.billed
        if billed and billed.currency == self.rules.currency:
            by = split(parcel.cost, usage, billed.hit / 1e6, billed.output / 1e6)
            reasoning = parcel.reasoning * billed.output / 1e6
            return Paid(by.uncached, by.cached, by.output, reasoning, parcel.estimated_cost, billed.at_list_price)
        if billed and not (usage.total or parcel.estimated.total):
            return Paid(parcel.calls * web_tool_fee(self.rules, self.rules.currency), 0, 0, 0, 0, False)
        price = self._price(self.rules, self.model(parcel).priced_as, parcel)
        if price is None:
            return None
        by = split(price.cost(usage), usage, price.hit, price.output)
        estimated = price.cost(parcel.estimated)
        reasoning = parcel.reasoning * price.output
        return Paid(by.uncached, by.cached, by.output, reasoning, estimated, self.model(parcel).at_list_price)

    def converted(self, amounts: Mapping[str, float], parcels: list[Parcel]) -> float:
        """Amounts by currency as one in ours, at the rate that these parcels' own prices imply."""
        total = amounts.get(self.rules.currency, 0)
        for currency in amounts.keys() - {self.rules.currency}:
            billed = [each for each in parcels if each.billed and each.billed.currency == currency]
            if then := sum(each.cost for each in billed):
                total += amounts[currency] * sum(each.total for each in map(self.paid, billed) if each) / then
        return total

    def today(self, parcel: Parcel, model: str = "") -> Price | None:
        """At the same hour of the same weekday."""
        return self._price(self.todays_rules, model or self.model(parcel).priced_as, parcel)

    def _price(self, rules: Rules, model: str, parcel: Parcel) -> Price | None:
        return price_at(rules, model, parcel.time, rules.currency, parcel.longest_prompt)


def local_time(parcel: Parcel) -> datetime:
    return datetime.fromtimestamp(parcel.time, UTC).astimezone()
