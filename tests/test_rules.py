from pathlib import Path

import pytest
import yaml

from dsh_budget.config.loading import load_rules
from dsh_budget.errors import UserError
from tests.harness import cli
from tests.talk import Talk

CLEAN = "extends: lean\n# 每个会话的预算\nbudget: {perSession: 200000, mode: deny, warnThreshold: 0.7}\n"


def load(tmp_path, content):
    (path := tmp_path / "规则 1.yml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_rules(str(path)).rules


@pytest.mark.parametrize(
    "written",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("deny", "DENY"),
        CLEAN.replace("0.7", "70%"),
        *(
            CLEAN.replace("200000", number)
            for number in ("200k", "200K", "200_000", "0.2m", "'200,000'", "20万", "2e5", "0200000")
        ),
    ],
)
def test_rules_as_people_write_them_mean_the_same(tmp_path, written):
    assert load(tmp_path, written) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("written", "told"),
    [
        ("tail:\n  enabled: true\n  treshold: 5", "line 3: tail.treshold: unknown key; did you mean thresholdChars?"),
        ("budget:\n  per_session: 5", "did you mean perSession?"),
        ("budget: {mode: denny}", "did you mean deny?"),
        ("budget: {perTurn: -1}", "budget.perTurn: expected a number"),
        ("budget: {perTurn: true}", "budget.perTurn: expected a number"),
        ("budget: {perTurn: 200,000}", "quotes"),
        ("budget: {perDayCost: .nan}", "expected a number"),
        ("budget: {warnThreshold: 80}", "at most 1"),
        ("budget: {warnThreshold: 0.95}", "above alertThreshold"),
        ("budget: {perTurn: 1}\nbudget: {mode: deny}", "line 2: budget is given twice"),
        ("toolset: {defaultMode: laen}", "did you mean lean?"),
        ("toolset:\n  byPath:\n    - {prefix: a}", "line 3: toolset.byPath.0: Object missing required field `mode`"),
        ('tail: {dir: "D:\\work"}', "single quotes"),
        ('tail: {dir: "D:\\temp"}', "single quotes"),
        ("budget:\n\tperTurn: 1", "tabs"),
        ("budget：\n  perTurn：1", "':'"),
        ("extends: leen", "did you mean lean?"),
        ("extends: 规则 1.yml", "extends itself"),
        ("ab: {arms: {a: {budget: {perTurn: 1}}}}", "ab.arms.a.budget: an arm sets gates only"),
        ("# 注释".encode("gbk"), "UTF-8"),
        ("#" * 2_000_000, "1 MB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_refused_with_its_place_and_the_fix(tmp_path, written, told):
    with pytest.raises(UserError) as refusal:
        load(tmp_path, written)
    assert told in str(refusal.value)
    assert "规则 1.yml" in str(refusal.value)


def test_paths_are_relative_to_the_file_or_the_home(tmp_path):
    rules = load(
        tmp_path, "tail: {dir: out, excludePaths: ~/notes}\ntoolset: {byPath: [{prefix: D:\\work, mode: full}]}"
    )
    assert (rules.tail.dir, rules.tail.exclude_paths) == (str(tmp_path / "out"), (str(Path.home() / "notes"),))


@pytest.mark.parametrize("broken", ["budget: {perSesion: 9}", ""])
def test_a_broken_edit_keeps_the_last_good_rules(bench, caplog, broken):
    bench = bench({"budget": {"perSession": 1, "mode": "deny"}})
    bench.rules_file.write_text(broken)
    assert not bench.send(Talk())
    assert "last good rules" in caplog.text
    bench.edit("observe")
    assert bench.send(Talk())


def test_the_printed_rules_are_a_rules_file(tmp_path):
    printed = cli("rules", "max").stdout
    assert yaml.safe_load(printed)["tail"]["enabled"]
    assert load(tmp_path, printed).gates == load_rules("max").rules.gates


def test_tuning_a_gate_that_is_off_is_pointed_out(tmp_path):
    (path := tmp_path / "mine.yml").write_text("tail: {thresholdChars: 2000}")
    assert "add `extends: lean`" in cli("rules", path).stderr


def test_keys_of_gates_that_are_gone_are_named_and_the_rest_stands(tmp_path):
    written = CLEAN + "outline: {enabled: true}\nage: {keepSteps: 3}\ndedup: {injections: false}\n"
    assert load(tmp_path, written) == load(tmp_path, CLEAN)
    (tmp_path / "old.yml").write_text(written, "utf-8")
    assert "those gates are gone" in cli("rules", tmp_path / "old.yml").stderr
