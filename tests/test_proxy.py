import gzip
import json
import os
import re
import socket
from threading import Event

import pytest

from benchmarks.targets import free_port
from dsh_budget.config.addresses import Upstream
from tests.harness import BIN, KEY, ROOT, cli, eventually, pointer_file, records
from tests.standin import Say
from tests.talk import Talk, output

DIALECTS = ("messages", "chat")


def test_observe_passes_bytes_and_headers_and_records_usage(serve, standin):
    proxy = serve()
    for dialect in DIALECTS:
        for stream, style in (
            (True, {}),
            (False, {}),
            (True, {"gzip": True}),
            (False, {"gzip": True}),
            (True, {"bytewise": True}),
        ):
            talk = Talk(dialect, ask="你好").bash(output(900))
            talk.extra, talk.headers = {"stream": stream}, {"X-Odd": "kept", "accept-encoding": "gzip"}
            standin.script.append(Say("好的 😀", **style))
            got = proxy.send(talk, raw=(raw := json.dumps(talk.body(), indent=1).encode()))
            seen = standin.seen[-1]
            assert (seen.raw, got.content) == (raw, seen.response)
            assert "gzip" not in style or gzip.decompress(got.content)
            assert seen.headers == {key.lower(): value for key, value in proxy.headers_for(talk).items()} | {
                "host": f"127.0.0.1:{standin.port}",
                "content-length": str(len(raw)),
            }
    for row, seen in zip(records("log", "--all"), standin.seen, strict=True):
        usage = row["usage"]
        assert (row["status"], usage["input"], usage["cache_read"], usage["output"]) == (
            "ok",
            seen.tokens - seen.cached,
            seen.cached,
            seen.output,
        )
    assert proxy.output.count(" step ") == 1 + len(standin.seen)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_event_arrives_before_the_stream_ends(serve, standin, dialect):
    standin.script.append(Say(pause=(acknowledged := Event())))
    response = serve({"extends": "lean", "readMany": {"enabled": dialect == "chat"}}).start(Talk(dialect)).getresponse()
    assert b"data: {" in response.read1()
    assert records("log") == []
    acknowledged.set()
    response.read()
    assert records("log")[0]["usage"]["output"] > 0


def test_other_paths_pass_untouched_and_unmetered(serve, standin):
    proxy = serve("lean", f"{standin.url}/gateway")
    assert proxy.request("GET", "/models?x=1").json() == {"path": "/gateway/models?x=1"}
    assert proxy.request("POST", "/lean/v1/files", b"\xff\x00").status == 404
    assert standin.seen[-1].raw == b"\xff\x00"
    assert standin.seen[-1].path == "/gateway/v1/files"
    assert records("log") == []


@pytest.mark.parametrize(
    ("base", "path", "target"),
    [
        ("https://api.deepseek.com", "/v1/messages?beta=true", "/anthropic/v1/messages?beta=true"),
        ("https://api.deepseek.com/anthropic/", "/v1/files/1", "/anthropic/v1/files/1"),
        ("https://api.deepseek.com/anthropic", "/chat/completions", "/chat/completions"),
        ("https://gateway.test/ds/v1", "/v1/messages", "/ds/v1/messages"),
        ("https://gateway.test/ds/v1", "/chat/completions", "/ds/v1/chat/completions"),
    ],
)
def test_paths_upstream(base, path, target):
    assert Upstream.parse(base).target(path) == target


def test_a_prefix_picks_the_gates_but_not_the_budget_or_exclusions(serve, standin):
    proxy, talk = serve({"tail": {"excludeTools": ["grep"]}, "budget": {"perSession": 30_000, "mode": "deny"}}), Talk()
    proxy.send(talk, "/lean")
    proxy.send(talk.calls([("grep", {}, output(900), False), ("bash", {}, output(900, "b"), False)]), "/lean")
    proxy.send(Talk(), "/full")
    assert ["workflow" in seen.tools for seen in standin.seen] == [False, False, True]
    assert ["dsh-budget" in text for text in standin.seen[1].results] == [False, True]
    assert proxy.send(talk.user(output(4000)), "/lean").status == 400
    assert [row["rules"] for row in records("log", "--all")] == ["lean", "lean", "rules:full", "lean"]


def test_a_port_in_use_gives_one_clear_message(standin):
    (line,) = cli(
        "serve", "--port", standin.port, "--upstream", f"http://127.0.0.1:{free_port()}", status=1
    ).stderr.splitlines()
    assert f"127.0.0.1:{standin.port}" in line
    assert "--port" in line


def test_an_unreachable_upstream_is_explained_in_the_callers_dialect(serve):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = serve("lean", f"http://127.0.0.1:{closed.getsockname()[1]}")
        for dialect in DIALECTS:
            got = proxy.send(Talk(dialect))
            assert got.status == 502
            assert "could not reach 127.0.0.1" in got.json()["error"]["message"]
            assert ("type" in got.json()) == (dialect == "messages")
    assert [(row["status"], row["usage"]) for row in records("log", "--all")] == [("error", None)] * 2


