"""No turn, currency, time zone, rules edit or damaged store refills or lifts a limit, or loses a row."""

import http.client
import os
import random
import shutil
import sqlite3
import sys
from contextlib import closing, contextmanager, suppress

import pytest

from tests import gateways
from tests.harness import cli, deny, logged, records, write_rules
from tests.standin import Say
from tests.talk import Talk, output

DIALECTS = ("messages", "chat")


@contextmanager
def locked(database, against_readers=False):
    with closing(sqlite3.connect(database, isolation_level=None)) as lock:
        if against_readers:
            lock.execute("PRAGMA locking_mode = EXCLUSIVE")
        lock.execute("BEGIN EXCLUSIVE")
        yield


def damage(database, statement):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(statement)


def big(**options):
    """About 21,000 tokens."""
    return Talk(ask=output(2000), **options)


def with_log(talk, *authored, turn=1):
    said = [
        {"type": "user/message", "data": {"source": {"kind": kind}, "content": [{"type": "text", "text": text}]}}
        for kind, text in authored
    ]
    talk.extra = {"dsh_session_log": {"events": [*said, {"type": "step/start", "data": {"turn": turn, "step": 1}}]}}
    return talk


@pytest.mark.parametrize("dialect", DIALECTS)
def test_only_the_person_or_a_goal_round_renews_a_turn(serve, dialect):
    proxy, talk = serve(deny(perTurn=30_000)), big(dialect=dialect)
    assert proxy.send(talk).status == 200
    for text in ("Repeated tool call detected: bash", "Wording from a DSH that we have never seen."):
        assert proxy.send(talk.bash("ok").user(text)).status == 400
    assert proxy.send(talk).status == 400
    assert proxy.send(talk.answer().user("Background subagent 7 failed before it finished")).status == 400
    assert proxy.send(talk.user("Go on.")).status == 200
    assert proxy.send(talk).status == 400
    assert proxy.send(talk.answer().user("<goal_round>Go on.</goal_round>")).status == 200
    assert proxy.send(with_log(talk.answer().user("Wake up."), ("new-plugin", "Wake up."), turn=9)).status == 400
    assert proxy.send(with_log(talk.bash("ok").user("Use make."), ("user", "Use make."), turn=9)).status == 200


def test_compaction_and_a_lost_decision_store_do_not_renew_a_turn(serve, home):
    proxy, talk = serve(deny(perTurn=30_000)), Talk().answer().user(output(2000))
    assert proxy.send(talk).status == 200
    proxy.stop()
    (home / "decisions.db").unlink()
    proxy = serve(deny(perTurn=30_000))
    assert proxy.send(talk).status == 400
    assert proxy.send(talk.compact(1)).status == 400


def test_a_stored_limit_keeps_its_currency(serve):
    yuan = serve({"currency": "CNY"})
    assert "¥0.015" in cli("limit", "perDayCost=0.015", "mode=deny").stdout
    yuan.stop()
    stock = serve()
    assert "perDayCost ¥0.015" in stock.output
    assert "perDayCost is ¥0.0150" in stock.send(big()).json()["error"]["message"]
    assert "¥0.016" in cli("limit", "perDayCost=0.016").stdout
    assert "$0.016" in cli("limit", "perDayCost=0.016USD").stdout
    assert stock.send(big()).status == 200
    assert "¥10" in cli("limit", "perDayCost=１０元").stdout
    assert "is money" in cli("limit", "perTurn=$5", status=1).stderr


def test_a_limit_set_before_any_proxy_takes_the_first_ones_currency(serve):
    cli("limit", "perDayCost=10")
    serve({"currency": "CNY"}).stop()
    assert "perDayCost ¥10" in serve().output


def test_proxies_in_different_time_zones_share_one_day(serve):
    rules = deny(perDayCost=0.01) | {"peak": {"offPeakFactor": 1}}
    east, west = (serve(rules, env=os.environ | {"TZ": zone}) for zone in ("EAST-14", "WEST+12"))
    assert east.send(big()).status == 200
    assert west.send(big()).status == 400
    assert west.api("sessions").json()["today"] == east.api("sessions").json()["today"]


