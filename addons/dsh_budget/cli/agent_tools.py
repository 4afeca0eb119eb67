"""`dsh-budget mcp`: the four waste reports as tools, cut short enough for a prompt."""

from collections.abc import Callable
from functools import partial, wraps
from typing import ParamSpec

from mcp.server.fastmcp import FastMCP

from dsh_budget.cli.output import open_books_quietly, rules_source
from dsh_budget.errors import UserError
from dsh_budget.replay.sources import Source
from dsh_budget.reports import usage, waste
from dsh_budget.reports.audit_text import audit_text
from dsh_budget.spending import advising

P = ParamSpec("P")

_ROWS = 12
_BOOKS = partial(open_books_quietly, None)

server = FastMCP("dsh-budget", log_level="ERROR")


def _tool(report: Callable[P, str]) -> Callable[P, str]:
    @wraps(report)
    def answer(*given: P.args, **named: P.kwargs) -> str:
        try:
            return report(*given, **named)
        except UserError as error:  # "nothing recorded yet" is an answer, not a failed call
            return f"No report: {error}"

    # Without structured output, so that a report is not sent twice.
    server.add_tool(answer, structured_output=False)
    return answer


def _source(logs: bool) -> Source:
    # No path argument: this server runs outside DSH's sandbox, and must not read files for the model.
    return Source([], logs, rules_source(), lambda _: None)


@_tool
def ctx_budget(session: str = "", logs: bool = False) -> str:
    """What a session cost and what would save most. Default: the latest; logs: read DSH's own logs."""
    return "".join(audit_text(each, 3) for each in advising.audits(_source(logs).one(session), _BOOKS))


@_tool
def ctx_budget_sweep(logs: bool = False) -> str:
    """Sessions ranked by wasted tokens."""
    return waste.sweep_text(advising.sweep(_source(logs).every(), _BOOKS, _ROWS), _ROWS)


@_tool
def ctx_budget_skills(logs: bool = False) -> str:
    """Each skill's tokens per step, against its uses."""
    return usage.skills_text(usage.skills(_source(logs).every()), _ROWS)


@_tool
def ctx_budget_tools(logs: bool = False) -> str:
    """Each tool's schema tokens, against its calls."""
    return usage.tools_text(usage.tools(_source(logs).every()), _ROWS)


@_tool
def load_tools(names: list[str]) -> str:
    """Load tools that dsh-budget has hidden."""
    # Whenever the proxy hides anything, it replaces both this description and this result.
    return "No tool is hidden in this session, or it does not run through dsh-budget."
