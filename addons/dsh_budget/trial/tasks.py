"""The tasks file."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import replace

from dsh_budget.config.checking import SettingError, build, tidy
from dsh_budget.config.loading import expand_home
from dsh_budget.config.rulebook import BUILT_IN_RULES
from dsh_budget.config.schema import Section
from dsh_budget.config.yaml_file import blaming, read_yaml
from dsh_budget.errors import UserError
from dsh_budget.trial import git

Lines = Annotated[str, Meta(pattern=r"\S")]  # text that may run over several lines, and is not blank


class Arm(Section, frozen=True):
    rules: str = "observe"
    model: str = ""
    provider: str = ""
    effort: str = ""
    patch: str = ""


class Task(Section, frozen=True):
    name: str
    prompt: Lines
    check: Lines
    folder: str = "."
    commit: str = ""
    setup: Lines | None = None
    restore: tuple[str, ...] = ()
    restore_from: str = ""


class _File(Section, frozen=True):
    tasks: tuple[Task, ...]
    arms: dict[str, Arm] = field(default_factory=dict)
    repeats: Annotated[int, Meta(ge=1, le=100)] = 1
    minutes: Annotated[float, Meta(gt=0, le=1440)] = 20
    dsh: tuple[str, ...] = ("dsh",)


@dataclass(frozen=True)
class Plan:
    """Every path in it is absolute."""

    path: Path
    tasks: list[Task]
    arms: dict[str, Arm]  # the baseline first
    repeats: int
    seconds: float  # for each of a run's set-up, agent and check
    dsh: list[str]


_DEFAULT_ARMS = {"full": Arm(rules="ab:full"), "lean": Arm(rules="ab:lean")}


def load_plan(path: Path) -> Plan:
    path = path.resolve()
    if not path.is_file():
        raise UserError(f"no tasks file {path}; `dsh-budget trial --init` or `dsh-budget trial --example` writes one")
    with blaming(path):
        written = build(tidy(_as_meant(read_yaml(path)), _File), _File)
        if not written.tasks:
            raise SettingError(("tasks",), "there are none")
        names = [task.name for task in written.tasks]
        for at, name in enumerate(names):
            if name in names[:at]:
                raise SettingError(("tasks", at, "name"), f"{name} is given twice")
        tasks = [_located_task(task, at, path.parent) for at, task in enumerate(written.tasks)]
        arms = {name: _located_arm(arm, name, path.parent) for name, arm in (written.arms or _DEFAULT_ARMS).items()}
        return Plan(path, tasks, arms, written.repeats, written.minutes * 60, _command(written.dsh, path.parent))


def _as_meant(written: object) -> object:
    """`lean: lean` is short for its rules, and YAML reads `effort: off` as false."""
    arms = isinstance(written, dict) and written.get("arms")
    if isinstance(arms, dict):
        for name, arm in arms.items():
            if isinstance(arm, str):
                arms[name] = {"rules": arm}
            elif isinstance(arm, dict) and arm.get("effort") is False:
                arm["effort"] = "off"
    return written


def _located_task(task: Task, at: int, base: Path) -> Task:
    folder = (base / expand_home(task.folder)).resolve()
    if not folder.is_dir():
        raise SettingError(("tasks", at, "folder"), f"no folder {folder}")
    restore = tuple(each.replace("\\", "/").rstrip("/") for each in task.restore)
    for each in map(Path, restore):
        if each.anchor or ".." in each.parts or not each.parts:
            raise SettingError(("tasks", at, "restore"), f"{each} must be inside the task's folder")
    if task.restore_from and not restore:
        raise SettingError(("tasks", at, "restoreFrom"), "name the files under `restore`")
    for key, commit in (("commit", task.commit), ("restoreFrom", task.restore_from)):
        if commit and not git.has_commit(folder, commit):
            raise SettingError(("tasks", at, key), f"{folder} is not in a repository that has {commit!r}")
    return replace(task, folder=str(folder), restore=restore)


def _located_arm(arm: Arm, name: str, base: Path) -> Arm:
    if arm.rules not in BUILT_IN_RULES:
        rules = base / expand_home(arm.rules)
        if not rules.is_file():
            problem = f"{arm.rules!r} is neither a file nor one of {', '.join(BUILT_IN_RULES)}"
            raise SettingError(("arms", name, "rules"), problem)
        arm = replace(arm, rules=str(rules))
    if arm.patch:
        patch = base / expand_home(arm.patch)
        if not patch.is_file():
            raise SettingError(("arms", name, "patch"), f"no file {patch}")
        arm = replace(arm, patch=str(patch))
    return arm


def _command(words: tuple[str, ...], base: Path) -> list[str]:
    command = list(words) or ["dsh"]
    if len(command) == 1 and not _program(command[0], base):
        command = shlex.split(command[0]) or command
    program = _program(command[0], base)
    if program is None:
        raise SettingError(("dsh",), f"no program {command[0]}; put DSH on PATH, or give its command as `dsh:`")
    return [str(Path(program).absolute()), *command[1:]]


def _program(name: str, base: Path) -> str | None:
    if Path(name).name == name:
        return shutil.which(name)
    return shutil.which(base / expand_home(name))
