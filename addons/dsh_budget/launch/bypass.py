"""Calls that are in DSH's logs and not in the ledger."""

from collections import Counter
from contextlib import suppress
from datetime import datetime

from dsh_budget.agents.dsh.logs.files import logs_changed_since
from dsh_budget.agents.dsh.logs.spending import read_spending
from dsh_budget.counting.paid import not_among
from dsh_budget.errors import UserError
from dsh_budget.formatting import counted
from dsh_budget.reports.bills import metered_calls, unnamed_calls
from dsh_budget.store.interface import Ledger

_MAX_LOGS = 30


def unseen_calls(ledger: Ledger, since: datetime) -> Counter[str]:
    """By provider, in the newest logs."""
    unseen: Counter[str] = Counter()
    logs = logs_changed_since(since.timestamp())[:_MAX_LOGS]
    if not logs:
        return unseen
    unnamed = unnamed_calls(ledger, [each for each in ledger.overviews() if each.last >= since])
    for log in logs:
        with suppress(UserError):
            found = read_spending(log)
            missing = not_among(found.calls, metered_calls(ledger, found.heading.session), unnamed)
            unseen.update(call.provider for call in missing if call.began >= since.timestamp() and call.usage.total)
    return unseen


def describe(unseen: Counter[str]) -> str:
    calls = ", ".join(f"{counted(count, 'call')} to {name}" for name, count in unseen.most_common())
    return f"DSH's logs show {calls} that did not come through the proxy"
