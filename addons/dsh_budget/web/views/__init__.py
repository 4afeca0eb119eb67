"""What each GET under /context/api/ returns."""

from collections.abc import Callable

from dsh_budget.web.query import Query
from dsh_budget.web.views import arms, limits, session, spend, step, waste

VIEWS: dict[str, Callable[[Query], object]] = {
    "status": lambda query: query.status,
    "standing": limits.standing,
    "budget": limits.budget,
    "overflow": limits.budget,
    "alerts": lambda query: query.store.ledger.alerts(),
    "spend": spend.spend,
    "listing": spend.listing,
    "sessions": spend.sessions,
    "session": session.session,
    "step": step.row_asked,
    "explanation": step.explanation,
    "text": step.text,
    "tools": waste.tools,
    "skills": waste.skills,
    "audit": waste.session_audit,
    "sweep": waste.sweep,
    "ab": arms.split,
    "trials": arms.trials,
}
