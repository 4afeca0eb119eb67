"""A trial from its tasks file to its verdict."""

import asyncio
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from os import environ
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from dsh_budget import formatting as show
from dsh_budget.agents import DSH
from dsh_budget.agents.dsh.home import adopt_proxy_variables
from dsh_budget.agents.dsh.settings.layers import CHAT
from dsh_budget.config.limits import Cap
from dsh_budget.config.loading import load_rules
from dsh_budget.engine.learning import learn
from dsh_budget.errors import UserError
from dsh_budget.launch.presence import probe
from dsh_budget.launch.routing import connected_url
from dsh_budget.launch.serving import routes_to
from dsh_budget.paths import private_folder, state_home
from dsh_budget.proxy.console import console
from dsh_budget.proxy.server import Launch, running_proxy
from dsh_budget.reports.trials import ArmRecord
from dsh_budget.store.interface import Ledger
from dsh_budget.store.sqlite.store import SqliteStore
from dsh_budget.trial import briefing
from dsh_budget.trial.arms import PROFILE, ReadyArm, ready_arm
from dsh_budget.trial.checking import Checker
from dsh_budget.trial.comparing import compare
from dsh_budget.trial.folder import TrialFolder, trial_folder
from dsh_budget.trial.rehearsal import rehearse
from dsh_budget.trial.results import Result
from dsh_budget.trial.running import Run, Runner, interleaved
from dsh_budget.trial.tasks import Plan, Task
from dsh_budget.trial.verdict import judged
from dsh_budget.trial.workspace import take_snapshot

_TO_GO_ON = "run this file again, without --fresh, to go on"


@dataclass(frozen=True)
class Asked:
    upstream: str | None
    ca: Path | None
    rules: str  # for the limits, the currency and the prices
    max_cost: float | None
    jobs: int
    fresh: bool
    tell: Callable[[str], None]
    confirm: Callable[[], None]  # raises if the answer is no


def conduct(plan: Plan, asked: Asked) -> tuple[list[ArmRecord], int]:
    """The arms, and the exit status."""
    adopt_proxy_variables()
    with trial_folder(plan.path, asked.fresh) as folder, closing(SqliteStore(state_home())) as store:
        trial = _Trial(plan, asked, folder, store.ledger)
        due = trial.due()
        status = 0
        if due:
            trial.brief(due)
            try:
                with console(logging.ERROR):
                    status = asyncio.run(trial.run(due))
            except (KeyboardInterrupt, asyncio.CancelledError):
                asked.tell(f"interrupted; {_TO_GO_ON}")
                status = 130
        asked.tell(f"each run's diff, check output and session are in {folder.path / 'runs'}")
        return trial.verdict(), status


