"""Answer /budget and /budget-full as if the model had."""

from dsh_budget.engine.admission import Claim
from dsh_budget.engine.attempt import Answer
from dsh_budget.engine.step import Step
from dsh_budget.markers import LOCAL_ANSWER, RESTORE_TOOLS
from dsh_budget.reports import chat
from dsh_budget.store.interface import Store
from dsh_budget.store.row import Row
from dsh_budget.wire.request import Request

_CONTENT_TYPES = {True: "text/event-stream", False: "application/json"}


def answer(step: Step, request: Request, row: Row, claim: Claim, store: Store) -> Answer:
    if step.command == RESTORE_TOOLS:
        text = chat.full_toolset(row, step.can_announce)
    else:
        balances = claim.balances(store.budgets.tallies(claim.caps), {})
        text = chat.status(row, store.ledger, claim.rules, balances, limited=claim.in_force.any)
    # In thinking mode the API wants reasoning with each replayed answer.
    reasoning = "Answered by the proxy." * request.prompt.options.thinking
    stream = request.settings.stream
    content = request.dialect.answer(LOCAL_ANSWER + text, reasoning, row.model, stream)
    return Answer(row.session, 200, content, _CONTENT_TYPES[stream])
