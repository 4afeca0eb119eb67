"""What one run came to, from its rows in the ledger."""

import time
from typing import Literal

from msgspec import Struct

from dsh_budget.store.row import Row
from dsh_budget.store.summary import add_into
from dsh_budget.wire.reply import Usage

Outcome = Literal["passed", "failed", "lost"]

_CACHE_BLOCK = 64
_STALL_SECONDS = 60
_REQUESTS_OWN_FAULT = (400, 413, 422)


class Result(Struct):
    """Stored as `result.json`."""

    task: str
    arm: str
    repeat: int
    key: str  # of the task, the arm and the repeat, as they were defined
    outcome: Outcome = "lost"
    note: str = ""
    folder: str = ""
    sessions: list[str] = []
    steps: int = 0
    output: int = 0
    fetchbacks: int = 0
    cost: dict[str, float] = {}  # as billed, by currency, as is the next
    estimated_cost: dict[str, float] = {}
    cold_usage: dict[str, Usage] = {}  # by model: as if no other run had warmed the cache
    web_calls: int = 0

    def add(self, rows: list[Row]) -> None:
        billed = [row for row in rows if row.billed]
        self.sessions = list(dict.fromkeys(row.session for row in rows))
        self.steps = len({(row.session, row.turn, row.step) for row in billed if row.kind == "step"})
        self.fetchbacks = sum(note.fetch and note.new for row in billed for note in row.blocks)
        sent: dict[str, int] = {}  # each session's last prompt
        for row in billed:
            add_into(self.cost, {row.currency: row.cost or 0})
            add_into(self.estimated_cost, {row.currency: row.estimated_cost or 0})
            usage = _cold(row, sent.get(row.session, 0))
            self.output += usage.output
            if usage.total:
                self.cold_usage.setdefault(row.priced_as or row.model, Usage()).add(usage)
            else:
                self.web_calls += bool(row.cost)
            if row.kind == "step":
                sent[row.session] = usage.prompt


def why_lost(rows: list[Row], status: int | None, seconds_allowed: float) -> str:
    """Empty if the run got its chance: no limit, network or provider stood in its way. No status: time ran out."""
    if denied := next((row for row in rows if row.status == "denied"), None):
        return str(denied.note)
    steps = [row for row in rows if row.kind == "step"]
    if not steps:
        return "no call reached the model"
    # The parent of a subagent that failed so goes on, and ends well.
    for last in {row.session: row for row in steps}.values():
        if last.status == "error" and last.http_status not in _REQUESTS_OWN_FAULT:
            return f"the provider or the network failed (HTTP {last.http_status})"
    if steps[-1].status == "aborted" and status:
        return "the reply was cut off"
    if steps[-1].status == "aborted" and status is None and _had_stalled(steps[-1], seconds_allowed):
        return "the provider had stopped answering when time ran out"
    return ""


def _had_stalled(row: Row, seconds_allowed: float) -> bool:
    """A model at work writes far more than a token a second."""
    waited = time.time() - row.time.timestamp()
    return waited > max(row.estimated_output or 0, min(_STALL_SECONDS, seconds_allowed / 2))


def _cold(row: Row, sent_before: int) -> Usage:
    usage = Usage()
    usage.add(row.usage or Usage())
    usage.add(row.estimated_usage or Usage())
    if row.kind not in ("step", "compaction"):
        sent_before = 0
    if row.cache_miss:
        sent_before = max(0, sent_before - row.cache_miss.tokens)
    cached = min(usage.cache_read, sent_before // _CACHE_BLOCK * _CACHE_BLOCK)
    return Usage(usage.prompt - usage.cache_write - cached, cached, usage.cache_write, usage.output)
