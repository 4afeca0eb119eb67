"""Each fault loses nothing and leaves the prefix intact."""

import errno
import http.client
import json
import resource
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from benchmarks.soak import recorded, soak
from dsh_budget.engine import worker
from dsh_budget.gates.chain import GATES
from dsh_budget.store.sqlite import offload_folder
from tests.harness import assert_only_grows, cli, deny, eventually, pointer_file, records
from tests.standin import Say
from tests.talk import Talk, output

DIALECTS = ("messages", "chat")


def long_step(talk):
    return talk.bash(output(500, f"s{len(talk.messages)}"))


def test_being_killed_at_any_point_of_a_step(serve, standin):
    talk = Talk()
    for point in ("sent", "forwarded", "answering", "answered"):
        proxy = serve("lean")
        proxy.send(talk)  # the retry of whatever was cut off
        proxy.send(long_step(talk))
        before = len(standin.seen)
        hold = threading.Event()
        standin.aside = lambda seen, hold=hold: Say(pause=hold)
        with closing(proxy.start(long_step(talk))) as connection:
            if point != "sent":
                eventually(lambda before=before: len(standin.seen) > before)
            if point == "answering":
                connection.getresponse().read1()
            if point == "answered":
                hold.set()
                connection.getresponse().read()
            proxy.stop(kill=True)
        hold.set()
    assert serve("lean").send(talk).status == 200
    whole = [seen for seen in standin.seen if not seen.rejected]
    assert_only_grows(whole)
    assert all(pointer_file(text).exists() for text in whole[-1].results)
    rows = records("log")
    assert len(whole) <= len(rows) <= len(whole) + 1
    assert {row["status"] for row in rows} <= {"ok", "aborted"}


def test_a_call_open_when_the_proxy_is_killed_becomes_one_aborted_row(serve, standin):
    proxy = serve()
    standin.script.append(Say(pause=(never := threading.Event())))
    with closing(proxy.start(Talk())) as connection:
        connection.getresponse()
        proxy.stop(kill=True)
    never.set()
    assert [row["status"] for row in records("log")] == [row["status"] for row in records("log")] == ["aborted"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_client_hanging_up_gives_one_aborted_row_and_settles_the_reservation(serve, standin, dialect):
    proxy, talk = serve({"budget": {"perSession": 3500, "mode": "deny"}}), Talk(dialect)
    standin.script.append(Say(pause=(never := threading.Event())))
    with closing(proxy.start(talk)) as connection, connection.getresponse() as response:
        response.read1()
    (row,) = eventually(lambda: records("log"))
    never.set()
    assert (row["status"], row["note"], row["estimated_output"]) == ("aborted", "the client hung up", 0)
    assert (row["usage"] is None) == (dialect == "chat") == (row["cost"] is None)
    assert row["sent_tokens"] == standin.seen[0].tokens
    assert [proxy.send(talk).status for _ in range(2)] == [200, 400]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_upstream_failures_pass_as_they_are_with_no_retry_and_no_invented_ending(serve, standin, dialect):
    proxy, talk = serve("lean"), Talk(dialect)
    proxy.send(talk)
    long_step(talk)
    answers = [
        Say(status=429, body=b'{"error": {}}'),
        Say(status=401, body=b"no"),
        Say(status=503, body=b"<html>busy", content_type="text/html"),
        Say(body=b"<html>login", content_type="text/html"),
    ]
    answers.append(
        Say(
            body=b': keep-alive\n\n: keep-alive\n\ndata: {"type": "error", "error": {"a": 1}}\n\n',
            content_type="text/event-stream",
        )
    )
    for say in answers:
        standin.script.append(say)
        got = proxy.send(talk)
        assert (got.status, got.content) == (say.status, say.body)
    standin.script.append(Say("many words " * 40, hang_up_after=8))
    with pytest.raises(http.client.IncompleteRead) as cut:
        proxy.send(talk)
    assert cut.value.partial == standin.seen[-1].response
    assert proxy.send(talk).status == 200
    rows = records("log")
    assert [row["status"] for row in rows] == ["ok", *["error"] * 5, "aborted", "ok"]
    assert rows[6]["estimated_output"] > 0
    assert len(standin.seen) == 8
    assert len({seen.raw for seen in standin.seen[1:]}) == 1


def test_a_full_disk(serve, standin):
    proxy, talk = serve("lean"), Talk()
    proxy.send(talk)
    proxy.send(long_step(talk))
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (4000, unlimited))
    assert [proxy.send(long_step(talk)).status for _ in range(2)] == [200, 200]
    eventually(lambda: "cannot write" in proxy.output)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    proxy.send(long_step(talk))
    proxy.stop()
    serve("lean").send(talk)
    assert_only_grows(standin.seen)
    assert ["dsh-budget" in text for text in standin.seen[-1].results] == [True, False, False, True]
    assert len(records("log")) == 6


