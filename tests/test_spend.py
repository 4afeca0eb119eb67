"""`spend`: totals from the ledger and DSH's logs, and the levers."""

import json
import os
import re
import shutil
import subprocess
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
import yaml
from rich.cells import cell_len

from dsh_budget.errors import UserError
from dsh_budget.reports.compaction import savings_by_threshold
from dsh_budget.reports.period import Period
from tests.harness import cli, records, write_rules
from tests.logbook import Logbook
from tests.standin import Say
from tests.test_providers import HEADLESS, UNTITLED

PEAK = "2026-12-01T02:00"  # UTC; a Tuesday
OFF_PEAK = "2026-12-01T14:00"
MILLION = 1_000_000


def used(uncached=0, cached=0, output=0, reasoning=0):
    return {"inputTokens": uncached, "cacheReadTokens": cached, "outputTokens": output, "reasoningTokens": reasoning}


def log(name, *steps, at=PEAK, model="deepseek-flash", effort="high", title="", **header):
    """A step is its usage, or that and what changed before it."""
    book = Logbook(name=name, **header).say("Go.")
    config = {"model": model, "reasoningEffort": effort}
    for step in steps:
        usage, change = step if isinstance(step, tuple) else (step, {})
        config = config | change
        book.event("request/header", {"header": {"config": config}}).step()
        book.lines[-1]["data"]["usage"] = usage
    if title:
        book.event("session/title", {"title": title})
    for line in book.lines[1:]:
        line["time"] = datetime.fromisoformat(at).replace(tzinfo=UTC).timestamp() * 1000 + line["seq"]
    return book.save(Path(os.environ["DSH_HOME"], "sessions", "project", name, "session.jsonl"))


def spent(by, *arguments):
    return {each["key"]: each for each in records("spend", "--since", "all", "--by", by, *arguments)}


def levers(*arguments):
    return {each["lever"]: each for each in records("spend", "--since", "all", "--levers", *arguments)}


def test_each_call_has_the_price_of_its_day_and_days_are_local(monkeypatch):
    log("august", used(MILLION), at="2026-08-24T02:00")
    log("december", used(MILLION, MILLION, MILLION, 400_000), at="2026-12-01T02:00")
    monkeypatch.setenv("TZ", "America/New_York")
    days = spent("day")
    assert list(days) == ["2026-08-23", "2026-11-30"]
    assert days["2026-08-23"]["cost"] == pytest.approx(0.44)
    assert days["2026-11-30"]["cost_by"] == pytest.approx({"uncached": 0.3, "cached": 0.006, "output": 1.2})
    assert days["2026-11-30"]["reasoning_cost"] == pytest.approx(0.48)
    assert list(spent("month", "--until", "2026-08")) == ["2026-08"]


def test_every_grouping_has_the_same_total_and_a_subagent_counts_to_its_parent():
    log("parent", used(MILLION), model="deepseek-v4-pro")
    log("child", used(MILLION), parentSession="parent")
    log("other", used(MILLION), cwd="C:\\项目\\商店", at=OFF_PEAK)
    for by in ("day", "month", "project", "model", "provider", "session"):
        assert sum(each["cost"] for each in spent(by).values()) == pytest.approx(1.32 + 0.3 + 0.15)
    assert {key: each["steps"] for key, each in spent("session").items()} == {"parent": 2, "other": 1}


def test_an_unpriced_step_stands_beside_the_total():
    log("priced", used(MILLION))
    log("local", used(MILLION), model="my-own-model")
    (day,) = spent("day").values()
    assert (day["cost"], day["unpriced_steps"]) == (pytest.approx(0.3), 1)
    assert "1 step with no price (my-own-model)" in cli("spend", "--since", "all").stdout


def test_history_outlives_a_log_and_follows_one_that_grows():
    log("a", used(MILLION))
    assert spent("session")["a"]["steps"] == 1
    log("a", used(MILLION), used(MILLION))
    before = spent("session")
    log("a", used(MILLION))
    assert spent("session") == before
    shutil.rmtree(os.environ["DSH_HOME"])
    assert before["a"]["steps"] == 2
    assert spent("session") == before


