"""The day that a daily limit counts. It is kept in the ledger, so that proxies in different time zones share it."""

from datetime import date, datetime, time, timedelta

from msgspec import Struct

_HOUR = 3600
_SHORTEST = 23 * _HOUR  # the day on which summer time starts
_LONGEST = 50 * _HOUR


class Day(Struct, frozen=True):
    name: date
    end: float

    def holds(self, moment: datetime) -> bool:
        return self.end - _LONGEST < moment.timestamp() < self.end


def day_tally(unit: str, day: date) -> str:
    return f"{unit} day {day}"


def month_tally(unit: str, day: date) -> str:
    return f"{unit} month {day:%Y-%m}"


def day_at(moment: datetime, last: Day | None) -> Day:
    """A day ends at the local midnight of whoever opens it, unless that would refill a limit early."""
    if last and last.holds(moment):
        return last
    today = moment.astimezone().date()
    midnight = datetime.combine(today + timedelta(days=1), time()).timestamp()
    if last is None or moment.timestamp() < last.end:  # the clock was set back by days
        return Day(today, midnight)
    name = max(today, last.name + timedelta(days=1))
    if midnight - last.end < _SHORTEST:
        return Day(name, last.end + 24 * _HOUR)
    return Day(name, midnight)