def test_a_read_only_disk_after_a_restart(bench, monkeypatch):
    bench, talk = bench({"extends": "lean", "budget": {"perSession": 30_000, "mode": "deny"}}), Talk()
    requests = [bench.send(talk), bench.send(long_step(talk), usage=(15_000, 0, 0))]
    bench.restart()

    connect = sqlite3.connect

    def read_only(path, *arguments, **options):
        if "immutable" in str(path):
            return connect(path, *arguments, **options)
        error = sqlite3.OperationalError("unable to open database file")
        error.sqlite_errorcode = sqlite3.SQLITE_CANTOPEN
        raise error

    monkeypatch.setattr(sqlite3, "connect", read_only)  # file modes do not stop root
    monkeypatch.setattr(
        offload_folder, "write_private", lambda *_: (_ for _ in ()).throw(OSError(errno.EROFS, "read-only"))
    )
    assert_only_grows([*requests, last := bench.send(long_step(talk))])
    assert ["dsh-budget" in text for text in last.results] == [True, False]
    assert not bench.send(long_step(talk))


def test_a_lost_file_that_cannot_be_made_again_is_not_pointed_at(bench, home):
    bench, talk = bench(), Talk()
    bench.send(talk)
    bench.send(talk.bash(output(900)))
    shutil.rmtree(home / "offload")
    (home / "offload").touch()
    assert bench.send(talk.bash("ok")).results[0] == output(900)