class _Trial:
    def __init__(self, plan: Plan, asked: Asked, folder: TrialFolder, ledger: Ledger) -> None:
        self._plan = plan
        self._asked = asked
        self._tell = asked.tell
        self._folder = folder
        self._ledger = ledger
        self._rules = load_rules(asked.rules).rules
        self._routes = routes_to(asked.upstream)
        self._arms = asyncio.run(self._ready_arms())
        self._checker = Checker(plan.seconds, {name for arm in self._arms for name in arm.key_variables})
        repeats = range(1, plan.repeats + 1)
        self._runs = [Run(task, arm, repeat) for task in plan.tasks for arm in self._arms for repeat in repeats]

    def due(self) -> list[Run]:
        for currency in {name for each in self._results() for name in each.cost} - {self._rules.currency}:
            raise UserError(f"this trial began in {currency}; go on with --rules in that currency, or use --fresh")
        finished = {each.key for each in self._results() if each.outcome != "lost"}
        if finished:
            self._tell(f"{len(finished)} of {len(self._runs)} runs are finished already")
            self._tell("the rest start from the folders as they were then; --fresh starts over")
        return [run for run in self._runs if run.key not in finished]

    def brief(self, due: list[Run]) -> None:
        asked = self._asked
        currency = self._rules.currency
        if asked.max_cost is not None:
            for arm in self._arms:
                arm.require_price(self._rules)
        self._tell(briefing.commands([run.task for run in due], self._arms))
        runs = show.counted(len(due), "run")
        if asked.max_cost is None:
            self._tell(f"{runs}, with no cap: {briefing.estimate(len(due), self._results(), self._ledger, currency)}")
            asked.confirm()
        else:
            spent = sum(each.cost.get(currency, 0) for each in self._folder.results())
            self._tell(f"{runs}; {briefing.worst_case(asked.max_cost, spent, asked.jobs, self._arms, self._rules)}")

    async def run(self, due: list[Run]) -> int:
        _cancel_on_termination()
        for arm in {arm.patch_text: arm for arm in self._arms}.values():
            await rehearse(arm, self._folder.path)
        tasks = [task for task in dict.fromkeys(run.task for run in due) if await self._is_worth_running(task)]
        runs = interleaved([run for run in due if run.task in tasks])
        if not (runs or self._results()):
            raise UserError("no task can be run")
        now = datetime.now(UTC)
        learned = {task.name: self._folder.frozen(task, learn(self._ledger, task.folder, DSH, now)) for task in tasks}
        routes = self._routes
        if self._asked.max_cost is not None:
            routes = replace(routes, cap=Cap(f"trial {self._folder.name}", self._asked.max_cost, self._rules.currency))
        async with running_proxy(Launch(routes, 0, self._asked.rules, self._asked.ca)) as proxy:
            with self._progress(len(runs)) as report:
                others = _proxies_that_dsh_uses()
                runner = Runner(proxy, routes, others, self._ledger, self._folder, self._checker, learned, report)
                await runner.run_all(runs, self._asked.jobs)
        if runner.stopped_by:
            self._tell(f"stopped, since {runner.stopped_by}. Once that is put right, {_TO_GO_ON}")
        return int(runner.has_broken_down)

    def verdict(self) -> list[ArmRecord]:
        return judged(compare(list(self._plan.arms), self._results(), self._rules, self._plan.repeats))

    async def _ready_arms(self) -> list[ReadyArm]:
        return [await ready_arm(name, arm, self._plan.dsh) for name, arm in self._plan.arms.items()]

    def _results(self) -> list[Result]:
        keys = {run.key for run in self._runs}
        return [each for each in self._folder.results() if each.key in keys]

    async def _is_worth_running(self, task: Task) -> bool:
        snapshot = self._folder.snapshot(task)
        if snapshot.exists():  # only one that was found fit is kept
            return True
        self._tell(f"trying the check of {task.name} before any work")
        try:
            with TemporaryDirectory(dir=self._folder.path, ignore_cleanup_errors=True) as scratch:
                draft = Path(scratch, "tasks", "draft")
                await asyncio.to_thread(take_snapshot, task, draft)
                outputs = private_folder(self._folder.path / "before" / snapshot.name)
                if await self._checker.passes_untouched(task, draft, outputs):
                    raise UserError("its check passes before any work")
                draft.rename(private_folder(snapshot.parent) / snapshot.name)
        except (UserError, OSError) as error:
            self._tell(f"task {task.name} is not run: {error}")
        return snapshot.exists()

    @contextmanager
    def _progress(self, runs: int) -> Iterator[Callable[[Result], None]]:
        columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
            counter = bar.add_task("Running", total=runs)

            def report(result: Result) -> None:
                self._folder.keep_summary(self._plan.path, len(self._runs), self.verdict())
                bar.advance(counter)
                cost = show.money(result.cost.get(self._rules.currency, 0), self._rules.currency) + " billed"
                line = (
                    f"{result.task}, {result.arm}: {result.outcome} after {show.counted(result.steps, 'step')}, {cost}"
                )
                self._tell("; ".join(filter(None, [f"[{bar.tasks[0].completed:.0f}/{runs}] {line}", result.note])))

            yield report


def _cancel_on_termination() -> None:
    """As asyncio does for Ctrl-C."""
    loop = asyncio.get_running_loop()
    task = asyncio.current_task()
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        if task and hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda *_: loop.call_soon_threadsafe(task.cancel))


def _proxies_that_dsh_uses() -> list[str]:
    """Their calls must come to us instead, or each would be counted twice."""
    found = [connected_url([PROFILE])]
    if probe(variable := environ.get(CHAT.variable, "")):
        found.append(variable)
    return list(filter(None, found))
