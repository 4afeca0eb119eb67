"""Install the service, ask after it, and remove it."""

import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from dsh_budget.errors import UserError
from dsh_budget.launch.presence import probe
from dsh_budget.launch.service.definition import Service, read_record, record_path
from dsh_budget.launch.service.launchd import Launchd
from dsh_budget.launch.service.manager import Manager
from dsh_budget.launch.service.systemd import Systemd
from dsh_budget.launch.service.windows import RunKey
from dsh_budget.paths import private_folder, write_private


class State(msgspec.Struct, frozen=True):
    manager: str
    installed: bool
    running: bool = False
    answering: bool = False
    url: str | None = None
    command: list[str] = []
    errors: str | None = None


def system_manager() -> Manager:
    managers: dict[str, type[Manager]] = {"win32": RunKey, "darwin": Launchd}
    return managers.get(sys.platform, Systemd)()


def installed() -> Service | None:
    return read_record(record_path())


def install(manager: Manager, service: Service, dry_run: bool) -> str:
    if dry_run:
        return manager.preview(service)
    _require(manager)
    earlier = installed()
    if manager.file.exists() and not earlier:  # it may name rules that hold a budget
        raise UserError(f"{manager.file} was not written by this command; `dsh-budget service remove` deletes it")
    is_taken = probe(service.url) and not (earlier and manager.is_running())
    try:
        _start(manager, service)
    except (UserError, OSError):
        _go_back(manager, earlier)
        raise
    lines = [f"The proxy now starts at login on {service.url}, through {manager.name} ({manager.file})."]
    if is_taken:
        lines.append("Another dsh-budget has that port; the service takes over once you stop it.")
    return "\n".join([*lines, "To check: dsh-budget service status"])


def remove(manager: Manager, dry_run: bool) -> str:
    if not (manager.file.exists() or record_path().exists()):
        return "No service is installed; nothing changed."
    if dry_run:
        return f"Would stop the service, and delete {manager.file}."
    _require(manager)
    manager.stop()
    _delete_files(manager)
    return "The service is stopped and removed."


def state(manager: Manager) -> State:
    service = installed()
    if not service or not manager.file.exists():
        return State(manager.name, installed=False)
    return State(
        manager.name,
        installed=True,
        running=manager.is_running(),
        answering=bool(probe(service.url)),
        url=service.url,
        command=service.command,
        errors=manager.where_errors_go(service),
    )


def state_text(found: State) -> str:
    if not found.installed:
        return "No service is installed. To install one: dsh-budget service install"
    if found.running and found.answering:
        summary = f"The service is running, and answers on {found.url}."
    elif found.running:
        summary = f"The service has been started, but nothing answers on {found.url} yet."
    elif found.answering:
        summary = f"The service is not running; another dsh-budget has {found.url}."
    else:
        summary = "The service is installed, but not running."
    return f"{summary}\nCommand: {' '.join(found.command)}\nErrors: {found.errors}"


def _require(manager: Manager) -> None:
    try:
        manager.check()
    except UserError as error:
        raise UserError(
            f"no service manager answers for this user ({error}). Keep `dsh-budget serve` running yourself, "
            "or start DSH with `dsh-budget run`"
        ) from None


def _start(manager: Manager, service: Service) -> None:
    private_folder(Path(service.log).parent)
    write_private(record_path(), msgspec.json.encode(service))
    write_private(manager.file, manager.content(service))
    manager.start()


def _go_back(manager: Manager, earlier: Service | None) -> None:
    with suppress(UserError, OSError):
        if earlier:
            _start(manager, earlier)
        else:
            manager.stop()
    if not earlier:
        _delete_files(manager)


def _delete_files(manager: Manager) -> None:
    manager.file.unlink(missing_ok=True)
    record_path().unlink(missing_ok=True)
