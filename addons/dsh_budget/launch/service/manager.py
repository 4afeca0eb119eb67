"""What each system's service manager must do."""

import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from dsh_budget.errors import UserError
from dsh_budget.launch.service.definition import Service


class Manager(ABC):
    name: str

    @property
    @abstractmethod
    def file(self) -> Path:
        """The file that tells it what to run."""

    @abstractmethod
    def content(self, service: Service) -> bytes: ...

    @abstractmethod
    def check(self) -> None:
        """Raises if this manager is not there for this user."""

    @abstractmethod
    def start(self) -> None:
        """Now and at each login, in place of any that is running. The file is already written."""

    @abstractmethod
    def stop(self) -> None:
        """Now and for good. The file is deleted next."""

    @abstractmethod
    def is_running(self) -> bool: ...

    def where_errors_go(self, service: Service) -> str:
        return service.log

    def preview(self, service: Service) -> str:
        return f"Would write {self.file}:\n{self.content(service).decode()}"


def call(*command: str) -> str:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UserError(f"cannot run {command[0]}: {error}") from None
    if done.returncode:
        said = (done.stderr or done.stdout).decode("utf-8", "replace").strip()
        raise UserError(f"`{' '.join(command)}` failed: {said or done.returncode}")
    return done.stdout.decode("utf-8", "replace")


def succeeds(*command: str) -> bool:
    try:
        call(*command)
    except UserError:
        return False
    return True
