"""G2 and G3, one behaviour at a time."""

import json
import os
import stat

import pytest

from dsh_budget.gates.tail.excerpt import ESCAPES
from tests.harness import assert_only_grows, pointer_file
from tests.talk import Talk, output, read_result, source

LONG = output(800)


@pytest.fixture(params=["messages", "chat"])
def talk(request):
    return Talk(request.param)


@pytest.fixture
def after(bench, talk):
    """Starts the session; gives its bench, and a function that sends the talk and returns the newest result."""

    def start(rules="lean"):
        made = bench(rules)
        made.send(talk)
        return made, lambda grown: made.send(grown).results[-1]

    return start


@pytest.mark.parametrize(
    ("line", "quoted"),
    [("src/a.c:9: error: expected ';'", True), ("错误：找不到符号", True), ("the frobnicator is unhappy", False)],
)
def test_an_error_in_the_middle_of_a_long_log_is_not_lost(after, talk, line, quoted):
    bench, send = after()
    lines = output(5000).split("\n")
    lines[2499] = line
    text = send(talk.call("bash", {"command": "make"}, whole := "\n".join([*lines, "[exit code: 2]"]), is_error=True))
    assert (f"2500: {line}" in text) == quoted
    assert "lines 21-4991 of 5001 omitted" in text
    assert text.startswith("\n".join(lines[:20]))
    assert text.endswith("[exit code: 2]")
    assert len(text) < 4000
    assert pointer_file(text).read_bytes() == whole.encode()
    assert talk.dialect == "chat" or bench.send(talk).body["messages"][-1]["content"][0]["is_error"] is True


def test_a_lone_error_outranks_a_flood_of_warnings_and_passes(after, talk):
    lines = [f"warning: unused {n}" if n % 2 else f"test_error_{n} PASSED" for n in range(3000)]
    lines[2000] = "fatal error: no linker"
    assert "2001: fatal error: no linker" in after()[1](talk.bash("\n".join(lines)))