def test_a_proxy_that_starts_on_a_locked_ledger_keeps_the_stored_limits(serve, home):
    cli("limit", "perSession=30k", "mode=deny")
    talk = big()
    with locked(home / "ledger.db", against_readers=True):
        proxy = serve()
        assert "cannot read" in proxy.send(talk).json()["error"]["message"]
    assert [proxy.send(talk).status for _ in range(2)] == [200, 400]
    assert [row["status"] for row in logged(3)] == ["denied", "ok", "denied"]


def test_with_no_limit_a_locked_ledger_stops_nothing(serve, home):
    serve().stop()
    with locked(home / "ledger.db", against_readers=True):
        assert serve().send(Talk()).status == 200
    assert logged(1)[0]["status"] == "ok"


@pytest.mark.parametrize(
    ("database", "statement"),
    [
        ("ledger.db", "UPDATE summaries SET overview = 'junk', habits = 5"),
        ("ledger.db", "UPDATE tallies SET amount = 'junk'"),
        ("ledger.db", "UPDATE limits SET value = 'junk'"),
        ("decisions.db", "UPDATE sessions SET state = 'junk', revision = 'other'"),
    ],
)
def test_a_damaged_record_lifts_nothing(serve, standin, home, database, statement):
    cli("limit", "perSession=30k", "mode=deny")
    proxy, talk = serve(), big()
    proxy.send(talk)
    proxy.stop()
    damage(home / database, statement)
    proxy = serve()
    assert b"Budget left" in proxy.send(talk.answer().user("/budget")).content
    assert proxy.send(talk.answer().user("Go on.")).status == 400
    assert len(standin.seen) == 1
    assert records("sessions")[0]["statuses"] == {"ok": 1, "local": 1, "denied": 1}


def test_rules_load_once_a_broken_extends_is_corrected_even_with_no_working_directory(serve, tmp_path):
    (doomed := tmp_path / "doomed").mkdir()
    proxy = serve({"currency": "USD"}, cwd=doomed)
    doomed.rmdir()
    write_rules(tmp_path / "rules.yml", {"extends": "team.yml"})
    assert proxy.send(Talk()).status == 200
    write_rules(tmp_path / "team.yml", {"budget": {"perSesion": 10}})
    assert "did you mean perSession?" in proxy.api("status").json()["rules_problem"]
    write_rules(tmp_path / "team.yml", deny(perSession=10))
    assert [proxy.send(Talk(), prefix).status for prefix in ("", "/max")] == [400, 400]


def test_advice_keeps_the_users_budget_and_currency(serve, tmp_path):
    proxy = serve(deny(perSession=5000) | {"currency": "CNY"})
    proxy.send(Talk())
    proxy.stop()
    cli("tools", "--suggest", "-o", tmp_path / "suggested.yml")
    (rules,) = records("rules", tmp_path / "suggested.yml")
    assert (rules["budget"]["perSession"], rules["currency"], rules["toolset"]["enabled"]) == (5000, "CNY", True)
    told = cli("ab")
    assert "--rules ab" not in told.stdout + told.stderr
    assert f"`extends: ab` in {tmp_path / 'rules.yml'}" in told.stderr


def test_start_up_says_which_limits_are_in_force_and_what_they_outrank(standin, tmp_path):
    cli("limit", "perSessionCost=5")
    night = write_rules(tmp_path / "night.yml", deny(perSessionCost=0.01, perTurn=9000))
    told = cli("run", "--upstream", standin.url, "--rules", night, "--", sys.executable, "-c", "").stderr
    assert "perSessionCost $5, `limit` or the page (the rules say $0.01)" in told
    assert "perTurn 9,000, the rules" in told


def test_limit_works_over_a_typo_and_claims_nothing_without_a_proxy(serve, tmp_path):
    assert {(each["value"], each["source"]) for each in records("limit")} == {(None, "unset")}
    assert "No proxy is running" in cli("limit").stdout
    proxy = serve(deny(perSession=10))
    (tmp_path / "rules.yml").write_text("budgte: {}")
    assert "(the rules say 10)" in cli("limit", "perSession=1m").stdout
    assert proxy.send(Talk()).status == 200