def test_a_locked_store_keeps_known_decisions_and_makes_no_new_ones(bench, home):
    bench, talk, new = bench(), Talk(), Talk()
    requests = [bench.send(talk), bench.send(long_step(talk))]
    bench.restart()
    with closing(sqlite3.connect(home / "decisions.db", isolation_level=None)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        requests.append(bench.send(long_step(talk)))
        assert (opening := bench.send(new)).raw == new.raw()
        assert bench.alerts("store")
    bench.restart()
    assert_only_grows([*requests, bench.send(long_step(talk))])
    assert bench.send(new.bash("ok")).prompt.startswith(opening.prompt)


def test_two_proxies_on_one_home_take_turns_with_a_session(serve, standin):
    proxies, talk = [serve("lean"), serve("observe")], Talk()
    proxies[0].send(talk)
    for step in range(1, 9):
        proxies[step % 2].send(long_step(talk))
    assert_only_grows(standin.seen)
    assert [(row["step"], row["cache_miss"]) for row in records("log")] == [(step, None) for step in range(1, 10)]


@pytest.mark.parametrize("name", ["ledger.db", "decisions.db"])
def test_a_corrupt_database_is_set_aside_and_the_cost_is_told(serve, home, name):
    home.mkdir()
    (home / name).write_bytes(junk := b"not a database" * 999)
    if name == "ledger.db":
        assert "sets it aside" in cli("log", status=1).stderr
    proxy = serve("lean")
    assert proxy.send(Talk()).status == 200
    assert len(records("log")) == 1
    assert [file.read_bytes() for file in home.glob(f"{name}.corrupt-*")] == [junk]
    assert "is corrupt" in proxy.output


def explode(*_):
    raise RuntimeError("secret text")


HOOKS = [(gate, hook) for gate in GATES for hook in vars(type(gate)) if hook.startswith("on_")]


@pytest.mark.parametrize(("gate", "hook"), HOOKS, ids=[f"{gate.name}-{hook}" for gate, hook in HOOKS])
def test_an_exception_in_a_gate_forwards_the_request_and_keeps_the_prefix(bench, monkeypatch, gate, hook):
    bench, talk = bench({"extends": "max", "readMany": {"enabled": True}}), Talk()
    with monkeypatch.context() as patch:
        patch.setattr(gate, hook, explode)
        requests = [bench.send(talk), bench.send(long_step(talk))]
        requests.append(bench.send(talk.bash(output(9)).user("Current runtime context. Again.")))
    bench.restart()
    assert_only_grows([*requests, bench.send(long_step(talk))])
    (fault,) = bench.alerts("fault")
    assert "secret" not in fault
    assert len(list(bench.ledger.rows())) == 4


@pytest.mark.parametrize("stage", ["read_request", "plan", "measure", "settle"])
def test_a_fault_at_any_stage_ends_in_a_row_and_lifts_no_limit(bench, monkeypatch, stage):
    bench, talk = bench({"extends": "lean"} | deny(perSession=6000)), Talk()
    monkeypatch.setattr(worker, stage, explode)
    passed = [bool(bench.send(talk.bash("ok"))) for _ in range(8)]
    rows = list(bench.ledger.rows())
    assert passed[0]
    assert not passed[-1]
    assert [row.status != "denied" for row in rows] == passed
    assert "fault in dsh-budget" in str(rows[0].note)


def test_bodies_that_cannot_be_parsed_are_forwarded_and_reported(serve, standin):
    proxy, talk = serve("lean"), Talk()
    deep = b'{"messages": ' + b"[" * 200_000 + b"]" * 200_000 + b"}"
    for raw in (b"{not json", b"\xff\xfe", b"[]", b'{"messages": [{"role": 5}]}', deep):
        assert proxy.send(talk, raw=raw).status == 400
        assert standin.seen[-1].raw == raw
    assert [(row["counting"], row["status"]) for row in records("log")] == [("none", "error")] * 5
    assert "could not be parsed" in proxy.output


def test_half_an_emoji_in_dshs_log_does_not_hide_the_request(bench):
    bench, talk = bench(), Talk()
    first = bench.send(talk)
    talk.bash("ok").extra = {"dsh_session_log": {"events": [{"type": "x", "data": "cut \ud83d here \\ud83d"}]}}
    talk.raw = lambda: json.dumps(talk.body()).encode()
    assert bench.send(talk).prompt.startswith(first.prompt)


def test_a_body_past_the_limit_is_refused_before_it_is_sent_and_dshs_largest_is_not(serve, standin):
    proxy, talk = serve("lean"), Talk()
    assert (
        proxy.request("POST", talk.path, None, proxy.headers_for(talk) | {"content-length": str(200_000_000)}).status
        == 413
    )
    talk.extra = {"dsh_padding": "A" * 36_000_000}
    assert proxy.send(talk).status == 200
    assert [row["http_status"] for row in records("log")] == [413, 200]


def test_a_session_that_was_let_go_goes_on_with_the_same_prefix(bench):
    bench, talk = bench(), Talk()
    requests = [bench.send(talk), bench.send(long_step(talk))]
    for _ in range(210):  # more than the engine holds
        bench.fail(Talk(tools=["read"]))
    assert_only_grows([*requests, bench.send(long_step(talk))])
    assert (bench.row.step, bench.row.cache_miss) == (3, None)


def test_a_short_soak_gives_one_row_an_attempt_and_the_billed_totals(tmp_path):
    attempts, billed, ledger, _ = soak(tmp_path, sessions=20, steps=25)
    assert recorded(ledger) == (attempts, billed)
