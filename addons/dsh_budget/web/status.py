"""What a proxy says of itself at /context/api/status."""

from msgspec import Struct

from dsh_budget.config.schema import Budget, Currency


class Status(Struct):
    product: str
    version: str
    home: str
    upstream: str
    rules: str
    rules_name: str
    rules_problem: str
    currency: Currency
    simulated: bool
    budget: Budget | None = None  # as its rules have it
    enabled: bool = True
    url: str = ""  # filled in by whoever asked
