"""What trimming could still save in a session, as far as its own totals show."""

from dsh_budget.config.rulebook import BUILT_IN_RULES
from dsh_budget.phrases import Advice, Phrase
from dsh_budget.reports import waste
from dsh_budget.reports.evidence import Evidence
from dsh_budget.reports.levers import Trimming


def from_totals(evidence: Evidence) -> Trimming:
    """Before needs, which only a replay of its log can find."""
    totals = evidence.summary.overview.totals
    contents = evidence.summary.contents
    cost = sum(totals.cost.values())
    if not cost:
        return Trimming()
    causes = waste.causes(evidence)
    found = Trimming(skills=sum(each.cost for cause, each in causes.items() if cause == "unused_skills") / cost)
    sent = evidence.carried(contents.sent_tool_tables)
    if evidence.was_gated or evidence.agent.beyond_gates(sent, totals.steps):
        return found
    server_of = evidence.agent.server_of
    used = {"", *(server_of(name)[0] for name in contents.calls)}
    found.tools = sum(each.cost for name, each in sent.items() if server_of(name)[0] not in used) / cost
    found.gates = sum(each.cost for cause, each in causes.items() if cause in ("long_results", "repeat_reads")) / cost
    return found


def use_lean(rules_source: str) -> Phrase:
    """`--rules lean` would drop the budget and the currency of a user's own file."""
    if rules_source in BUILT_IN_RULES:
        return Advice.RUN_LEAN()
    return Advice.EXTEND_LEAN(file=rules_source)
