"""Commands with a time limit, which leave nothing running."""

import asyncio
import os
import re
import secrets
import sys
from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import DEVNULL, STDOUT
from typing import Any

import psutil

from dsh_budget.launch import child

# Descendants inherit it, so it finds even those that left their parent. DSH would drop a name that starts with DSH_.
_MARK = "BUDGET_TRIAL_RUN"
_SECRET_NAME = re.compile(
    r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|COOKIE|_PAT$|_PWD$|_DSN$|^(?:DSH|DEEPSEEK|AWS)_", re.I
)
_GITS_PLACES = re.compile(r"GIT_(?:\w*DIR\w*|WORK_TREE|INDEX_FILE)")
_PASSWORD_IN_URL = re.compile(r"://[^/\s]*@")


def users_environment() -> dict[str, str]:
    """Ours is the `python` of last resort. Git's variables would lead back to the user's repository."""
    variables = {name: value for name, value in os.environ.items() if not _GITS_PLACES.fullmatch(name)}
    return variables | {"PATH": os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])}


def without_credentials(also: Collection[str] = ()) -> dict[str, str]:
    return {
        name: value
        for name, value in users_environment().items()
        if not (name in also or _SECRET_NAME.search(name) or _PASSWORD_IN_URL.search(value))
    }


async def run(
    command: str | list[str],
    folder: Path,
    environment: dict[str, str],
    output: Path,
    seconds: float,
    given: Path | None = None,
) -> int | None:
    """The exit status, or None if time ran out. Text is for the shell. `given` is the standard input."""
    mark = secrets.token_hex(8)
    with ExitStack() as files:
        options: dict[str, Any] = {"cwd": folder, "env": environment | {_MARK: mark}, "start_new_session": True}
        options |= {"stdin": DEVNULL, "stdout": files.enter_context(output.open("wb")), "stderr": STDOUT}
        if given:
            options["stdin"] = files.enter_context(given.open("rb"))
        process = None
        try:
            if isinstance(command, str):
                process = await asyncio.create_subprocess_shell(command, **options)
            else:
                process = await child.start(command, **options)
            return await asyncio.wait_for(process.wait(), seconds)
        except TimeoutError:
            return None
        finally:
            _end_all(mark, process)
            if process:
                await process.wait()


def _end_all(mark: str, started: asyncio.subprocess.Process | None) -> None:
    found = set()
    if started and started.returncode is None:
        with suppress(psutil.Error):
            root = psutil.Process(started.pid)
            found = {root, *root.children(recursive=True)}
    ended: set[psutil.Process] = set()
    while found := (found | _marked(mark)) - ended:  # one may have started another meanwhile
        for each in found:
            with suppress(psutil.Error):
                each.kill()
        ended |= found


def _marked(mark: str) -> set[psutil.Process]:
    found = set()
    for each in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if each.environ().get(_MARK) == mark:
                found.add(each)
    return found
