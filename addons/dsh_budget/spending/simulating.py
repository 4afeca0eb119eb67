"""What `lean` would have saved in each logged session, replayed once and then kept."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace as with_rules

from dsh_budget import __version__
from dsh_budget.config.schema import Rules
from dsh_budget.errors import UserError
from dsh_budget.gates.decision import TOOL_LIST
from dsh_budget.reports import trimming
from dsh_budget.reports.evidence import Evidence
from dsh_budget.reports.levers import Trimming
from dsh_budget.spending.logs import Log, Logs
from dsh_budget.store.sqlite.history import History, Kept

if TYPE_CHECKING:
    from dsh_budget.replay.earlier import Earlier


class Simulations:
    def __init__(self, history: History, logs: Logs, rules: Rules, tell: Callable[[str], None]) -> None:
        self.left_out = 0
        self._kept = Kept(history, "trimming", Trimming)
        self._logs = logs
        self._rules = rules
        self._tell = tell

    def of(self, wanted: list[Log], every: list[Log], most: int | None) -> dict[str, Trimming]:
        """By session. G1 learns from `every` log."""
        known = self._kept.all()
        due = [log for log in wanted if known.get(log.path, ("",))[0] != _stamp(log) and Path(log.path).exists()]
        due.sort(key=lambda log: -log.heading.calls)
        if due[:most]:
            self._replay(due[:most], every)
            known = self._kept.all()
        self.left_out = len(due) - len(due[:most])
        return {log.heading.session: known[log.path][1] for log in wanted if log.path in known}

    def _replay(self, due: list[Log], every: list[Log]) -> None:
        # These load the engine and the tokenizer.
        from dsh_budget.replay.earlier import earlier_from
        from dsh_budget.replay.pooling import survey

        stamps = {log.path: _stamp(log) for log in due}
        work = partial(_simulate, self._rules, earlier_from(map(self._logs.spending, every)))
        with suppress(UserError):  # the levers that need no replay still stand
            for path, found in survey([Path(path) for path in stamps], work, self._tell, "Simulating"):
                self._kept.put({path: (stamps[path], found)})


def _stamp(log: Log) -> str:
    return f"{log.stamp} {__version__}"


def _simulate(rules: Rules, earlier: Sequence["Earlier"], path: Path) -> tuple[str, Trimming]:
    from dsh_budget.agents.dsh.logs.recording import Recording
    from dsh_budget.config.loading import load_pack
    from dsh_budget.replay.comparison import Comparison

    lean = load_pack("lean")
    book = replace(lean, rules=with_rules(lean.rules, models=rules.models, peak=rules.peak, currency=rules.currency))
    recording = Recording(path)
    comparison = Comparison(recording.session, book, earlier)
    for recorded in recording:
        comparison.add(recorded)
    cost = comparison.replay.cost_before
    if not cost:
        return str(path), Trimming()
    saved = dict(comparison.replay.saved_cost)
    tools = saved.pop(TOOL_LIST, 0)
    ledger = comparison.player.store.ledger
    shares = (trimming.from_totals(Evidence(each, ledger.catalogs())) for each in ledger.summaries(recording.session))
    return str(path), Trimming(tools / cost, sum(each.skills for each in shares), sum(saved.values()) / cost)
