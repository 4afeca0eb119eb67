"""Arms compared: on everyday sessions, and in trials."""

from contextlib import suppress
from pathlib import Path

from dsh_budget.reports import ab
from dsh_budget.reports.converting import in_latest_currency
from dsh_budget.reports.sessions import families
from dsh_budget.reports.trials import SUMMARY_FILE, TrialRecord
from dsh_budget.store.sqlite.codec import DAMAGED, decode
from dsh_budget.web.query import Query

_LATEST_TRIALS = 20


def split(query: Query) -> list[ab.Arm]:
    return ab.compare(families(in_latest_currency(query.store.ledger, query.rules)))


def trials(query: Query) -> list[TrialRecord]:
    """Newest first."""
    found = []
    for file in Path(query.store.place, "trials").glob(f"*/*/{SUMMARY_FILE}"):
        with suppress(OSError, *DAMAGED):
            found.append(decode(file.read_bytes(), TrialRecord))
    return sorted(found, key=lambda each: each.time, reverse=True)[:_LATEST_TRIALS]
