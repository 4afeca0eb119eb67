"""What a trial concludes, on seeded simulated results."""

import random

import pytest

from dsh_budget.config.loading import load_pack
from dsh_budget.trial.comparing import compare
from dsh_budget.trial.results import Result
from dsh_budget.trial.verdict import conclusion
from dsh_budget.wire.reply import Usage
from tests.talk import Talk

RULES = load_pack("observe").rules


def simulated(seed, tasks, repeats, arms="ab", quirk=0.0, loss=0.0, saving=0.0):
    """Tasks differ in difficulty and size. `quirk` is how far an arm happens to suit each one."""
    draw, results = random.Random(seed), []
    for task in range(tasks):
        ease, size = draw.betavariate(1, 0.7), draw.lognormvariate(10, 1)
        for arm in arms:
            changed, luck = arm != "a", draw.gauss(0, quirk)
            for repeat in range(repeats):
                outcome = "passed" if draw.random() < ease + luck - loss * changed else "failed"
                tokens = round(size * draw.lognormvariate(luck, 0.4) * (1 - saving * changed))
                results.append(
                    Result(str(task), arm, repeat, "", outcome, cold_usage={"deepseek-flash": Usage(tokens)})
                )
    baseline, *others = compare(list(arms), results, RULES, repeats)
    return [str(conclusion(each, baseline)) for each in others]


@pytest.mark.parametrize(
    ("tasks", "repeats", "arms", "quirk"), [(3, 1, "ab", 0), (10, 3, "ab", 0), (30, 1, "abc", 0), (4, 12, "ab", 0.4)]
)
def test_identical_arms_are_called_different_at_most_one_time_in_twenty(tasks, repeats, arms, quirk):
    verdicts = [" ".join(simulated(seed, tasks, repeats, arms, quirk)) for seed in range(400)]
    assert sum(" gets " in each or " costs " in each for each in verdicts) <= 20


def test_repeats_of_one_task_settle_nothing():
    assert simulated(1, 1, 100, loss=0.9)[0].startswith("Cannot tell yet")


def test_real_differences_are_found_and_a_loss_is_bounded():
    assert "gets less done" in simulated(1, 40, 3, loss=0.4, saving=0.5)[0]
    (cheaper,) = simulated(1, 150, 3, saving=0.3)
    assert ("% less a run" in cheaper, "is ruled out" in cheaper, "Cannot" in cheaper) == (True, True, False)


def test_a_cache_that_another_run_warmed_earns_nothing(bench):
    found = []
    for hit_rate in (0, 1):
        result = Result("t", "a", 1, "")
        (proxy := bench()).send(Talk(), usage=(5000 - 5000 * hit_rate, 5000 * hit_rate, 10))
        result.add([proxy.row])
        found.append(result)
    assert found[0].cold_usage == found[1].cold_usage
    assert found[0].cost["USD"] > found[1].cost["USD"]


def test_an_arm_that_always_fails_is_not_praised_and_needs_few_more_runs():
    (verdict,) = simulated(1, 4, 3, loss=2, saving=0.9)
    assert ("looks worse" in verdict, "costs" in verdict) == (True, False)
    assert int(verdict.partition("about ")[2].split()[0]) <= 60
