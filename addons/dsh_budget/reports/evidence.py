"""What the waste reports work from, whether the ledger or a log supplied it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from dsh_budget.agents import agent_named
from dsh_budget.agents.agent import Agent
from dsh_budget.store.interface import Ledger
from dsh_budget.store.row import Catalog, Row
from dsh_budget.store.summary import Carried, Summary


@dataclass(frozen=True)
class Evidence:
    summary: Summary
    catalogs: dict[str, Catalog]
    rows: list[Row] = field(default_factory=list)  # only an audit needs them
    source: str = "ledger"
    notice: str = ""

    @property
    def session(self) -> str:
        return self.summary.overview.session

    @property
    def agent(self) -> Agent:
        return agent_named(self.summary.overview.agent)

    @property
    def was_gated(self) -> bool:
        overview = self.summary.overview
        return bool(overview.totals.saved) or overview.rules in ("lean", "max")

    def carried(self, tables: dict[str, Carried]) -> dict[str, Carried]:
        """Tokens and money that each name in these catalogs took over the session."""
        found: dict[str, Carried] = {}
        for catalog, steps in tables.items():
            for name, tokens in self.catalogs.get(catalog, {}).items():
                found.setdefault(name, Carried()).add(tokens * steps.amount, tokens * steps.cost)
        return found


def from_ledger(ledger: Ledger, session: str | None = None, with_rows: bool = False) -> Iterator[Evidence]:
    catalogs = ledger.catalogs()
    for summary in ledger.summaries(session):
        if not (summary.overview.totals.steps or session):
            continue
        evidence = Evidence(summary, catalogs)
        if with_rows:
            evidence.rows.extend(ledger.rows(summary.overview.session))
        yield evidence
