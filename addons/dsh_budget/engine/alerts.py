"""Warnings for the person: to the console and the alert history, never into a prompt."""

import logging
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from dsh_budget import formatting as show
from dsh_budget.agents.actions import WRITING, Role
from dsh_budget.config.limits import context_level
from dsh_budget.config.schema import Budget
from dsh_budget.engine.notifying import Notifier
from dsh_budget.engine.step import Caution, Step
from dsh_budget.markers import OURS
from dsh_budget.phrases import Notice
from dsh_budget.reports.rows import describe_miss
from dsh_budget.store.interface import Budgets
from dsh_budget.store.row import Alert, Row
from dsh_budget.wire.reply import Reply

logger = logging.getLogger(__name__)

_REPEAT_SECONDS = 60
_NOTABLE_MISS = 0.2  # of the prompt


class Alerts:
    def __init__(self, budgets: Budgets, quiet: bool, notifier: Notifier) -> None:
        self._notifier = notifier
        self._budgets = budgets
        self._quiet = quiet
        self._lock = threading.Lock()
        self._last: dict[tuple[str, str, str], float] = {}
        self._told_once: set[str] = set()

    def tell(self, session: str, caution: Caution) -> None:
        now = time.monotonic()
        key = (session, caution.kind, caution.topic)
        if caution.occasion:
            key = ("", caution.kind, caution.occasion)
        with self._lock:
            self._last = {each: at for each, at in self._last.items() if now - at < _REPEAT_SECONDS}
            if key in self._last and caution.kind == "pause":  # one is told once, however long it lasts
                self._last[key] = now
            if key in self._last or (caution.once and caution.topic in self._told_once):
                return
            if caution.once:
                self._told_once.add(caution.topic)
            self._last[key] = now
        if not self._quiet:
            logger.warning("%s %s", show.short_id(session), show.printable(str(caution.text)))
            if caution.occasion:
                self._notifier.post(f"{caution.kind} {caution.occasion}", f"{caution.text} ({show.short_id(session)})")
        self._budgets.add_alert(Alert(datetime.now(UTC), session, caution.kind, caution.text))


def about_row(row: Row, last: Row | None, budget: Budget, is_billed: bool) -> Iterator[Caution]:
    """`last` is the session's step before: what was already so then is not told again."""
    if row.verified is False and row.usage:
        yield Caution("drift", Notice.DRIFT(counted=row.sent_tokens, billed=row.usage.prompt))
    if is_billed and row.billed and row.model and row.price is None:
        yield Caution("price", Notice.NO_PRICE(model=row.model, currency=row.currency))
    if row.kind != "step":
        return
    for tool in row.hidden_calls:
        yield Caution("tools", Notice.HIDDEN_CALL(tool=tool), tool)
    level = context_level(row.received_tokens, row.room, budget)
    if level and not (last and context_level(last.received_tokens, last.room, budget) >= level):
        yield Caution("context", Notice.CONTEXT(level=level, tokens=row.received_tokens, room=row.room), str(level))
    if row.usage and row.cache_miss and _is_cold(row) and not (last and _is_cold(last)):
        rate = show.percent(show.share(row.usage.cache_read, row.usage.prompt))
        yield Caution(
            "cache", Notice.CACHE_FELL(rate=rate, miss=describe_miss(row.cache_miss, row.currency, row.agent))
        )


def about_reply(step: Step, reply: Reply) -> Iterator[Caution]:
    for call in reply.calls.values():
        if step.call.agent.role_of(call.name) in (*WRITING, Role.SHELL) and OURS in call.arguments:
            yield Caution("marker", Notice.MARKER_WRITTEN(tool=call.name))


def _is_cold(row: Row) -> bool:
    miss = row.cache_miss
    if miss is None:
        return False
    return miss.tokens >= _NOTABLE_MISS * row.sent_tokens
