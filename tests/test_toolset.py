"""G1, load_tools and the chat commands."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests import oracle
from tests.harness import assert_only_grows, cli, records
from tests.talk import TOOLS, Talk, output

LEAN = ["bash", "edit", "grep", "read", "skill", "write"]
UNKNOWN = 'Error: unknown tool "load_tools"'


def mode(**keys):
    return {"extends": "lean", "toolset": {"modes": {"lean": keys}, "loadTools": keys.pop("loader", True)}}


def test_lean_hides_mcp_tools_but_not_ours_and_keeps_the_order(bench):
    tools = ["write", "mcp__x__a", "mcp__any__ctx_budget_sweep", "workflow", "bash"]
    assert bench().send(Talk(tools=tools)).tools == ["write", "mcp__any__ctx_budget_sweep", "bash", "load_tools"]


@pytest.mark.parametrize(
    ("cwd", "count"), [("d:/WORK/art/icons", len(TOOLS)), ("D:\\\\work\\\\art\\\\raw", 2), ("D:/work/artful", 7)]
)
def test_the_longest_matching_folder_picks_the_mode(bench, cwd, count):
    by_path = [{"prefix": "D:\\work\\art\\raw\\", "mode": "tiny"}, {"prefix": "D:\\work\\art", "mode": "full"}]
    rules = {"extends": "lean", "toolset": {"byPath": by_path, "modes": {"tiny": {"tools": ["read"]}}}}
    assert len(bench(rules).send(Talk(cwd=cwd)).tools) == count


def test_a_name_that_matches_nothing_is_reported(bench):
    bench = bench(mode(tools=["read", "bsah"]))
    assert bench.send(Talk()).tools == ["read", "load_tools"]
    assert "no tool matches bsah" in bench.alerts("rules")[0]


def test_an_allow_list_that_would_leave_nothing_is_skipped(bench):
    bench, talk = bench(mode(tools=["nothing"])), Talk()
    assert bench.send(talk).raw == talk.raw()
    assert "skipped" in bench.alerts("rules")[0]


def test_a_forced_tool_and_server_tools_stay(bench):
    talk = Talk(tools=[*TOOLS, {"type": "web_search_20250305", "name": "web_search"}])
    talk.extra = {"tool_choice": {"type": "tool", "name": "workflow"}, "thinking": {"type": "disabled"}}
    assert bench(mode(tools=["read"])).send(talk).tools == ["read", "workflow", "web_search", "load_tools"]


def test_a_change_of_tools_by_the_client_is_logged_as_the_clients(bench):
    bench, talk = bench(), Talk("chat")
    first = bench.send(talk)
    talk.bash("ok").tools.append("mcp__late__x")
    assert bench.send(talk).prompt.startswith(first.prompt)
    assert bench.row.cache_miss.tokens == 0
    talk.bash("ok").tools.reverse()
    bench.send(talk)
    assert (bench.row.cache_miss.by, bench.row.cache_miss.section) == (
        "client",
        "tools",
    )
    assert bench.row.cache_miss.cost > 0


@pytest.mark.parametrize(
    ("dialect", "loader", "loaded"), [("messages", True, True), ("messages", False, False), ("chat", True, False)]
)
def test_a_hidden_tool_called_anyway_is_logged_and_loaded_only_where_that_is_free(bench, dialect, loader, loaded):
    bench, talk = bench(mode(loader=loader)), Talk(dialect)
    first, second = bench.send(talk), bench.send(talk.call("workflow", {}, "ran"))
    assert second.prompt.startswith(first.prompt)
    assert ("workflow" in second.tools) == loaded
    assert bench.row.hidden_calls == ["workflow"]
    assert ("load_tools" in first.tools) == loader


def test_an_active_goal_gets_its_tools(bench):
    bench, talk = bench(mode(tools=["read"], loader=False)), Talk(tools=["read", "update_goal"])
    assert "update_goal" not in bench.send(talk).prompt
    assert '"name": "update_goal"' in bench.send(talk.answer().user("<goal_round>Go on.</goal_round>")).prompt


@pytest.mark.parametrize(
    ("names", "loaded"),
    [
        (["docs"], ["mcp__docs__search", "mcp__docs__fetch_page"]),
        (["docs:page", "workflow"], ["workflow", "mcp__docs__fetch_page"]),
        (["mcp__docs__search", "search"], ["mcp__docs__search"]),
        (["read", "nothing", 7], []),
        (None, []),
    ],
)
def test_loads_survive_repeats_restarts_forks_and_compaction(bench, names, loaded):
    bench, talk = bench(), Talk()
    requests = [
        bench.send(talk),
        *(bench.send(talk.call("load_tools", {"names": names}, UNKNOWN, True)) for _ in range(2)),
    ]
    assert requests[-1].body["messages"][-1]["content"][0]["is_error"] is False
    bench.restart()
    fork = talk.fork("fork").answer().user("Again.")
    assert_only_grows([*requests, bench.send(fork)])
    bench.send(fork.bash("ok"))
    after = bench.send(fork.compact(1))
    assert after.tools == [*LEAN, "load_tools", *loaded]
    assert all(after.prompt.count(f'"name": "{name}"') == 1 for name in loaded)


def test_a_spawned_child_inherits_its_parents_list_whatever_the_rules_now_say(bench):
    bench, parent = bench(), Talk()
    tools = bench.send(parent).tools
    bench.edit("observe")
    assert bench.send(Talk().user(f'Your parent agent id is "{parent.session}".')).tools == tools
    assert bench.row.parent_session == parent.session


@pytest.mark.parametrize("dialect", ["messages", "chat"])
def test_commands_fire_only_on_the_persons_newest_message(bench, dialect):
    bench, talk = bench(), Talk(dialect, ask="/budget")
    assert bench.send(talk) is None
    assert bench.row.status == "local"
    title = Talk(dialect, talk.session, tools=[])
    title.messages = []
    for other in (
        title.user("Generate the session title").user("/budget"),
        talk.answer().user("What does /budget do?"),
        talk.fork(talk.session).bash("/budget"),
    ):
        assert bench.send(other) is not None
    assert bench.send(talk.answer().user("/budget").user("Never mind.")) is not None
    talk.extra = {"stream": False}
    assert bench.send(talk.answer().user(" /budget\n").user("Time sampled while preparing turn 4")) is None
    answer = json.dumps(json.loads(bench.answer.content))
    assert all(each in answer for each in ("Composition", "Tool calls", "Gate hits", "Billed", "cost $", "Budget left"))


@pytest.mark.parametrize(("model", "free"), [("deepseek-flash", True), ("deepseek-v4-pro", False)])
def test_budget_full_says_truly_whether_it_costs_a_rebuild(bench, model, free):
    bench, talk = bench(), Talk(model=model)
    first = bench.send(talk)
    bench.send(talk.answer().user("/budget-full"))
    assert (b"no cache rebuild" if free else b"one cache rebuild") in bench.answer.content
    full = bench.send(talk.answer().user("Now."))
    assert set(full.tools) >= set(TOOLS)
    assert full.prompt.startswith(first.prompt) == free == (bench.row.cache_miss is None)
    assert free or (full.raw == talk.raw() and bench.row.cache_miss.by == "toolset")


def test_a_session_met_midway_keeps_its_tools_though_another_opened_alike(bench):
    bench, talk = bench(), Talk().bash("ok")
    bench.send(Talk())
    assert bench.send(talk).raw == talk.raw()


def test_giving_a_model_a_price_does_not_move_its_loaded_tools(bench):
    bench, talk = bench(), Talk(model="mystery-model")
    bench.send(talk)
    loaded = bench.send(talk.call("load_tools", {"names": ["docs"]}, UNKNOWN, True))
    bench.edit({"extends": "lean", "models": {"mystery-model": {"lateTools": True}}})
    assert bench.send(talk.bash("ok")).prompt.startswith(loaded.prompt)


def test_dshs_log_tells_the_persons_command_from_a_plugins_text(bench):
    def said(kind, text):
        return {"type": "user/message", "data": {"source": {"kind": kind}, "content": [{"type": "text", "text": text}]}}

    bench = bench()
    for typed, injected in (("/budget", "Memories: none"), ("Hello", "/budget")):
        talk = Talk(ask=typed).user(injected)
        talk.extra = {"dsh_session_log": {"events": [said("user", typed), said("memory", injected)]}}
        assert (bench.send(talk) is None) == (typed == "/budget")


SERVER = [f"mcp__art__{verb}" for verb in ("draw", "erase", "fill")]


def arrive(talk, names):
    """As DSH adds tools: announced in the history where the model takes that, else in a rewritten list."""
    if (talk.dialect, talk.model) != ("messages", "deepseek-flash") or not talk.tools:
        talk.tools = sorted([*talk.tools, *names])
        return talk
    talk.tools += [talk.tool(name) | {"defer_loading": True} for name in names]
    additions = [{"type": "tool_addition", "tool": {"type": "tool_reference", "name": name}} for name in names]
    talk.messages.append({"role": "system", "content": additions})
    return talk


FORMS = [("messages", "deepseek-flash"), ("messages", "deepseek-v4-pro"), ("chat", "deepseek-flash")]


@pytest.mark.parametrize(("dialect", "model"), FORMS)
@pytest.mark.parametrize("start", [[], ["bash", "read"], sorted(TOOLS)])
def test_a_late_tool_is_hidden_at_no_extra_miss_and_can_be_loaded(bench, dialect, model, start):
    bench, talk = bench(), Talk(dialect, model=model, tools=start)
    first, before = bench.send(talk), oracle.rendered(dialect, talk.raw())
    arrive(talk.answer().user("Go on."), [*SERVER, *({"bash", "read"} - set(start))])
    second = bench.send(talk)
    assert "mcp__art__draw" not in second.prompt
    assert "art: draw erase fill" in second.prompt
    assert '"name": "load_tools"' in second.prompt
    assert bench.row.sent_tokens == pytest.approx(second.tokens, rel=0.001)
    assert bench.row.saved["toolset"] == bench.row.received_tokens - bench.row.sent_tokens > 0
    if "load_tools" in first.tools or oracle.rendered(dialect, talk.raw()).startswith(before):
        assert second.prompt.startswith(first.prompt)
    bench.restart()
    assert_only_grows([second, bench.send(talk), bench.send(talk.user("And?")), bench.send(talk.bash("ok"))])
    loaded = bench.send(talk.call("load_tools", {"names": ["art:draw"]}, UNKNOWN, True))
    assert loaded.prompt.count('"name": "mcp__art__draw"') == 1
    assert "mcp__art__fill" not in loaded.prompt


def test_late_tools_are_told_of_again_after_compaction(bench):
    bench, talk = bench(), Talk("chat", tools=sorted(TOOLS))
    bench.send(talk)
    bench.send(arrive(talk.bash("ok"), SERVER))
    bench.send(talk.bash("ok"))
    assert bench.send(talk.compact(1)).prompt.count("art: draw erase fill") == 1


def test_nothing_is_hidden_that_is_smaller_than_the_loader(bench):
    bench, talk = bench(), Talk(tools=["read", {"name": "mcp__x__a", "input_schema": {"type": "object"}}])
    assert bench.send(talk).raw == talk.raw()


def test_a_server_called_lately_stays_whole_and_show_says_why(bench):
    bench = bench()
    bench.send(Talk(cwd="/other"), calls=[("workflow", {})])
    assert "workflow" in bench.send(Talk(), calls=[("mcp__docs__search", {})]).tools
    assert "this workspace has none yet" in " ".join(cli("show").stdout.split())
    assert bench.send(running := Talk(tools=[*TOOLS, *SERVER])).tools == [*LEAN, *TOOLS[-2:], "load_tools"]
    assert "called in this workspace's recent sessions" in " ".join(cli("show").stdout.split())
    bench.send(Talk(), calls=[("workflow", {})])
    assert "workflow" not in bench.send(running.bash("ok")).tools


def test_the_users_own_rules_and_age_outrank_what_was_learned(bench):
    bench = bench(mode(denyPrefixes=["mcp__docs__"]))
    bench.send(Talk(), calls=[("workflow", {})], time=datetime.now(UTC) - timedelta(days=31))
    bench.send(Talk(), calls=[("mcp__docs__search", {})])
    assert bench.send(Talk()).tools == [*LEAN, "load_tools"]


def test_an_image_uploaded_again_does_not_move_an_announcement(bench):
    bench, talk = bench(), Talk()
    source = {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    talk.messages[0]["content"].append({"type": "image", "source": source})
    bench.send(talk)
    bench.send(talk.call("load_tools", {"names": ["docs"]}, UNKNOWN, True))
    before = bench.send(talk.bash("ok"))
    bench.restart()
    source["data"] = "BBBB"  # the oracle takes no file ids, and renders any image alike
    assert bench.send(talk.bash("ok")).prompt.startswith(before.prompt)


@pytest.mark.parametrize(("tools", "word"), [(["run_code"], "PTC"), (["bash", "str_replace_editor"], "minimal")])
def test_a_mode_that_no_gate_can_help_is_told_once_and_lean_is_not_advised(bench, tools, word):
    bench = bench()
    for talk in (Talk(tools=tools), Talk(tools=tools)):
        bench.send(talk)
        assert all(bench.send(talk.call(tools[0], {}, output(900))).raw == talk.raw() for _ in range(2))
    (alert,) = bench.alerts("mode")
    assert word in alert
    assert "lean" not in json.dumps(records("audit")[0]["actions"])


def test_a_side_call_before_the_first_step_does_not_hide_the_workspace(bench):
    bench, talk = bench({"extends": "lean", "toolset": {"byPath": [{"prefix": "/work", "mode": "full"}]}}), Talk()
    side = Talk(session=talk.session, tools=[])
    side.messages = []
    bench.send(side.user("Classify this."))
    assert bench.send(talk).raw == talk.raw()