def test_a_foreign_host_or_origin_is_refused_on_every_route(serve, standin):
    proxy = serve()
    foreign = [
        {"Host": "evil.test"},
        {"Host": "127.0.0.1.evil.test"},
        {"Origin": "https://evil.test"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{standin.port}"},
    ]
    for path in (
        "/context/",
        "/context/app.js",
        "/context/api/sessions",
        "/context/api/budget",
        "/v1/messages",
        "/lean/context/",
        "/models",
    ):
        for headers in foreign:
            for method in ("GET", "POST", "OPTIONS"):
                got = proxy.request(method, path, b'{"perTurn": 1}', headers)
                assert got.status == 403
                assert "access-control-allow-origin" not in got.headers
    for path in (
        "/context",
        "/context/nothing",
        "/context/../v1/messages",
        "//context/v1/messages",
        "/context/api/x",
        "/context/vendor/../../site.py",
    ):
        assert proxy.request("POST", path, b"{}").status in (308, 404, 405)
    assert proxy.api("budget").json()["perTurn"] == 0
    assert not standin.seen


def test_mitmdump_runs_the_addon_on_loopback_and_leaks_nothing_at_top_verbosity(launch, standin, home, tmp_path):
    command = [
        BIN / "mitmdump",
        "-s",
        ROOT / "addons/context_budget.py",
        "--mode",
        f"reverse:{standin.url}",
        "-p",
        str(free_port()),
    ]
    options = [
        "--set",
        "budget_rules=lean",
        "--set",
        "flow_detail=4",
        "--set",
        "termlog_verbosity=debug",
        "-w",
        tmp_path / "flows",
    ]
    proxy = launch(
        *options, command=command, ready=r"listening at 127\.0\.0\.1:(\d+)", env=os.environ | {"PYTHONUNBUFFERED": "1"}
    )
    talk = Talk(ask="private-words")
    talk.headers = {"authorization": f"Bearer {KEY}", "x-dsh-auth-token": KEY}
    standin.script += [Say(), Say(), Say(status=500, body=b"oops"), Say(hang_up_after=-1), Say(hang_up_after=1)]
    proxy.send(talk)
    talk.bash("private-words\n" + output(900))
    assert [proxy.send(talk).status for _ in range(3)] == [200, 500, 502]
    assert proxy.send(talk, raw=b"{" + KEY.encode()).status == 400
    proxy.start(talk).getresponse().close()
    eventually(lambda: len(records("log")) == 6)
    cli("limit", "perSession=1", "mode=deny")
    assert proxy.send(talk).status == 400
    proxy.stop()
    assert "load_tools" in standin.seen[0].tools
    assert standin.seen[0].headers["x-api-key"] == KEY
    exported = "".join(cli(*report, "--json").stdout for report in (["log"], ["show"], ["audit"], ["sessions"]))
    assert all(KEY.encode() not in file.read_bytes() for file in [tmp_path / "flows", *home.rglob("*.*")])
    assert KEY not in proxy.output + exported
    assert all(b"private-words" not in file.read_bytes() for file in home.glob("ledger*"))
    assert "private-words" not in exported


def test_keep_alive_comments_are_relayed_and_a_stream_that_goes_silent_is_left_incomplete(serve, standin):
    proxy, talk = serve("lean"), Talk()
    proxy.send(talk)
    whole = standin.seen[0].response
    for body in (b": keep-alive\n\n" * 3 + whole, b": keep-alive\n\n" + whole.partition(b"event: message_delta")[0]):
        standin.script.append(Say(body=body, content_type="text/event-stream"))
        assert proxy.send(talk).content == body
    assert [row["status"] for row in records("log")] == ["ok", "ok", "aborted"]
    assert len(standin.seen) == 3


def test_nothing_depends_on_the_locales_encoding(serve, standin, tmp_path, monkeypatch):
    strict = {"PYTHONIOENCODING": "gbk", "PYTHONWARNDEFAULTENCODING": "1", "PYTHONWARNINGS": "always::EncodingWarning"}
    for name, value in (strict | {"DSH_BUDGET_HOME": str(tmp_path / "数据 目录")}).items():
        monkeypatch.setenv(name, value)
    proxy, talk = serve("lean"), Talk(cwd="D:/项目 😀")
    proxy.send(talk)
    proxy.send(talk.bash(whole := "编译 😀 完成\r\n" + output(900).replace("\n", "\r\n")))
    assert pointer_file(standin.seen[1].results[0]).read_bytes() == whole.encode()
    shown = cli("show", "--text")
    assert "编译 😀 完成" in shown.stdout
    assert "数据 目录" in shown.stdout
    assert records("log")[0]["workspace"] == "D:/项目 😀"
    assert not re.search(r"dsh_budget\S+ EncodingWarning", proxy.output + shown.stderr)