def test_one_long_line_of_json_keeps_its_shape_and_can_be_read(after, talk):
    whole = json.dumps({"total": 900, "items": [{"id": n, "名": "😀" * 20} for n in range(900)]}, ensure_ascii=False)
    text = after()[1](talk.bash(whole))
    wrapped = pointer_file(text)
    lines = wrapped.read_text("utf-8").split("\n")
    assert "".join(lines) == whole
    assert max(len(line.encode("utf-16-le")) // 2 for line in lines) <= 2000
    assert wrapped.with_name(wrapped.name.replace(".wrapped", "")).read_text("utf-8") == whole
    assert "items: array of 900" in text
    assert "$.items[0]: {id: number, 名: string}" in text
    assert len(text) < 4000


def test_a_search_keeps_its_files_and_counts(after, talk):
    hits = "".join(
        f"\nsrc/file{n}.py\n" + "".join(f"Line {at}: {'needle ' * 9}\n" for at in range(n + 1)) for n in range(20)
    )
    text = after()[1](talk.call("grep", {"pattern": "needle"}, "Found 210 matches\n" + hits))
    assert all(f"src/file{n}.py: {n + 1}\n" in text for n in range(20))
    assert len(text) < 4000


@pytest.mark.parametrize(("size", "offloaded"), [(7999, False), (8000, True)])
def test_the_threshold_is_inclusive(after, talk, size, offloaded):
    assert (after()[1](talk.bash(LONG[:size])) != LONG[:size]) == offloaded


def test_a_result_is_never_made_longer(after, talk):
    assert after({"extends": "lean", "tail": {"thresholdChars": 10}})[1](talk.bash(output(9))) == output(9)


@pytest.mark.parametrize(
    ("tool", "arguments", "result"),
    [
        ("read", {"file_path": "a.py"}, read_result("/work/app/a.py", source(1500))),
        ("skill", {"name": "x"}, LONG),
        ("subagent", {}, LONG),
        ("job_output", {"job_id": "subagent-2"}, LONG),
        ("ask_user_question", {}, LONG),
        ("exit_plan_mode", {}, LONG),
        ("bash", {"command": "cat ./AGENTS.md"}, LONG),
        ("pwsh", {"command": "Get-Content 'D:\\工作\\Spec Files\\a.txt'"}, LONG),
        ("bash", {"command": "cat schema.sql"}, LONG),
        ("mcp__docs__search", {}, LONG),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_lean_leaves_whole_however_often_it_comes(after, talk, tool, arguments, result):
    exclusions = {"excludeTools": ["mcp__docs__*"], "excludePaths": ["d:/工作/spec files", "*.sql"]}
    bench, send = after({"extends": "lean", "tail": exclusions})
    assert send(talk.call(tool, arguments, result)) == result
    assert bench.row.blocks[-1].reason.code != "no_gate"
    assert tool == "read" or send(talk.call(tool, arguments, result)) == result


@pytest.mark.parametrize("path", ["/work/app/AGENTS.md", "/work/app/notes/design.txt"])
def test_instruction_files_and_exclusions_are_read_whole_twice(after, talk, path):
    _, send = after({"extends": "max", "tail": {"reads": True, "excludePaths": ["notes"]}})
    assert send(talk.read(path, source(600))) == send(talk.read(path, source(600))) == read_result(path, source(600))


def test_a_rule_lets_g2_take_reads(after, talk):
    assert pointer_file(
        after({"extends": "lean", "tail": {"reads": True}})[1](talk.read("/a.py", source(900)))
    ).exists()


def test_nothing_is_offloaded_without_a_read_tool(after, talk):
    assert after({"extends": "lean", "toolset": {"modes": {"lean": {"deny": ["read"]}}}})[1](talk.bash(LONG)) == LONG


def test_content_comes_back_if_the_read_tool_goes(after, talk):
    _, send = after()
    send(talk.bash(LONG))
    talk.tools.remove("read")
    assert send(talk) == LONG


def test_every_way_of_fetching_gives_the_text_and_the_net_goes_negative(after, talk):
    bench, send = after({"extends": "lean", "tail": {"reads": True}, "toolset": {"enabled": False}})
    file = pointer_file(send(talk.bash(whole := output(2500))))
    assert send(talk.bash(whole, f"cd {file.parent} && cat *")) == whole
    assert bench.ledger.overviews()[0].totals.saved_cost["USD"] < 0
    assert bench.row.fetchback_tokens > sum(bench.row.saved.values())
    assert send(talk.bash(whole, f"cat ../offload/{file.name}")) == whole
    assert send(talk.read(str(file), whole.split("\n"))) == read_result(file, whole.split("\n"))


def test_running_the_command_again_right_after_a_pointer_gives_the_text(after, talk):
    _, send = after()
    assert send(talk.bash(LONG, "make")) != LONG
    assert send(talk.bash(LONG, "make")) == LONG


def test_files_are_exact_and_private_and_come_back(after, talk, home):
    bench, send = after({"extends": "lean", "tail": {"dir": str(home / "转存 here")}})
    file = pointer_file(send(talk.bash(whole := "编译完成 ok\r\n" * 10 + LONG.replace("\n", "\r\n"))))
    for damage in (file.unlink, lambda: file.write_text("cut")):
        damage()
        bench.send(talk)
        assert file.read_bytes() == whole.encode()
    assert {stat.S_IMODE(each.stat().st_mode) & 0o077 for each in [home, *home.rglob("*")]} == {0}


def test_the_store_keeps_to_its_cap_and_its_retention_time(after, talk, home):
    bench, send = after({"extends": "lean", "tail": {"maxMegabytes": 0.06, "keepDays": 1}, "dedup": {"enabled": False}})
    texts = [send(talk.bash(output(800, tag))) for tag in "abc"]
    assert ["dsh-budget" in text for text in texts] == [True, True, False]
    assert bench.alerts("store")
    (stale := home / "offload" / f"ctx-{'0' * 16}.txt").write_text("old")
    (theirs := home / "offload" / "notes.txt").write_text("not ours")
    for file in (home / "offload").iterdir():
        os.utime(file, (0, 0))
    bench.restart()
    bench.store.keep_house(bench.rules.current().rules.tail)
    assert not stale.exists()
    assert theirs.exists()
    assert all(pointer_file(text).exists() for text in texts[:2])


def test_reading_four_times_running_never_loops(after, talk):
    bench, send = after()
    sizes = [len(send(talk.read("/a.py", source(90)))) for _ in range(4)]
    assert sizes[1] < 500 < sizes[0] == sizes[2] == sizes[3]
    assert bench.ledger.overviews()[0].totals.fetchbacks == 2


def test_a_pointer_gives_way_to_the_content_when_compaction_takes_its_target(after, talk):
    _, send = after()
    whole = send(talk.read("/a.py", source(90)))
    assert send(talk.read("/a.py", source(90))) != whole == send(talk.compact(1))


def test_a_read_after_an_edit_sends_the_new_lines_with_their_numbers(after, talk):
    _, send = after()
    send(talk.read("/a.py", lines := source(300)))
    text = send(talk.read("/a.py", [*lines[:100], "    added = True", *lines[100:]]))
    assert "101:     added = True" in text
    assert "lines 103-300 are the same as lines 102-299 in the previous read" in text


def test_a_first_read_of_a_similar_file_is_whole(after, talk):
    _, send = after()
    send(talk.read("/a.py", source(300)))
    assert send(talk.read("/b.py", source(300))) == read_result("/b.py", source(300))


def test_repeated_shell_output_keeps_what_differs(after, talk):
    _, send = after()
    send(talk.bash(output(100) + "\n3 failed\n[exit code: 1]"))
    text = send(talk.bash(output(100) + "\n2 failed\n[exit code: 1]"))
    assert len(text) < 300
    assert text.endswith("2 failed\n[exit code: 1]")


def test_the_models_own_messages_and_unknown_fields_survive(after, talk):
    bench, _ = after("max")
    talk.calls([("write", {"content": "x" * 100_000}, "Created file", False)], thought="")
    bench.send(talk)
    talk.bash(LONG)
    talk.messages[-2]["novel"] = talk.messages[-1]["novel"] = {"kept": [1.5, None]}
    sent = bench.send(talk).body["messages"]
    assert [each for each in sent if each["role"] == "assistant"] == [
        each for each in talk.messages if each["role"] == "assistant"
    ]
    assert sent[-1]["novel"] == {"kept": [1.5, None]}
    assert bench.row.saved["tail"] > 0


def test_a_marker_in_a_write_is_reported(bench):
    bench = bench()
    bench.send(Talk(), calls=[("write", {"content": "a\n[dsh-budget: lines 2-9 are the same]"})])
    assert len(bench.alerts("marker")) == 1


def test_a_conversation_met_midway_is_left_as_it_is(bench, talk):
    bench = bench()
    assert (first := bench.send(talk.bash(LONG))).raw == talk.raw()
    later = bench.send(talk.bash(output(800, "b")))
    assert later.prompt.startswith(first.prompt)
    assert later.tools == first.tools
    assert "dsh-budget" in later.results[1]


def test_fifty_turns_through_restarts_and_edits_cost_less_than_passing_through(bench, talk):
    bench = bench()
    requests = [bench.send(talk)]
    for turn in range(50):
        if turn % 20 == 10:
            bench.edit(
                {
                    "extends": "lean",
                    "tail": {"thresholdChars": 500},
                    "toolset": {"modes": {"lean": {"tools": ["read"]}}},
                }
            )
            bench.restart()
        requests += [
            bench.send(talk.bash(output(400 if turn % 5 else 60, f"t{turn}"))),
            bench.send(talk.answer().user("Next.")),
        ]
    assert_only_grows(requests)
    assert all(row.saved_cost > 0 and not row.cache_miss for row in bench.ledger.rows())
    assert bench.send(Talk()).tools == ["read", "load_tools"]


def test_enabled_false_passes_through_at_the_price_of_one_miss(after, talk):
    bench, send = after()
    send(talk.bash(LONG))
    bench.edit({"extends": "lean", "enabled": False, "budget": {"perSession": 1, "mode": "deny"}})
    assert (passed := bench.send(talk.bash("ok"))).raw == talk.raw()
    assert bench.row.cache_miss.by == "enabled: false"
    assert bench.row.saved_cost < 0
    bench.edit("lean")
    assert bench.send(talk.bash("ok")).prompt.startswith(passed.prompt)


def test_a_pointer_says_which_run_of_a_command_it_means(after, talk):
    _, send = after()
    runs = [
        "start\n" + "".join(f"test_case_number_{n} {verdict}\n" for n in range(40)) + "end"
        for verdict in ("FAILED", "PASSED")
    ]
    texts = [send(talk.bash(runs[at % 2], "pytest -v")) for at in range(3)]
    assert texts[:2] == runs
    assert "bash result for `pytest -v`, 2 of them back" in texts[2]


def test_results_that_dsh_pruned_are_never_called_identical(after, talk):
    _, send = after()
    pruned = read_result("/a.py", source(90)).replace("41:", "[... tool result middle pruned ...]")
    assert [send(talk.call("read", {}, pruned)) for _ in range(2)] == [pruned] * 2


def test_parallel_reads_of_lines_behind_a_pointer_all_get_them(after, talk):
    bench, send = after()
    send(talk.read("/a.py", lines := source(300)))
    send(talk.read("/a.py", [*lines, "added"]))
    windows = [read_result("/a.py", lines[start : start + 60], start + 1) for start in (20, 150)]
    assert bench.send(talk.calls([("read", {}, each, False) for each in windows])).results[2:] == windows


@pytest.mark.parametrize(
    "arguments",
    [
        {"command": "cd docs && cat spec/a.log"},
        {"command": "cat a.log", "workdir": "docs/spec"},
        {"command": "cat src/../docs/spec/a.log"},
    ],
)
def test_an_exclusion_holds_from_another_directory(after, talk, arguments):
    assert (
        after({"extends": "lean", "tail": {"excludePaths": ["docs/spec"]}})[1](talk.call("bash", arguments, LONG))
        == LONG
    )


def test_a_full_offload_folder_stops_only_offloading(after, talk):
    bench, send = after({"extends": "lean", "tail": {"maxMegabytes": 0}})
    whole = send(talk.read("/a.py", source(90)))
    long, repeat = bench.send(talk.calls([("bash", {}, LONG, False), ("read", {}, whole, False)])).results[1:]
    assert long == LONG
    assert len(repeat) < 500


def letters(number):
    return "".join(chr(97 + int(digit)) for digit in str(number))


@pytest.mark.parametrize(
    ("filler", "signals"),
    [
        (
            "src/{}.c:9:1: note: in the expansion of a macro",
            [f"src/{letters(n)}.c:3:1: error: no {letters(n)} here" for n in range(15)],
        ),
        ("compiling src/error_{}.c", ["main.c:10:5: error: expected ';'"]),
        ("copied lib/{}/errors.js", ["WARNING: disk is slow", "java.lang.NullPointerException"]),
        ("step {} finished quietly", ["\x1b[33mWARN\x1b[0m old lockfile", "npm \x1b[31mERR!\x1b[0m code 1"]),
    ],
)
def test_real_signals_win_over_lookalikes(after, talk, filler, signals):
    lines = [filler.format(letters(n)) for n in range(600)]
    text = after()[1](talk.bash("\n".join([*lines[:450], *signals, *lines[450:]])))
    assert all(f"{number}: {ESCAPES.sub('', line)}" in text for number, line in enumerate(signals, 451))
    assert len(text) < 4000


@pytest.mark.parametrize("width", [20, 80, 105])
def test_head_and_tail_get_the_room_that_nothing_else_needs(after, talk, width):
    lines = [f"row {n} [see full output: build.log] ".ljust(width, "x") for n in range(400)]
    shown = after()[1](talk.bash("\n".join(lines))).split("\n")
    assert shown[:20] == lines[:20]
    assert shown[-10:] == lines[-10:]


SOURCE = "\n".join(source(900))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("bash", {"command": "cat a.py"}),
        ("bash", {"command": "cd src && sed -n 1,260p a.py 2>&1"}),
        ("bash", {"command": "nl -ba a.py | sed -n '1,900p'; make > build.log"}),
        ("bash", {"command": "for f in *.py; do cat $f; done"}),
        ("bash", {"command": "git show HEAD~1:src/a.py"}),
        ("bash", {"command": "cat package.json"}),
        ("bash", {"command": 'grep -n "" a.py'}),
        ("pwsh", {"command": "$lines = Get-Content a.py; $lines[0..899]"}),
        ("pwsh", {"command": "[IO.File]::ReadAllText('a.py')"}),
        ("pwsh", {"command": "Get-Content -Path 'D:\\工作\\a.py' -Encoding UTF8 | Select-Object -First 900"}),
        ("mcp__files__read_file", {"path": "a.py"}),
    ],
)
def test_a_first_read_by_any_tool_is_whole(after, talk, tool, arguments):
    _, send = after()
    send(talk.bash(SOURCE, "cat other/a.py"))
    assert send(talk.call(tool, arguments, SOURCE)) == SOURCE


@pytest.mark.parametrize(
    "command",
    [
        "cat build.log",
        "tail -n 900 out.txt",
        "cat data.json",
        "make 2>&1 | tail -n 900",
        "cat > a.py <<E\ncat b.py\nE\nmake",
    ],
)
def test_a_printed_log_or_data_file_is_output(after, talk, command):
    assert pointer_file(after()[1](talk.bash(LONG, command))).exists()


def test_a_shell_read_is_a_repeat_of_any_read_of_that_file(after, talk):
    _, send = after()
    send(talk.read("/work/app/src/a.py", source(900)))
    assert "same as lines 2-899" in send(talk.bash(SOURCE, "cd src && cat a.py"))


def test_reading_a_file_whose_print_was_cut_is_a_fetch_back(after, talk):
    bench, send = after({"tail": {"enabled": True, "reads": True}})
    assert send(talk.bash(SOURCE, "cat a.py")) != SOURCE
    assert send(talk.read("/work/app/a.py", source(900))) == read_result("/work/app/a.py", source(900))
    assert bench.ledger.overviews()[0].totals.saved_cost["USD"] < 0


@pytest.mark.parametrize("rules", ["observe", "lean"])
def test_a_file_that_only_looks_like_ours_is_no_fetch_back(after, talk, rules):
    bench, send = after(rules)
    send(talk.bash(LONG))
    send(talk.read("/work/app/src/ctx-facade.ts", source(9)))
    assert bench.row.fetchback_tokens == 0


def test_progress_lines_and_colours_in_a_short_result_stay(after, talk):
    text = "".join(f"\x1b[1msensor{n}=21.5\r" for n in range(40)) + "OK"
    assert after()[1](talk.bash(text)) == text


def test_a_tools_one_line_answer_gets_the_room_that_is_left(after, talk):
    answer = "result " * 200
    assert answer in after()[1](talk.bash(f"### Result\n{answer}\n{LONG}"))
