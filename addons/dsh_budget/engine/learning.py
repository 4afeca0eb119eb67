"""Which tools a new session is likely to want, going by what recent ones called."""

from datetime import datetime, timedelta

from dsh_budget.agents.agent import Agent
from dsh_budget.config.rulebook import TRIAL_LABEL, path_key
from dsh_budget.gates.decision import Learned
from dsh_budget.gates.toolset.modes import group_of
from dsh_budget.store.interface import Ledger

RECENT = timedelta(days=30)
ROOTS_SEARCHED = 300
_ROOTS_USED = 20


def learn(ledger: Ledger, workspace: str, agent: Agent, now: datetime) -> Learned:
    found = ledger.latest_families(ROOTS_SEARCHED, 0)[0]
    everyday = (each for each in found if not each.rules.startswith(TRIAL_LABEL))
    recent = [each for each in everyday if each.totals.steps and each.last > now - RECENT]
    here = [each for each in recent if workspace and path_key(each.workspace) == path_key(workspace)]
    chosen = sorted(here or recent, key=lambda each: each.last, reverse=True)
    roots = list(dict.fromkeys(each.root for each in chosen))[:_ROOTS_USED]
    summaries = [summary for each in chosen if each.root in roots for summary in ledger.summaries(each.session)]
    groups = {group_of(name, agent) for summary in summaries for name in summary.contents.calls}
    return Learned(tuple(sorted(groups)), in_workspace=bool(here))
