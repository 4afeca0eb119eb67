"""Months, caps, pauses, loops and notifications: what an agent that is left to run needs."""

import json
import os
import subprocess
from datetime import UTC, datetime

import pytest

from benchmarks.savings import real_logs
from dsh_budget.agents.dsh.logs.recording import Recording
from dsh_budget.config.loading import load_pack
from dsh_budget.engine.attempt import Hold
from dsh_budget.replay.playing import Player
from tests.harness import CLOCKED, cli, deny, eventually, logged, records, write_rules
from tests.standin import Say, StandIn, call
from tests.talk import Talk
from tests.test_providers import HEADLESS, UNTITLED


@pytest.fixture
def agent(tmp_path, workspace):
    """Starts the real DSH, headless, perhaps behind a command."""
    started = []

    def start(url, *before, patch=()):
        file = write_rules(tmp_path / "agent.yml", [UNTITLED, *patch])
        environment = os.environ | {"DEEPSEEK_BASE_URL": url, "DEEPSEEK_SEARCH_BASE_URL": f"{url}/v1"}
        command = list(map(str, [*before, *HEADLESS[:-1], "--patch", file, "Go."]))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        started.append(subprocess.Popen(command, cwd=workspace, env=environment, **pipes))
        return started[-1]

    yield start
    for each in started:
        each.terminate()
        each.communicate()


@pytest.fixture
def hook():
    server = StandIn()
    server.address = f"json://127.0.0.1:{server.port}/SECRET"
    server.messages = lambda: [json.loads(each.raw)["message"] for each in server.seen]
    yield server
    server.close()


def alerts(kind):
    return [each["text"] for each in records("alerts") if each["kind"] == kind]


def ended(process):
    said = process.communicate(timeout=40)[0]
    return process.returncode, said


@pytest.mark.slow
def test_a_paused_agent_and_its_subagents_go_on_over_a_restart_with_one_message(serve, standin, agent, hook):
    children = [("subagent", {"description": "Help", "prompt": f"Task {n}.", "run_in_background": False}) for n in "ab"]
    standin.script.append(Say("", children))
    rules = {"budget": {"perSession": 9000, "mode": "pause"}, "notify": [hook.address]}
    proxy = serve(rules)
    process = agent(proxy.url)
    eventually(lambda: any("paused: perSession" in each for each in hook.messages()))
    assert (len(standin.steps), len(records("log", "--all")), len(alerts("pause"))) == (1, 1, 1)
    proxy.stop()
    assert len(hook.messages()) == 1
    again = serve(rules, None, "--port", proxy.port)
    eventually(lambda: "paused" in again.output)
    cli("limit", "perSession=1m")
    assert ended(process)[0] == 0
    assert [row["status"] for row in logged(4)] == ["ok"] * len(standin.steps)
    assert len({each.session for each in standin.steps}) == 3
    assert "SECRET" not in proxy.output + again.output + cli("rules").stdout + str(again.api("status").json())


def test_a_pause_ends_when_the_day_turns_and_uses_no_retry(launch, standin, agent, clock, tmp_path):
    rules = write_rules(tmp_path / "r.yml", {"budget": {"perDayCost": 0.003, "mode": "pause"}})
    proxy = launch("--upstream", standin.url, "--rules", rules, command=(*CLOCKED, "serve", "--port", "0"))
    standin.script.append(call("bash", command="true", description="Nothing"))
    process = agent(proxy.url, patch=[{"id": "llm-retry", "disabled": True}])
    eventually(lambda: "The next day starts" in proxy.output)
    clock("2027-03-10T10:00+08:00")
    status, said = ended(process)
    assert (status, said.split()[-1], len(standin.steps)) == (0, "done", 2)


def test_a_held_call_ends_with_its_client_and_an_error_after_it_is_asked_again(serve, standin):
    proxy = serve({"budget": {"perSession": 1, "mode": "pause"}})
    leaving, staying = Talk(), Talk()
    connections = [proxy.start(talk) for talk in (leaving, staying)]
    responses = [each.getresponse() for each in connections]
    assert [(each.status, each.readline()[:1]) for each in responses] == [(200, b":")] * 2
    responses[0].close()
    connections[0].close()
    standin.script.append(Say(status=402, body=b"{}"))
    cli("limit", "perSession=0")
    assert b"overloaded_error" in responses[1].read()
    assert [each.session for each in standin.seen] == [staying.session]
    eventually(lambda: len(alerts("resume")) == 2)


def test_a_client_that_cannot_wait_is_denied(bench):
    proxy, talk = bench({"budget": {"perSession": 1, "mode": "pause"}}), Talk()
    assert isinstance(proxy.begin(talk), Hold)
    talk.extra = {"stream": False}
    assert proxy.begin(talk).status == 400


