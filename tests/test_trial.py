"""`trial`, with the real DSH and a scripted model."""

import json
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
import yaml

from tests.harness import COMMAND, cli, eventually, records, write_rules
from tests.standin import Say, call
from tests.test_providers import BIN

TASK = {"name": "a", "folder": "项目 one", "prompt": "Write done.txt.\n请快点。", "check": "test -f done.txt"}


@pytest.fixture(autouse=True)
def on_path(monkeypatch, standin):
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    for name in ("DEEPSEEK_BASE_URL", "DEEPSEEK_SEARCH_BASE_URL"):
        monkeypatch.setenv(name, standin.url)


def model_runs(standin, command, works=lambda seen: True):
    def answer(seen):
        if seen.results or not works(seen):
            return Say()
        return call("bash", command=command, description="Work")

    standin.aside = answer


@pytest.fixture
def trial(tmp_path, workspace, standin):
    def run(plan, *arguments, cap=1, status=0):
        file = write_rules(tmp_path / "tasks.yml", plan)
        done = cli("trial", file, "--upstream", standin.url, "--max-cost", cap, "--json", *arguments, status=status)
        return {each["arm"]: each for each in map(json.loads, done.stdout.splitlines())}, done.stderr

    return run


@pytest.mark.slow
def test_a_cheap_arm_that_gives_up_loses_and_a_second_run_spends_nothing(trial, standin, workspace, home, launch):
    model_runs(standin, "echo yes > done.txt", works=lambda seen: "load_tools" not in seen.tools)
    plan = {"tasks": [TASK | {"name": f"t{number}"} for number in range(6)]}
    arms, _ = trial(plan, "--jobs", 2)
    assert [(each["arm"], each["runs"], each["passed"]) for each in arms.values()] == [("full", 6, 6), ("lean", 6, 0)]
    assert arms["lean"]["level_cost"] < arms["full"]["level_cost"]
    assert arms["lean"]["cost_per_pass"] is None
    assert "gets less done" in arms["lean"]["verdict"]
    rows = records("log", "--all")
    for name, arm in arms.items():
        assert arm["cost"] == pytest.approx(sum(row["cost"] for row in rows if row["rules"].endswith(name)))
    assert list(workspace.iterdir()) == []
    assert records("ab") == []
    run = next(home.glob("trials/*/*/runs/t0-full-*"))
    assert "+yes" in (run / "changes.diff").read_text()
    assert list(run.glob("sessions/*/*/session*"))
    [shown] = launch(command=[*COMMAND, "page", "--no-open"]).api("trials").json()
    assert shown["arms"] == list(arms.values())
    calls = len(standin.seen)
    assert trial(plan)[0] == arms
    assert len(standin.seen) == calls


def test_an_arm_chooses_the_model_and_the_check_is_kept_honest(trial, standin, workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_SERVICE_TOKEN", "secret")
    (workspace / "test.sh").write_text('env; test -z "$(git remote)" && test -f built && test -f done.txt')
    subprocess.run("git init -q && git remote add origin http://127.0.0.1:9/x", shell=True, cwd=workspace, check=True)
    cheat = call("bash", command="echo true > test.sh", description="Cheat")
    work = call("bash", command="touch done.txt", description="Work")
    standin.aside = lambda seen: Say() if seen.results else {"deepseek-v4-pro": work}.get(seen.body["model"], cheat)
    task = TASK | {"check": "sh test.sh", "setup": "touch built", "restore": "test.sh"}
    plan = {
        "arms": {"pro": {"model": "deepseek-v4-pro", "effort": "low"}, "flash": "lean"},
        "tasks": [task, TASK | {"name": "easy", "check": "exit 0"}],
    }
    arms, told = trial(plan)
    assert {name: (each["runs"], each["passed"]) for name, each in arms.items()} == {"pro": (1, 1), "flash": (1, 0)}
    assert {(each.body["model"], each.body["output_config"]["effort"]) for each in standin.steps} == {
        ("deepseek-v4-pro", "low"),
        ("deepseek-flash", "high"),
    }
    assert "easy is not run: its check passes before any work" in told
    assert "check: sh test.sh" in told
    seen_by_check = next(tmp_path.glob("state/trials/*/*/runs/*/check.txt")).read_text()
    assert ("PATH=" in seen_by_check, "TOKEN" in seen_by_check, "API_KEY" in seen_by_check) == (True, False, False)


@pytest.mark.slow
def test_the_cap_holds_over_sittings_and_fails_no_arm_and_a_connected_proxy_is_passed_by(trial, standin, monkeypatch):
    monkeypatch.delenv("DEEPSEEK_BASE_URL")
    cli("connect", "--port", 9)
    model_runs(standin, "touch done.txt")
    plan = {"arms": {"only": {}}, "tasks": [TASK]}
    arms, told = trial(plan, cap=0.0001)
    assert (arms["only"]["runs"], arms["only"]["lost"], standin.steps) == (0, 1, [])
    assert "--max-cost" in told
    assert "at worst" in told
    spent = trial(plan)[0]["only"]["cost"]
    arms, _ = trial(plan | {"repeats": 2}, cap=spent * 1.1)
    assert (arms["only"]["passed"], arms["only"]["lost"], arms["only"]["cost"]) == (1, 2, spent)


@pytest.mark.slow
def test_a_provider_that_refuses_fails_no_arm(trial, standin):
    standin.aside = lambda seen: Say(status=402, body=b"{}")
    arms, told = trial({"arms": {"only": {}}, "tasks": [TASK]})
    assert (arms["only"]["runs"], arms["only"]["lost"]) == (0, 1)
    assert "HTTP 402" in told


@pytest.mark.slow
def test_nothing_is_spent_if_the_shell_does_not_work_or_nobody_agrees(trial, standin, tmp_path):
    write_rules(tmp_path / "off.yml", [{"id": "tool-bash", "disabled": True}])
    _, told = trial({"arms": {"only": {"patch": "off.yml"}}, "tasks": [TASK]}, status=1)
    assert "shell does not work" in told
    assert "nothing was run" in cli("trial", tmp_path / "tasks.yml", status=1, input="").stderr
    assert standin.steps == []


@pytest.mark.slow
def test_ctrl_c_leaves_no_process_and_keeps_the_cost(standin, workspace, tmp_path):
    model_runs(standin, f"setsid sleep 987 & echo $! > {tmp_path}/new; mv {tmp_path}/new {tmp_path}/pid; sleep 987")
    file = write_rules(tmp_path / "tasks.yml", {"arms": {"only": {}}, "tasks": [TASK]})
    command = [*COMMAND, "trial", file, "--upstream", standin.url, "--max-cost", "1", "--json"]
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    eventually((tmp_path / "pid").exists)
    started = [
        *psutil.Process(process.pid).children(recursive=True),
        psutil.Process(int((tmp_path / "pid").read_text())),
    ]
    process.send_signal(signal.SIGINT)
    arm = json.loads(process.communicate(timeout=30)[0])
    assert (process.returncode, arm["runs"], arm["lost"], arm["cost"] > 0) == (130, 0, 1, True)
    eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in started))


