"""A task's starting point, and the fresh copy of it that each run works in."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dsh_budget.errors import UserError
from dsh_budget.paths import as_others_see, private_folder, state_home
from dsh_budget.trial import git
from dsh_budget.trial.tasks import Task


def take_snapshot(task: Task, target: Path) -> None:
    source = Path(task.folder)
    with tempfile.TemporaryDirectory(dir=private_folder(target.parent)) as scratch:
        draft = Path(scratch, "start")
        if task.commit:
            git.export(source, task.commit, draft)
        else:
            shutil.copytree(source, draft, symlinks=True, ignore=_not_to_copy)
        _keep_links_inside(draft, source)
        originals = draft
        if task.restore_from:
            originals = Path(scratch, "later")
            git.export(source, task.restore_from, originals)
        for pattern in task.restore:
            if not _matching(originals, pattern):
                raise UserError(f"it has no file {pattern} to restore")
        if task.restore_from:
            _put_back(task.restore, originals, draft)
        draft.rename(target)


@dataclass(frozen=True)
class Copy:
    task: Task
    snapshot: Path
    folder: Path

    def fill(self) -> None:
        shutil.copytree(self.snapshot, self.folder, symlinks=True)
        git.commit_all(self.folder, self.folder / ".git")

    def mark_start(self) -> None:
        git.commit_all(self.folder, self._own_repository)

    def changes(self) -> bytes:
        return git.changes(self.folder, self._own_repository)

    def restore(self) -> None:
        _put_back(self.task.restore, self.snapshot, self.folder)

    @property
    def _own_repository(self) -> Path:
        """The agent can write the one inside, and git's settings can name commands."""
        return self.folder.parent.parent / "start.git"


@contextmanager
def fresh_copy(task: Task, snapshot: Path) -> Iterator[Copy]:
    """Not in a temp folder, which DSH's sandbox hides. The model sees the path, so it does not name the arm."""
    parent = as_others_see(private_folder(snapshot.parent.parent / "copies"))
    with tempfile.TemporaryDirectory(prefix="", dir=parent, ignore_cleanup_errors=True) as scratch:
        yield Copy(task, snapshot, Path(scratch, "work", Path(task.folder).name or "task"))


def _not_to_copy(folder: str, names: list[str]) -> list[str]:
    ours = state_home().resolve()
    return [name for name in names if name == ".git" or Path(folder, name) == ours]


def _keep_links_inside(copy: Path, source: Path) -> None:
    """An absolute link into the user's folder would let a run write there."""
    for link in filter(Path.is_symlink, copy.rglob("*")):
        target = link.readlink()
        if target.is_absolute() and target.resolve().is_relative_to(source):
            link.unlink()
            link.symlink_to(os.path.relpath(copy / target.resolve().relative_to(source), link.parent))


def _matching(folder: Path, pattern: str) -> list[Path]:
    if (folder / pattern).exists():  # a name may hold brackets
        return [folder / pattern]
    return sorted(folder.glob(pattern))


def _put_back(patterns: tuple[str, ...], source: Path, target: Path) -> None:
    for original in (each for pattern in patterns for each in _matching(source, pattern)):
        relative = original.relative_to(source)
        for parent in (target / each for each in reversed(relative.parents)):
            if parent.is_symlink() or parent.is_file():  # the agent may have put anything there
                parent.unlink()
            parent.mkdir(exist_ok=True)
        place = target / relative
        if place.is_dir() and not place.is_symlink():
            shutil.rmtree(place)
        place.unlink(missing_ok=True)
        if original.is_dir():
            shutil.copytree(original, place, symlinks=True)
        else:
            shutil.copy(original, place, follow_symlinks=False)
