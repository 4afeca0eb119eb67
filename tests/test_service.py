"""`service`, with stand-ins for systemctl, launchctl and reg. Nothing real is installed."""

import json
import os
import plistlib
import pty
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from dsh_budget.launch.service import control, keeper
from dsh_budget.launch.service.definition import Service, record_path
from dsh_budget.launch.service.launchd import Launchd
from dsh_budget.launch.service.systemd import Systemd
from dsh_budget.launch.service.windows import RunKey
from tests.harness import KEY, cli, deny, eventually, records, write_rules
from tests.talk import Talk

pytestmark = pytest.mark.slow

ANALYZE = shutil.which("systemd-analyze")
ODD = '张 三 100%h ${HOME} "it\'s" \\ &'
FAKE = """\
#!/bin/sh
printf '%s\\n' "$*" >> "$HOME/calls"
case "$*" in *"${FAIL_ON:-nothing}"*) echo "it was refused" >&2; exit 1;; esac
echo "state = running"
"""

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the commands choose systemd only on Linux")


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    for name in ("systemctl", "launchctl", "reg"):
        (folder / name).write_text(FAKE, "utf-8")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    (log := Path.home() / "calls").touch()
    return lambda: log.read_text("utf-8").splitlines()


@pytest.fixture
def install(standin):
    """The port is the stand-in's, so that a developer's own proxy is never asked."""
    return lambda *arguments, **options: cli("service", "install", "--port", standin.port, *arguments, **options)


@pytest.fixture
def service(standin, home):
    return Service([sys.executable, ODD], {"DSH_HOME": ODD}, standin.port, str(home / "service.log"))


def setting(key):
    lines = Systemd().file.read_text("utf-8").splitlines()
    values = [line.partition("=")[2] for line in lines if line.startswith(f"{key}=")]
    return [word.replace("%%", "%") for value in values for word in shlex.split(value)]


@on_linux
def test_the_unit_serves_with_its_rules_and_homes_from_anywhere(install, launch, standin, tmp_path, calls, monkeypatch):
    (folder := tmp_path / ODD).mkdir()
    write_rules(folder / "mine.yml", deny(perSession=10))
    monkeypatch.setenv("DSH_BUDGET_HOME", "state")
    cli("service", "install", "--port", 1, "--upstream", standin.url, "--rules", "mine.yml", cwd=folder)
    assert calls()[-2:] == ["--user enable dsh-budget.service", "--user restart dsh-budget.service"]
    assert setting("Restart") == ["always"]
    assert "100%%h $${HOME}" in Systemd().file.read_text("utf-8")
    command = [word.replace("$$", "$") for word in setting("ExecStart")]
    environment = dict(each.split("=", 1) for each in setting("Environment"))
    proxy = launch("--port", 0, command=command, env=os.environ | environment)
    assert b"perSession" in proxy.send(Talk()).content
    assert (folder / "state" / "ledger.db").exists()


@pytest.mark.skipif(not ANALYZE, reason="needs systemd-analyze")
def test_systemd_accepts_the_unit(service, tmp_path):
    (python := tmp_path / ODD).symlink_to(sys.executable)
    unit = tmp_path / "dsh-budget.service"
    unit.write_bytes(Systemd().content(msgspec.structs.replace(service, command=[str(python), ODD, "a\nb"])))
    done = subprocess.run([ANALYZE, "verify", "--man=no", unit], capture_output=True, encoding="utf-8")
    assert (done.returncode, unit.name in done.stderr) == (0, False), done.stderr


@on_linux
def test_the_shells_addresses_are_carried_but_no_secret(install, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_BASE_URL", "https://gateway.example/ds")
    monkeypatch.setenv("HTTPS_PROXY", "http://me:hunter2@proxy.example")
    monkeypatch.setenv("NO_PROXY", "inside.example")
    assert "HTTPS_PROXY holds a password" in install().stderr
    assert {"DEEPSEEK_BASE_URL=https://gateway.example/ds", "NO_PROXY=inside.example"} < set(setting("Environment"))
    written = Systemd().file.read_text("utf-8") + record_path().read_text("utf-8")
    assert KEY not in written
    assert "hunter2" not in written


@on_linux
@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--dry-run"], 0),
        (["--port", "0"], 1),
        (["--rules", "absent.yml"], 1),
        (["--ca", "absent.pem"], 1),
        (["--upstream", "https://me:hunter2@gateway.example"], 1),
    ],
)
def test_a_dry_run_or_a_mistake_changes_nothing(install, calls, arguments, status):
    install(*arguments, status=status)
    assert calls() == []
    assert not (Path.home() / ".config").exists()


