"""Finding a session by its title or its project."""

from collections.abc import Collection

from dsh_budget.cli.output import open_books
from dsh_budget.errors import UserError
from dsh_budget.paths import state_home
from dsh_budget.phrases import Problem
from dsh_budget.reports.sessions import has_words
from dsh_budget.store.interface import Ledger


def titles_of(sessions: Collection[str]) -> dict[str, str]:
    from dsh_budget.spending.logs import Logs, fullest
    from dsh_budget.store.sqlite.history import History

    logs = Logs(History(state_home()), lambda _: None).own(sessions)
    return {session: log.heading.title for session, log in fullest(logs).items()}


def logged_only(words: list[str], metered: Collection[str], limit: int | None) -> str:
    """A table of the sessions that went round the proxy, dearest first; empty if none has these words."""
    from dsh_budget.reports.period import Period
    from dsh_budget.reports.spend_text import groups_text

    books = open_books([], None)
    workspaces = {bill.session: bill.workspace for bill in books.bills}
    groups = (each for each in books.spend(Period.whole()).by("session") if each.key not in metered)
    found = [each for each in groups if has_words(words, books.titles.get(each.key, ""), workspaces.get(each.key, ""))]
    if not found:
        return ""
    return "Only in DSH's logs:\n" + groups_text(found[:limit], None, "session", books.titles)


def find_session(ledger: Ledger, name: str | None) -> str:
    """By its id or, failing that, the latest whose title or project holds these words."""
    if not name or ledger.sessions_starting((name, f"session-{name}")):
        return ledger.find_session(name)
    overviews = sorted(ledger.overviews(), key=lambda each: (not each.parent, each.last), reverse=True)
    titles = titles_of({each.session for each in overviews})
    for each in overviews:
        if has_words([name], titles.get(each.session, ""), each.workspace):
            return each.session
    raise UserError(Problem.NO_SESSION(name=repr(name)))
