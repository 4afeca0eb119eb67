"""Sessions that were priced in another currency, priced again in today's."""

from datetime import date

from msgspec.structs import replace

from dsh_budget.config.schema import Rules
from dsh_budget.reports.bills import bill_of, metered_calls
from dsh_budget.reports.pricing import Pricing
from dsh_budget.store.interface import Ledger
from dsh_budget.store.summary import Overview


def in_latest_currency(ledger: Ledger, rules: Rules) -> list[Overview]:
    overviews = ledger.overviews()
    if not overviews:
        return []
    currency = max(overviews, key=lambda each: each.last).currency
    pricing = Pricing(replace(rules, currency=currency), date.today())
    return [_converted(each, ledger, pricing) for each in overviews]


def _converted(overview: Overview, ledger: Ledger, pricing: Pricing) -> Overview:
    currency = pricing.rules.currency
    totals = overview.totals
    if not any(each != currency and cost for each, cost in totals.cost.items()):
        return overview
    parcels = bill_of(overview.session, "", metered_calls(ledger, overview.session)).parcels
    paid = list(map(pricing.paid, parcels))
    if None in paid:
        return overview
    cost = sum(each.total for each in paid if each)
    saved = pricing.converted(totals.saved_cost, parcels)
    totals = replace(totals, cost={currency: cost}, saved_cost={currency: saved})
    return replace(overview, currency=currency, totals=totals)
