"""`trial --init`: tasks from a repository's own history."""

import asyncio
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import msgspec
import yaml
from msgspec.structs import replace

from dsh_budget.errors import UserError
from dsh_budget.paths import private_folder, state_home
from dsh_budget.trial.checking import Checker, last_line
from dsh_budget.trial.git import git
from dsh_budget.trial.tasks import Task
from dsh_budget.trial.workspace import take_snapshot

_COMMITS_SEARCHED = 300
_COMMITS_TRIED = 40
_TRIED_WITHOUT_LUCK = 15
_CHECK_SECONDS = 600
_TEST = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__|testdata)/|(?:^|/)(?:test_[^/]+|conftest\.py|tests?\.\w+)$"
    r"|[._-](?:test|spec)s?\.\w+$|[a-z]Tests?\.\w+$"
)
_NOT_SOURCE = {"", ".md", ".rst", ".txt", ".lock", ".yml", ".yaml", ".toml", ".cfg", ".ini", ".json", ".png", ".svg"}
_TRAILER = re.compile(r"^(?:[\w-]+-by|Change-Id):.*\n?", re.IGNORECASE | re.MULTILINE)
_HEADING = "# From this repository's history. Read each prompt: a commit's message may say too little, or too much.\n"


def write_tasks(file: Path, check: str, setup: str | None, wanted: int, tell: Callable[[str], None]) -> int:
    if file.exists():
        raise UserError(f"{file} exists; name another file")
    folder = Path.cwd()
    found: list[Task] = []
    for tried, (task, subject) in enumerate(_candidates(folder, check, setup), 1):
        problem = asyncio.run(_problem_with(task))
        tell(f"{task.name} {subject[:60]}: {problem or 'a task'}")
        if not problem:
            found.append(task)
            _save(file, found)  # so that Ctrl-C keeps what was found
        if len(found) == wanted or tried == _COMMITS_TRIED or (tried == _TRIED_WITHOUT_LUCK and not found):
            break
    if not found:
        raise UserError(
            "no recent commit changed both tests and source so that the check fails before it and passes after. "
            "The check runs in a copy that holds only committed files: --setup can install the rest"
        )
    return len(found)


def _candidates(folder: Path, check: str, setup: str | None) -> Iterator[tuple[Task, str]]:
    history = git(folder, "log", "--no-merges", "--min-parents=1", f"-{_COMMITS_SEARCHED}", "--format=%H %P", "--", ".")
    for commit, parent in map(str.split, history.decode().splitlines()):
        listed = git(
            folder, "diff", "--name-only", "--relative", "--no-renames", "--diff-filter=AM", "-z", parent, commit
        )
        files = os.fsdecode(listed).split("\0")[:-1]
        tests = tuple(filter(_TEST.search, files))
        if tests and any(PurePosixPath(each).suffix not in _NOT_SOURCE for each in set(files) - set(tests)):
            message = git(folder, "log", "-1", "--format=%B", "--encoding=UTF-8", commit).decode(errors="replace")
            if prompt := _TRAILER.sub("", message).strip():
                yield Task(commit[:8], prompt, check, str(folder), parent, setup, tests, commit), prompt.splitlines()[0]


async def _problem_with(task: Task) -> str:
    checker = Checker(_CHECK_SECONDS)
    with TemporaryDirectory(dir=private_folder(state_home()), ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        try:
            take_snapshot(task, scratch / "tasks/before")
            if await checker.passes_untouched(task, scratch / "tasks/before", scratch):
                return "the check passes with its tests alone"
            take_snapshot(replace(task, commit=task.restore_from), scratch / "tasks/after")
            if not await checker.passes_untouched(task, scratch / "tasks/after", scratch):
                return f"the check fails even with the whole commit: {last_line(scratch / 'check.txt')}"
        except UserError as error:
            return str(error)
    return ""


def _save(file: Path, tasks: list[Task]) -> None:
    folder = Path(os.path.relpath(tasks[0].folder, file.resolve().parent)).as_posix()
    written = (msgspec.json.decode(msgspec.json.encode(replace(task, folder=folder))) for task in tasks)
    plain = {"repeats": 1, "tasks": [{key: value for key, value in each.items() if value} for each in written]}
    file.write_text(_HEADING + yaml.safe_dump(plain, allow_unicode=True, sort_keys=False, width=120), "utf-8")
