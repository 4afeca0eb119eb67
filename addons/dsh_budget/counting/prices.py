"""The price in force for a model at a moment."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone

from msgspec.structs import replace

from dsh_budget.config.schema import DatedRates, Model, Peak, Rules
from dsh_budget.counting.vendors import listing_of
from dsh_budget.wire.reply import Usage

BEIJING = timezone(timedelta(hours=8))


@dataclass(frozen=True, slots=True)
class Price:
    """Money per token."""

    hit: float
    miss: float
    output: float
    write: float | None = None  # to the cache, where that is not the price of a miss

    def cost(self, usage: Usage) -> float:
        written = usage.cache_write * (self.write or self.miss)
        return usage.cache_read * self.hit + usage.input * self.miss + written + usage.output * self.output


def price_at(rules: Rules, model_name: str, moment: float, currency: str, prompt_tokens: int = 0) -> Price | None:
    """None for an unpriced model. A moment before the table begins gets the table's first price."""
    beijing = datetime.fromtimestamp(moment, BEIJING)
    model = rules.model(model_name)
    if model is None:
        return _vendors_price(model_name, beijing.date(), currency, prompt_tokens)
    entry = _in_force(model, beijing.date())
    rates = entry and {"USD": entry.usd, "CNY": entry.cny}[currency]
    if not (entry and rates):
        return None
    scale = 1e-6
    if not (entry.all_hours or is_peak_at(rules.peak, moment, entry.peak_days)):
        scale *= rules.peak.off_peak_factor
    return Price(rates.hit * scale, rates.miss * scale, rates.output * scale)


def as_of(rules: Rules, day: date) -> Rules:
    """The rules with that day's prices on every day. What a change would save is priced so."""
    models = {}
    for name, model in rules.models.items():
        models[name] = replace(model, prices=tuple(filter(None, [_in_force(model, day)])))
    return replace(rules, models=models)


def at_peak(rules: Rules, day: date) -> Rules:
    """The same, with the peak price at every hour."""
    return replace(as_of(rules, day), peak=replace(rules.peak, off_peak_factor=1))


def dearest_price(rules: Rules, moment: float, currency: str) -> Price | None:
    prices = filter(None, (price_at(rules, name, moment, currency) for name in rules.models))
    return max(prices, key=lambda price: price.miss, default=None)


def web_tool_fee(rules: Rules, currency: str) -> float:
    prices = rules.web_tool_price
    return {"USD": prices.usd, "CNY": prices.cny}[currency] / 1000


def price_dates(rules: Rules) -> list[date]:
    return sorted(entry.since for model in rules.models.values() for entry in model.prices)


def _in_force(model: Model, day: date) -> DatedRates | None:
    dated = sorted(model.prices, key=lambda entry: entry.since)
    begun = [entry for entry in dated if entry.since <= day]
    return next(iter(begun[-1:] + dated), None)


def is_peak_at(peak: Peak, moment: float, days: tuple[int, ...] | None = None) -> bool:
    beijing = datetime.fromtimestamp(moment, BEIJING)
    if beijing.isoweekday() not in (days or peak.days) or beijing.date() in peak.holidays:
        return False
    hour = beijing.hour + beijing.minute / 60
    return any(start <= hour < end for start, end in peak.hours)


def end_of_peak(peak: Peak, moment: float) -> float:
    """A week on, if every hour is peak."""
    minutes = range(int(moment // 60) * 60 + 60, int(moment) + 7 * 86_400, 60)
    return next((each for each in minutes if not is_peak_at(peak, each)), minutes[-1])


def _vendors_price(model: str, day: date, currency: str, prompt_tokens: int) -> Price | None:
    listing = currency == "USD" and listing_of(model, day)
    if not listing:
        return None
    kinds = ("cache_read", "input", "output", "cache_write")
    hit, miss, output, write = (listing.per_million(kind, prompt_tokens) for kind in kinds)
    if miss is None or output is None:
        return None
    return Price((hit or miss) / 1e6, miss / 1e6, output / 1e6, (write or miss) / 1e6)