@on_linux
def test_without_a_manager_it_says_what_to_do(install, tmp_path):
    (tmp_path / "bin" / "systemctl").unlink()
    assert "no service manager" in install(status=1).stderr
    assert not Systemd().file.exists()


@on_linux
def test_a_failed_install_leaves_what_was_there(install):
    failing = os.environ | {"FAIL_ON": "restart"}
    assert "it was refused" in install(status=1, env=failing).stderr
    assert not Systemd().file.exists()
    install("--rules", "lean")
    install("--rules", "max", status=1, env=failing)
    assert "lean" in setting("ExecStart")


@on_linux
def test_a_unit_written_by_hand_is_not_overwritten(install):
    Systemd().file.parent.mkdir(parents=True)
    Systemd().file.write_text("ExecStart=mine", "utf-8")
    assert "not written by this command" in install(status=1).stderr
    assert setting("ExecStart") == ["mine"]


@on_linux
def test_status_and_remove(serve, calls):
    assert "No service" in cli("service", "status", status=1).stdout
    proxy = serve()
    assert "takes over" in cli("service", "install", "--port", proxy.port).stdout
    assert records("service", "status")[0]["url"] == proxy.url
    proxy.stop()
    assert "nothing answers" in cli("service", "status", status=1).stdout
    cli("service", "remove")
    assert calls()[-1] == "--user disable --now dsh-budget.service"
    assert "nothing changed" in cli("service", "remove").stdout


@on_linux
@pytest.mark.parametrize("answer", ["y", "n"])
def test_connect_asks_on_a_terminal(standin, answer):
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    command = [sys.executable, "-m", "dsh_budget", "connect", "--port", str(standin.port)]
    subprocess.run(command, stdin=theirs, stdout=theirs, check=True, timeout=60)
    os.close(ours)
    os.close(theirs)
    assert Systemd().file.exists() == (answer == "y")


@on_linux
def test_disconnect_removes_it_with_the_last_profile(install, standin, tmp_path):
    for name in ("web", "cli"):
        (tmp_path / "dsh" / "profiles" / name).mkdir(parents=True)
        assert "service install --port" in cli("connect", "--profile", name, "--port", standin.port).stdout
    install()
    elsewhere = os.environ | {"DSH_HOME": str(tmp_path / "other")}
    cli("connect", env=elsewhere)
    cli("disconnect", env=elsewhere)
    cli("disconnect", "--profile", "web")
    assert "Would stop" in cli("disconnect", "--profile", "cli", "--dry-run").stdout
    assert Systemd().file.exists()
    cli("disconnect", "--profile", "cli")
    assert not Systemd().file.exists()


def test_launchd(service, calls):
    manager = Launchd()
    control.install(manager, service, dry_run=False)
    agent = plistlib.loads(manager.file.read_bytes())
    assert (agent["ProgramArguments"], agent["EnvironmentVariables"]) == (service.command, service.environment)
    assert agent["KeepAlive"]
    assert calls()[-1] == f"bootstrap gui/{os.getuid()} {manager.file}"
    assert control.state(manager).running
    control.remove(manager, dry_run=False)
    assert calls()[-1] == f"bootout gui/{os.getuid()}/dsh-budget"
    assert not manager.file.exists()


def test_the_windows_keeper_restarts_follows_a_new_install_and_ends(service, calls, tmp_path):
    starts = tmp_path / "starts"
    starts.touch()

    def install(script):
        noting = (
            f"import os, time; print(os.environ['DSH_HOME'], file=open({json.dumps(str(starts))}, 'a'), flush=True)"
        )
        command = [sys.executable, "-c", f"{noting}; {script}"]
        control.install(RunKey(), msgspec.structs.replace(service, command=command), dry_run=False)

    try:
        install("exit(1)")
        eventually(lambda: starts.read_text("utf-8").count(ODD) > 1)
        assert f"-m {keeper.__name__} {record_path()}" in calls()[-1]
        install("open('second', 'w'); time.sleep(100)")
        eventually((Path.home() / "second").exists)
        assert control.state(RunKey()).running
    finally:
        control.remove(RunKey(), dry_run=False)
    assert calls()[-1].startswith("delete HKCU")
    eventually(lambda: not RunKey().is_running())
