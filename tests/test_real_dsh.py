"""The real DSH in front, the stand-in behind."""

import json
import re
import subprocess
import sys
from importlib.metadata import version

import pytest

from dsh_budget.paths import shipped
from tests.harness import BIN, assert_only_grows, cli, deny, eventually, pointer_file, records, write_rules
from tests.standin import Say, call
from tests.talk import source

OLD = version("deepseek-harness-sdk").startswith("0.1.")
current_only = pytest.mark.skipif(OLD, reason="older DSH lacks this")
MCP_SERVER = """
from mcp.server.fastmcp import FastMCP
server = FastMCP("demo", log_level="ERROR")
@server.tool()
def shout(text: str) -> str:
    "Say it louder."
    return text.upper()
server.run()
"""
LISTING_SERVER = """
import json, sys
for request in map(json.loads, sys.stdin):
    info = {"name": "listing", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    answers = {"initialize": hello, "tools/list": {"tools": json.load(open(sys.argv[1], encoding="utf-8"))}}
    known = {"result": answers[request["method"]]} if request["method"] in answers else None
    if "id" in request:
        reply = known or {"error": {"code": -32601, "message": "no such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
"""


def mount(name, *arguments, env=None):
    config = {
        "transport": "stdio",
        "serverName": name,
        "command": sys.executable,
        "args": list(arguments),
        "env": env or {},
    }
    return {"insert": [{"id": f"mcp-{name}", "name": "@deepseek-ai/dsh-mcp-client", "config": config}]}


def bash(command):
    return call("bash", command=command, description="Run it")


def test_a_task_fires_every_gate_and_each_step_is_in_the_log(serve, standin, dsh, workspace):
    (workspace / "app.py").write_text("\n".join(source(1500)))
    (workspace / "AGENTS.md").write_text("Be brief.")
    standin.script += [
        bash("seq -f 'line %g of the build' 1200; echo 'error: 链接失败'; seq 900; exit 3"),
        lambda seen: call("read", file_path=str(pointer_file(seen.results[-1])), offset=1190, limit=20),
        call("read", file_path="app.py", limit=1000),
        call("read", file_path="app.py", limit=1000),
        call("edit", file_path="app.py", old_string="def a_740(value):", new_string="def renamed(value):"),
        call("read", file_path="app.py", limit=1000),
    ]
    result = dsh(serve("lean").url).run("Fix it.")
    assert result.finish_reason == "completed"
    excerpt, fetched, first, repeat, _, reread = standin.steps[-1].results
    assert len(excerpt) < 4000
    assert "1201: error: 链接失败" in excerpt
    assert excerpt.endswith("[exit code: 3]")
    assert "1201: error: 链接失败" in fetched
    assert "dsh-budget" not in first
    assert len(repeat) < 500
    assert "741: def renamed" in reread
    assert len(reread) < 1500
    assert "def renamed" in (workspace / "app.py").read_text()
    assert "workflow" not in standin.steps[0].tools
    assert_only_grows(standin.steps)
    rows = records("log")
    assert [(row["turn"], row["step"], row["status"]) for row in rows] == [(1, step, "ok") for step in range(1, 8)]
    assert [row["sent_tokens"] for row in rows] == [seen.tokens for seen in standin.steps]
    assert [row["usage"]["cache_read"] for row in rows] == [seen.cached for seen in standin.steps]
    assert set(rows[-1]["saved"]) == {"toolset", "tail", "dedup", "ranges"}
    assert rows[0]["parts"]["agents"]
    assert rows[0]["parts"]["runtime"]
    assert rows[0]["workspace"] == str(workspace)
    assert max(map(len, cli("log").stdout.splitlines())) <= 80


def test_observe_changes_nothing_that_dsh_sends(serve, standin, dsh):
    for url in (standin.url, serve().url):
        harness = dsh(url)
        harness.run("Hello.")
        harness.close()
    direct, proxied = standin.steps
    assert direct.prompt == proxied.prompt
    assert list(direct.body) == list(proxied.body)
    assert list(direct.headers) == list(proxied.headers)


