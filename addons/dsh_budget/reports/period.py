"""The days that a report covers. Days are local."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property

from dsh_budget.errors import UserError
from dsh_budget.phrases import Problem

_EARLIEST = date(2000, 1, 1)
_BACK = re.compile(r"(\d{1,4}) ?(d|days?|天|w|weeks?|周)")
_DAY = re.compile(r"(\d{4})[-/.年](\d\d?)(?:[-/.月](\d\d?)日?|月)?")


@dataclass(frozen=True)
class Period:
    first: date
    last: date

    @classmethod
    def asked(cls, since: str, until: str, today: date) -> "Period":
        """`7d` is seven days, ending with the last. Both ends are included."""
        last = today
        if until:
            last = _day("--until", until, today, is_end=True)
        first = _day("--since", since, last, is_end=False)
        if first > last:
            raise UserError(Problem.PERIOD_REVERSED(first=str(first), last=str(last)))
        return cls(first, last)

    @classmethod
    def whole(cls) -> "Period":
        return cls(_EARLIEST, date(2999, 1, 1))

    def holds(self, moment: float) -> bool:
        return self._edges[0] <= moment < self._edges[1]

    @cached_property
    def _edges(self) -> list[float]:
        return [datetime.combine(day, time()).timestamp() for day in (self.first, self.last + timedelta(days=1))]


def _day(option: str, typed: str, counting_from: date, is_end: bool) -> date:
    text = unicodedata.normalize("NFKC", typed).strip().lower()
    if text == "all" and not is_end:
        return _EARLIEST
    text = {"today": "1d", "yesterday": "2d"}.get(text, text)
    if back := _BACK.fullmatch(text):
        days = int(back[1]) * {"w": 7, "周": 7}.get(back[2][0], 1)
        return max(_EARLIEST, counting_from - timedelta(days=max(0, days - 1)))
    with suppress(ValueError):
        if (day := _DAY.fullmatch(text)) and _EARLIEST.year <= int(day[1]) < 2999:
            found = date(int(day[1]), int(day[2]), int(day[3] or 1))
            if is_end and not day[3]:
                return (found + timedelta(days=31)).replace(day=1) - timedelta(days=1)
            return found
    raise UserError(Problem.NO_PERIOD(option=option, typed=repr(typed)))
