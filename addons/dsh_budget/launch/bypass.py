"""Calls that are in DSH's logs and not in the ledger."""

from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec import Struct

from dsh_budget.agents.dsh.logs.files import logs_changed_since
from dsh_budget.agents.dsh.logs.recording import Answer, Recording
from dsh_budget.engine.identity import ANONYMOUS
from dsh_budget.errors import UserError
from dsh_budget.formatting import counted
from dsh_budget.store.interface import Ledger
from dsh_budget.wire.reply import Usage

_MAX_LOGS = 30
_SLACK = timedelta(seconds=1)


class _Call(Struct):
    time: datetime
    usage: Usage | None = None


def unseen_calls(ledger: Ledger, since: datetime) -> Counter[str]:
    """By provider, in the newest logs."""
    unseen: Counter[str] = Counter()
    unnamed = [each for each in ledger.overviews() if each.last >= since and each.session.startswith(ANONYMOUS)]
    unnamed_calls = [call for each in unnamed for _, call in ledger.slices(each.session, _Call)]
    for log in logs_changed_since(since.timestamp())[:_MAX_LOGS]:
        with suppress(UserError):
            recording = Recording(log)
            calls = [call for _, call in ledger.slices(recording.session, _Call)]
            for answer in recording.answers():
                alike = [
                    call for call in unnamed_calls if call.usage and call.usage.total == answer.reply.figures.total
                ]
                if answer.began >= since and not _is_among(answer, calls + alike):
                    unseen[answer.provider.name] += 1
    return unseen


def describe(unseen: Counter[str]) -> str:
    calls = ", ".join(f"{counted(count, 'call')} to {name}" for name, count in unseen.most_common())
    return f"DSH's logs show {calls} that did not come through the proxy"


def _is_among(answer: Answer, calls: list[_Call]) -> bool:
    return any(answer.began - _SLACK <= call.time <= answer.ended + _SLACK for call in calls)
