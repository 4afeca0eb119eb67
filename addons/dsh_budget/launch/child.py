"""Run a command as if we were not in between: its streams, its signals, its exit status."""

import asyncio
import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from dsh_budget.errors import UserError
from dsh_budget.launch import batch

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGBREAK")
_FROM_THE_KEYBOARD = ("SIGINT", "SIGQUIT", "SIGBREAK")


class CannotRun(UserError):
    def __init__(self, program: str, reason: str, status: int) -> None:
        super().__init__(f"cannot run {program}: {reason}")
        self.status = status  # as a shell gives it


def resolve(command: list[str]) -> list[str]:
    program = shutil.which(command[0])  # on Windows this also finds dsh.cmd
    if program is None and not shutil.which(command[0], os.F_OK):
        raise CannotRun(command[0], "no such program on PATH", 127)
    return [program or command[0], *command[1:]]


async def run_child(command: list[str], environment: dict[str, str]) -> int:
    loop = asyncio.get_running_loop()
    early: list[int] = []
    child: asyncio.subprocess.Process | None = None

    def pass_on(number: int) -> None:
        if child is None:
            early.append(number)
        elif not (signal.Signals(number).name in _FROM_THE_KEYBOARD and _shares_our_terminal()):
            with suppress(ProcessLookupError):
                child.send_signal(number)

    for name in _PASSED_ON:
        # A signal that we were started ignoring, as under nohup, stays ignored for the child too.
        if hasattr(signal, name) and (name != "SIGHUP" or signal.getsignal(getattr(signal, name)) != signal.SIG_IGN):
            signal.signal(getattr(signal, name), lambda number, _: loop.call_soon_threadsafe(pass_on, number))
    try:
        child = await start(command, env=environment)
    except UserError as error:
        raise CannotRun(command[0], str(error), 126) from None
    except OSError as error:
        raise CannotRun(command[0], str(error.strerror), 126) from None
    for number in early:
        child.send_signal(number)
    status = await child.wait()
    if status < 0:  # killed by that signal
        return 128 - status
    return status


async def start(command: list[str], **options: Any) -> asyncio.subprocess.Process:
    if sys.platform == "win32" and batch.is_batch(command[0]):
        direct = batch.behind_npm_shim(Path(command[0]))
        if not direct:
            line = batch.command_line([str(Path(command[0]).absolute()), *command[1:]])
            return await asyncio.create_subprocess_shell(line, **options)
        command = [*direct, *command[1:]]
    # Our own descriptors are not inheritable; this passes on those that we were given, as for `--patch <(…)`.
    return await asyncio.create_subprocess_exec(*command, close_fds=sys.platform == "win32", **options)


def _shares_our_terminal() -> bool:
    """If so, Ctrl+C has reached the child already, and a second would mean "quit at once" to DSH."""
    if sys.platform == "win32":
        return True
    for descriptor in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
