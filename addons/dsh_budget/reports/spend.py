"""`spend`: what was paid, in groups."""

from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import UNSET, Struct, UnsetType, field

from dsh_budget.config.rulebook import path_key
from dsh_budget.reports.bills import Bill, Parcel
from dsh_budget.reports.pricing import CostBy, Paid, Pricing, local_time
from dsh_budget.store.summary import add_into
from dsh_budget.wire.reply import Usage

Grouping = Literal["day", "month", "project", "model", "provider", "session"]


class Group(Struct):
    key: str
    currency: str
    steps: int = 0
    usage: Usage = field(default_factory=lambda: Usage(reasoning=0))
    cost: float = 0
    cost_by: CostBy = field(default_factory=CostBy)
    reasoning_cost: float = 0  # part of the output's
    estimated_cost: float = 0  # beside `cost`, as is the next
    not_billed_cost: float = 0
    unpriced_steps: int = 0
    unrecorded_steps: int = 0  # those of them that have no usage; the rest are of these models
    unpriced_models: list[str] = []
    at_list_price: dict[str, float] = {}  # part of `cost`, by provider
    title: str | UnsetType = UNSET


class Spend:
    """The bills hold only the period's parcels."""

    def __init__(self, bills: list[Bill], roots: dict[str, str], pricing: Pricing) -> None:
        self._roots = roots
        self._pricing = pricing
        self._items = [(bill, parcel, pricing.paid(parcel)) for bill in bills for parcel in bill.parcels]
        self._projects = {path_key(bill.workspace): bill.workspace for bill in bills}

    def total(self) -> Group:
        return next(iter(self._groups(lambda *_: "all")), Group("all", self._pricing.rules.currency))

    def by(self, grouping: Grouping) -> list[Group]:
        """Days and months in order; anything else, the dearest first."""
        keys: dict[Grouping, Callable[[Bill, Parcel], str]] = {
            "day": lambda _, parcel: local_time(parcel).date().isoformat(),
            "month": lambda _, parcel: f"{local_time(parcel):%Y-%m}",
            "project": lambda bill, _: self._projects[path_key(bill.workspace)],
            "model": lambda _, parcel: self._pricing.model(parcel).priced_as or parcel.model,
            "provider": lambda _, parcel: parcel.provider,
            "session": lambda bill, _: self._roots[bill.session],
        }
        groups = sorted(self._groups(keys[grouping]), key=lambda group: group.key)
        if grouping in ("day", "month"):
            return groups
        return sorted(groups, key=lambda group: -group.cost - group.estimated_cost)

    def _groups(self, key_of: Callable[[Bill, Parcel], str]) -> Iterable[Group]:
        groups: dict[str, Group] = {}
        rules = self._pricing.rules
        for bill, parcel, paid in self._items:
            key = key_of(bill, parcel)
            if key not in groups:
                groups[key] = Group(key, rules.currency)
            _add(groups[key], parcel, paid, rules.is_billed(parcel.provider))
        return groups.values()


def _add(group: Group, parcel: Parcel, paid: Paid | None, is_billed: bool) -> None:
    group.steps += parcel.steps
    group.usage.add(parcel.usage)
    if not is_billed:
        if paid:
            group.not_billed_cost += paid.total + paid.estimated
    elif paid and (paid.total or paid.estimated):
        _add_paid(group, parcel, paid)
    elif not (paid and parcel.usage.total):  # it has no price, or its log holds no usage
        group.unpriced_steps += parcel.steps or parcel.calls
        if not (parcel.usage.total or parcel.estimated.total):
            group.unrecorded_steps += parcel.steps or parcel.calls
        elif parcel.model not in group.unpriced_models:
            group.unpriced_models.append(parcel.model)


def _add_paid(group: Group, parcel: Parcel, paid: Paid) -> None:
    group.cost += paid.total
    group.cost_by.uncached += paid.uncached
    group.cost_by.cached += paid.cached
    group.cost_by.output += paid.output
    group.reasoning_cost += paid.reasoning
    group.estimated_cost += paid.estimated
    if paid.at_list_price:
        add_into(group.at_list_price, {parcel.provider: paid.total})
