"""What a trial keeps on disk, so that it can go on and so that a failure can be opened."""

import hashlib
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from dsh_budget.errors import UserError
from dsh_budget.gates.decision import Learned
from dsh_budget.paths import as_others_see, private_folder, state_home, write_private
from dsh_budget.reports.trials import SUMMARY_FILE, ArmRecord, TrialRecord
from dsh_budget.store.sqlite.codec import encode
from dsh_budget.trial.results import Result
from dsh_budget.trial.tasks import Task


class TrialFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name.rpartition("-")[2]

    def results(self) -> list[Result]:
        found = []
        for file in sorted(self.path.glob("runs/*/result.json")):
            with suppress(msgspec.DecodeError):  # that run is made again
                found.append(msgspec.json.decode(file.read_bytes(), type=Result))
        return found

    def new_run(self, result: Result) -> Path:
        words = (result.task, result.arm, str(result.repeat), secrets.token_hex(2))
        name = "-".join("".join(each if each.isalnum() else "_" for each in word)[:30] for word in words)
        return private_folder(self.path / "runs" / name)

    def keep(self, result: Result) -> None:
        write_private(Path(result.folder, "result.json"), msgspec.json.encode(result))

    def keep_summary(self, tasks_file: Path, planned_runs: int, arms: list[ArmRecord]) -> None:
        """For the page."""
        record = TrialRecord(self.name, str(tasks_file), datetime.now(UTC), planned_runs, arms)
        write_private(self.path / SUMMARY_FILE, encode(record))

    def snapshot(self, task: Task) -> Path:
        return self.path / "tasks" / fingerprint(task)

    def frozen(self, task: Task, learned: Learned) -> Learned:
        """What was first given for this task."""
        file = self.snapshot(task).with_suffix(".json")
        if not file.exists():
            write_private(file, msgspec.json.encode(learned))
        return msgspec.json.decode(file.read_bytes(), type=Learned)


@contextmanager
def trial_folder(tasks_file: Path, fresh: bool) -> Iterator[TrialFolder]:
    """The latest trial of this file, unless a fresh one is asked for. Earlier ones stay."""
    parent = as_others_see(private_folder(state_home() / "trials" / fingerprint(str(tasks_file))))
    try:
        with FileLock(parent / "lock", timeout=0):
            path = max(filter(Path.is_dir, parent.iterdir()), default=None)
            if fresh or path is None:
                number = 1 + int(path.name[:3] if path else 0)
                path = private_folder(parent / f"{number:03}-{datetime.now():%Y%m%d}-{secrets.token_hex(3)}")
            try:
                yield TrialFolder(path)
            finally:
                shutil.rmtree(path / "copies", ignore_errors=True)
    except Timeout:
        raise UserError(f"a trial of {tasks_file} is already running") from None


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()[:10]
