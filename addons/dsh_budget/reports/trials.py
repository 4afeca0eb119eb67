"""What a trial came to."""

from datetime import datetime

from msgspec import Struct

from dsh_budget.phrases import SILENCE, Phrase

SUMMARY_FILE = "summary.json"  # in the trial's folder


class Difference(Struct):
    """The mean over tasks of this arm less the baseline, for one run."""

    baseline: float
    difference: float
    interval: tuple[float, float] | None


class ArmRecord(Struct):
    arm: str
    runs: int  # finished; a lost run is not one
    passed: int
    lost: int
    currency: str
    cost: float  # as billed, lost runs included
    estimated_cost: float
    cost_per_pass: float | None  # of finished runs, as billed
    level_cost: float | None  # of finished runs, at one price and from a cold cache
    level_cost_per_pass: float | None
    steps: int
    output: int
    fetchbacks: int
    baseline: str
    paired_tasks: int = 0
    differences: dict[str, Difference] = {}
    more_runs: int = 0  # that should give an answer
    verdict: Phrase = SILENCE


class TrialRecord(Struct):
    trial: str
    file: str
    time: datetime  # of its last run
    planned_runs: int
    arms: list[ArmRecord]  # the baseline first
