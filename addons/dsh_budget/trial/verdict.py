"""A trial's figures and its conclusion, as people read them."""

from msgspec.structs import replace

from dsh_budget import formatting as show
from dsh_budget.phrases import Conclusion, Phrase
from dsh_budget.reports.layout import Money, paragraph, sections, table
from dsh_budget.reports.trials import ArmRecord, Difference
from dsh_budget.trial.comparing import MIN_TASKS, TOLERABLE_LOSS

_LEAST_COST_CHANGE = 0.01
_LABELS = {"pass_rate": "pass rate", "level_cost": "cost", "fetchbacks": "fetch-backs"}
_NOTE = (
    "Cost is at today's peak price and from a cold cache, so that neither the hour nor the order favours an arm. "
    "Billed includes lost runs."
)


def judged(arms: list[ArmRecord]) -> list[ArmRecord]:
    """The first is the baseline."""
    return [arms[0], *(replace(arm, verdict=conclusion(arm, arms[0])) for arm in arms[1:])]


def conclusion(arm: ArmRecord, baseline: ArmRecord) -> Phrase:
    passes = arm.differences.get("pass_rate")
    names = {"arm": arm.arm, "baseline": baseline.arm}
    score = Conclusion.SCORE(passed=arm.passed, runs=arm.runs, their_passed=baseline.passed, their_runs=baseline.runs)
    more = Conclusion.MORE_RUNS(runs=arm.more_runs)
    if passes is None:
        return Conclusion.NO_PAIR(**names)
    if passes.interval is None:
        return Conclusion.FEW_TASKS(**names, tasks=MIN_TASKS, score=score, more=more)
    if not (arm.passed or baseline.passed):
        return Conclusion.NONE_PASSED(**names)
    low, high = passes.interval
    cost = _cost_in_words(arm.differences.get("level_cost"))
    loss = -low * 100
    if high < 0:
        return Conclusion.DOES_LESS(**names, score=score)
    if low > 0:
        return Conclusion.DOES_MORE(**names, score=score, cost=cost)
    if low >= -TOLERABLE_LOSS:
        return Conclusion.LOSS_RULED_OUT(**names, cost=cost, loss=loss)
    if passes.difference < -TOLERABLE_LOSS:  # giving up is cheap, so the cost would mislead
        return Conclusion.LOOKS_WORSE(**names, score=score, loss=loss, more=more)
    return Conclusion.UNDECIDED(**names, score=score, cost=cost, loss=loss, more=more)


def verdict_text(arms: list[ArmRecord]) -> str:
    totals = table("<arm|passed|lost|cost/pass|cost|billed|steps|output|fetch-backs", map(_totals_line, arms))
    notes = _NOTE
    if estimated := sum(each.estimated_cost for each in arms):
        notes += f" About {show.money(estimated, arms[0].currency)} more was not reported."
    endings = "\n".join(paragraph(str(each.verdict)) for each in arms if each.verdict)
    return sections(totals, paragraph(notes), *map(_differences_text, arms[1:]), endings)


def _cost_in_words(cost: Difference | None) -> Phrase:
    if cost and cost.interval and cost.baseline:
        change = cost.difference / cost.baseline
        if cost.interval[1] < 0 and change <= -_LEAST_COST_CHANGE:
            return Conclusion.COSTS_LESS(share=-change)
        if cost.interval[0] > 0 and change >= _LEAST_COST_CHANGE:
            return Conclusion.COSTS_MORE(share=change)
    return Conclusion.COSTS_ALIKE()


def _totals_line(arm: ArmRecord) -> tuple[object, ...]:
    per_pass: object = "-"
    if arm.passed:
        per_pass = Money(arm.level_cost_per_pass, arm.currency)
    costs = (per_pass, Money(arm.level_cost, arm.currency), Money(arm.cost, arm.currency))
    return arm.arm, f"{arm.passed}/{arm.runs}", arm.lost, *costs, arm.steps, show.tokens(arm.output), arm.fetchbacks


def _differences_text(arm: ArmRecord) -> str:
    if not arm.differences:
        return ""
    lines = []
    for metric, each in arm.differences.items():
        change, *ends = _figures(metric, [each.difference, *(each.interval or ())], arm.currency)
        lines.append((_LABELS.get(metric, metric), change, " to ".join(ends)))
    title = f"{arm.arm} minus {arm.baseline}, for one run, paired over {show.counted(arm.paired_tasks, 'task')}:"
    return f"{paragraph(title)}\n{table('<|difference|<interval', lines)}"


def _figures(metric: str, values: list[float], currency: str) -> list[str]:
    if metric == "level_cost":
        return [show.money(each, currency, show.decimals_for(values)) for each in values]
    if metric == "pass_rate":
        return [f"{each:+z.0%}" for each in values]
    return [f"{each:+z,.1f}" for each in values]
