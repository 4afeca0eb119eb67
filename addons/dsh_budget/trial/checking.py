"""A task's set-up and check commands."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from dsh_budget.errors import UserError
from dsh_budget.trial import processes
from dsh_budget.trial.tasks import Task
from dsh_budget.trial.workspace import Copy, fresh_copy

_NOT_RUNNABLE = (126, 127, 9009)  # as sh and cmd.exe say it


@dataclass(frozen=True)
class Checker:
    seconds: float
    key_variables: Collection[str] = ()

    async def set_up(self, copy: Copy, outputs: Path) -> None:
        """No model has written anything yet, so the command keeps the user's credentials."""
        await asyncio.to_thread(copy.fill)
        output = outputs / "setup.txt"
        if command := copy.task.setup:
            status = await processes.run(command, copy.folder, processes.users_environment(), output, self.seconds)
            if status != 0:
                raise UserError(f"its set-up failed: {last_line(output)} ({output})")

    async def check(self, copy: Copy, outputs: Path) -> int | None:
        await asyncio.to_thread(copy.restore)
        environment = processes.without_credentials(self.key_variables)
        return await processes.run(copy.task.check, copy.folder, environment, outputs / "check.txt", self.seconds)

    async def passes_untouched(self, task: Task, snapshot: Path, outputs: Path) -> bool:
        with fresh_copy(task, snapshot) as copy:
            await self.set_up(copy, outputs)
            status = await self.check(copy, outputs)
        if status in _NOT_RUNNABLE:
            raise UserError(f"its check cannot be run: {last_line(outputs / 'check.txt')}")
        return status == 0


def last_line(output: Path) -> str:
    lines = output.read_bytes()[-2000:].decode(errors="replace").strip().splitlines()
    return "".join(lines[-1:])[:300] or "it printed nothing"
