"""Linux: a systemd user unit."""

import re
from pathlib import Path

import platformdirs

from dsh_budget.launch.service.definition import NAME, Service
from dsh_budget.launch.service.manager import Manager, call, succeeds

_UNIT = f"{NAME}.service"
_SYSTEMCTL = ("systemctl", "--user")
_TEMPLATE = """\
# Written by `dsh-budget service install`, which will overwrite any edit.
[Unit]
Description=dsh-budget proxy
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{environment}
Restart=always
RestartSec=2
StandardOutput=null
StandardError=journal

[Install]
WantedBy=default.target
"""


class Systemd(Manager):
    name = "systemd"

    @property
    def file(self) -> Path:
        return platformdirs.user_config_path() / "systemd" / "user" / _UNIT

    def content(self, service: Service) -> bytes:
        command = service.command
        if set(command[0]) & set("$'\"\\"):  # systemd takes these in an argument, but not in the program's path
            command = ["/usr/bin/env", *command]
        words = (_quoted(word).replace("$", "$$") for word in command)
        variables = ("Environment=" + _quoted(f"{name}={value}") for name, value in service.environment.items())
        return _TEMPLATE.format(command=" ".join(words), environment="\n".join(variables)).encode()

    def check(self) -> None:
        call(*_SYSTEMCTL, "show-environment")

    def start(self) -> None:
        call(*_SYSTEMCTL, "daemon-reload")
        call(*_SYSTEMCTL, "enable", _UNIT)
        call(*_SYSTEMCTL, "restart", _UNIT)

    def stop(self) -> None:
        if self.file.exists() or self.is_running():
            call(*_SYSTEMCTL, "disable", "--now", _UNIT)

    def is_running(self) -> bool:
        return succeeds(*_SYSTEMCTL, "is-active", _UNIT)

    def where_errors_go(self, service: Service) -> str:
        return f"journalctl --user -u {NAME}"


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return '"' + re.sub(r"[\x00-\x1f]", lambda found: f"\\x{ord(found[0]):02x}", escaped) + '"'
