"""Whatever is billed is charged: on every path, and however little the provider reports."""

import gzip
import json
import socket
import sys
import zlib
from contextlib import closing

import brotli
import pytest
import zstandard

from tests import gateways
from tests.harness import cli, deny, eventually, logged, records
from tests.standin import Say
from tests.talk import Talk, output

DIALECTS = ("messages", "chat")
WORDS = "word " * 3000
ENDINGS = {
    "no usage": {"edit": gateways.no_usage},
    "zeros": {"edit": gateways.only_zeros},
    "only output": {"edit": gateways.only_output},
    "error event": {"edit": gateways.ends_in_error},
    "zeros, then cut": {"edit": lambda pieces: gateways.only_zeros(pieces)[:3]},
    "cut before the headers": {"hang_up_after": -1},
}


def charged(row):
    return sum(
        count
        for usage in filter(None, [row["usage"], row["estimated_usage"]])
        for name, count in usage.items()
        if name != "reasoning"
    )


def test_what_the_provider_did_not_report_is_charged_as_counted(serve, standin):
    proxy = serve(deny(perSession=30_000))
    for dialect in DIALECTS:
        for name, ending in ENDINGS.items():
            talk = Talk(dialect, ask=output(2000))
            standin.script.append(Say(**ending))
            proxy.send(talk)
            assert proxy.send(talk.bash("ok")).status == 400, (dialect, name)
    rows = [row for row in logged(2 * len(standin.seen)) if row["forwarded"]]
    assert [row["estimated_usage"]["input"] for row in rows] == [seen.tokens for seen in standin.seen]
    assert all(row["estimated_cost"] > 0 for row in rows)
    assert "~$" in cli("log", "--all").stdout
    assert "our estimate" in cli("sessions").stdout
    assert "our estimate" in cli("show", rows[0]["session"], "1.1").stdout


@pytest.mark.parametrize("dialect", DIALECTS)
def test_output_that_was_not_reported_is_counted(serve, standin, dialect):
    proxy = serve(deny(perSession=2000))
    for stream in (True, False):
        talk = Talk(dialect, tools=["read", "bash"])
        talk.extra = {"stream": stream}
        unreported = gateways.no_last_usage if stream else lambda body: [body[0].replace(b'"usage"', b'"other"')]
        standin.script.append(Say(WORDS, edit=unreported))
        assert [proxy.send(talk).status for _ in range(3)] == [200, 400, 400]
        row = records("log", talk.session)[0]
        assert row["estimated_usage"]["output"] == pytest.approx(standin.seen[-1].output, rel=0.01)


def stream_of(*usages):
    start = {"type": "message_start", "message": {"usage": usages[0]}}
    events = [start, *({"type": "message_delta", "usage": each} for each in usages[1:]), {"type": "message_stop"}]
    return Say(body=b"".join(b"data: %b\n\n" % json.dumps(each).encode() for each in events))


def test_a_later_figure_never_erases_a_real_one(serve, standin):
    proxy = serve()
    real = {"input_tokens": 2320, "cache_read_input_tokens": 7680, "output_tokens": 50}
    others = [
        real,
        gateways.zeroed(real),
        {"output_tokens": 1},
        {"input_tokens": 1, "cache_read_input_tokens": 0},
        {"input_tokens": 10_000},
        {"cache_read_input_tokens": 7680},
        {"input_tokens": None},
    ]
    for other in others:
        standin.script += [stream_of(real, other), stream_of(other, real), stream_of(other, real, other)]
    standin.script.append(Say("word " * 40, edit=gateways.zeros_afterwards))
    for _ in range(3 * len(others)):
        proxy.send(Talk())
    proxy.send(Talk("chat"))
    *rows, chat = logged(len(standin.seen))
    assert {(row["usage"]["input"], row["usage"]["cache_read"], row["usage"]["output"]) for row in rows} == {
        (2320, 7680, 50)
    }
    assert (chat["usage"]["input"], chat["usage"]["output"]) == (standin.seen[-1].tokens, standin.seen[-1].output)


HELD_UP = """
import pathlib, time
from dsh_budget import cli
from dsh_budget.engine.engine import Engine
def begin(*given, begin=Engine.begin):
    pathlib.Path("began").touch()
    while not pathlib.Path("go").exists():
        time.sleep(0.01)
    return begin(*given)
Engine.begin = begin
cli.main()
"""


def test_a_call_that_never_left_costs_nothing(serve, standin, tmp_path):
    command = [sys.executable, "-c", HELD_UP, "serve", "--port", "0"]
    proxy, talk = serve(deny(perSession=2500), command=command, cwd=tmp_path), Talk()
    with closing(proxy.start(talk)):
        eventually((tmp_path / "began").exists)
    proxy.api("status")  # by its answer, the proxy has seen the client go
    (tmp_path / "go").touch()
    (row,) = logged(1)
    assert (row["forwarded"], row["estimated_usage"], standin.seen) == (False, None, [])
    assert proxy.send(talk).status == 200


