"""The page's API, and the commands that serve it without a proxy."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from dsh_budget.launch.presence import probe
from dsh_budget.reports.contrast import differing_lines
from tests.harness import COMMAND, cli, deny, eventually, logged, pointer_file, records, write_rules
from tests.logbook import Logbook
from tests.standin import Say, call
from tests.talk import Talk, output, read_result, source

AS_JSON = ("tool_calls", "tools")  # in a prompt


def text_of(server, row):
    return server.api(f"text?id={row['id']}&token={server.token}").json()


def results_in(seen):
    return [each for each in seen["blocks"] if each["part"] == "tool_results"]


def save_log(book):
    return book.save(Path(os.environ["DSH_HOME"], "sessions", "app", book.lines[0]["id"], "session.jsonl"))


def test_a_change_applies_at_once_survives_a_restart_and_outranks_the_file(serve):
    proxy = serve(rules := {"budget": {"perSession": 900_000}})
    assert (
        proxy.api("budget", {"perSession": 10, "mode": "deny"}).status
        == proxy.api("overflow", {"warnThreshold": 0.5}).status
        == 200
    )
    assert proxy.send(Talk()).status == 400
    for bad, named in (
        ({"perTurn": 5, "mode": "x"}, "mode"),
        ({"perTurn": -1}, "perTurn"),
        ({"perTurm": None}, "perTurn"),
        ({"alertThreshold": 0.4}, "alertThreshold"),
        ({"perTurn": [1]}, "perTurn"),
        ([], "object"),
    ):
        got = proxy.api("budget", bad)
        assert got.status == 400
        assert named in got.json()["error"]
    proxy.stop()
    proxy = serve(rules)
    budget = proxy.api("budget").json()
    assert (budget["perTurn"], budget["perSession"], budget["warnThreshold"]) == (0, 10, 0.5)
    assert proxy.send(Talk()).status == 400
    assert {"key": "perSession", "value": 10, "source": "override", "rules_value": 900_000} in budget["settings"]
    assert proxy.api("budget", {"perSession": None}).json()["perSession"] == 900_000
    assert proxy.send(Talk()).status == 200


def test_the_api_gives_the_same_figures_as_the_cli(serve):
    proxy, talk = serve("lean"), Talk()
    proxy.send(talk)
    proxy.send(talk.bash(output(900)))
    sessions = proxy.api("sessions").json()
    assert sessions["sessions"] == records("sessions")
    assert sessions["today"]["cost"] == pytest.approx(sessions["sessions"][0]["cost"])
    assert proxy.api("session").json()["rows"][::-1] == records("log")
    assert proxy.api("tools").json()["tools"] == records("tools")
    assert all(proxy.api(name).json() == records(name) for name in ("ab", "sweep", "skills"))
    assert [proxy.api("audit").json()] == records("audit")


def test_a_slow_query_does_not_stall_a_stream(serve, standin, tmp_path):
    stuck = (
        "import time, dsh_budget.web.views as views; views.VIEWS['tools'] = lambda _: time.sleep(600); import "
        "dsh_budget.cli as cli; cli.main()"
    )
    proxy = serve(command=[COMMAND[0], "-c", stuck, "serve", "--port", "0"])
    waiting = [proxy.open("GET", "/context/api/tools") for _ in range(8)]
    standin.script.append(Say("word " * 500))
    assert proxy.send(Talk()).content == standin.seen[0].response
    for connection in waiting:
        connection.close()


def test_a_steps_growth_is_split_by_cause_and_its_cost_by_price(serve, standin):
    proxy, talk = serve(), Talk()
    standin.script.extend([call("write", content="x"), Say(status=429), call("bash", command="ls")])
    proxy.send(talk)
    talk.calls([("write", {"content": output(100)}, "Wrote it.", False)], thought=output(900))
    proxy.send(talk)
    proxy.send(talk)
    first, refused, last = logged(3)
    found = proxy.api(f"explanation?id={last['id']}").json()
    causes = found["growth"]["causes"]
    assert [(each["part"], each["tools"]) for each in causes[:3]] == [
        ("reasoning", []),
        ("tool_calls", ["write"]),
        ("tool_results", ["write"]),
    ]
    assert sum(each["tokens"] for each in causes) == last["sent_tokens"] - first["sent_tokens"]
    assert sum(found["cost_by"].values()) == pytest.approx(last["cost"])
    assert (found["previous"], found["next"]) == (refused["id"], None)
    assert not found["growth"]["is_first"]
    assert proxy.api(f"explanation?id={first['id']}").json()["growth"]["is_first"]


def test_a_session_costs_the_same_in_the_list_and_on_its_page(serve):
    proxy = serve()
    for name, parent in (("top", ""), ("child", "top"), ("grandchild", "child"), ("orphan", "unseen")):
        talk = Talk(session=name, ask=output(len(name) * 10, name))
        talk.extra = {"dsh_session_log": {"session": {"parentSession": parent or None, "origin": "subagent"}}}
        proxy.send(talk)
    costs = {row["session"]: row["cost"] for row in logged(4)}
    listed = {each["session"]: each["spent"]["cost"] for each in proxy.api("listing").json()["sessions"]}
    assert listed == pytest.approx(
        {"top": costs["top"] + costs["child"] + costs["grandchild"], "unseen": costs["orphan"]}
    )
    for root, members in (("top", ["top", "child", "grandchild"]), ("unseen", ["orphan"])):
        found = proxy.api(f"session?id={root}").json()
        assert found["whole"]["spent"]["cost"] == pytest.approx(listed[root])
        assert [each["session"] for each in found["members"]] == members


def test_text_comes_from_the_real_dshs_log(serve, standin, dsh, workspace, home):
    (workspace / "a.py").write_text("\n".join(source(90)), "utf-8")
    proxy = serve("lean")
    read = call("read", file_path="a.py")
    standin.script.extend([call("bash", command="seq 1 5000", description="count"), Say(status=500), read, read])
    agent = dsh(proxy.url)
    agent.run("a private question", session_id="one")
    cli("limit", "perSession=10", "mode=deny")
    agent.run("a question too many", session_id="one")
    agent.close()
    first, failed, long, whole, repeat, denied = (row for row in logged(6) if row["kind"] == "step")
    assert "a private question" in [each["sent"] for each in text_of(proxy, first)["blocks"]]
    assert [each["sent"] for each in text_of(proxy, denied)["blocks"]][-1] == "a question too many"
    assert text_of(proxy, failed)["reply"] == []
    seen = text_of(proxy, long)
    [result] = results_in(seen)
    assert seen["source"] == "log"
    assert "seq 1 5000" in next(each["sent"] for each in seen["blocks"] if each["part"] == "tool_calls")
    assert [each["tool"] for each in seen["reply"] if each["tool"]] == ["read"]
    assert result["sent"] == standin.steps[2].results[0]
    assert result["received"] == pointer_file(result["sent"]).read_text("utf-8")
    [(start, end)] = result["cut"]
    assert f"lines {start + 1}-{end} of" in result["sent"]
    [pointer] = results_in(text_of(proxy, repeat))
    assert pointer["sent"] == standin.steps[-1].results[-1] != pointer["received"]
    assert [each["id"] for each in pointer["targets"]] == [whole["id"]]
    assert not any(b"step_a(7, value)" in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_what_is_shown_as_new_adds_up_to_what_the_model_got(serve, standin, dsh, workspace):
    """Through a tool load, a local answer, pruning and compaction."""
    for name in "abcdef":
        (workspace / f"{name}.py").write_text("\n".join(source(200, name)), "utf-8")
    proxy = serve("lean")
    agent = dsh(proxy.url, [{"id": "compaction-basic", "config": {"thresholdRatio": 0.02, "retainTokens": 2000}}])
    standin.script.extend([call("load_tools", names=["workflow"]), Say()])
    agent.run("Begin.", session_id="one")
    agent.run("/budget", session_id="one")
    standin.script.append(call("bash", command="seq 1 5000", description="count"))
    standin.script.extend(call("read", file_path=f"{name}.py") for name in "abcdef")
    agent.run("Go on.", session_id="one")
    agent.close()
    rows = [row for row in records("log", "--all") if row["kind"] == "step" and row["forwarded"]]
    shown = []
    differences = {}
    ours = []
    for row, request, before in zip(rows, standin.steps, [None, *standin.steps], strict=False):
        seen = text_of(proxy, row)
        shown += seen["blocks"]
        ours += [(each["tool"] or each["part"], bool(row["cache_miss"])) for each in seen["blocks"] if each["is_ours"]]
        assert all(each["sent"] in request.prompt for each in seen["blocks"] if each["part"] not in AS_JSON)
        assert set(request.results) <= {each["sent"] for each in shown}
        if found := seen["first_difference"]:
            differences[row["cache_miss"]["section"]] = found
            assert found["same"].removeprefix("…") + found["before"] in before.prompt
            assert found["same"].removeprefix("…") + found["after"] in request.prompt
        causes = proxy.api(f"explanation?id={row['id']}").json()["growth"]["causes"]
        assert any(each["tools"] and each["part"] == "tool_results" for each in causes) == (row["step"] > 1)
    assert differences.keys() == {"pruned result", "compaction"}
    # The tool is announced again once compaction has taken its first announcement away.
    assert ours == [
        ("load_tools", False),
        ("workflow", False),
        ("reasoning", False),
        ("assistant", False),
        ("workflow", True),
    ]
    assert "/budget" in [each["sent"] for each in shown]
    assert [each["sent"] for each in shown if each["part"] == "summary"][1:3] == ["done", "</compacted-summary>"]


def test_a_result_that_comes_back_after_a_compaction_says_why(serve, standin, dsh, workspace):
    (workspace / "a.py").write_text("\n".join(source(200)), "utf-8")
    proxy = serve("lean")
    agent = dsh(proxy.url, [{"id": "compaction-basic", "config": {"thresholdRatio": 0.015, "retainTokens": 3400}}])
    read = call("read", file_path="a.py")
    counts = [call("bash", command=f"seq -f 'part {part} row %g' 220", description="count") for part in range(6)]
    standin.script.extend([read, counts[0], read, *counts[1:]])
    agent.run("Go.", session_id="one")
    agent.close()
    shown = [each for row in records("log", "--all") for each in text_of(proxy, row)["blocks"]]
    [back] = [each for each in shown if each["reason"].startswith("restored")]
    assert "a.py" in back["call"]
    assert "step_a(7, value)" in back["sent"] == back["received"]


def test_a_session_that_joins_the_proxy_midway_has_its_text_and_all_its_steps(serve):
    book = Logbook(name="one").say("Go.").step("bash", {}, "before the proxy").step().say("More.").step()
    save_log(book)
    proxy = serve("lean")
    proxy.send(Talk(session="one").bash("before the proxy").answer().user("More."))
    assert text_of(proxy, logged(1)[0])["blocks"][-1]["sent"] == "More."
    assert proxy.api("session?id=one").json()["chart"]["labels"] == ["2.1"]
    assert proxy.api("session?id=one&from=log").json()["chart"]["labels"] == ["1.1", "1.2", "2.1"]


def test_savings_follow_a_change_of_currency(serve, tmp_path):
    proxy, talk = serve({"extends": "lean"}), Talk()
    proxy.send(talk)
    proxy.send(talk.bash(output(900)))
    logged(2)
    dollars = proxy.api("spend").json()
    write_rules(tmp_path / "rules.yml", {"extends": "lean", "currency": "CNY"})
    yuan = proxy.api("spend").json()
    rate = yuan["total"]["cost"] / dollars["total"]["cost"]
    assert yuan["gates_saved"] == pytest.approx(rate * dollars["gates_saved"])
    assert proxy.api("listing").json()["sessions"][0]["saved_cost"] == yuan["gates_saved"] > dollars["gates_saved"] > 0


def test_without_a_log_the_text_is_what_we_hold_and_it_needs_the_token(serve, standin):
    proxy, talk = serve("lean"), Talk()
    proxy.send(talk)
    proxy.send(talk.calls([("bash", {"command": "make"}, output(900), False), ("grep", {}, "short", False)]))
    row = logged(2)[-1]
    for wrong in ("", "&token=guess", "&token=%E4%BB%A4"):
        got = proxy.api(f"text?id={row['id']}{wrong}")
        assert (got.status, b"module a-1" in got.content) == (401, False)
    got = proxy.request("GET", f"/context/api/text?id={row['id']}", None, {"authorization": f"Bearer {proxy.token}"})
    assert "no DSH log" in got.json()["notice"]
    texts = [(each["received"], each["sent"]) for each in results_in(got.json())]
    assert texts == [(output(900), standin.seen[-1].results[0]), (None, None)]
    pointer_file(texts[0][1]).write_text("edited since", "utf-8")
    assert results_in(text_of(proxy, row))[0]["received"] is None


def test_a_log_of_other_results_is_not_passed_off_as_the_steps(serve):
    proxy, talk = serve(), Talk(session="one")
    proxy.send(talk)
    proxy.send(talk.bash("what was sent"))
    save_log(Logbook(name="one").say("Go.").step("bash", {}, "something else").step())
    seen = text_of(proxy, logged(2)[-1])
    assert (seen["source"], "something else" in json.dumps(seen)) == ("store", False)


@pytest.mark.parametrize(
    ("received", "sent", "cut", "added"),
    [
        ("aaaaaaaa", "aa!aa", [(2, 6)], [(2, 3)]),
        ("abcdefg", "a!d!g", [(1, 3), (4, 6)], [(1, 2), (3, 4)]),
        ("abc", "!", [(0, 3)], [(0, 1)]),
        ("abc", "abc", [], []),
    ],
)
def test_the_cut_is_found_among_equal_lines_too(received, sent, cut, added):
    assert differing_lines("\n".join(received), "\n".join(sent)) == (cut, added)


def test_a_denial_stands_until_the_limit_would_let_the_call_pass(serve):
    proxy, talk = serve(deny(perSession=10)), Talk()
    proxy.send(talk)
    [stop] = proxy.api("standing").json()["stops"]
    needed = stop["needs"]["perSession"]
    assert (stop["session"], stop["held"]) == (talk.session, False)
    for limit, stops, status in ((needed - 1, 1, 400), (needed, 0, 200)):
        proxy.api("budget", {"perSession": limit})
        assert len(proxy.api("standing").json()["stops"]) == stops
        assert proxy.send(talk).status == status


def test_a_refusal_names_its_cause_in_either_language(serve):
    proxy = serve()
    for typed, english, chinese in (
        ({"perDayCost": "0,500"}, "comma", "逗号"),
        ({"perDayCost": "3€"}, "USD or CNY", "人民币"),
        ({"perTurn": "$2"}, "is money", "是金额"),
        ({"loopSteps": "1"}, "2 or more", "至少为 2"),
    ):
        assert english in proxy.api("budget", typed).json()["error"]
        assert chinese in proxy.api("budget?lang=zh", typed).json()["error"]


def test_tools_are_ranked_by_cost_and_hidden_as_in_their_latest_session(serve):
    proxy = serve("lean")
    for prefix, is_hidden in (("/observe", False), ("", True), ("/observe", False)):
        before = len(records("log", "--all"))
        proxy.send(Talk(), prefix)
        logged(before + 1)
        tools = proxy.api("tools").json()["tools"]
        assert next(each["hidden"] for each in tools if each["tool"] == "mcp__docs__search") == is_hidden
    assert [each["cost"] for each in tools] == sorted((each["cost"] for each in tools), reverse=True)


def test_page_needs_no_proxy_and_shows_a_session_that_is_only_in_a_log(launch):
    book = Logbook().event("session/title", {"title": "A secret plan"}).say("Go.")
    book.step("read", {"file_path": "/a.py"}, read_result("/a.py", source(30)))
    changed = {"role": "system", "content": [{"type": "text", "text": "You are a different agent."}]}
    save_log(book.event("system/message", {"message": changed}, surfaceOp="append").step())
    page = launch(command=[*COMMAND, "page", "--no-open"])
    token = f"token={page.token}"
    assert page.api("spend?since=all").json()["days"] == records("spend", "--since", "all")
    assert [page.api(f"listing?words=secret&{given}").json()["count"] for given in ("", token)] == [0, 1]
    for name in ("spend?since=all", "listing", "session?id=session-log", "explanation?session=session-log&id=2"):
        assert b"secret" not in page.api(name).content
    assert page.api("session?id=session-log").json()["chart"]["labels"] == ["1.1", "1.2"]
    seen = page.api(f"text?session=session-log&id=2&{token}").json()
    assert results_in(seen)[0]["sent"] == read_result("/a.py", source(30))
    assert seen["first_difference"] == {
        "section": "system",
        "same": "You are a ",
        "before": "coding agent.",
        "after": "different agent.",
    }
    assert page.api("tools?with_logs").json()["logs"] == 1
    assert page.send(Talk()).status == 403
    for foreign in ({"host": "example.test"}, {"origin": "http://example.test"}):
        assert page.request("POST", "/context/api/budget", '{"perTurn": 1}', foreign).status == 403
    assert page.api("budget").json()["perTurn"] == 0


def test_page_follows_a_proxy_that_comes_and_goes_and_is_never_taken_for_one(launch, serve, tmp_path):
    page = launch(command=[*COMMAND, "page", "--no-open"])
    proxy = serve(deny(perDayCost=3) | {"currency": "CNY"})
    eventually(lambda: page.api("status").json()["upstream"])
    assert page.api("budget").json()["perDayCost"] == 3
    assert probe(page.url) is None
    page.api("budget", {"perSession": 10})
    assert proxy.send(Talk()).status == 400
    assert len(page.api("standing").json()["stops"]) == 1
    (tmp_path / "rules.yml").write_text("budget: [", "utf-8")
    later = launch(command=[*COMMAND, "page", "--no-open"])
    assert "rules.yml" in later.api("status").json()["rules_problem"]
    assert (later.api("budget").json()["perDayCost"], later.api("spend").json()["total"]["currency"]) == (3, "CNY")
    proxy.stop()
    eventually(lambda: not page.api("status").json()["upstream"])


def test_page_keeps_its_token_off_the_browsers_command_line(launch, tmp_path, monkeypatch):
    opened = tmp_path / "opened.txt"
    (script := tmp_path / "browser.py").write_text(f"import sys; open({str(opened)!r}, 'w').write(sys.argv[1])")
    monkeypatch.setenv("BROWSER", f"{sys.executable} {script} %s")
    page = launch(command=[*COMMAND, "page"])
    address = eventually(lambda: opened.exists() and opened.read_text()).removeprefix(page.url)
    assert page.token not in address
    assert page.request("GET", address).headers["location"] == f"/context/?token={page.token}"
    assert "location" not in page.request("GET", address).headers


def test_the_demo_looks_like_real_work_and_leaves_nothing(launch, home, monkeypatch):
    demo = launch(command=[*COMMAND, "demo"])
    spend = demo.api("spend").json()
    total = spend["total"]
    assert 0.4 < total["cost_by"]["output"] / total["cost"] < 0.6
    assert 0.01 < spend["gates_saved"] / total["cost"] < 0.08
    homes = dict(re.findall(r"(DSH_\w+)=(.*)", demo.output))
    for name, folder in homes.items():
        monkeypatch.setenv(name, folder)
    assert records("spend") == spend["days"]
    assert sum(each["steps"] for each in records("sessions")) == total["steps"]
    demo.stop()
    assert not home.exists()
    assert not Path(homes["DSH_BUDGET_HOME"]).exists()
