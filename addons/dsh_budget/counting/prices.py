"""The price in force for a model at a moment."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone

from dsh_budget.config.schema import Peak, Rules
from dsh_budget.wire.reply import Usage

BEIJING = timezone(timedelta(hours=8))


@dataclass(frozen=True, slots=True)
class Price:
    """Money per token."""

    hit: float
    miss: float
    output: float

    def cost(self, usage: Usage) -> float:
        return usage.cache_read * self.hit + (usage.prompt - usage.cache_read) * self.miss + usage.output * self.output


def price_at(rules: Rules, model_name: str, moment: float, currency: str) -> Price | None:
    """None for an unpriced model. A moment before the table begins gets the table's first price."""
    model = rules.model(model_name)
    if model is None or not model.prices:
        return None
    beijing = datetime.fromtimestamp(moment, BEIJING)
    dated = sorted(model.prices, key=lambda entry: entry.since)
    entry = next((entry for entry in reversed(dated) if entry.since <= beijing.date()), dated[0])
    rates = {"USD": entry.usd, "CNY": entry.cny}[currency]
    if rates is None:
        return None
    scale = 1e-6
    if not _is_peak(rules.peak, beijing):
        scale *= rules.peak.off_peak_factor
    return Price(rates.hit * scale, rates.miss * scale, rates.output * scale)


def dearest_price(rules: Rules, moment: float, currency: str) -> Price | None:
    prices = filter(None, (price_at(rules, name, moment, currency) for name in rules.models))
    return max(prices, key=lambda price: price.miss, default=None)


def web_tool_fee(rules: Rules, currency: str) -> float:
    prices = rules.web_tool_price
    return {"USD": prices.usd, "CNY": prices.cny}[currency] / 1000


def price_dates(rules: Rules) -> list[date]:
    return sorted(entry.since for model in rules.models.values() for entry in model.prices)


def _is_peak(peak: Peak, beijing: datetime) -> bool:
    if beijing.weekday() >= 5 or beijing.date() in peak.holidays:
        return False
    hour = beijing.hour + beijing.minute / 60
    return any(start <= hour < end for start, end in peak.hours)