def test_an_unreachable_upstream_costs_nothing(serve):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy, talk = serve(deny(perSession=2500), f"http://127.0.0.1:{closed.getsockname()[1]}"), Talk()
        assert [proxy.send(talk).status for _ in range(3)] == [502] * 3


@pytest.mark.parametrize("reports", [True, False])
def test_every_post_has_a_row_and_answers_to_the_limits(serve, standin, reports):
    proxy = serve(deny(perSession=30_000))
    standin.elsewhere = lambda seen: gateways.other_reply(seen, 500, reports)
    paths = {
        "/responses": "input",
        "/v1/responses?next=/files": "input",
        "/beta/completions": "prompt",
        "/v1/files/../something-new": "input",
        "/max/V1//Responses/": "input",
    }
    for path, field in paths.items():
        body = {"model": "deepseek-flash", field: output(2000)}
        answers = [proxy.post(path, body, session=path) for _ in range(3)]
        assert [each.status for each in answers] == [200, 400, 400], path
        assert "perSession" in answers[1].json()["error"]["message"]
    rows = [row for row in logged(15) if row["forwarded"]]
    assert [charged(row) for row in rows] == pytest.approx([seen.tokens + 500 for seen in standin.seen], rel=0.12)
    assert all((row["cost"] if reports else row["estimated_cost"]) > 0 for row in rows)


def test_a_call_that_names_no_model_is_not_free(serve, standin):
    proxy = serve(deny(perDayCost=0.03))
    statuses = [proxy.post("/v1/something", b"\xff" + output(2000).encode()).status for _ in range(4)]
    assert statuses[0] == 200
    assert statuses[-1] == 400


def test_recorded_responses_calls_give_their_usage(serve, standin, data):
    calls = [json.loads(line) for line in (data / "responses-calls.jsonl").read_text("utf-8").splitlines()]
    proxy = serve()
    for call in calls:
        body = call["response"] if isinstance(call["response"], str) else json.dumps(call["response"])
        standin.elsewhere = lambda seen, call=call, body=body: Say(body=body.encode(), status=call["status"])
        proxy.post("/responses", call["request"])
    for call, row in zip(calls, logged(len(calls)), strict=True):
        assert row["estimated_usage"] is None
        if call["status"] == 200:
            assert f'"total_tokens":{charged(row)}' in str(call["response"]).replace("'", '"').replace(" ", "")


def test_search_and_fetch_are_billed_by_the_call_to_the_session_that_asked(serve, standin):
    proxy, talk = serve(deny(perDayCost=0.002) | {"models": {"deepseek-flash": {"prices": [FREE]}}}), Talk()
    standin.script.append(Say("", [("web_search", {"queries": ["mitm"]}), ("web_fetch", {"url": "http://a.test"})]))
    proxy.send(talk)
    asked = [("search", {"query": "mitm"}), ("fetch", {"url": "http://a.test"}), ("search", {"query": "mitm"})]
    assert [proxy.post(f"/v1/tools/{tool}", body).status for tool, body in asked] == [200, 200, 400]
    assert [(row["kind"], row["session"], row["cost"]) for row in logged(4)[1:]] == [
        ("search", talk.session, cost) for cost in (0.00075, 0.00075, None)
    ]


FREE = {"since": "2026-01-01", "USD": {"hit": 0, "miss": 0, "output": 0}}


def test_files_and_token_counting_are_free(serve, standin):
    proxy = serve(deny(perSession=1))
    for path in ("/v1/files", "/files", "/v1/messages/count_tokens?beta=true"):
        proxy.post(path, Talk().raw())
    assert len(standin.seen) == 3
    assert records("log") == []


def test_a_compressed_body_is_held_to_the_size_limit_and_to_the_budget(serve, standin):
    proxy, huge, talk = serve(deny(perSession=10_000)), bytes(110_000_000), Talk(ask=output(2000))
    packers = {
        "gzip": lambda data: gzip.compress(data[:9], 1) + gzip.compress(data[9:], 1),
        "deflate": lambda data: zlib.compress(data, 1),
        "br": lambda data: brotli.compress(data, quality=1),
        "zstd": zstandard.compress,
    }
    for encoding, pack in packers.items():
        headers = {"content-encoding": encoding}
        assert proxy.post(talk.path, pack(huge), **headers).status == 413
        assert proxy.post(talk.path, pack(talk.raw()), **headers).status == 400
    assert [row["sent_tokens"] > 20_000 for row in logged(8)] == [False, True] * 4
    assert standin.seen == []