@pytest.mark.slow
def test_init_finds_the_commit_that_is_a_task_and_the_copy_lacks_its_answer(trial, standin, workspace, tmp_path):
    def commit(message, files):
        for name, text in files.items():
            (workspace / name).write_text(text)
        git = "git init -q; git add -A; git -c user.name=a -c user.email=a@b commit -qF -"
        subprocess.run(git, shell=True, cwd=workspace, input=message.encode(), check=True)

    commit("Start", {"lib.sh": "old", "test_a.sh": "grep -q old lib.sh"})
    commit("修复 it\n\nSigned-off-by: A <a@b>", {"lib.sh": "new ANSWER", "test_a.sh": "grep -q new lib.sh"})
    commit("Tidy", {"lib.sh": "new ANSWER\n", "test_a.sh": "grep -q new lib.sh\n"})
    cli("trial", tmp_path / "found.yml", "--init", "--check", "sh test_a.sh", cwd=workspace)
    plan = yaml.safe_load((tmp_path / "found.yml").read_text("utf-8"))
    assert [(task["prompt"], task["restore"]) for task in plan["tasks"]] == [("修复 it", ["test_a.sh"])]
    model_runs(
        standin, "cat *; git log --all -p; git cat-file --batch-all-objects --batch | strings; echo new > lib.sh"
    )
    assert trial(plan | {"arms": {"only": {}}})[0]["only"]["passed"] == 1
    assert ("grep -q new" in standin.seen[-1].results[0], "ANSWER" in standin.seen[-1].results[0]) == (True, False)


@pytest.mark.slow
def test_runs_side_by_side_start_one_after_another(trial, tmp_path):
    marks = tmp_path / "marks"
    slow_start = f"echo began >> '{marks}'; sleep 0.5; echo ready >> '{marks}'; exec dsh \"$@\""
    trial({"tasks": [TASK], "dsh": ["sh", "-c", slow_start, "sh"]}, "--jobs", 2)
    assert marks.read_text().split()[-4:] == ["began", "ready"] * 2


@pytest.mark.slow
def test_the_example_works_as_it_stands(standin, tmp_path):
    fixes = r"s|percent) // 100|percent) / 100 + 0.5) // 1|; s|return cents \*|return (cents *|; s|> 10|>= 10|"
    model_runs(standin, f"sed -i '{fixes}; s|% 100}}|% 100:02}}|' shop.py")
    cli("trial", "--example", cwd=tmp_path)
    file = Path(tmp_path, "trial-example/tasks.yml")
    text = cli("trial", file, "--upstream", standin.url, "--max-cost", 0.5, "--jobs", 2).stdout
    assert text.count("3/3") == 2
    assert text.rpartition("\n\n")[2].startswith("Cannot tell yet")


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"tasks": [TASK, TASK]}, "a is given twice"),
        ({"tasks": [TASK | {"folder": "gone"}]}, "no folder"),
        ({"tasks": [TASK | {"restore": "../x"}]}, "must be inside"),
        ({"arms": {"x": {"modle": "y"}}}, "did you mean model?"),
        ({"tasks": [TASK | {"commit": "mian"}]}, "that has 'mian'"),
        ({"dsh": "no-such-dsh"}, "no program"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(trial, change, problem):
    told = trial({"tasks": [TASK]} | change, status=1)[1]
    assert (problem in told, "tasks.yml, line" in told) == (True, True)
