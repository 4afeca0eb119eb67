import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from itertools import pairwise
from threading import Event

import pytest

from dsh_budget.store.days import day_at
from tests.harness import Bench, assert_only_grows, cli, deny, eventually, records
from tests.standin import Say
from tests.talk import Talk, output


@pytest.mark.parametrize("dialect", ["messages", "chat"])
def test_a_deny_is_a_400_in_the_callers_dialect_that_names_the_limit(bench, dialect):
    bench, talk = bench(deny(perSession=3000)), Talk(dialect)
    assert bench.send(talk, usage=(1000, 900, 100))
    assert not bench.send(talk.bash("ok"))
    body = json.loads(bench.answer.content)
    assert bench.answer.status == 400
    assert ("type" in body) == (dialect == "messages")
    assert "perSession is 3,000 tokens; 2,000 tokens used so far" in body["error"]["message"]
    assert "limit perSession=N" in body["error"]["message"]
    assert (bench.row.status, bench.row.usage, bench.row.cost) == ("denied", None, None)


def test_a_turns_budget_is_shared_with_subagents_and_starts_afresh(bench):
    bench, talk = bench(deny(perTurn=5000)), Talk()
    child = Talk().user(f'Your parent agent id is "{talk.session}".')
    assert bench.send(talk)
    assert bench.send(child, usage=(3000, 0, 0))
    assert not bench.send(talk.bash("ok"))
    assert bench.send(talk.user("Go on."))
    assert bench.row.turn == 2


def test_over_budget_a_title_and_a_compaction_pass_and_a_search_does_not(bench):
    bench, talk = bench(deny(perSession=5000)), Talk()
    bench.send(talk, usage=(5000, 0, 0), calls=[("web_search", {"queries": ["mitm"]})])
    title, search = (
        Talk(session=talk.session, tools=[]),
        Talk(session="", tools=[{"type": "web_search_20250305", "name": "web_search"}]),
    )
    title.messages, search.messages = [], []
    assert bench.send(title.user("Generate the session title"))
    assert bench.send(talk.compaction())
    assert not bench.send(search.user("Perform a web search for the query: mitm"))
    assert [(row.kind, row.session) for row in bench.ledger.rows()] == [
        (kind, talk.session) for kind in ("step", "title", "compaction", "search")
    ]


def test_a_days_money_spans_sessions_and_currencies_and_ends_at_local_midnight(bench):
    bench, evening = bench(deny(perDayCost=0.1)), datetime(2027, 1, 2, 23, 59).astimezone()
    assert bench.send(Talk(), usage=(10**6, 0, 0), time=evening)
    assert not bench.send(Talk(), time=evening)
    bench.edit(deny(perDayCost=0.7) | {"currency": "CNY"})
    assert not bench.send(Talk(), time=evening)
    assert bench.send(Talk(), time=evening + timedelta(minutes=2))


def test_a_money_limit_refuses_an_unpriced_model_and_names_the_fix(bench):
    bench = bench(deny(perDayCost=5))
    assert not bench.send(Talk(model="mystery-model"))
    assert "`models:`" in str(bench.row.note)
    bench.edit(deny(perSession=10**6))
    assert bench.send(Talk(model="mystery-model"))
    assert bench.row.cost is None


def test_warn_mode_warns_once_a_minute_and_never_in_the_prompt(bench):
    bench, talk = bench({"budget": {"perSession": 4000}}), Talk()
    requests = [bench.send(talk.answer().user("More.")) for _ in range(8)]
    assert_only_grows(requests)
    assert requests[-1].raw == talk.raw()
    assert len(bench.alerts("budget")) == 1


def test_context_warnings_follow_what_dsh_sent_not_what_was_forwarded(bench):
    bench, talk = bench({"extends": "lean", "models": {"deepseek-flash": {"window": 361_536}}}), Talk()
    bench.send(talk)
    while bench.row.received_tokens < 40_000:
        bench.send(talk.bash(output(300, f"s{len(talk.messages)}")[:9000] + "x" * 900))
    assert bench.row.room == 40_000
    assert bench.row.sent_tokens < 15_000
    assert [text[:18] for text in bench.alerts("context")][::-1] == [
        f"context passed {level}%" for level in (80, 90, 95)
    ]


def test_the_default_room_is_where_dsh_compacts(bench):
    bench = bench()
    bench.send(Talk())
    assert bench.row.room == 678_464