def test_a_log_named_by_its_path_does_not_join_the_users_own_total(tmp_path):
    theirs = shutil.move(log("theirs", used(MILLION)), tmp_path / "theirs.jsonl")
    log("mine", used(MILLION))
    assert list(spent("session", theirs)) == ["theirs"]
    assert list(spent("session")) == ["mine"]


@pytest.mark.parametrize("version", [0, 1, 2, 3, 4, 9])
def test_every_format_is_read_and_a_newer_one_is_named(version, tmp_path):
    path = Logbook(version).say("Go.").step().event("from/the-future", {}).step().save(tmp_path / "a.jsonl")
    done = cli("spend", path, "--since", "2026-01-01", "--until", "2027-12-31", "--json")
    assert json.loads(done.stdout)["usage"]["cache_read"] == 2000
    assert ("format 9" in done.stderr) == (version == 9)


def run_dsh(url, workspace, patch):
    addresses = {"DEEPSEEK_BASE_URL": url, "DEEPSEEK_SEARCH_BASE_URL": url}
    command = [*HEADLESS[:-1], "--patch", write_rules(workspace / "patch.yml", [UNTITLED, *patch]), "Go."]
    done = subprocess.run(command, cwd=workspace, env=os.environ | addresses, capture_output=True, timeout=30)
    assert done.returncode == 0, done.stderr.decode()


def test_real_dsh_through_the_proxy_and_round_it_counts_each_billed_call_once(serve, standin, workspace):
    config = {"provider": "deepseek-official", "model": "deepseek-flash", "reasoningEffort": "off"}
    for url in (serve().url, standin.url):
        standin.script.append(Say(""))  # billed, and retried
        run_dsh(url, workspace, [{"id": "agent-default-model", "config": config}])
    metered, unmetered = sorted(spent("session").values(), key=lambda each: each["estimated_cost"])
    assert (len(standin.seen), metered["steps"], unmetered["steps"], metered["estimated_cost"]) == (4, 1, 1, 0)
    assert metered["usage"]["input"] + metered["usage"]["cache_read"] == 2 * standin.seen[0].tokens
    assert unmetered["estimated_cost"] > unmetered["cost"] > 0


def test_an_attempt_with_usage_is_spending(tmp_path):
    stream = [{"type": "chunk", "chunk": {"type": "usage", "usage": used(1100)}}]
    book = Logbook().say("Go.").event("assistant/attempt", {"turn": 1, "step": 1, "stream": stream}).step()
    (day,) = spent("day", book.save(tmp_path / "a.jsonl")).values()
    assert (day["steps"], day["usage"]["input"]) == (1, 1200)


def test_the_settings_that_levers_print_work_in_the_real_dsh(standin, workspace):
    log("a", used(100, 0, MILLION, MILLION), model="deepseek-v4-pro", effort="max")
    found = levers()
    shutil.rmtree(os.environ["DSH_HOME"])
    for lever in (found["model"], found["effort"]):
        run_dsh(standin.url, workspace, yaml.safe_load(re.search("`(- .*)`", lever["how"])[1]))
    asked = [(each.body["model"], each.body["output_config"]["effort"]) for each in standin.seen]
    assert asked == [("deepseek-flash", "max"), ("deepseek-v4-pro", "high")]


def test_a_session_that_is_only_in_a_log_is_found_by_its_title():
    log("a", used(MILLION), title="修复 税率")
    log("b", used(MILLION), title="Write docs")
    found = cli("sessions", "税率").stdout
    assert ("修复" in found, "docs" in found) == (True, False)


def test_titles_are_for_people_and_stay_out_of_exports_and_the_ledger(serve, home):
    log("a", used(MILLION), title="修复 税率\x1b[2J", at=datetime.now(UTC).isoformat())
    assert "修复 税率?[2J" in cli("spend").stdout
    assert (
        "修复" not in cli("spend", "--by", "session", "--json").stdout + cli("spend", "--by", "session", "--csv").stdout
    )
    assert spent("session", "--titles")["a"]["title"].startswith("修复")
    proxy = serve()
    token = re.search(r"token=([\w-]+)", proxy.output)[1]
    assert "修复" in str(proxy.api(f"spend?token={token}").json())
    assert "修复" not in str(proxy.api("spend").json()) + str(proxy.api("spend?token=wrong").json())
    assert not any("修复".encode() in path.read_bytes() for path in home.glob("ledger.db*"))


