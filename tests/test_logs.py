"""Reading DSH's logs, and the reports and replay on top of them."""

import json

import pytest
import zstandard

from benchmarks.savings import real_logs
from tests.harness import cli, records
from tests.logbook import Logbook
from tests.talk import Talk, output, read_result, source

INSTRUCTIONS = "<system-reminder>\nInstructions from: AGENTS.md\n\n" + "保持简短。\u2028" * 80
SKILLS = (
    f"<system-reminder>\n<available_skills>\n- `big`: {'word ' * 70}\n- `used`: {'word ' * 70}\n- "
    "`small`: brief\n</available_skills>"
)


def busy(version=4, **header):
    book, read = (
        Logbook(version, **header).say("Go.").inject(INSTRUCTIONS).inject(SKILLS),
        read_result("/a.py", source(90)),
    )
    book.step("read", {}, read).step("bash", {"command": "make"}, output(900)).step("read", {}, read).step(
        "skill", {"name": "used"}, "x"
    )
    book.step("bash", {"command": "cat src/b.py | head"}, "b").step("mcp__docs__search", {}, "y").step()
    return (
        book.say("More.")
        .inject(INSTRUCTIONS)
        .inject(INSTRUCTIONS + "!")
        .step("edit", {"old_string": "module a-450 built in 550 ms"}, "ok")
        .step()
    )


def test_every_format_and_encoding_gives_the_same_audit(tmp_path):
    text = busy().text()
    frames = b"".join(zstandard.compress(line.encode() + b"\n") for line in text.split("\n")[:-1])
    variants = {
        "plain": text.encode(),
        "bom": text.encode("utf-8-sig"),
        "windows": text.replace("\n", "\r\n").encode("utf-16"),
        "cut": (text + '{"type": "user/message", "data": "中').encode()[:-1],
        "frames": frames,
        "live": frames + zstandard.compress(text.encode())[:30],
        "v0": busy(0).text().encode(),
        "v3": busy(3).text().encode(),
    }
    for name, content in variants.items():
        (tmp_path / f"{name}.jsonl").write_bytes(content)
    audits = [
        audit | {"source": "", "levers": [], "actions": []} for audit in records("audit", *tmp_path.glob("*.jsonl"))
    ]
    assert len(audits) == len(variants)
    assert all(audit == audits[0] for audit in audits)


def test_an_audit_finds_what_was_planted(tmp_path):
    (audit,) = records("audit", path := busy().compact().step().save(tmp_path / "a.jsonl"))
    assert audit["steps"] == 10
    assert [turn["steps"] for turn in audit["by_turn"]] == [7, 3]
    assert audit["usage"] == {"input": 1007, "cache_read": 10_000, "cache_write": 0, "output": 103, "reasoning": 0}
    assert [(block["part"], block["repeats"], block["tokens"]) for block in audit["repeated_blocks"]] == [
        ("agents", 1, audit["repeated_tokens"])
    ]
    assert audit["shell_reads"]["count"] == 1
    assert audit["repeat_reads"]["files"] == {"/a.py": 1}
    assert [miss["section"] for miss in audit["misses"]] == ["compaction"]
    assert audit["calls_per_step"] == {
        "0": 3,
        "1": 7,
    }
    assert "--rules lean" in audit["actions"][0]["action"]
    assert "What would save most" in cli("audit", path).stdout


def test_a_forks_inherited_steps_are_not_spending(tmp_path):
    old, new = (Logbook(version, parentSession="p").say("Go.").step() for version in (0, 4))
    old.lines[0]["seedLength"] = len(old.lines) - 1
    new.event("session/end-seed", {"inherited": True})
    for book in (old, new):
        path = (
            book.say("Fork.").step().event("session/end-seed", {}).say("Resumed.").step().save(tmp_path / "fork.jsonl")
        )
        assert records("audit", path)[0]["usage"]["output"] == 20
        assert records("replay", path)[0]["steps"] == 2


def test_bad_logs_are_named_and_do_not_stop_a_sweep(tmp_path):
    sessions = tmp_path / "dsh/sessions"
    for number in range(22):
        busy(name=f"s{number}").save(sessions / f"--w--/s{number}/session.v4.jsonl")
    busy(3, name="s0").save(sessions / "--w--/s0/session.v3.jsonl")
    Logbook(name="idle").say("Hi.").step().save(sessions / "--w--/idle/session.jsonl")
    future = Logbook(9, "future").save(sessions / "future.jsonl")
    (sessions / "torn.jsonl").write_text(busy().text().replace('"seq": 5', "\n", 1), "utf-8")
    done = cli("sweep", "--json")
    found = [json.loads(line)["session"] for line in done.stdout.splitlines()]
    assert len(found) == 24
    assert found[-2] == "idle"
    assert "format 9" in done.stderr
    assert "torn.jsonl: line 7" in done.stderr
    assert "format 9" in cli("audit", future).stderr
    assert "nope does not exist" in cli("replay", "nope", status=1).stderr
    assert records("audit", "--session", "idle")[0]["steps"] == 1


def test_skills_and_tools_set_size_against_use(tmp_path):
    path = busy().save(tmp_path / "a.jsonl")
    assert {each["skill"]: (each["uses"], each["lazy_load"]) for each in records("skills", path)} == {
        "big": (0, True),
        "used": (1, False),
        "small": (0, False),
    }
    tools = {each["tool"]: each for each in records("tools", path)}
    assert (tools["read"]["calls"], tools["mcp__art__draw"]["source"]) == (2, "mcp:art")
    assert tools["read"]["sent_tokens"] == 9 * tools["read"]["tokens"]


