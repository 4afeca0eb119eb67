"""The real Claude Code and opencode under `run`, against the stand-in."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dsh_budget.agents import GENERIC, agent_sending
from dsh_budget.errors import UserError
from dsh_budget.launch.claude_code import ClaudeCodeRedirect
from dsh_budget.launch.opencode import OpencodeRedirect
from dsh_budget.store.sqlite.store import SqliteStore
from tests.harness import KEY, assert_only_grows, cli, deny, pointer_file, write_rules
from tests.standin import Say, StandIn, call
from tests.talk import source

pytestmark = pytest.mark.slow

QUIET = [
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER",
    "OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
]  # fmt: skip
# In one write: of many small ones, opencode may lose the last when the command ends.
LOUD = f'"{sys.executable}" -c "print(chr(10).join(str(n) + chr(32) + chr(120) * 30 for n in range(600)))"'


@pytest.fixture(autouse=True)
def project(home, workspace, decoy, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "CLAUDE", "OPENCODE", "XDG_")):
            monkeypatch.delenv(name)
    values = dict.fromkeys(QUIET, "1") | {
        "npm_config_offline": "true",  # opencode would install its plugin library
        "ANTHROPIC_AUTH_TOKEN": KEY,
        "ANTHROPIC_MODEL": "deepseek-flash",
        "HTTPS_PROXY": decoy.url,  # so that not even a broken redirect leaves the machine
        "PWD": str(workspace),
    }
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(workspace)
    (workspace / "a.py").write_text("\n".join(source(400, "a")) + "\n", "utf-8")


@pytest.fixture
def decoy():
    server = StandIn()
    yield server
    server.close()
    assert not server.seen


def program(name):
    found = shutil.which(name, path=os.environ.get("DSH_BUDGET_TEST_AGENTS")) or shutil.which(name)
    if not found:
        pytest.skip(f"{name} is not on PATH or in DSH_BUDGET_TEST_AGENTS")
    return found


def run(*arguments, status=0):
    return cli("run", *arguments, status=status, stdin=subprocess.DEVNULL)


def save(file, settings):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(settings), "utf-8")


def base_url(url):
    return {"env": {"ANTHROPIC_BASE_URL": url}}


def rows_in(home):
    store = SqliteStore(home)
    rows = store.ledger.rows_after(0)
    store.close()
    return rows


def gated_work(read, file_argument, shell, workspace):
    whole = {file_argument: str(workspace / "a.py")}
    return [
        call(read, **whole),
        call(shell, command=LOUD, description="print"),
        lambda seen: call(read, **{file_argument: str(pointer_file(seen.results[-1]))}),
        call(read, **whole, offset=100, limit=60),
    ]


def assert_gated(steps):
    assert_only_grows(steps)
    first_read, excerpt, fetched, second_read = steps[-1].results[:4]
    assert all(line in first_read for line in source(400, "a"))
    assert "300 xxx" not in excerpt
    assert "300 xxx" in fetched
    assert "lines 101-158 are the same as lines 101-158 in the previous read of this file" in second_read


def assert_one_family(rows, agent, session, workspace):
    steps = [row for row in rows if row.kind == "step"]
    assert {(row.agent, row.root_session) for row in rows} == {(agent, session)}
    assert {row.workspace for row in steps} == {str(workspace)}
    assert len({row.session for row in steps}) == 2
    assert {row.turn for row in steps} == {1}


def test_claude_code_is_gated_and_goes_where_its_settings_say(standin, decoy, home, workspace, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", decoy.url)
    save(Path.home() / ".claude" / "settings.json", base_url(f"{standin.url}/anthropic"))
    standin.aside = lambda seen: "x-claude-code-agent-id" in seen.headers and Say()
    standin.script += gated_work("Read", "file_path", "Bash", workspace)
    standin.script += [call("WebSearch", query="tax"), call("Agent", description="look", prompt="Look around.")]
    own = json.dumps({"permissions": {"allow": ["Bash", "WebSearch"]}})
    run("--rules", "lean", "--", program("claude"), "-p", "Fix it.", "--settings", own)
    assert_gated([seen for seen in standin.steps if "x-claude-code-agent-id" not in seen.headers])
    assert {seen.path for seen in standin.seen if seen.raw} == {"/anthropic/v1/messages?beta=true"}
    run("--rules", "lean", "--", program("claude"), "-p", "/compact", "--continue")
    rows = rows_in(home)
    assert_one_family(rows, "claude-code", standin.steps[0].headers["x-claude-code-session-id"], workspace)
    assert {row.kind for row in rows} == {"step", "search", "compaction"}


def test_claude_codes_subagent_and_its_notice_draw_on_the_persons_turn(standin, home, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", standin.url)
    costly = Say(calls=[("Bash", {"command": "echo"})], extra_prompt_tokens=500_000)
    standin.aside = lambda seen: "x-claude-code-agent-id" in seen.headers and not seen.results and costly
    standin.script.append(call("Agent", description="look", prompt="Look around."))
    rules = write_rules(tmp_path / "rules.yml", deny(perTurn=400_000))
    run("--rules", rules, "--", program("claude"), "-p", "Fix it.", status=1)
    assert rows_in(home)[-1].status == "denied"
    run("--rules", rules, "--", program("claude"), "-p", "Go on.", "--continue")


def test_opencode_is_gated_and_goes_where_its_settings_say(standin, home, workspace):
    provider = {"options": {"baseURL": f"{standin.url}/gateway/v1"}}
    settings = {"model": "deepseek/deepseek-flash", "provider": {"deepseek": provider}}
    save(workspace / "opencode.json", settings | {"permission": {"external_directory": "deny"}})
    standin.aside = lambda seen: "x-parent-session-id" in seen.headers and Say()
    standin.script += gated_work("read", "filePath", "bash", workspace)
    standin.script.append(call("task", description="look", prompt="Look around.", subagent_type="general"))
    standin.script.append(Say(calls=[("read", {"filePath": str(home / "elsewhere")})], extra_prompt_tokens=2_000_000))
    run("--rules", "lean", "--", program("opencode"), "run", "Fix it.")
    assert_gated([seen for seen in standin.steps if "x-parent-session-id" not in seen.headers][:6])
    assert {seen.path for seen in standin.seen} == {"/gateway/v1/chat/completions"}
    rows = rows_in(home)
    assert_one_family(rows, "opencode", standin.steps[0].headers["x-session-id"], workspace)
    assert [row.kind for row in rows if row.kind != "step"] == ["title", "compaction"]
    assert rows[-1].kind == "step"


def test_upstream_takes_no_key_of_another_provider(standin, decoy, workspace):
    provider = {"options": {"baseURL": standin.url, "apiKey": KEY}, "models": {"deepseek-flash": {}}}
    save(workspace / "opencode.json", {"provider": {"mine": provider}})
    with pytest.raises(UserError, match=f"is meant for {standin.url}"):
        OpencodeRedirect([program("opencode"), "run", "-m", "mine/deepseek-flash", "Hi"], decoy.url)


def test_claude_codes_own_address_is_found_as_it_would_find_it(standin, decoy, workspace):
    save(Path.home() / ".claude" / "settings.json", base_url(decoy.url))
    save(workspace / ".claude" / "settings.local.json", base_url(standin.url))
    assert ClaudeCodeRedirect(["claude", "-p"], None).upstream == standin.url
    assert ClaudeCodeRedirect(["claude", "--setting-sources=user"], None).upstream == decoy.url
    assert ClaudeCodeRedirect(["claude", "--settings", json.dumps(base_url(decoy.url))], None).upstream == decoy.url
    with pytest.raises(UserError, match="does not trust"):
        ClaudeCodeRedirect(["claude"], None)
    save(Path.home() / ".claude.json", {"projects": {workspace.as_posix(): {"hasTrustDialogAccepted": True}}})
    assert ClaudeCodeRedirect(["claude"], None).upstream == standin.url
    (workspace / ".claude" / "settings.json").write_text("{", "utf-8")
    with pytest.raises(UserError, match="not valid JSON"):
        ClaudeCodeRedirect(["claude"], None)


def test_claude_code_on_anthropic_is_refused(standin, monkeypatch):
    with pytest.raises(UserError, match="set ANTHROPIC_BASE_URL="):
        ClaudeCodeRedirect(["claude"], None)
    assert ClaudeCodeRedirect(["claude"], standin.url).upstream == standin.url
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN")
    with pytest.raises(UserError, match="sign-in"):
        ClaudeCodeRedirect(["claude"], standin.url)


def test_a_common_session_header_does_not_make_a_client_opencode():
    assert agent_sending({"x-session-id": "42"}, b"{}") is GENERIC
