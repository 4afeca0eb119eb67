"""Windows: the user's Run key starts our keeper at login.

A real service needs an administrator, and Task Scheduler neither sets variables nor restarts a program that exits.
"""

import subprocess
import sys
from pathlib import Path

import msgspec

from dsh_budget.errors import UserError
from dsh_budget.launch.service import keeper
from dsh_budget.launch.service.definition import NAME, Service, record_path
from dsh_budget.launch.service.manager import Manager, call, succeeds

_KEY = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run"
_LONGEST_ENTRY = 260


class RunKey(Manager):
    name = "the Run key"

    @property
    def file(self) -> Path:
        return record_path()

    def content(self, service: Service) -> bytes:
        return msgspec.json.format(msgspec.json.encode(service))

    def preview(self, service: Service) -> str:
        return f"{super().preview(service)}\nWould set {NAME} in {_KEY} to:\n{self._entry()}"

    def check(self) -> None:
        call("reg", "query", r"HKCU\Software")

    def start(self) -> None:
        if len(self._entry()) > _LONGEST_ENTRY:
            raise UserError(f"Windows starts no command over {_LONGEST_ENTRY} characters; install in a shorter path")
        call("reg", "add", _KEY, "/v", NAME, "/t", "REG_SZ", "/d", self._entry(), "/f")
        keeper.start_unseen(self._keeper_command(), None, subprocess.DEVNULL)

    def stop(self) -> None:
        """The keeper ends by itself once the file is gone."""
        if succeeds("reg", "query", _KEY, "/v", NAME):
            call("reg", "delete", _KEY, "/v", NAME, "/f")

    def is_running(self) -> bool:
        return keeper.is_keeping(self.file)

    def _entry(self) -> str:
        return subprocess.list2cmdline(self._keeper_command())

    def _keeper_command(self) -> list[str]:
        python = Path(sys.executable)
        if (windowless := python.with_name("pythonw.exe")).exists():
            python = windowless
        return [str(python), "-P", "-m", keeper.__name__, str(self.file)]
