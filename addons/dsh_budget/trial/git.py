"""The little that a trial asks of git. None of it writes to the user's repository."""

import subprocess
import tempfile
from pathlib import Path

from dsh_budget.errors import UserError
from dsh_budget.trial.processes import without_credentials

_SETTINGS = (
    "user.name=trial",
    "user.email=trial@localhost",
    "commit.gpgsign=false",
    "core.hooksPath=none",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
)


def git(folder: Path, *arguments: str, **variables: str) -> bytes:
    command = ["git", *(word for each in _SETTINGS for word in ("-c", each)), *arguments]
    try:
        done = subprocess.run(command, cwd=folder, env=without_credentials() | variables, capture_output=True)
    except FileNotFoundError:
        raise UserError("a trial needs git on PATH") from None
    if done.returncode:
        raise UserError(f"git {arguments[0]} in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def has_commit(folder: Path, commit: str) -> bool:
    git(folder, "--version")
    try:
        return bool(git(folder, "rev-parse", "--verify", "--end-of-options", f"{commit}:./"))
    except UserError:
        return False


def export(folder: Path, commit: str, target: Path) -> None:
    """The folder's files as they were at that commit. Not `git archive`, which may leave out the tests."""
    repository = git(folder, "rev-parse", "--absolute-git-dir").decode().strip()
    tree = git(folder, "rev-parse", "--verify", "--end-of-options", f"{commit}:./").decode().strip()
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        places = {"GIT_DIR": repository, "GIT_WORK_TREE": str(target), "GIT_INDEX_FILE": str(Path(scratch, "index"))}
        git(target, "read-tree", tree, **places)
        git(target, "checkout-index", "--all", **places)


def commit_all(folder: Path, repository: Path) -> None:
    """A history of one commit, with no remote."""
    git(folder, "init", "--quiet", "--template=", GIT_DIR=str(repository))
    places = {"GIT_DIR": str(repository), "GIT_WORK_TREE": str(folder)}
    git(folder, "config", "core.bare", "false", **places)
    git(folder, "add", "--all", **places)
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "Start", **places)


def changes(folder: Path, repository: Path) -> bytes:
    places = {"GIT_DIR": str(repository), "GIT_WORK_TREE": str(folder)}
    git(folder, "add", "--all", "--ignore-errors", **places)
    return git(folder, "diff", "--cached", "--no-ext-diff", "--no-textconv", "--no-color", **places)