def test_a_deny_is_not_retried_and_lifts_without_a_restart(serve, standin, dsh, tmp_path):
    proxy = serve({"budget": {"perSession": 9000, "mode": "deny"}})
    standin.script += [bash("echo one")]
    harness = dsh(proxy.url)
    denied = harness.run("Go.")
    reason = json.dumps([event for event in denied.events if event["type"] == "turn/end"])
    assert denied.finish_reason == "error"
    assert "INVALID_REQUEST" in reason
    assert "perSession is 9,000 tokens" in reason
    assert [row["status"] for row in records("log")] == ["ok", "denied"]
    assert "Budget left: perSession" in harness.run("/budget", session_id=denied.session_id).final_response
    write_rules(tmp_path / "rules.yml", {"budget": {"perSession": "1m", "mode": "deny"}})
    assert harness.run("Go on.", session_id=denied.session_id).final_response == "done"
    assert [(row["turn"], row["status"]) for row in records("log")][2:] == [(2, "local"), (3, "ok")]
    harness.close()
    assert records("audit")[0]["steps"] == records("audit", "--logs")[0]["steps"] == 2
    assert_only_grows(standin.steps)


def test_subagents_and_forks_inherit_and_roll_up(serve, standin, dsh):
    standin.aside = lambda seen: None if seen.session.startswith("session-") else Say("/budget")
    standin.script += [
        bash("seq 5000"),
        Say(),
        call("subagent", description="a", prompt="Spawned."),
        call("subagent_fork", description="b", prompt="Forked."),
    ]
    harness = dsh(serve("lean").url)
    root = harness.run("First.").session_id
    harness.run("Delegate.", session_id=root)
    eventually(lambda: len({row["session"] for row in records("log", "--all")}) == 3)
    harness.close()
    fork = next(seen for seen in standin.steps if seen.session != root and "Forked." in seen.prompt)
    assert fork.prompt.startswith(standin.steps[1].prompt)
    assert len({tuple(seen.tools) for seen in standin.steps}) == 1
    (family,) = records("sessions")
    assert [child["parent_session"] for child in family["subagents"]] == [root, root]
    assert "local" not in family["statuses"]  # a child's report that reads "/budget" is no command
    logged = {each["session"]: each for each in records("audit", "--logs", "--all")}
    assert logged[fork.session]["steps"] == 1
    assert logged[fork.session]["usage"]["output"] == fork.output


def test_compaction_gets_the_same_rewrites_and_its_log_replays(serve, standin, dsh):
    standin.script += [bash(f"seq -f 'part {n} row %g' 420") for n in range(9)]
    small = [{"id": "compaction-basic", "config": {"thresholdRatio": 0.014, "retainTokens": 3000}}]
    harness = dsh(serve({"extends": "lean", "tail": {"thresholdChars": 5000}}).url, small)
    assert harness.run("Work.").finish_reason == "completed"
    harness.close()
    at, compaction = next(
        (at, seen) for at, seen in enumerate(standin.seen) if "x-deepseek-harness-compact" in seen.headers
    )
    assert compaction.tools == standin.steps[0].tools
    assert standin.seen[at - 1].prompt.startswith(
        compaction.prompt.rpartition("You are now acting")[0].removesuffix("<｜User｜>").rstrip()
    )
    rows = records("log")
    assert "compaction" in {row["kind"] for row in rows}
    assert not any(seen.rejected for seen in standin.seen)
    assert {(row["cache_miss"]["by"], row["cache_miss"]["section"]) for row in rows if row["cache_miss"]} == {
        ("client", "compaction")
    }
    (audit,) = records("audit", "--logs")
    assert audit["usage"]["output"] == sum(seen.output for seen in standin.seen)
    steps = [row["received_tokens"] for row in rows if row["kind"] == "step"]
    assert sum(sum(turn["parts"].values()) for turn in audit["by_turn"]) == pytest.approx(sum(steps), rel=0.001)