def test_parallel_calls_through_two_proxies_cannot_all_slip_through(serve, standin):
    proxies, hold = [serve(deny(perSession=4000)) for _ in range(2)], Event()
    standin.aside = lambda seen: Say(pause=hold)
    children = [Talk().user('Your parent agent id is "root".') for _ in range(12)]
    with ThreadPoolExecutor(12) as pool:
        sending = [pool.submit(proxies[at % 2].send, child) for at, child in enumerate(children)]
        eventually(lambda: sum(each.done() for each in sending) + len(standin.seen) == 12)
        hold.set()
    assert sum(each.result().status == 200 for each in sending) == len(standin.seen) == 4000 // standin.seen[0].tokens


def test_an_unparsable_body_does_not_slip_past(serve):
    proxy, talk = serve(deny(perSession=2000)), Talk()
    assert [proxy.send(talk).status, proxy.send(talk, raw=talk.raw() + b"!").status] == [200, 400]
    assert [row["status"] for row in records("log")] == ["ok", "denied"]


def test_a_locked_ledger_does_not_lift_a_deny(bench, home):
    bench, talk = bench(deny(perSession=5000)), Talk()
    bench.send(talk, usage=(2000, 0, 0))
    lock = sqlite3.connect(home / "ledger.db", isolation_level=None)
    lock.execute("BEGIN EXCLUSIVE")
    assert bench.send(talk.bash("a"), usage=(2500, 0, 0))
    assert not bench.send(talk.bash("b"))
    lock.close()
    bench.restart()
    assert not bench.send(talk)
    assert [row.status for row in bench.ledger.rows()] == ["ok", "ok", "denied", "denied"]


def test_a_home_that_cannot_be_made_still_keeps_the_budget(tmp_path):
    (tmp_path / "file").touch()
    bench, talk = Bench(tmp_path / "file", deny(perSession=5000)), Talk()
    assert bench.send(talk, usage=(4500, 0, 0))
    assert not bench.send(talk.bash("ok"))


def test_limit_outranks_the_rules_until_it_is_reset(serve):
    proxy = serve(deny(perSession=10))
    assert proxy.send(Talk()).status == 400
    assert "the rules say 10" in cli("limit", "perSession=2m").stdout
    assert proxy.send(Talk()).status == 200
    assert "over the rules' 10" in cli("rules").stdout
    assert "did you mean perSession?" in cli("limit", "persesion=1", status=1).stderr
    cli("limit", "--reset")
    assert proxy.send(Talk()).status == 400


def test_a_fork_that_the_person_made_has_turns_of_its_own(bench):
    bench, parent = bench(deny(perTurn=5000)), Talk()
    bench.send(parent)
    fork = parent.fork("fork")
    fork.extra = {"dsh_session_log": {"session": {"parentSession": parent.session}}}
    assert all(bench.send(fork.answer().user("Next.")) for _ in range(8))


def test_a_tools_image_and_a_plugins_side_call_do_not_start_a_turn(bench):
    bench, talk = bench(), Talk("chat")
    bench.send(talk)
    side = talk.fork(talk.session).answer().user("Review this.")
    side.tools = []
    bench.send(side)
    talk.call("read_image", {}, "an image").user("Attached image(s) from tool result:")
    bench.send(talk)
    assert [(row.kind, row.turn, row.step) for row in bench.ledger.rows()][1:] == [("other", 1, 1), ("step", 1, 2)]


def test_separate_runs_without_an_id_do_not_share_a_budget(bench):
    bench = bench(deny(perSession=3000))
    assert all(bench.send(Talk(session="")) for _ in range(5))


def test_a_day_is_never_cut_short_by_a_proxy_in_another_zone(zone):
    start = datetime.fromisoformat("2027-01-02T12:00Z")
    ends, day = set(), None
    for hour in range(24 * 6):
        zone(("UTC", "Asia/Shanghai", "America/Los_Angeles", "UTC", "Asia/Shanghai")[hour % 5])
        day = day_at(start + timedelta(hours=hour), day)
        ends.add((day.end, day.name))
    assert len({name for _, name in ends}) == len(ends) >= 5
    assert all(later[0] - earlier[0] >= 24 * 3600 for earlier, later in pairwise(sorted(ends)))


def test_a_plugins_side_call_with_a_tool_of_its_own_does_not_renew_the_turn(bench):
    bench, talk = bench(deny(perTurn=5000)), Talk()
    bench.send(talk, usage=(4000, 0, 0))
    side = Talk(session=talk.session, tools=["verdict"])
    side.messages = []
    assert bench.send(side.user("Classify this."))
    assert not bench.send(talk.bash("ok"))