@pytest.mark.slow
def test_off_peak_says_when_it_goes_on_and_pays_half(standin, agent, clock, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Shanghai")
    process = agent(standin.url, *CLOCKED, "run", "--upstream", standin.url, "--off-peak", "--")
    eventually(lambda: alerts("pause"))
    assert ("2027-03-09 12:00" in alerts("pause")[0], standin.steps) == (True, [])
    clock("2027-03-09T12:00+08:00")
    assert ended(process)[0] == 0
    assert logged(1)[0]["price"]["miss"] == pytest.approx(0.15)


def test_max_cost_stops_in_any_mode_also_beside_a_running_proxy(serve, standin, agent, clock):
    proxy = serve({"budget": {"perDayCost": 100, "mode": "pause"}})
    standin.script.append(call("bash", command="true", description="Nothing"))
    status, said = ended(agent(proxy.url, *CLOCKED, "run", "--max-cost", 0.003, "--"))
    assert (status, "--max-cost is $0.0030" in said) == (1, True)
    assert [row["status"] for row in records("log", "--all")] == ["ok", "denied"]


def test_a_month_counts_from_before_its_limit_and_a_denial_names_every_limit(bench, zone):
    zone("UTC")
    proxy = bench("observe")
    proxy.send(Talk(), usage=(10**7, 0, 0), time=datetime(2027, 3, 1, tzinfo=UTC))
    proxy.edit(deny(perMonthCost=1, perSession=5))
    assert proxy.send(Talk(), time=datetime(2027, 3, 31, 23, tzinfo=UTC)) is None
    assert "dsh-budget limit perSession=N perMonthCost=N" in proxy.answer.content.decode()
    proxy.edit(deny(perMonthCost=1))
    assert proxy.send(Talk(), time=datetime(2027, 4, 1, 1, tzinfo=UTC))


def test_limit_shows_use_and_the_warning_at_80_percent_comes_once(bench):
    cli("limit", "perSession=100000", "perTurn=1m", "perMonthCost=5USD")
    proxy, talk = bench("observe"), Talk()
    for tokens in (79_000, 2000, 2000):
        proxy.send(talk, usage=(tokens, 0, 0))
        proxy.restart()
    assert alerts("nearing") == ["81% of perSession is used: 81,000 tokens of 100,000 tokens"]
    found = {each["key"]: each for each in records("limit")}
    assert (found["perSession"]["left"], found["perTurn"]["used"]) == (17_000, 83_000)
    assert 0 < found["perMonthCost"]["used"] < 0.03
    assert "not on money:\nkey" in cli("limit").stdout


def test_the_real_dsh_is_stopped_in_a_loop_and_the_next_message_clears_it(serve, standin, dsh, hook):
    standin.script.extend(call("bash", command="ls nowhere", description=f"Try {n}") for n in range(11))
    harness = dsh(serve({"budget": {"mode": "deny"}, "notify": [hook.address]}).url)
    session = harness.run("Go.").session_id
    assert len(standin.steps) == 10
    assert harness.run("Try once more.", session_id=session).final_response == "done"
    eventually(hook.messages)
    assert ["(bash)" in each and "nowhere" not in each for each in hook.messages()] == [True]


@pytest.mark.parametrize(
    ("cycle", "settings", "is_loop"),
    [
        ([("bash", {"command": "make"}), ("read", {"file_path": "a"})], {}, True),
        ([("bash", {"command": "make"})], {"loopSteps": 0}, False),
        ([("bash", {"command": "sleep 5; curl localhost"})], {}, False),
        ([("pwsh", {"command": "Start-Sleep 5"}), ("read", {"file_path": "a"})], {}, False),
        ([("job_output", {"job_id": "1"})], {}, False),
        ([("run_code", {"code": "await tools.bash({command:\n'sleep 5'})"})], {}, False),
        ([("wait_agent", {})], {}, False),
    ],
)
def test_what_is_a_loop(bench, cycle, settings, is_loop):
    proxy, talk = bench({"budget": settings}), Talk()
    for tool, arguments in cycle * 10:
        assert not proxy.alerts("loop")
        proxy.send(talk.call(tool, arguments, "the same"))
    assert bool(proxy.alerts("loop")) == is_loop


@pytest.mark.slow
def test_no_recorded_session_is_a_loop(data):
    for log in real_logs(data):
        player = Player(load_pack("observe"), model_cache=False)
        for recorded in Recording(log):
            player.play(recorded)
        assert [each for each in player.store.ledger.alerts(10**6) if each.kind == "loop"] == [], log


def test_doctor_sends_a_test_and_no_error_shows_a_url(hook, tmp_path):
    rules = write_rules(tmp_path / "r.yml", {"notify": [hook.address, "nonsense://SECRET"]})
    done = cli("doctor", "--port", hook.port, "--notify", "--rules", rules, status=1)
    assert "notify URL 2 is not one" in done.stdout
    assert any(b"This is a test" in each.raw for each in hook.seen)
    told = done.stdout + done.stderr
    for text in ("notify: {a: 'json://SECRET'}", "notify:json://SECRET", "notify: ['json://SECRET，b']"):
        rules.write_text(text, "utf-8")
        told += cli("rules", rules, status=1).stderr
    assert "SECRET" not in told