def test_suggested_rules_work_as_they_are(tmp_path, bench):
    cwd = "D:\\工作\\app: one"
    cli("tools", busy(cwd=cwd).save(tmp_path / "a.jsonl"), "--suggest", "-o", rules := tmp_path / "mine.yml")
    sent = bench(str(rules)).send(Talk(cwd=cwd))
    assert sent.tools == ["bash", "edit", "read", "skill", "mcp__docs__search", "load_tools"]
    assert "exists" in cli("tools", tmp_path / "a.jsonl", "--suggest", "-o", rules, status=1).stderr


def test_replay_counts_what_was_needed_later_and_writes_nothing(tmp_path, home):
    path = busy().save(tmp_path / "a.jsonl")
    observe, lean = records("replay", path, "--rules", "observe", "--rules", "lean")
    assert observe["sent_tokens"] == observe["received_tokens"] == lean["received_tokens"]
    assert observe["cost_after"] == pytest.approx(lean["cost_before"])
    assert lean["cost_after"] - lean["needs_cost"] < lean["cost_before"]
    assert sum(lean["saved"].values()) == lean["received_tokens"] - lean["sent_tokens"]
    assert lean["needed_later_by_gate"] == {"toolset": 1, "tail": 1}
    assert set(lean["saved"]) == {
        "toolset",
        "tail",
        "dedup",
    }
    assert "cannot show how the model" in " ".join(cli("replay", path).stdout.split())
    assert not home.exists()


@pytest.mark.parametrize("name", ["dsh-10-steps", "dsh-33-steps"])
def test_real_logs_count_within_two_percent_of_their_bills(data, name):
    path = data / "sessions" / f"{name}.jsonl"
    billed = [
        event["data"]["usage"]
        for event in map(json.loads, path.read_text("utf-8").splitlines())
        if event["type"] == "assistant/message"
    ]
    (audit,) = records("audit", path)
    for ours, theirs in (
        ("input", "input"),
        ("cache_read", "cacheRead"),
        ("output", "output"),
        ("reasoning", "reasoning"),
    ):
        assert audit["usage"][ours] == sum(each.get(f"{theirs}Tokens", 0) for each in billed)
    assert sum(audit["parts"].values()) == pytest.approx(
        audit["usage"]["input"] + audit["usage"]["cache_read"], rel=0.02
    )


def test_no_recorded_session_costs_more_under_the_gates_unless_it_had_to_load_a_tool(data):
    found = records("replay", *real_logs(data))
    short = [each for each in found if "toolset" in each["needed_later_by_gate"]]
    assert len(found) == 8
    assert len(short) <= 1
    assert all(each["cost_after"] <= each["cost_before"] for each in found if each not in short)
    assert all(each["billed_cost"] == pytest.approx(each["cost_before"], rel=0.1) for each in found)


@pytest.mark.parametrize(
    ("removed", "said", "needs"),
    [
        ("cache warmed by warmCartTotals", "So warmCartTotals ran first.", 1),
        ("购物车税率已经加载完毕", "日志说税率已经加载了。", 1),
        ("cache warmed by warmCartTotals", "The module was built, so the cache is warm.", 0),
    ],
)
def test_words_from_removed_text_in_an_answer_are_a_need_and_are_charged(tmp_path, removed, said, needs):
    book = Logbook().say("Go.").step("bash", {"command": "make"}, f"{output(400)}\n{removed}\n{output(400, 'b')}")
    book.step().lines[-1]["data"]["message"]["content"][0]["text"] = said
    (found,) = records("replay", book.save(tmp_path / "a.jsonl"))
    assert found["needed_later"] == needs
    assert (found["saved_cost"]["tail"] < 0) == bool(needs)
    assert sum(found["saved_cost"].values()) == pytest.approx(found["cost_before"] - found["cost_after"])


def test_replay_learns_from_earlier_sessions_only(tmp_path):
    for name, later in (("second", 10**6), ("first", 0)):
        book = Logbook(name=name).say("Go.").step("mcp__docs__search", {}, "y").step()
        for line in book.lines:
            line["createdAt" if "createdAt" in line else "time"] += later
        book.save(tmp_path / f"logs/{later}.jsonl")
    assert {each["session"]: each["needed_later"] for each in records("replay", tmp_path / "logs")} == {
        "first": 1,
        "second": 0,
    }


def test_an_odd_value_skips_one_log_and_rules_with_one_name_stay_apart(tmp_path):
    odd = busy(0)
    odd.lines[1]["data"]["header"]["system"] = ["a list"]
    logs = [odd.save(tmp_path / "odd.jsonl"), busy().save(tmp_path / "good.jsonl")]
    files = [tmp_path / pack / "rules.yml" for pack in ("lean", "observe")]
    for file in files:
        file.parent.mkdir()
        file.write_text(f"extends: {file.parent.name}")
    assert [each["rules"] for each in records("replay", *logs, "--rules", files[0], "--rules", files[1])] == list(
        map(str, files)
    )


def test_copies_of_a_log_are_one_session_and_the_longest_counts(tmp_path):
    book = Logbook().say("Go.").step()
    early = book.save(tmp_path / "logs/a.jsonl")
    packed = early.with_name("a.jsonl.zstd")
    packed.write_bytes(zstandard.compress(book.step().text().encode()))
    book.save(tmp_path / "logs/backup/a - Copy.jsonl")
    for paths in ([early.parent], [early, packed]):
        assert [each["steps"] for each in records("sweep", *paths)] == [2]
