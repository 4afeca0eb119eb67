"""The product on Windows' own Python, under the Wine that .ci/windows sets up."""

import os
import re
import subprocess
import threading
from pathlib import Path

import pytest

from tests.harness import Proxy, eventually, write_rules

WINE = os.environ["DSH_BUDGET_TEST_WINE"]
PROGRAMS = Path(os.environ["DSH_BUDGET_TEST_WINDOWS"])
PYTHON = [WINE, str(PROGRAMS / "python.exe")]
COMMAND = [*PYTHON, "-m", "dsh_budget"]


def on_windows(path):
    return "Z:" + str(path).replace("/", "\\")


def on_linux(path):
    return Path(str(path).removeprefix("Z:").replace("\\", "/"))


def cli(*arguments, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input="", capture_output=True, encoding="utf-8", timeout=120, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


class WindowsProxy(Proxy):
    """Its output comes through a pipe, since Python under Wine cannot take a Linux file as a standard stream."""

    def __init__(self, *arguments):
        self._lines = []
        self.process = subprocess.Popen(
            [*COMMAND, *arguments, "--port", "0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        threading.Thread(target=self._lines.extend, args=(self.process.stdout,), daemon=True).start()

    def wait_until_ready(self):
        eventually(lambda: "/context/" in self.output or self.process.poll() is not None)
        assert self.process.poll() is None, self.output
        self.port = int(re.search(r":(\d+)/context/", self.output)[1])
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    @property
    def output(self):
        return "".join(self._lines)


@pytest.fixture(scope="session", autouse=True)
def wine_session():
    """Wine's own background programs would inherit the pipes of whichever command came first, and hold them open."""
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([WINE, "cmd"], **streams) as shell:
        subprocess.run([WINE, "cmd", "/c", "exit"], check=True, **streams)
        yield
        shell.kill()


@pytest.fixture(autouse=True)
def home(home, tmp_path, monkeypatch):
    """Homes with a space and Chinese in their names."""
    state = tmp_path / "张 三" / "state"
    monkeypatch.setenv("DSH_BUDGET_HOME", on_windows(state))
    monkeypatch.setenv("DSH_HOME", on_windows(state.with_name("dsh")))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("WINEPATH", f"{on_windows(PROGRAMS)};{on_windows(PROGRAMS / 'Library' / 'bin')}")
    return state


@pytest.fixture
def serve(standin, tmp_path):
    started = []

    def start(rules):
        file = write_rules(tmp_path / "规则.yml", rules)
        started.append(WindowsProxy("serve", "--upstream", standin.url, "--rules", on_windows(file)))
        return started[-1].wait_until_ready()

    yield start
    for proxy in started:
        proxy.stop(kill=True)
        assert "Traceback" not in proxy.output
