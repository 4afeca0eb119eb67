"""What `run` says of a proxy that it shares, and as it ends."""

from collections.abc import Set
from contextlib import closing, suppress
from pathlib import Path

from dsh_budget.config.addresses import PAGE
from dsh_budget.errors import StoreError
from dsh_budget.reports import limits
from dsh_budget.reports.figures import figures, total_text
from dsh_budget.store.sqlite.store import SqliteStore
from dsh_budget.store.summary import summary_of
from dsh_budget.web.status import Status


class Bookmark:
    """The end of the ledger, as the command starts."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._last_id = 0
        with suppress(StoreError), closing(SqliteStore(home)) as store:
            self._last_id = store.ledger.last_id()

    def summary(self, sessions: Set[str] | None) -> str:
        """Of these sessions, or of all that a shared proxy served. Empty if no call came."""
        try:
            with closing(SqliteStore(self._home)) as store:
                rows = store.ledger.rows_after(self._last_id)
        except StoreError as error:
            return f"no summary: {error}"
        rows = [row for row in rows if sessions is None or row.session in sessions]
        summary = summary_of(rows)
        if summary is None:
            return "calls came through, but the ledger could not be written" * bool(sessions)
        total = total_text(figures(summary.overview.totals, rows[-1].currency))
        text = f"{total}. Details: dsh-budget log, or dsh-budget page"
        if sessions is None:
            return f"all clients of that proxy, meanwhile: {text}"
        return text


def sharing_notice(found: Status) -> str:
    with closing(SqliteStore(Path(found.home))) as store:
        report = limits.over(found.budget, found.currency, found.enabled, store.budgets.overrides_if_known())
    return f"using the dsh-budget that is already running; page: {found.url}{PAGE}/\n{limits.notice(report)}"
