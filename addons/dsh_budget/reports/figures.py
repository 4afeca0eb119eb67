"""What a session, or several, came to."""

from collections.abc import Collection
from typing import Any

from msgspec import Struct

from dsh_budget import formatting as show
from dsh_budget.reports.layout import Money
from dsh_budget.store.summary import Totals
from dsh_budget.wire.reply import Usage


class Cost(Struct, kw_only=True):
    """Sessions may be priced in different currencies, and those are never added up."""

    cost: float | None  # None if nothing of it has a price
    currency: str
    other_costs: dict[str, float]

    def cost_cell(self) -> Money:
        return Money(self.cost, self.currency, self._beside())

    def cost_text(self) -> str:
        return show.money(self.cost, self.currency) + self._beside()

    def _beside(self) -> str:
        return "".join("+" + show.money(amount, currency) for currency, amount in self.other_costs.items())


class Figures(Cost, kw_only=True):
    steps: int
    turns: int
    statuses: dict[str, int]
    received_tokens: int
    sent_tokens: int
    saved: dict[str, int]
    saved_tokens: int
    fetchbacks: int
    net_saved_tokens: int
    usage: Usage
    cache_hit_rate: float | None
    cache_misses: int
    estimated_cost: float
    estimated_tokens: int
    estimated_calls: int
    saved_cost: float | None
    unpriced_calls: int
    at_list_price: dict[str, int]  # calls, by provider
    unverified_calls: int

    def _beside(self) -> str:
        """~ marks an estimate; a last + says that some calls had no price."""
        text = super()._beside()
        if self.estimated_cost:
            text += f"+~{show.money(self.estimated_cost, self.currency)}"
        if self.unpriced_calls and self.cost is not None:
            text += "+"
        return text


def figure_fields(totals: Totals, currency: str) -> dict[str, Any]:
    """The fields of Figures, for it and for the records that extend it."""
    nothing: float | None = 0.0
    if totals.unpriced:
        nothing = None
    saved = sum(totals.saved.values())
    return {
        "cost": totals.cost.get(currency, nothing),
        "currency": currency,
        "other_costs": {other: amount for other, amount in totals.cost.items() if other != currency},
        "steps": totals.steps,
        "turns": totals.turns,
        "statuses": totals.statuses,
        "received_tokens": totals.received_tokens,
        "sent_tokens": totals.sent_tokens,
        "saved": totals.saved,
        "saved_tokens": saved,
        "fetchbacks": totals.fetchbacks,
        "net_saved_tokens": saved - totals.fetchback_tokens,
        "usage": totals.usage,
        "cache_hit_rate": show.share(totals.usage.cache_read, totals.usage.prompt),
        "cache_misses": totals.cache_misses,
        "estimated_cost": totals.estimated_cost.get(currency, 0.0),
        "estimated_tokens": totals.estimated_tokens,
        "estimated_calls": totals.estimated,
        "saved_cost": totals.saved_cost.get(currency, nothing),
        "unpriced_calls": totals.unpriced,
        "at_list_price": totals.at_list_price,
        "unverified_calls": totals.unverified,
    }


def figures(totals: Totals, currency: str) -> Figures:
    return Figures(**figure_fields(totals, currency))


def list_price_note(providers: Collection[str]) -> str:
    if not providers:
        return ""
    return f" ({show.printable(', '.join(providers))} at list price)"


def total_text(found: Figures) -> str:
    text = (
        f"{show.counted(found.steps, 'step')}, {show.tokens(found.sent_tokens)} prompt tokens sent "
        f"({show.percent(found.cache_hit_rate)} cached), {show.tokens(found.usage.output)} out, "
        f"cost {found.cost_text()}"
    )
    text += list_price_note(found.at_list_price)
    if found.saved:
        worth = show.money(found.saved_cost, found.currency)
        text += f"; saved {show.tokens(found.net_saved_tokens)} tokens, worth {worth}"
    if found.saved and found.unverified_calls:
        text += " (unverified)"
    for status, count in found.statuses.items():
        if status not in ("ok", "local"):
            text += f"; {count} {status}"
    return text