@pytest.mark.parametrize("session", ["named", ""])
def test_over_budget_one_title_and_two_compactions_pass_whatever_restarts(serve, session):
    rules, talk = deny(perDayCost=0.00000001), Talk(session=session).bash("ok")
    proxy = serve(rules)
    assert [proxy.send(each).status for each in (talk, talk.title(), talk.compaction())] == [400, 200, 200]
    proxy.stop()
    proxy = serve(rules)
    assert [proxy.send(each).status for each in (talk.title(), talk.compaction(), talk.compaction())] == [400, 200, 400]
    assert all(row["cost"] > 0 for row in logged(6) if row["status"] == "ok")
    cli("limit", "perDayCost=0")
    proxy.send(talk)
    cli("limit", "--reset")
    assert proxy.send(talk.compaction()).status == 200


def test_a_cold_cache_cannot_take_spending_past_a_limit(serve, standin):
    proxy, talk = serve(deny(perSessionCost=0.01) | {"peak": {"offPeakFactor": 1}}), big()
    standin.aside = lambda seen: Say(hit_rate=0)
    assert [proxy.send(talk.bash("ok")).status for _ in range(2)] == [200, 400]


def test_a_denial_after_a_warning_has_its_own_alert(serve):
    proxy, talk = serve({"budget": {"perSession": 10}}), Talk()
    proxy.send(talk)
    cli("limit", "mode=deny")
    proxy.send(talk)
    assert [alert["kind"] for alert in proxy.api("alerts").json()] == ["deny", "nearing", "budget"]


def test_deleting_the_state_folder_keeps_the_limits_the_spending_and_later_rows(serve, standin, home):
    cli("limit", "perSession=50k", "mode=deny")
    proxy, talk = serve("lean"), big()
    proxy.send(talk)
    logged(1)
    shutil.rmtree(home)
    assert [proxy.send(talk.bash("ok")).status for _ in range(2)] == [200, 400]
    assert [row["status"] for row in logged(2)] == ["ok", "denied"]
    assert "deleted or replaced" in proxy.output
    cli("limit", "perSession=0")
    proxy.stop()
    serve().send(talk)
    assert standin.seen[-1].prompt.startswith(standin.seen[0].prompt)


def test_a_ledger_set_aside_by_another_proxy_keeps_the_limits_the_spending_and_later_rows(serve, home):
    cli("limit", "perSession=50k", "mode=deny")
    first, talk = serve(), big()
    first.send(talk)
    logged(1)
    for file in home.glob("ledger.db*"):
        file.with_suffix(".junk").write_bytes(b"not a database" * 999)
        file.with_suffix(".junk").replace(file)
    second = serve()
    assert list(home.glob("ledger.db.corrupt-*"))
    assert [each.send(talk.bash("ok")).status for each in (first, second)] == [200, 400]
    assert [row["status"] for row in logged(2)] == ["ok", "denied"]


def test_rows_that_wait_on_a_lock_outlive_the_proxy_and_count_for_the_next(serve, home):
    rules, talk = deny(perSession=50_000), big()
    first = serve(rules)
    with locked(home / "ledger.db"):
        first.send(talk)
        assert first.send(talk.answer().user("/budget")).status == 200
        first.stop(kill=True)
        second = serve(rules)
        assert [second.send(talk.answer().user("More.")).status for _ in range(2)] == [200, 400]
        second.stop(kill=True)
    assert [row["status"] for row in records("log")] == ["ok", "local", "ok", "denied"]
    assert not (home / "journal").exists()


ENDINGS = [
    {},
    {"hit_rate": 0},
    {"edit": gateways.no_usage, "hit_rate": 0},
    {"edit": gateways.only_zeros},
    {"edit": gateways.no_last_usage},
    {"edit": gateways.only_output},
    {"edit": gateways.zeros_afterwards},
    {"edit": gateways.ends_in_error},
    {"edit": gateways.only_zeros, "hang_up_after": 2},
    {"hang_up_after": -1},
]


