"""Arms against the baseline. The unit is the task, since repeats of one task are not independent."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import date
from itertools import cycle, islice
from statistics import NormalDist, fmean, variance

from dsh_budget.config.schema import Rules
from dsh_budget.counting.prices import at_peak, price_at, web_tool_fee
from dsh_budget.reports.intervals import mean_interval
from dsh_budget.reports.trials import ArmRecord, Difference
from dsh_budget.trial.results import Result

MIN_TASKS = 3
TOLERABLE_LOSS = 0.1  # of the pass rate

_FALSE_ALARMS = 0.05
_DECIDING_METRICS = 2  # passes and cost
_FLIP_RATE = 0.19  # of tasks, between two identical attempts, in published runs
# One task won and one lost are added, so that a few tasks that all agree do not pass for certainty.
_DOUBT = [1.0, -1.0]

Measure = Callable[[Result], float | None]


def compare(arms: list[str], results: list[Result], rules: Rules, repeats: int) -> list[ArmRecord]:
    """The first arm is the baseline."""
    level_cost = _level_pricing(rules)
    measures: dict[str, Measure] = {
        "pass_rate": lambda each: each.outcome == "passed",
        "level_cost": level_cost,
        "steps": lambda each: each.steps,
        "output": lambda each: each.output,
        "fetchbacks": lambda each: each.fetchbacks,
    }
    by_arm = {arm: [each for each in results if each.arm == arm] for arm in arms}
    records = [_totals(arm, by_arm[arm], arms[0], rules.currency, level_cost) for arm in arms]
    for record in records[1:]:
        confidence = 1 - _FALSE_ALARMS / _DECIDING_METRICS / (len(arms) - 1)
        pairs = {name: _pairs(by_arm[record.arm], by_arm[arms[0]], measure) for name, measure in measures.items()}
        record.paired_tasks = len(pairs["pass_rate"])
        record.differences = {name: _difference(name, each, confidence) for name, each in pairs.items() if each}
        record.more_runs = _more_tasks(pairs["pass_rate"], repeats, confidence) * repeats * len(arms)
    return records


def _level_pricing(rules: Rules) -> Measure:
    """Today's peak price, whenever the run was made."""
    level = at_peak(rules, date.today())
    now = time.time()

    def cost(result: Result) -> float | None:
        total = result.web_calls * web_tool_fee(level, level.currency)
        for model, usage in result.cold_usage.items():
            price = price_at(level, model, now, level.currency)
            if price is None:
                return None
            total += price.cost(usage)
        return total

    return cost


def _totals(arm: str, results: list[Result], baseline: str, currency: str, level_cost: Measure) -> ArmRecord:
    finished = [each for each in results if each.outcome != "lost"]
    passed = sum(each.outcome == "passed" for each in finished)
    levels = list(map(level_cost, finished))
    level = None
    if None not in levels:
        level = sum(filter(None, levels), 0.0)
    record = ArmRecord(
        arm=arm,
        runs=len(finished),
        passed=passed,
        lost=len(results) - len(finished),
        currency=currency,
        cost=sum(each.cost.get(currency, 0) for each in results),
        estimated_cost=sum(each.estimated_cost.get(currency, 0) for each in results),
        cost_per_pass=None,
        level_cost=level,
        level_cost_per_pass=None,
        steps=sum(each.steps for each in finished),
        output=sum(each.output for each in finished),
        fetchbacks=sum(each.fetchbacks for each in finished),
        baseline=baseline,
    )
    if passed and level is not None:
        record.cost_per_pass = sum(each.cost.get(currency, 0) for each in finished) / passed
        record.level_cost_per_pass = level / passed
    return record


def _pairs(own: list[Result], baseline: list[Result], measure: Measure) -> list[tuple[float, float]]:
    ours = _task_means(own, measure)
    theirs = _task_means(baseline, measure)
    return [(ours[task], theirs[task]) for task in ours if task in theirs]


def _task_means(results: list[Result], measure: Measure) -> dict[str, float]:
    values = defaultdict(list)
    for each in results:
        if each.outcome != "lost" and (value := measure(each)) is not None:
            values[each.task].append(value)
    return {task: fmean(each) for task, each in values.items()}


def _difference(metric: str, pairs: list[tuple[float, float]], confidence: float) -> Difference:
    gaps = [own - baseline for own, baseline in pairs]
    found = Difference(fmean(baseline for _, baseline in pairs), fmean(gaps), None)
    if len(gaps) < MIN_TASKS:
        return found
    found.interval = mean_interval(gaps, confidence)
    if metric == "pass_rate":
        low, high = mean_interval(gaps + _DOUBT, confidence)
        found.interval = (max(-1, low), min(1, high))
    return found


def _more_tasks(pairs: list[tuple[float, float]], repeats: int, confidence: float) -> int:
    """Until a gap like the one so far is clear or, if sooner, until equal arms would rule out the tolerable loss."""
    gaps = [own - baseline for own, baseline in pairs]
    spread = _FLIP_RATE / repeats
    if len(gaps) >= MIN_TASKS:
        spread = max(spread, variance(gaps))
    needed = math.ceil(spread * (NormalDist().inv_cdf((1 + confidence) / 2) / TOLERABLE_LOSS) ** 2)
    if sum(gaps):
        counts = range(max(MIN_TASKS, len(gaps) + 1), needed)
        needed = next((count for count in counts if _is_clear(list(islice(cycle(gaps), count)), confidence)), needed)
    return max(1, needed - len(gaps))


def _is_clear(gaps: list[float], confidence: float) -> bool:
    low, high = mean_interval(gaps + _DOUBT, confidence)
    return low > 0 or high < 0
