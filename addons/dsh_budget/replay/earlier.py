"""What each recorded session called, and when, so that a replay can learn as the proxy would have."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from dsh_budget.agents.dsh.logs.spending import Spending, read_spending
from dsh_budget.engine.learning import RECENT, ROOTS_SEARCHED
from dsh_budget.errors import UserError
from dsh_budget.store.interface import Store
from dsh_budget.store.posting import Posting
from dsh_budget.store.row import Row


@dataclass(frozen=True)
class Earlier:
    session: str
    root: str
    workspace: str
    began: datetime
    first_calls: dict[str, float]  # by tool


def calls_in(logs: list[Path]) -> list[Earlier]:
    """A log that cannot be read is named when its turn comes to be replayed."""
    found = []
    for log in logs:
        with suppress(UserError):
            found.append(read_spending(log))
    return earlier_from(found)


def earlier_from(logs: Iterable[Spending]) -> list[Earlier]:
    """Oldest first."""
    found = []
    for log in logs:
        heading = log.heading
        root = heading.parent or heading.session
        began = datetime.fromtimestamp(heading.created, UTC)
        found.append(Earlier(heading.session, root, heading.workspace, began, log.first_called))
    return sorted(found, key=lambda each: each.began)


def put_on_record(store: Store, earlier: Sequence[Earlier], now: datetime) -> None:
    for each in [each for each in earlier if now - RECENT < each.began < now][-ROOTS_SEARCHED:]:
        calls = [tool for tool, moment in each.first_calls.items() if moment < now.timestamp()]
        row = Row(time=each.began, session=each.session, root_session=each.root, kind="step", status="ok", calls=calls)
        row.workspace = each.workspace
        store.budgets.settle(Posting(each.session, row, {}))