class Storm:
    """Mixed paths, stream endings, restarts and store faults, against one limit."""

    def __init__(self, seed, serve, standin, home):
        self.dice, self.serve, self.standin, self.home = random.Random(seed), serve, standin, home
        self.rules = {"extends": "lean", "peak": {"offPeakFactor": 1}}
        self.proxies = [serve(self.rules), serve(self.rules)]
        self.root = Talk(self.dice.choice(DIALECTS), ask=output(300))
        self.talks = [self.root, Talk(ask=output(200)).user(f'Your parent agent id is "{self.root.session}".')]
        self.lock = None
        self.attempts = 0
        standin.aside = self.reply
        standin.elsewhere = lambda seen: gateways.other_reply(seen, self.dice.randrange(200), self.dice.random() < 0.5)

    def reply(self, _):
        ending = self.dice.choice(ENDINGS)
        is_cut = "hang_up_after" in ending or ending.get("edit") is gateways.ends_in_error
        # Output that never reached the proxy cannot be charged, so a cut stream has next to none.
        return Say("" if is_cut else "word " * self.dice.randrange(200), **ending)

    def call(self):
        proxy, talk, roll = self.dice.choice(self.proxies), self.dice.choice(self.talks), self.dice.random()
        self.attempts += 1
        with suppress(http.client.IncompleteRead):
            if roll < 0.25:
                path, field = self.dice.choice([("/responses", "input"), ("/beta/completions", "prompt")])
                proxy.post(path, {"model": "deepseek-flash", field: output(400)}, self.root.session)
            elif roll < 0.35:
                proxy.send(self.dice.choice([talk.title, talk.compaction])())
            else:
                proxy.send(talk.bash(output(self.dice.randrange(60))))

    def restart(self):
        at = self.dice.randrange(2)
        self.proxies[at].stop(kill=self.dice.random() < 0.7)
        self.proxies[at] = self.serve(self.rules)

    def toggle_lock(self):
        if self.lock:
            self.lock = self.lock.close()
        else:
            self.lock = sqlite3.connect(self.home / self.dice.choice(["ledger.db"] * 3 + ["decisions.db"]))
            self.lock.execute("BEGIN EXCLUSIVE")

    def damage(self):
        if not self.lock:
            damage(self.home / "ledger.db", "UPDATE summaries SET overview = 'junk'")

    def run(self):
        self.attempts += 1
        with suppress(http.client.IncompleteRead):
            self.proxies[0].send(self.root)  # the person speaks once
        for _ in range(70):
            self.dice.choices([self.call, self.restart, self.toggle_lock, self.damage], [22, 1, 2, 1])[0]()
        if self.lock:
            self.toggle_lock()
        for proxy in self.proxies:
            proxy.stop()


@pytest.mark.parametrize(
    ("seed", "key", "limit"), [(1, "perSession", 150_000), (2, "perDayCost", 0.03), (3, "perTurn", 120_000)]
)
@pytest.mark.slow
def test_in_a_storm_every_call_has_one_row_and_only_output_and_exempt_calls_pass_the_limit(
    serve, standin, home, seed, key, limit
):
    cli("limit", f"{key}={limit}", "mode=deny")
    storm = Storm(seed, serve, standin, home)
    storm.run()

    def cost(seen, prompt=True):
        if key != "perDayCost":
            return seen.tokens * prompt + seen.output
        return ((0.3 * (seen.tokens - seen.cached) + 0.006 * seen.cached) * prompt + 1.2 * seen.output) / 1e6

    rows = records("log", "--all")
    forwarded = [row for row in rows if row["forwarded"]]
    assert len(rows) == storm.attempts
    assert 10 < len(forwarded) == len(standin.seen) < len(rows)
    kinds = [row["kind"] for row in forwarded]
    last_checked = max(at for at, kind in enumerate(kinds) if kind not in ("title", "compaction"))
    checked = standin.seen[: last_checked + 1]
    assert sum(map(cost, checked)) - cost(checked[-1], prompt=False) <= limit
    exempt = [row["kind"] for at, row in enumerate(forwarded) if sum(map(cost, standin.seen[:at])) > limit]
    assert exempt.count("title") <= 1
    assert exempt.count("compaction") <= 2
