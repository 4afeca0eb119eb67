"""What `run` was asked for, whichever agent it starts."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from dsh_budget.config.limits import Cap
from dsh_budget.config.loading import load_rules
from dsh_budget.errors import UserError
from dsh_budget.proxy.routes import Routes
from dsh_budget.proxy.server import Launch
from dsh_budget.web.status import Status


@dataclass(frozen=True)
class Run:
    command: list[str]
    upstream: str | None
    rules: str | None
    intercept: bool
    ca: Path | None
    tell: Callable[[str], None]
    max_cost: float | None = None
    off_peak: bool = False

    @property
    def needs_own_proxy(self) -> bool:
        return self.max_cost is not None or self.off_peak

    def launch(self, routes: Routes) -> Launch:
        rules = self.rules or "observe"
        routes = replace(routes, off_peak=self.off_peak)
        if self.max_cost is not None:
            cap = Cap(f"run {secrets.token_hex(8)}", self.max_cost, load_rules(rules).rules.currency)
            routes = replace(routes, cap=cap)
        return Launch(routes, 0, rules, self.ca)

    def require_rules_of(self, found: Status) -> None:
        """Going on without the budget that other rules may hold would be worse than stopping."""
        if self.rules and self.rules != found.rules and Path(self.rules).resolve() != Path(found.rules):
            raise UserError(
                f"the dsh-budget at {found.url} has its own rules ({found.rules_name}), so --rules {self.rules} "
                "cannot apply; restart it with them, or leave --rules out"
            )
