import random
from datetime import UTC, datetime

import pytest

from dsh_budget.config.loading import load_pack
from dsh_budget.reports import ab, intervals
from dsh_budget.reports.sessions import families
from dsh_budget.store.summary import Overview, Totals
from dsh_budget.wire.reply import Usage
from tests.harness import cli, logged, records
from tests.talk import Talk, output

NOW = datetime.now(UTC)


def trial(dice, factor):
    found = []
    for number in range(60):
        steps, size = dice.randint(5, 40), dice.lognormvariate(10, 0.4) * (factor if number % 2 else 1)
        usage = Usage(int(size * dice.uniform(1, 2)), int(size * steps), 0, 300 * steps)
        totals = Totals(
            steps, dice.randint(1, 4), {"error": dice.randint(0, 2)}, usage=usage, cost={"USD": usage.prompt * 1e-8}
        )
        found.append(
            Overview(
                f"s{number}",
                NOW,
                NOW,
                rules=("ab:full", "ab:lean")[number % 2],
                first_prompt=int(size / 4),
                totals=totals,
            )
        )
    return {name: metric.verdict for name, metric in ab.compare(families(found))[1].metrics.items()}


def test_a_planted_difference_is_found_and_an_a_a_run_rarely_shows_one():
    dice = random.Random(5)
    planted = trial(dice, 0.6)
    assert (planted["tokens_per_step"], planted["cost_per_step"], planted["steps_per_turn"]) == (
        "lower",
        "lower",
        "no clear difference",
    )
    assert sum(bool({"lower", "higher"} & set(trial(dice, 1).values())) for _ in range(200)) <= 10


@pytest.mark.parametrize(("count", "t"), [(5, 2.776), (11, 2.228), (121, 1.980)])
def test_intervals_match_the_t_table(count, t):
    values = [-1, 1] * (count // 2) + [0]
    assert intervals.mean_interval(values, 0.95)[1] == pytest.approx(t / count**0.5, rel=1e-3)


def test_the_pack_splits_by_a_stable_hash_differing_in_g1_alone(bench):
    bench, arms = bench("ab"), {}
    for number in range(30):
        talk = Talk(session=f"root-{number}")
        first, second = bench.send(talk), bench.send(talk.bash(output(900)))
        arm = arms[talk.session] = bench.row.rules.rpartition(":")[2]
        assert ("workflow" in first.tools) == (arm == "full")
        assert "dsh-budget" in second.results[0]
        assert bench.send(Talk().user(f'Your parent agent id is "{talk.session}".')).tools == first.tools
        if number == 3:
            assert "too few sessions" in cli("ab").stdout
    assert all(bench.rules.current().gates_for(name)[0].endswith(arm) for name, arm in arms.items())
    full, lean = records("ab")
    assert full["sessions"] + lean["sessions"] == 30
    assert lean["metrics"]["first_step_prompt"]["verdict"] == "lower"
    assert lean["metrics"]["steps_per_turn"]["verdict"] == "no clear difference"
    assert lean["paired"]["sent_tokens"] < lean["paired"]["received_tokens"]


def test_a_users_own_arms_replace_the_packs(bench):
    bench = bench({"extends": "ab", "ab": {"arms": {"plain": {"extends": "observe"}, "most": {"extends": "max"}}}})
    seen = {
        (len(bench.send(Talk(session=f"s{number}")).tools), bench.row.rules.rpartition(":")[2]) for number in range(12)
    }
    assert seen == {(9, "plain"), (7, "most")}


def test_ab_prices_earlier_sessions_again_after_a_change_of_currency_and_points_to_trial(bench):
    for currency, pack in (("USD", "observe"), ("CNY", "lean")):
        bench({"currency": currency}).send(Talk(), usage=(1000, 0, 0), book=load_pack(pack))
    arms = records("ab")
    costs = [arm["metrics"]["cost_per_step"]["mean"] for arm in arms]
    assert ([arm["currency"] for arm in arms], costs[0]) == (["CNY", "CNY"], pytest.approx(costs[1]))
    assert costs[0] > 0
    assert "dsh-budget trial" in cli("ab").stdout


@pytest.mark.parametrize(("name", "label"), [("full", "observe:full"), ("ab:full", "ab:full")])
def test_a_full_toolset_can_be_asked_for_by_name(serve, name, label):
    serve(name).send(Talk())
    assert [(row["rules"], row["hidden_tools"]) for row in logged(1)] == [(label, 0)]
