"""The Responses dialect: parsed, counted, gated, budgeted and denied."""

import json

import pytest

from dsh_budget.agents import DSH
from dsh_budget.counting.meter import count_prompt
from dsh_budget.counting.template import TEMPLATES
from dsh_budget.engine.counters import token_counter
from dsh_budget.wire.endpoints import RESPONSES
from dsh_budget.wire.request import read_request
from tests.harness import assert_only_grows, deny, logged, pointer_file
from tests.standin import Say
from tests.talk import ResponsesTalk, output, source


@pytest.mark.parametrize("model", ["deepseek-flash", "deepseek-v4-pro"])
def test_a_session_is_counted_and_gated_and_only_grows(bench, model):
    bench, talk = bench({"extends": "lean", "readMany": {"enabled": True}}), ResponsesTalk(model=model)
    requests = [bench.send(talk)]
    for grow in (
        lambda: talk.calls([("bash", {"command": "make"}, output(900), False), ("grep", {}, "none", False)], "Both."),
        lambda: talk.read("/a.py", source(90)),
        lambda: talk.read("/a.py", source(90)),
        lambda: talk.answer().user("More."),
    ):
        requests.append(bench.send(grow()))
        assert bench.row.sent_tokens == requests[-1].tokens
    bench.restart()
    assert_only_grows([*requests, bench.send(talk)])
    assert pointer_file(requests[-1].results[0]).read_text("utf-8") == output(900)
    assert set(bench.row.saved) == {"toolset", "tail", "dedup"}
    assert [(row.turn, row.step) for row in bench.ledger.rows()][3:5] == [(1, 4), (2, 1)]


@pytest.mark.parametrize("stream", [True, False])
def test_usage_commands_and_denials_are_in_its_own_shape(serve, standin, stream):
    proxy, talk = serve(deny(perSession=2500)), ResponsesTalk()
    standin.more_endings = {"/responses": "responses"}
    standin.script.append(Say("Looking.", [("grep", {"pattern": "x"})]))
    talk.extra = {"stream": stream}
    assert proxy.send(talk).content == standin.seen[0].response
    denied = proxy.send(talk.bash("ok"))
    answered = RESPONSES.read_reply(proxy.send(talk.user("/budget")).content)
    first = logged(3)[0]
    assert (first["usage"]["input"], first["usage"]["output"]) == (standin.seen[0].tokens, standin.seen[0].output)
    assert first["calls"] == ["grep"]
    assert (denied.status, denied.json()["error"]["code"]) == (400, "invalid_request_error")
    assert "Budget left" in answered.written


def test_a_stream_that_is_cut_is_charged_for_what_passed(serve, standin):
    standin.more_endings = {"/responses": "responses"}
    standin.script.append(Say("word " * 400, edit=lambda pieces: pieces[:-1]))
    serve().send(ResponsesTalk())
    (row,) = logged(1)
    assert row["estimated_usage"]["output"] == pytest.approx(standin.seen[0].output, abs=5)


def test_counts_and_usage_agree_with_real_bills(data):
    calls = [json.loads(line) for line in (data / "responses-calls.jsonl").read_text("utf-8").splitlines()]
    for call in (each for each in calls if each["status"] == 200):
        body = call["response"] if isinstance(call["response"], str) else json.dumps(call["response"])
        usage = RESPONSES.read_reply(body.encode()).usage
        prompt = read_request(RESPONSES, json.dumps(call["request"]).encode(), DSH.label).prompt
        gap = count_prompt(prompt, TEMPLATES["v4"], token_counter()).total - usage.prompt
        assert min(abs(gap), abs(gap - 79)) <= 4, call["request"]  # 79: the effort preamble, not always billed
    assert len(calls) == 15
