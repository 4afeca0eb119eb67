"""The changes that would save most, each priced on the user's own sessions. All advice comes from here."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from dsh_budget.config.schema import Model
from dsh_budget.counting.prices import Price, is_peak_at
from dsh_budget.phrases import SILENCE, Advice, Phrase
from dsh_budget.reports.bills import Bill, Parcel
from dsh_budget.reports.compaction import RETAINED_TOKENS, THRESHOLDS
from dsh_budget.reports.period import Period
from dsh_budget.reports.pricing import Pricing
from dsh_budget.store.summary import add_into

Basis = Literal["exact", "billed", "simulated", "estimate"]

_MIN_SHARE = 0.01
# From DeepSeek's V4.1 report: the last level makes runs 1.6 to 1.8 times longer, and all of 25 to 100, 2.5 times. The
# step down from `high` is taken as half of what that leaves.
_LOWER_EFFORT = {"max": ("high", 0.375, 0.444), "high": ("low", 0.15, 0.2)}
_CAUSES = {
    "model": Advice.KEEP_MODEL,
    "effort": Advice.KEEP_EFFORT,
    "system": Advice.KEEP_SYSTEM,
    "tools": Advice.KEEP_TOOLS,
    "history": Advice.KEEP_HISTORY,
    "idle": Advice.AFTER_IDLE,
    "provider": Advice.PROVIDERS_MISSES,
}


class Lever(Struct, omit_defaults=True):
    lever: str
    saving: float
    share: float  # of the same calls at today's prices
    currency: str
    basis: Basis
    change: Phrase
    how: Phrase
    test: Phrase
    range: tuple[float, float] | None = None
    by_cause: dict[str, float] | None = None


class Trimming(Struct):
    """The shares of a session's cost that leaving things out of its prompts would save."""

    tools: float = 0
    skills: float = 0
    gates: float = 0


@dataclass(frozen=True)
class _Priced:
    bill: Bill
    parcel: Parcel
    price: Price
    cost: float


def levers(
    bills: list[Bill], trimming: Mapping[str, Trimming], pricing: Pricing, use_lean: Phrase, period: Period
) -> list[Lever]:
    """Largest first. They overlap, so they must not be added up. The bills are whole sessions."""
    found = _Levers(bills, pricing, period)
    options = [found.model(), found.off_peak(), found.cache(), found.compaction(), found.effort()]
    options += found.trimming(trimming, use_lean)
    return sorted((each for each in options if each and each.share >= _MIN_SHARE), key=lambda each: -each.saving)


def _as_yaml(name: str) -> str:
    if re.fullmatch(r"[\w./-]+", name):
        return name
    return json.dumps(name, ensure_ascii=False)


