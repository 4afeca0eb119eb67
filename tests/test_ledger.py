import csv
import io
import json
import os
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness import COMMAND, cli, pointer_file, records
from tests.talk import Talk, output, source


@pytest.mark.parametrize("local", ["UTC", "America/Los_Angeles", "Asia/Shanghai"])
def test_prices_follow_beijing_time_whatever_the_local_zone(bench, zone, local):
    zone(local)
    bench = bench()
    bands = {
        "01-04T08:59": 0.5,
        "01-04T09:00": 1,
        "01-04T12:00": 0.5,
        "01-04T17:59": 1,
        "01-04T18:00": 0.5,
        "01-02T10:00": 0.5,
        "01-01T10:00": 0.5,
    }
    for moment, factor in bands.items():
        bench.send(Talk(), usage=(10**6, 10**6, 10**6), time=datetime.fromisoformat(f"2027-{moment}+08:00"))
        assert bench.row.cost == pytest.approx((0.30 + 0.006 + 1.20) * factor), moment


def test_prices_are_dated_and_overridable_in_either_currency(bench):
    prices = [{"since": f"2027-0{month}-01", "CNY": {"hit": 0, "miss": month, "output": 0}} for month in (1, 3)]
    bench = bench({"currency": "CNY", "models": {"deepseek-flash": {"prices": prices}}, "peak": {"offPeakFactor": 1}})
    for model, month, cost in (
        ("deepseek-v4-flash", 2, 1),
        ("deepseek-flash", 3, 3),
        ("deepseek-v4-pro", 3, 9),
        ("mystery-model", 3, None),
    ):
        bench.send(Talk(model=model), usage=(10**6, 0, 0), time=datetime(2027, month, 2, tzinfo=UTC))
        assert (bench.row.cost, bench.row.currency) == (pytest.approx(cost), "CNY")


def test_a_saving_is_worth_the_full_price_once_and_the_cached_price_after(bench):
    bench, talk = bench({"tail": {"enabled": True}}), Talk()
    bench.send(talk)
    for result, rate in ((output(2000), "miss"), ("ok", "hit")):
        bench.send(talk.bash(result))
        assert bench.row.saved_cost == pytest.approx(bench.row.saved["tail"] * getattr(bench.row.price, rate) / 1e6)


def test_a_first_step_that_found_the_cache_warm_saves_only_the_cached_price(bench):
    bench = bench()
    bench.send(Talk(), hit_rate=0.97)
    assert bench.row.saved_cost == pytest.approx(bench.row.saved["toolset"] * bench.row.price.hit / 1e6)


def test_drift_marks_savings_unverified(bench):
    bench = bench()
    bench.send(Talk(), usage=(5000, 0, 1))
    assert bench.row.verified is False
    assert bench.alerts("drift")
    assert records("sessions")[0]["unverified_calls"] == 1


@pytest.mark.parametrize("edit", [False, True])
def test_a_fall_in_the_hit_rate_gives_one_alert_that_names_the_cause(bench, edit):
    bench, talk = bench(), Talk(ask=output(900))
    for rate in (0, 0.95, 0.95, 0.6, 0.6, 0.6):
        talk.system += "!" * (edit and rate == 0.6)
        bench.send(talk.bash("ok"), hit_rate=rate)
    (alert,) = bench.alerts("cache")
    assert ("DSH changed the prompt (system, block 0)" if edit else "nothing in the prompt changed") in alert


def test_turns_and_steps_are_counted_and_a_retry_keeps_its_number(bench):
    bench, talk = bench(), Talk("chat", session="")
    for grow in (
        lambda: talk,
        lambda: talk.bash("a"),
        lambda: talk,
        lambda: talk.answer().user("Next."),
        lambda: talk.bash("b"),
    ):
        bench.send(grow())
        bench.restart()
    bench.send(Talk("chat", session="", ask="Something else."))
    rows = list(bench.ledger.rows())
    assert [(row.turn, row.step) for row in rows] == [(1, 1), (1, 2), (1, 2), (2, 1), (2, 2), (1, 1)]
    assert [row.session == rows[0].session for row in rows] == [True] * 5 + [False]


def test_each_kind_of_injection_has_its_part(bench):
    bench, talk = bench(), Talk()
    texts = {
        "agents": "<system-reminder>\nUpdated instructions from: x\n",
        "skills": "<system-reminder>\n<available_skills>\n",
        "other": "<system-reminder>\nSomething new.\n",
        "runtime": "Time sampled while preparing turn 2\n",
        "team": "Agent 7 sent a message: ",
    }
    for text in texts.values():
        talk.user(text + output(50))
    bench.send(talk)
    assert all(400 < bench.row.parts[part] < 600 for part in texts)
    assert bench.row.parts["user"] < 20


