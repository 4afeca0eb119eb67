"""What a proxy, or a page without one, says of itself at /context/api/status."""

from msgspec import Struct

from dsh_budget import __version__
from dsh_budget.config.schema import Budget, Currency
from dsh_budget.config.watching import WatchedRules


class Status(Struct):
    product: str
    version: str
    home: str
    upstream: str  # empty if no proxy is running
    rules: str
    rules_name: str
    rules_problem: str
    currency: Currency
    simulated: bool
    budget: Budget | None = None  # as its rules have it
    enabled: bool = True
    is_proxy: bool = True
    url: str = ""  # filled in by whoever asked


def status_of(rules: WatchedRules, home: str, upstream: str) -> Status:
    book = rules.current()
    return Status(
        product="dsh-budget",
        version=__version__,
        home=home,
        upstream=upstream,
        rules=rules.source,
        rules_name=book.name,
        rules_problem=rules.problem,
        currency=book.rules.currency,
        simulated=False,
        budget=book.rules.budget,
        enabled=book.rules.enabled,
    )
