"""`ab`: arms compared on real usage. The unit is the root session, because its steps are not independent."""

from collections import defaultdict
from statistics import fmean

from msgspec import Struct

from dsh_budget import formatting as show
from dsh_budget.config.checking import suggest
from dsh_budget.config.rulebook import TRIAL_LABEL
from dsh_budget.errors import UserError
from dsh_budget.reports import intervals
from dsh_budget.reports.figures import figures
from dsh_budget.reports.layout import paragraph, sections, table
from dsh_budget.reports.sessions import Family
from dsh_budget.store.summary import Totals

MIN_SESSIONS = 5
TOO_FEW = "too few sessions"
_CONFIDENCE = 0.95

Interval = tuple[float, float]


class Metric(Struct):
    mean: float | None = None
    interval: Interval | None = None
    difference: float | None = None
    difference_interval: Interval | None = None
    verdict: str = TOO_FEW


class Paired(Struct):
    """What was received against what was sent, on the very same requests."""

    received_tokens: int
    sent_tokens: int
    net_saved_tokens: int
    saved_cost: float | None
    unverified_calls: int


class Arm(Struct):
    arm: str
    baseline: str
    sessions: int
    currency: str
    metrics: dict[str, Metric]
    paired: Paired


def compare(found: list[Family], chosen: list[str] | None = None) -> list[Arm]:
    """The baseline first: the first chosen, else the one that does least."""
    arms: defaultdict[str, list[Family]] = defaultdict(list)
    for family in found:
        if family.members[0].totals.steps and not family.members[0].rules.startswith(TRIAL_LABEL):
            arms[family.members[0].rules].append(family)
    for name in set(chosen or ()) - arms.keys():
        if not arms:
            raise UserError(f"no session ran under {name!r}")
        raise UserError(f"no session ran under {name!r}; {suggest(name, arms)}")
    names = chosen or sorted(
        arms, key=lambda name: (not name.endswith(":full"), ":" not in name, name != "observe", name)
    )
    if not names:
        return []
    currency = found[0].members[0].currency
    baseline = _samples(arms[names[0]], currency)
    # Many comparisons are made at once. Widening each keeps the chance of any false finding at 5%.
    joint = 1 - (1 - _CONFIDENCE) / (len(baseline) * max(1, len(names) - 1))
    records = []
    for name in names:
        if name == names[0]:
            metrics = {metric: _baseline_metric(values) for metric, values in baseline.items()}
        else:
            samples = _samples(arms[name], currency)
            metrics = {metric: _metric(values, baseline[metric], joint) for metric, values in samples.items()}
        records.append(Arm(name, names[0], len(arms[name]), currency, metrics, _paired(arms[name], currency)))
    return records


def _samples(arm: list[Family], currency: str) -> dict[str, list[float]]:
    samples: dict[str, list[float]] = {}
    for family in arm:
        for metric, value in _values(family, currency).items():
            samples.setdefault(metric, [])
            if value is not None:
                samples[metric].append(value)
    return samples


def _values(family: Family, currency: str) -> dict[str, float | None]:
    totals = family.totals
    root = family.members[0]
    steps = totals.steps
    turns = max(1, root.totals.turns)
    tokens = totals.usage.total or None
    cost = None
    if list(totals.cost) == [currency]:
        cost = totals.cost[currency]
    return {
        "first_step_prompt": root.first_prompt,
        "tokens_per_step": tokens and tokens / steps,
        "tokens_per_turn": tokens and tokens / turns,
        "cost_per_step": cost and cost / steps,
        "cost_per_turn": cost and cost / turns,
        "steps_per_turn": steps / turns,
        "cache_hit_rate": show.share(totals.usage.cache_read, totals.usage.prompt),
        "fetchbacks_per_step": totals.fetchbacks / steps,
        "errors_per_step": (totals.statuses.get("error", 0) + totals.statuses.get("aborted", 0)) / steps,
    }


def _baseline_metric(values: list[float]) -> Metric:
    metric = Metric()
    if values:
        metric.mean = fmean(values)
    if len(values) >= MIN_SESSIONS:
        metric.interval = intervals.mean_interval(values, _CONFIDENCE)
        metric.verdict = "baseline"
    return metric


def _metric(values: list[float], baseline: list[float], joint: float) -> Metric:
    metric = _baseline_metric(values)
    metric.verdict = TOO_FEW
    if values and baseline:
        metric.difference = fmean(values) - fmean(baseline)
    if min(len(values), len(baseline)) < MIN_SESSIONS:
        return metric
    low, high = intervals.difference_interval(values, baseline, joint)
    metric.difference_interval = (low, high)
    metric.verdict = "no clear difference"
    if high < 0:
        metric.verdict = "lower"
    elif low > 0:
        metric.verdict = "higher"
    return metric


def _paired(arm: list[Family], currency: str) -> Paired:
    totals = Totals()
    for family in arm:
        totals.add(family.totals)
    found = figures(totals, currency)
    return Paired(
        found.received_tokens, found.sent_tokens, found.net_saved_tokens, found.saved_cost, found.unverified_calls
    )


def ab_text(arms: list[Arm]) -> str:
    if not arms:
        return TOO_FEW
    notes = [
        f"Means are over root sessions, with 95% intervals. A verdict needs {MIN_SESSIONS} sessions in each arm and "
        "allows for the number of comparisons. Only arms split by one `ab` rule were assigned at random.",
        "This cannot see whether the work got done: an arm that gives up early looks cheap. `dsh-budget trial` can.",
    ]
    if len(arms) == 1:
        notes.append("There is only one arm, so too few sessions to compare.")
    return sections(*map(_arm_text, arms), *map(paragraph, notes))


def _arm_text(arm: Arm) -> str:
    lines = [
        (
            name.replace("_", " "),
            *_cells(name, each.mean, each.interval, arm.currency),
            *_cells(name, each.difference, each.difference_interval, arm.currency),
            each.verdict,
        )
        for name, each in arm.metrics.items()
    ]
    against = f"against {arm.baseline}"
    if arm.arm == arm.baseline:
        against = "the baseline"
    saving = show.money(arm.paired.saved_cost, arm.currency)
    if arm.paired.unverified_calls:
        saving += " (unverified)"
    title = f"{arm.arm}: {show.counted(arm.sessions, 'session')}, {against}"
    exact = (
        f"Paired, on the same requests: {arm.paired.received_tokens:,} tokens received, "
        f"{arm.paired.sent_tokens:,} sent; net saving {saving}."
    )
    return "\n".join([paragraph(title), table("<|mean|<|change|<|<verdict", lines), paragraph(exact)])


def _cells(metric: str, value: float | None, interval: Interval | None, currency: str) -> tuple[str, str]:
    if interval is None:
        return _figure(metric, value, currency), ""
    return _figure(metric, value, currency), "±" + _figure(metric, (interval[1] - interval[0]) / 2, currency)


def _figure(metric: str, value: float | None, currency: str) -> str:
    if value is None:
        return "-"
    if metric.startswith("cost"):
        return show.money(value, currency)
    if metric.endswith("rate"):
        return show.percent(value)
    if "token" in metric or "prompt" in metric:
        return show.tokens(value)
    return f"{value:.2f}"