def test_the_first_screen_fits_and_needs_no_manual():
    for number in range(9):
        log(f"s{number}", used(MILLION, 0, 9000), model="deepseek-v4-pro", title="长" * 150, cwd=f"/work/{number}")
    lines = cli("spend", "--since", "all").stdout.splitlines()
    assert len(lines) <= 28
    assert max(map(cell_len, lines)) <= 80
    assert not re.search(r"\bG\d", "\n".join(lines))


def test_the_exact_levers():
    log("a", used(MILLION), model="deepseek-v4-pro")
    log("b", used(MILLION), at=OFF_PEAK)
    found = levers()
    assert list(found) == ["model", "off_peak"]
    assert found["model"]["saving"] == pytest.approx(1.32 - 0.3)
    assert found["model"]["share"] == pytest.approx(1.02 / 1.47)
    assert (found["off_peak"]["saving"], found["off_peak"]["basis"]) == (pytest.approx(0.66), "exact")
    assert "deepseek-flash" in found["model"]["how"]


def test_levers_are_at_todays_prices_and_a_small_one_is_left_out():
    log("old", used(MILLION), model="deepseek-v4-pro", at="2026-08-10T14:00")
    log("tiny", used(1000))
    assert {name: each["saving"] for name, each in levers().items()} == {"model": pytest.approx(0.66 - 0.15)}


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"reasoningEffort": "low"}, "effort"), ({"model": "deepseek-v4-pro"}, "model"), ({}, "provider")],
)
def test_a_miss_is_advised_on_by_its_cause(change, cause):
    path = log("a", used(50_000), (used(50_100), change), at=OFF_PEAK)
    cache = levers()["cache"]
    assert list(cache["by_cause"]) == [cause]
    assert cause in cache["how"]
    assert cache in records("audit", path)[0]["levers"]


def test_effort_is_a_range_on_what_reasoning_cost_with_its_replay():
    log("a", used(100, 0, MILLION, MILLION), used(100, MILLION), effort="max", at=OFF_PEAK)
    effort = levers()["effort"]
    assert effort["basis"] == "estimate"
    assert effort["range"] == pytest.approx([0.603 * 0.375, 0.603 * 0.444])


def test_compaction_pays_on_a_long_session_and_says_no_to_a_short_one():
    def steps(count):
        return [used(1000, 10_000 + 1000 * number, 100) for number in range(count)]

    assert "compaction" not in levers(log("short", *steps(85), at=OFF_PEAK))
    assert "thresholdRatio" in levers(log("long", *steps(600), at=OFF_PEAK))["compaction"]["how"]
    assert savings_by_threshold([10_000, 70_000]) == {}


def test_yuan_and_a_plan_that_is_not_billed(tmp_path):
    log("a", used(MILLION))
    log("b", (used(MILLION), {"provider": "plan"}))
    rules = write_rules(tmp_path / "r.yml", {"currency": "CNY", "providers": {"plan": {"billed": False}}})
    (day,) = spent("day", "--rules", rules).values()
    assert (day["currency"], day["cost"], day["not_billed_cost"]) == ("CNY", pytest.approx(2), pytest.approx(2))


@pytest.mark.parametrize("since", ["7d", "７D", " 1 week", "7天", "2027/1/4", "2027年1月4日"])
def test_a_period_as_people_type_it(since):
    assert Period.asked(since, "", date(2027, 1, 10)) == Period(date(2027, 1, 4), date(2027, 1, 10))


@pytest.mark.parametrize("since", ["7", "2027-02-30", "01/04/2027", "2027-02-01"])
def test_a_period_that_cannot_be_meant_is_refused(since):
    with pytest.raises(UserError, match="--since"):
        Period.asked(since, "", date(2027, 1, 10))


def test_an_empty_period_says_where_the_calls_are():
    log("a", used(MILLION), at="2026-08-24T12:00")
    assert "--since all" in cli("spend", "--since", "1d").stderr