class _Levers:
    def __init__(self, bills: list[Bill], pricing: Pricing, period: Period) -> None:
        self._pricing = pricing
        self._rules = pricing.todays_rules
        self._whole_costs: dict[str, float] = {}
        self._items = []
        for bill in bills:
            for parcel in bill.parcels:
                price = pricing.today(parcel)
                if price and self._rules.is_billed(parcel.provider):
                    item = _Priced(bill, parcel, price, price.cost(parcel.usage))
                    add_into(self._whole_costs, {bill.session: item.cost})
                    self._items += [item] * (period.holds(parcel.time) and item.cost > 0)
        self._total = sum(item.cost for item in self._items)

    def model(self) -> Lever | None:
        savings: dict[str, float] = {}
        for name in [name for name, model in self._rules.models.items() if model.serves]:
            for item in self._deepseeks():
                if price := self._pricing.today(item.parcel, name):
                    add_into(savings, {name: max(0, item.cost - price.cost(item.parcel.usage))})
        name = max(savings, key=savings.__getitem__, default="")
        if not name:
            return None
        how = self._choosing(name, self._deepseeks(), model=name)
        words = (Advice.CHEAPER_MODEL(model=name), how, Advice.TRY_ARM(arm=f"model: {name}"))
        return self._lever("model", savings.get(name, 0), "exact", *words)

    def off_peak(self) -> Lever | None:
        peak = self._rules.peak
        direct = [item for item in self._deepseeks() if item.parcel.is_deepseek]
        at_peak = sum(item.cost for item in direct if is_peak_at(peak, item.parcel.time))
        hours = ", ".join(f"{start:g}-{end:g}" for start, end in peak.hours)
        words = (Advice.OFF_PEAK(), Advice.AVOID_HOURS(hours=hours), Advice.SEE_SPEND())
        return self._lever("off_peak", at_peak * (1 - peak.off_peak_factor), "exact", *words)

    def cache(self) -> Lever | None:
        by_cause: dict[str, float] = {}
        for item in self._items:
            rate = item.price.miss - item.price.hit
            add_into(by_cause, {cause: tokens * rate for cause, tokens in item.parcel.missed.items()})
        if not by_cause:
            return None
        how = _CAUSES[max(by_cause, key=by_cause.__getitem__)]()
        lever = self._lever("cache", sum(by_cause.values()), "billed", Advice.FEWER_MISSES(), how, Advice.SEE_SPEND())
        if lever:
            lever.by_cause = dict(sorted(by_cause.items(), key=lambda each: -each[1]))
        return lever

    def compaction(self) -> Lever | None:
        savings = dict.fromkeys(THRESHOLDS, 0.0)
        for item in self._items:
            share = item.cost / self._whole_costs[item.bill.session]
            for threshold, saved in item.bill.by_compacting.items():
                savings[threshold] += share * item.price.cost(saved)
        best = max(savings, key=savings.__getitem__)
        setting = f"{{thresholdRatio: {best / Model().window:g}, retainTokens: {RETAINED_TOKENS}}}"
        words = (Advice.COMPACT_AT(tokens=best), Advice.SET_COMPACTION(setting=setting), Advice.TRY_PATCH())
        return self._lever("compaction", savings[best], "simulated", *words)

    def effort(self) -> Lever | None:
        costs: dict[str, float] = {}
        for item in self._deepseeks():
            if item.parcel.effort in _LOWER_EFFORT:
                cost = item.parcel.reasoning * item.price.output + item.parcel.reasoning_resent * item.price.hit
                add_into(costs, {item.parcel.effort: cost})
        if not costs:
            return None
        low = sum(cost * _LOWER_EFFORT[level][1] for level, cost in costs.items())
        high = sum(cost * _LOWER_EFFORT[level][2] for level, cost in costs.items())
        level = max(costs, key=costs.__getitem__)
        lower = _LOWER_EFFORT[level][0]
        change = Advice.LOWER_EFFORT(level=level, lower=lower, share=sum(costs.values()) / self._total)
        at_level = [item for item in self._deepseeks() if item.parcel.effort == level]
        words = (change, self._choosing(lower, at_level, effort=lower), Advice.TRY_ARM(arm=f"effort: {lower}"))
        lever = self._lever("effort", (low + high) / 2, "estimate", *words)
        if lever:
            lever.range = (low, high)
        return lever

    def trimming(self, shares: Mapping[str, Trimming], use_lean: Phrase) -> list[Lever | None]:
        tools = skills = gates = 0.0
        for item in self._items:
            share = shares.get(item.bill.session, Trimming())
            tools += item.cost * share.tools
            skills += item.cost * share.skills
            gates += item.cost * share.gates
        steps = SILENCE
        if tools > 0:
            steps = use_lean
        if skills > max(tools, 0) / 10:
            steps = Advice.DROP_SKILLS(before=steps)
        test = Advice.TRY_ARM(arm="rules: lean")
        return [
            self._lever("tools", max(tools, 0) + skills, "simulated", Advice.UNUSED_TOOLS(), steps, test),
            self._lever("gates", gates, "simulated", Advice.SHORTEN_RESULTS(), use_lean, test),
        ]

    def _choosing(self, choice: str, items: list[_Priced], model: str = "", effort: str = "") -> Phrase:
        """A patch replaces the whole row, so the rest of it is given too: as in the dearest of these calls."""
        usual = max(items, key=lambda item: item.cost).parcel
        row = {"provider": usual.provider, "model": model or usual.model, "reasoningEffort": effort or usual.effort}
        setting = ", ".join(f"{key}: {_as_yaml(value)}" for key, value in row.items() if value)
        return Advice.SET_MODEL(choice=choice, setting=f"{{{setting}}}")

    def _deepseeks(self) -> list[_Priced]:
        models = self._rules.models
        return [item for item in self._items if models.get(self._pricing.model(item.parcel).priced_as, Model()).serves]

    def _lever(self, name: str, saving: float, basis: Basis, change: Phrase, how: Phrase, test: Phrase) -> Lever | None:
        if saving <= 0:
            return None
        return Lever(name, saving, saving / self._total, self._rules.currency, basis, change, how, test)
