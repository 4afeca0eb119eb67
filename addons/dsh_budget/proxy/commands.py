"""Answer /budget and /budget-full as if the model had."""

from dsh_budget.core import calls, markers
from dsh_budget.core.budget import Balance
from dsh_budget.core.dialects import DIALECTS
from dsh_budget.core.plan import Plan
from dsh_budget.proxy.attempt import Answer, Attempt
from dsh_budget.reports import chat
from dsh_budget.store.ledger import Ledger


def answer(attempt: Attempt, plan: Plan, ledger: Ledger, balances: list[Balance]) -> Answer:
    row = attempt.row
    if plan.command == calls.BUDGET_FULL:
        text = chat.full_toolset(row, bool(plan.view and plan.view.conditions.announceable), attempt.price)
    else:
        text = chat.status(row, ledger, balances, bool(attempt.in_force.limits) or attempt.in_force.unknown)
    # In thinking mode the API wants reasoning with each replayed answer.
    reasoning = "Answered by the proxy." if plan.received.options.thinking else ""
    content = DIALECTS[plan.received.dialect].answer(markers.LOCAL_ANSWER + text, reasoning, row.model, attempt.stream)
    return Answer(200, content, "text/event-stream" if attempt.stream else "application/json")