def test_show_gives_before_after_rule_and_reason_for_changed_and_skipped_blocks(bench):
    bench, talk = bench(), Talk()
    bench.send(talk)
    bench.send(talk.calls([("bash", {}, output(900), False), ("skill", {}, output(900, "b"), False)]))
    bench.send(talk.read("/a.py", source(5)))
    text = " ".join(cli("show", "1.2", "--text").stdout.split())
    assert "changed by tail: " in text
    assert " -> " in text
    assert "left whole by tail: a skill" in text
    assert "omitted" in text
    assert "Changed at earlier steps" in cli("show").stdout
    assert records("show", talk.session, "2")[0]["step"] == 2
    assert "no step 9.9" in cli("show", "9.9", status=1).stderr
    assert "no session 'zz'" in cli("log", "zz", status=1).stderr


def test_log_is_the_latest_session_or_all_in_time_order_and_csv_stays_text(bench):
    bench, one, two = bench(), Talk(session="=1+1"), Talk(cwd="@cmd")
    for talk in (one, two, one.fork(one.session).bash("ok")):
        bench.send(talk)
    assert [row["session"] for row in records("log")] == ["=1+1"] * 2
    rows = list(csv.DictReader(io.StringIO(cli("log", "--all", "--csv").stdout)))
    assert [row["session"] for row in rows] == ["'=1+1", two.session, "'=1+1"]
    assert rows[1]["workspace"] == "'@cmd"
    assert int(rows[0]["saved.toolset"]) == int(rows[0]["received_tokens"]) - int(rows[0]["sent_tokens"])
    for report in ("sessions", "show", "ab", "audit", "sweep", "tools", "limit"):
        assert len(list(csv.DictReader(io.StringIO(cli(report, "--csv").stdout)))) == len(records(report))
        assert max(map(len, cli(report).stdout.splitlines())) <= 80, report


def test_follow_prints_rows_as_they_come(bench):
    bench, talk = bench(), Talk()
    bench.send(talk)
    with subprocess.Popen([*COMMAND, "log", "--follow", "--json"], stdout=subprocess.PIPE) as follower:
        try:
            assert json.loads(follower.stdout.readline())["step"] == 1
            bench.send(talk.bash("ok"))
            assert json.loads(follower.stdout.readline())["step"] == 2
        finally:
            follower.kill()


def test_reports_on_nothing_create_nothing(home):
    assert records("log") == records("sessions") == []
    assert not home.exists()


def test_a_newer_format_is_refused_untouched(bench, home):
    bench().send(Talk())
    with closing(sqlite3.connect(home / "ledger.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "newer dsh-budget" in cli("log", status=1).stderr


def test_prune_takes_old_sessions_but_not_what_a_live_one_points_to(bench, home):
    bench, old, live, long_ago = bench(), Talk(), Talk(), datetime.now(UTC) - timedelta(days=40)
    files = []
    for talk, when in ((old, {"time": long_ago}), (live, {})):
        bench.send(talk, **when)
        files.append(pointer_file(bench.send(talk.bash(output(900, talk.session)), **when).results[0]))
        os.utime(files[-1], (0, 0))
    with closing(sqlite3.connect(home / "decisions.db")) as connection, connection:
        connection.execute("UPDATE sessions SET active = ? WHERE id = ?", (long_ago.timestamp(), old.session))
    assert "Would delete 2 rows of 1 session, and 1 offloaded" in cli("prune", "--dry-run").stdout
    assert files[0].exists()
    cli("prune", "--older-than", "0")
    assert [file.exists() for file in files] == [False, True]
    assert {row["session"] for row in records("log", "--all")} == {live.session}


def test_a_session_keeps_its_currency_and_reports_never_add_two(bench):
    bench, talk = bench(), Talk()
    bench.send(talk)
    bench.edit({"extends": "lean", "currency": "CNY"})
    bench.send(talk.bash("ok"))
    bench.send(Talk())
    assert [row.currency for row in bench.ledger.rows()] == ["USD", "USD", "CNY"]
    read = next(each for each in records("tools") if each["tool"] == "read")
    assert read["cost"] > 0
    assert {read["currency"], *read["other_costs"]} == {"USD", "CNY"}


def test_show_still_gives_what_a_step_sent_after_that_was_decided_again(bench):
    bench, talk = bench(), Talk()
    bench.send(talk)
    excerpt = bench.send(talk.bash(output(9000))).results[0]
    bench.edit({"enabled": False})
    assert bench.send(talk.bash("ok")).results[0] == output(9000)
    assert excerpt in cli("show", "1.2", "--text").stdout
