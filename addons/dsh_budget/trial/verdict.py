"""A trial's figures and its conclusion, as people read them."""

from dsh_budget import formatting as show
from dsh_budget.reports.layout import Money, paragraph, sections, table
from dsh_budget.trial.comparing import MIN_TASKS, TOLERABLE_LOSS, ArmRecord, Difference

_LEAST_COST_CHANGE = 0.01
_LABELS = {"pass_rate": "pass rate", "level_cost": "cost", "fetchbacks": "fetch-backs"}
_NOTE = (
    "Cost is at today's peak price and from a cold cache, so that neither the hour nor the order favours an arm. "
    "Billed includes lost runs."
)


def conclusion(arm: ArmRecord, baseline: ArmRecord) -> str:
    passes = arm.differences.get("pass_rate")
    score = f"{arm.passed} of {arm.runs} runs against {baseline.passed} of {baseline.runs}"
    more = f"about {arm.more_runs} more runs, on new tasks, would tell"
    if passes is None:
        return f"Cannot tell yet: no task has a finished run in both {arm.arm} and {baseline.arm}."
    if passes.interval is None:
        return f"Cannot tell yet from fewer than {MIN_TASKS} tasks: {arm.arm} passed {score}; {more}."
    if not (arm.passed or baseline.passed):
        return f"Cannot tell: neither {arm.arm} nor {baseline.arm} passed a run, so look at a run's check.txt."
    low, high = passes.interval
    cost = _cost_in_words(arm.differences.get("level_cost"))
    loss = f"{-low * 100:.0f} points in pass rate"
    if high < 0:
        return f"{arm.arm} gets less done than {baseline.arm}: it passed {score}, so keep {baseline.arm}."
    if low > 0:
        return f"{arm.arm} gets more done than {baseline.arm}: it passed {score}, and {cost}."
    if low >= -TOLERABLE_LOSS:
        return f"Against {baseline.arm}, {arm.arm} {cost}, and a loss of over {loss} is ruled out."
    if passes.difference < -TOLERABLE_LOSS:  # giving up is cheap, so the cost would mislead
        return f"Cannot tell yet, but {arm.arm} looks worse: it passed {score}, and may lose up to {loss}; {more}."
    return f"Cannot tell yet: {arm.arm} passed {score} and {cost}, but may lose up to {loss}; {more}."


def verdict_text(arms: list[ArmRecord]) -> str:
    totals = table("<arm|passed|lost|cost/pass|cost|billed|steps|output|fetch-backs", map(_totals_line, arms))
    notes = _NOTE
    if estimated := sum(each.estimated_cost for each in arms):
        notes += f" About {show.money(estimated, arms[0].currency)} more was not reported."
    endings = "\n".join(paragraph(each.verdict) for each in arms if each.verdict)
    return sections(totals, paragraph(notes), *map(_differences_text, arms[1:]), endings)


def _cost_in_words(cost: Difference | None) -> str:
    if cost and cost.interval and cost.baseline:
        change = cost.difference / cost.baseline
        if cost.interval[1] < 0 and change <= -_LEAST_COST_CHANGE:
            return f"costs {-change:.0%} less a run"
        if cost.interval[0] > 0 and change >= _LEAST_COST_CHANGE:
            return f"costs {change:.0%} more a run"
    return "shows no clear difference in cost"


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
