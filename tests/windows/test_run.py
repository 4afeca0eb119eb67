"""`run`, and the arguments of scripts that cmd.exe would start."""

import json
import os
import subprocess

import pytest

from tests.talk import Talk
from tests.windows.conftest import PROGRAMS, cli, on_windows

AGENT = """\
#!/usr/bin/env node
const fs = require('fs')
fs.writeFileSync('arguments.json', JSON.stringify(process.argv.slice(2)))
const request = {method: 'POST', headers: {'content-type': 'application/json'}}
const end = () => process.exit(7) // closing a socket would open standard error, which Node cannot do under Wine
require('http')
  .request(process.env.DEEPSEEK_BASE_URL + '/v1/messages', request, reply => reply.resume().on('end', end))
  .end(fs.readFileSync('request.json'))
"""


@pytest.fixture
def run(workspace, standin):
    (workspace / "agent.js").write_text(AGENT, "utf-8")
    (workspace / "request.json").write_bytes(Talk().raw())
    (workspace / "agent.cmd").write_bytes(b'@node "%~dp0agent.js" %*\r\n')
    return lambda *command, status: cli("run", "--upstream", standin.url, *command, status=status, cwd=workspace)


def received(workspace):
    return json.loads((workspace / "arguments.json").read_bytes())


def test_a_shim_from_npm_gets_any_task_and_our_patch(run, workspace, standin, monkeypatch):
    folder = workspace / "npm & 100%"
    shim_writer = next(PROGRAMS.glob("node_modules/npm/node_modules/cmd-shim"))
    script = "require(process.argv[1])(...process.argv.slice(2))"
    subprocess.run(["node", "-e", script, shim_writer, workspace / "agent.js", folder / "dsh"], check=True)
    monkeypatch.setenv("WINEPATH", f"{on_windows(folder)};{os.environ['WINEPATH']}")
    typed = ['修复 "A"&echo,B\n100%PATH% ^ !x! | > \\' * 300, "", "*.js", "~"]
    done = run("--rules", "lean", "--", "dsh", "headless", *typed, status=7)
    profile, option, _, *rest = received(workspace)
    assert (profile, option, rest) == ("headless", "--patch", typed)
    assert len(standin.seen) == 1
    assert "Details: dsh-budget log" in done.stderr


def test_another_script_gets_what_quotes_can_protect(run, workspace):
    typed = ["修复A&echo,B", "a b", "", "(x)|y>z", "--key=a;b", "C:\\folder\\"]
    run("--", "agent.cmd", *typed, status=7)
    assert received(workspace) == typed


def test_and_is_refused_the_rest(run, workspace):
    assert "argument 2 holds a %" in run("--", "agent.cmd", "ok", "100%PATH%", status=126).stderr
    assert not (workspace / "arguments.json").exists()