def test_the_shipped_patch_routes_chat_title_and_search(serve, standin, workspace, tmp_path, monkeypatch):
    proxy = serve({"extends": "lean", "toolset": {"modes": {"lean": {"tools": ["read", "web_search"]}}}})
    patch = tmp_path / "cordis.patch.yml"
    untitled = "- id: session-title-llm\n  disabled: true\n" * OLD
    patch.write_text(
        shipped("cordis.patch.yml").read_text("utf-8").replace(":8787", f":{proxy.port}") + untitled, "utf-8"
    )
    for name in ("DEEPSEEK_BASE_URL", "DEEPSEEK_SEARCH_BASE_URL"):
        monkeypatch.setenv(name, f"{standin.url}/bypassed")
    standin.script.append(call("web_search", queries=["mitmproxy streaming"]))
    done = subprocess.run(
        [BIN / "dsh", "--profile", "headless", "--patch", patch, "Look it up."],
        cwd=workspace,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    rows = records("log", "--all")
    assert {row["kind"] for row in rows} == {"step", "search", *["title"] * (not OLD)}
    assert len({row["session"] for row in rows}) == 1
    assert len(rows) == len(standin.seen)
    assert ["web_search"] in [seen.tools for seen in standin.seen]


@pytest.mark.parametrize("model", ["deepseek-flash", "deepseek-v4-pro"])
def test_a_hidden_tool_is_loaded_and_called(serve, standin, dsh, model):
    standin.script += [call("load_tools", names=["demo"]), call("mcp__demo__shout", text="hey")]
    assert dsh(serve("lean").url, [mount("demo", "-c", MCP_SERVER)], model).run("Shout.").finish_reason == "completed"
    first, loaded, last = standin.steps
    assert "mcp__demo__shout" not in first.tools
    assert "Say it louder." in loaded.prompt
    assert last.results == ["Ready to call: mcp__demo__shout.", "HEY"]
    misses = [row["cache_miss"]["by"] for row in records("log") if row["cache_miss"]]
    if model == "deepseek-flash" and not OLD:
        assert_only_grows(standin.steps)
        assert not misses
        assert "mid-conversation-tool-changes" in last.headers["anthropic-beta"]
    else:
        assert misses == ["toolset"]


def test_our_mcp_server_reports_and_serves_load_tools(serve, standin, dsh, home):
    reports = [(f"mcp__budget__ctx_budget{name}", {}) for name in ("", "_sweep", "_skills", "_tools")]
    standin.script += [call("mcp__budget__load_tools", names=["workflow"]), Say("", reports)]
    result = dsh(
        serve("lean").url, [mount("budget", "-m", "dsh_budget", "mcp", env={"DSH_BUDGET_HOME": str(home)})]
    ).run("Report.")
    loaded, audit, sweep, skills, tools = standin.steps[-1].results
    assert "load_tools" not in standin.steps[0].tools
    assert loaded == "Ready to call: workflow."
    assert result.session_id in audit
    assert "waste" in sweep
    assert "skill" in skills
    assert "built-in" in tools
    assert max(map(len, (audit, sweep, tools))) < 3500
    assert '"isError": true' not in json.dumps(result.events)


def test_budget_full_restores_the_tools(serve, standin, dsh):
    harness = dsh(serve("lean").url)
    session = harness.run("Hello.").session_id
    answer = harness.run("/budget-full", session_id=session).final_response
    assert harness.run("Now.", session_id=session).finish_reason == "completed"
    assert ("one cache rebuild" if OLD else "no cache rebuild") in answer
    assert len(standin.seen) == 2
    assert '"name": "workflow"' in standin.steps[1].prompt
    assert standin.steps[1].prompt.startswith(standin.steps[0].prompt) != OLD


def test_read_many_runs_as_reads_that_dsh_tracks(serve, standin, dsh, workspace):
    for name in "ab":
        (workspace / f"{name}.txt").write_text(f"{name} one\n{name} two\n")
    files = [{"file_path": "a.txt"}, {"file_path": "b.txt", "offset": 2, "limit": 1}]
    standin.script += [
        Say("Reading.", [("read_many", {"files": files}), ("glob", {"pattern": "a.*"})]),
        call("edit", file_path="b.txt", old_string="b two", new_string="b 2"),
        call("read_many", files=[{"file_path": "a.txt", "offset": 0}]),
    ]
    assert dsh(serve({"readMany": {"enabled": True}}).url).run("Read.").finish_reason == "completed"
    a, b, found, _, bad = standin.steps[-1].results
    assert "1: a one" in a
    assert "2: b two" in b
    assert "b one" not in b
    assert "a.txt" in found
    assert (workspace / "b.txt").read_text() == "b one\nb 2\n"
    assert bad == "Error: read_many: files[0].offset must be a whole number of 1 or more."
    assert_only_grows(standin.steps)


@current_only
def test_lean_cuts_the_first_prompt_with_95_mcp_tools_by_83_percent(serve, standin, dsh, data):
    files = sorted((data / "mcp-tools").glob("*.json"))
    standin.script.append(call("load_tools", names=[file.stem for file in files]))
    dsh(serve("lean").url, [mount(file.stem, "-c", LISTING_SERVER, str(file)) for file in files]).run("Hello.")
    first = records("log")[0]
    assert first["sent_tokens"] <= 0.17 * first["received_tokens"]
    assert standin.steps[1].prompt.count('{"name": "mcp__') == 95
    assert_only_grows(standin.steps)


@pytest.mark.parametrize("uploads_log", [True, False])
def test_a_denied_subagents_notice_does_not_renew_the_turn(serve, standin, dsh, uploads_log):
    proxy = serve(deny(perTurn=30_000))
    patch = None if uploads_log or OLD else [{"id": "session-log-deepseek", "config": {"enabled": False}}]
    standin.aside = lambda seen: None if seen.session.startswith("session-") else bash("echo again")
    standin.script += [call("subagent", description="a", prompt="Loop."), Say()]
    harness = dsh(proxy.url, patch)
    root = harness.run("Delegate.").session_id
    eventually(lambda: "denied" in [row["status"] for row in records("log", root)])
    assert sum(seen.tokens for seen in standin.seen) <= 30_000
    assert harness.run("Go on.", session_id=root).finish_reason == "completed"


@current_only
def test_dshs_repeat_reminders_do_not_renew_the_turn(serve, standin, dsh):
    standin.aside = lambda seen: bash("echo same")
    harness = dsh(serve(deny(perTurn=36_000)).url, [{"id": "session-log-deepseek", "config": {"enabled": False}}])
    assert harness.run("Loop.").finish_reason == "error"
    assert "Repeated tool call detected" in standin.seen[-1].prompt
    assert sum(seen.tokens for seen in standin.seen) <= 36_000


def test_output_that_dsh_spilled_or_that_holds_a_nul_is_excerpted_and_can_be_read(serve, standin, dsh):
    standin.script += [
        bash("seq 1 30000; exit 2"),
        lambda seen: call("read", file_path=re.search(r"first:\n(.*)", seen.results[-1])[1], limit=3),
        bash("printf 'a\\0b\\n'; seq 5000"),
        lambda seen: call("read", file_path=str(pointer_file(seen.results[-1])), limit=3),
    ]
    dsh(serve("lean").url).run("Count.")
    spilled, start, _, with_nul = standin.steps[-1].results
    assert len(spilled) < 4000
    assert "[exit code: 2]" in spilled
    assert "1: 1\n2: 2\n" in start
    assert "1: a␀b" in with_nul
    assert records("sessions")[0]["fetchbacks"] == 2
