"""The runs themselves: in random order, a few at a time, behind one proxy."""

import asyncio
import random
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from dsh_budget.agents.dsh.settings import layers
from dsh_budget.config.rulebook import TRIAL_LABEL, Rulebook
from dsh_budget.errors import UserError
from dsh_budget.gates.decision import Learned
from dsh_budget.launch.environment import no_proxy_for_loopback
from dsh_budget.proxy.routes import Lane, Routes
from dsh_budget.proxy.server import Running
from dsh_budget.store.interface import Ledger
from dsh_budget.store.row import Row
from dsh_budget.trial import processes
from dsh_budget.trial.arms import ReadyArm
from dsh_budget.trial.checking import Checker, last_line
from dsh_budget.trial.folder import TrialFolder, fingerprint
from dsh_budget.trial.results import Result, why_lost
from dsh_budget.trial.tasks import Task
from dsh_budget.trial.workspace import Copy, fresh_copy

_MAX_LOST_IN_A_ROW = 3
_START_SECONDS = 30
_LOOKS_A_SECOND = 20


@dataclass(frozen=True)
class Run:
    task: Task
    arm: ReadyArm
    repeat: int

    @property
    def key(self) -> str:
        """Editing a task or an arm sets its earlier runs aside."""
        arm = self.arm
        return fingerprint(self.task, arm.name, arm.rules.gates, arm.model, arm.patch_text, self.repeat)


def interleaved(runs: list[Run]) -> list[Run]:
    """A task's arms run close together, in random order, so that a trial cut short still holds pairs."""

    def block(run: Run) -> tuple[int, str]:
        return run.repeat, run.task.name

    blocks = [list(each) for _, each in groupby(sorted(runs, key=block), block)]
    for each in blocks:
        random.shuffle(each)
    blocks.sort(key=lambda each: (each[0].repeat, random.random()))
    return [run for each in blocks for run in each]


@dataclass
class Runner:
    proxy: Running
    routes: Routes
    other_proxies: list[str]  # that DSH is pointed at
    ledger: Ledger
    folder: TrialFolder
    checker: Checker
    learned: dict[str, Learned]  # by task
    on_result: Callable[[Result], None]
    stopped_by: str = ""
    has_broken_down: bool = False
    _lost_in_a_row: int = 0
    _starting: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def run_all(self, runs: list[Run], jobs: int) -> None:
        waiting = iter(runs)

        async def work() -> None:
            while not self.stopped_by and (run := next(waiting, None)):
                await self._run(run)

        async with asyncio.TaskGroup() as group:
            for _ in range(jobs):
                group.create_task(work())

    async def _run(self, run: Run) -> None:
        result = Result(run.task.name, run.arm.name, run.repeat, run.key, note="interrupted")
        outputs = self.folder.new_run(result)
        result.folder = str(outputs)
        try:
            with fresh_copy(run.task, self.folder.snapshot(run.task)) as copy:
                await self.checker.set_up(copy, outputs)
                await asyncio.to_thread(copy.mark_start)
                await self._work_and_check(run, copy, result)
        except (UserError, OSError) as error:
            result.note = str(error)
        finally:
            self.folder.keep(result)
        self.on_result(result)
        self._lost_in_a_row = (self._lost_in_a_row + 1) * (result.outcome == "lost")
        if self._lost_in_a_row == _MAX_LOST_IN_A_ROW:
            self.has_broken_down = not self.stopped_by
            self.stopped_by = self.stopped_by or f"{_MAX_LOST_IN_A_ROW} runs in a row were lost"

    async def _work_and_check(self, run: Run, copy: Copy, result: Result) -> None:
        outputs = Path(result.folder)
        status, rows = await self._work(run, copy, result)
        try:
            (outputs / "changes.diff").write_bytes(await asyncio.to_thread(copy.changes))
        except (UserError, OSError) as error:  # what the agent did to its folder is for the check to judge
            (outputs / "changes.diff").write_text(str(error), "utf-8")
        if any(row.status == "denied" for row in rows):
            self.stopped_by = "a limit was reached"
        if reason := why_lost(rows, status, self.checker.seconds):
            result.note = reason
            if not rows:
                result.note += f": {last_line(outputs / 'agent.txt')}"
            return
        passed = await self.checker.check(copy, outputs) == 0
        result.outcome = "passed" if passed else "failed"
        result.note = "the agent ran out of time" * (status is None)

    async def _work(self, run: Run, copy: Copy, result: Result) -> tuple[int | None, list[Row]]:
        outputs = Path(result.folder)
        label = f"{TRIAL_LABEL}{self.folder.name}:{run.arm.name}"
        lane = Lane(Rulebook(label, run.arm.rules), self.learned[run.task.name])
        prefix = f"run-{secrets.token_hex(6)}"
        self.routes.lanes[prefix] = lane
        url = f"{self.proxy.url}/{prefix}"
        environment = processes.users_environment() | no_proxy_for_loopback()
        if self.routes.replaces_deepseek and not layers.is_signed_in():
            environment |= {layers.CHAT.variable: url, layers.SEARCH.variable: f"{url}/v1"}
        command = run.arm.command_for(url, self.other_proxies, outputs)
        prompt = outputs / "prompt.txt"
        prompt.write_bytes(run.task.prompt.encode())
        start = self.ledger.last_id()
        try:
            seconds = self.checker.seconds
            async with self._starting_alone(lane):
                status = await processes.run(command, copy.folder, environment, outputs / "agent.txt", seconds, prompt)
        finally:  # an interrupted run has cost money too
            await self.proxy.addon.exchanges.settled(lane.sessions)
            rows = [row for row in self.ledger.rows_after(start) if row.session in lane.sessions]
            result.add(rows)
        return status, rows

    @asynccontextmanager
    async def _starting_alone(self, lane: Lane) -> AsyncIterator[None]:
        """A starting DSH rewrites its profile's cordis.yml in place, so another that starts then may read it empty."""
        await self._starting.acquire()
        started = asyncio.create_task(_first_call(lane))
        started.add_done_callback(lambda _: self._starting.release())
        try:
            yield
        finally:
            started.cancel()


async def _first_call(lane: Lane) -> None:
    for _ in range(_START_SECONDS * _LOOKS_A_SECOND):
        if lane.sessions:
            return
        await asyncio.sleep(1 / _LOOKS_A_SECOND)
