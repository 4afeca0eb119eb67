"""macOS: a launchd agent."""

import os
import plistlib
import time
from pathlib import Path

from dsh_budget.launch.service.definition import NAME, Service
from dsh_budget.launch.service.manager import Manager, call, succeeds


class Launchd(Manager):
    name = "launchd"

    def __init__(self) -> None:
        self._domain = f"gui/{os.getuid()}"
        self._job = f"{self._domain}/{NAME}"

    @property
    def file(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{NAME}.plist"

    def content(self, service: Service) -> bytes:
        return plistlib.dumps(
            {
                "Label": NAME,
                "ProgramArguments": service.command,
                "EnvironmentVariables": service.environment,
                "RunAtLoad": True,
                "KeepAlive": True,
                "ProcessType": "Interactive",  # launchd throttles any other kind, and DSH waits on each call
                "StandardErrorPath": service.log,
                "Umask": 0o077,
            }
        )

    def check(self) -> None:
        call("launchctl", "print", self._domain)

    def start(self) -> None:
        self.stop()
        call("launchctl", "enable", self._job)
        load = ("launchctl", "bootstrap", self._domain, str(self.file))
        for _ in range(10):  # it is refused until the job before it has ended
            if succeeds(*load):
                return
            time.sleep(0.5)
        call(*load)

    def stop(self) -> None:
        if succeeds("launchctl", "print", self._job):
            call("launchctl", "bootout", self._job)

    def is_running(self) -> bool:
        return succeeds("launchctl", "print", self._job) and "state = running" in call("launchctl", "print", self._job)
