"""`ab`: arms compared on real usage. The unit is the root session, because its steps are not independent."""

from collections import defaultdict
from statistics import fmean

from dsh_budget import formatting as show
from dsh_budget.config.checking import suggest
from dsh_budget.core.summary import Totals
from dsh_budget.errors import UserError
from dsh_budget.reports import intervals
from dsh_budget.reports.layout import Record, paragraph, sections, table
from dsh_budget.reports.sessions import Family, figures

MIN_SESSIONS = 5
TOO_FEW = "too few sessions"
METRICS = (
    "first_step_prompt",
    "tokens_per_step",
    "tokens_per_turn",
    "cost_per_step",
    "cost_per_turn",
    "steps_per_turn",
    "cache_hit_rate",
    "fetchbacks_per_step",
    "errors_per_step",
)
_CONFIDENCE = 0.95


def compare(found: list[Family], chosen: list[str] | None = None) -> list[Record]:
    """One record an arm, the baseline first: the first chosen, else the one that does least."""
    arms: defaultdict[str, list[Family]] = defaultdict(list)
    for family in found:
        if family.members[0].totals.steps:
            arms[family.members[0].rules].append(family)
    for name in set(chosen or ()) - arms.keys():
        raise UserError(f"no session ran under {name!r}" + (f"; {suggest(name, arms)}" if arms else ""))
    names = chosen or sorted(
        arms, key=lambda name: (not name.endswith(":full"), ":" not in name, name != "observe", name)
    )
    if not names:
        return []
    currency = found[0].members[0].currency
    samples = {name: _samples(arms[name], currency) for name in names}
    # Many comparisons are made at once. Widening each keeps the chance of any false finding at 5%.
    joint = 1 - (1 - _CONFIDENCE) / (len(METRICS) * max(1, len(names) - 1))
    return [
        {
            "arm": name,
            "baseline": names[0],
            "sessions": len(arms[name]),
            "currency": currency,
            "metrics": {
                metric: _metric(values, samples[names[0]][metric] if name != names[0] else None, joint)
                for metric, values in samples[name].items()
            },
            "paired": _paired(arms[name], currency),
        }
        for name in names
    ]


def _samples(arm: list[Family], currency: str) -> dict[str, list[float]]:
    samples: dict[str, list[float]] = {metric: [] for metric in METRICS}
    for family in arm:
        totals, root = family.totals, family.members[0]
        steps, turns, usage = totals.steps, max(1, root.totals.turns), totals.usage
        tokens = usage.prompt + usage.output or None
        cost = totals.cost[currency] if list(totals.cost) == [currency] else None
        values = (
            root.first_prompt,
            tokens and tokens / steps,
            tokens and tokens / turns,
            cost and cost / steps,
            cost and cost / turns,
            steps / turns,
            show.share(usage.cache_read, usage.prompt),
            totals.fetchbacks / steps,
            (totals.statuses.get("error", 0) + totals.statuses.get("aborted", 0)) / steps,
        )
        for metric, value in zip(METRICS, values, strict=True):
            samples[metric] += [] if value is None else [value]
    return samples


def _metric(values: list[float], baseline: list[float] | None, joint: float) -> Record:
    enough = len(values) >= MIN_SESSIONS
    record: Record = {
        "mean": fmean(values) if values else None,
        "interval": intervals.mean_interval(values, _CONFIDENCE) if enough else None,
        "difference": fmean(values) - fmean(baseline) if values and baseline else None,
        "difference_interval": None,
        "verdict": "baseline" if enough and baseline is None else TOO_FEW,
    }
    if enough and baseline is not None and len(baseline) >= MIN_SESSIONS:
        low, high = record["difference_interval"] = intervals.difference_interval(values, baseline, joint)
        record["verdict"] = "lower" if high < 0 else "higher" if low > 0 else "no clear difference"
    return record


def _paired(arm: list[Family], currency: str) -> Record:
    totals = Totals()
    for family in arm:
        totals.add(family.totals)
    record = figures(totals, currency)
    return {
        key: record[key]
        for key in ("received_tokens", "sent_tokens", "net_saved_tokens", "saved_cost", "unverified_calls")
    }


def ab_text(records: list[Record]) -> str:
    notes = [
        "Means are over root sessions, with 95% intervals. A verdict needs "
        f"{MIN_SESSIONS} sessions in each arm and allows for the number of comparisons. "
        "Only arms split by one `ab` rule were assigned at random."
    ]
    if len(records) == 1:
        notes.append("There is only one arm, so too few sessions to compare.")
    return sections(*map(_arm_text, records), *map(paragraph, notes))


def _figure(metric: str, value: float | None, currency: str) -> str:
    if value is None:
        return "-"
    if metric.startswith("cost"):
        return show.money(value, currency)
    if metric.endswith("rate"):
        return show.percent(value)
    return show.tokens(value) if "token" in metric or "prompt" in metric else f"{value:.2f}"


def _arm_text(record: Record) -> str:
    currency, paired = record["currency"], record["paired"]

    def cells(metric: str, value: float | None, interval: tuple[float, float] | None) -> tuple[str, str]:
        reach = "±" + _figure(metric, (interval[1] - interval[0]) / 2, currency) if interval else ""
        return _figure(metric, value, currency), reach

    lines = [
        (
            metric.replace("_", " "),
            *cells(metric, each["mean"], each["interval"]),
            *cells(metric, each["difference"], each["difference_interval"]),
            each["verdict"],
        )
        for metric, each in record["metrics"].items()
    ]
    against = "the baseline" if record["arm"] == record["baseline"] else f"against {record['baseline']}"
    saving = show.money(paired["saved_cost"], currency) + (" (unverified)" if paired["unverified_calls"] else "")
    title = f"{record['arm']}: {show.counted(record['sessions'], 'session')}, {against}"
    exact = (
        f"Paired, on the same requests: {paired['received_tokens']:,} tokens received, "
        f"{paired['sent_tokens']:,} sent; net saving {saving}."
    )
    return "\n".join([paragraph(title), table("<|mean|<|change|<|<verdict", lines), paragraph(exact)])
