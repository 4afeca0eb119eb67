"""A small copy of what the limits need, beside the ledger, for when that is lost or cannot be read."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from dsh_budget.config.limits import Overrides
from dsh_budget.paths import write_private
from dsh_budget.store.days import Day
from dsh_budget.store.posting import Charge

_MAX_TALLIES = 3000  # the most recently used: several hundred sessions


class Copy(Struct):
    overrides: Overrides | None = None  # None if never seen
    day: Day | None = None
    tallies: Charge = {}


class Standby:
    def __init__(self, home: Path) -> None:
        self._file = home / "standby.json"
        self._seen = Copy()
        self._changed = False

    def note_overrides(self, overrides: Overrides) -> None:
        self._changed |= overrides != self._seen.overrides
        self._seen.overrides = overrides

    def note_day(self, day: Day) -> None:
        self._changed |= day != self._seen.day
        self._seen.day = day

    def note_tallies(self, tallies: Charge) -> None:
        self._changed |= any(amount > self._seen.tallies.get(name, 0) for name, amount in tallies.items())
        _raise_to(self._seen.tallies, tallies)

    def copy(self) -> Copy:
        """What this process has seen, over what any process has saved."""
        merged = Copy()
        with suppress(OSError, msgspec.DecodeError):
            merged = msgspec.json.decode(self._file.read_bytes(), type=Copy)
        if self._seen.overrides is not None:
            merged.overrides = self._seen.overrides
        merged.day = max(filter(None, (merged.day, self._seen.day)), key=lambda day: day.end, default=None)
        _raise_to(merged.tallies, self._seen.tallies)
        return merged

    def save(self) -> None:
        with suppress(OSError):
            if self._changed or not self._file.exists():
                write_private(self._file, msgspec.json.encode(self.copy()))
                self._changed = False


def _raise_to(tallies: Charge, newer: Charge) -> None:
    """A tally only grows, so of two readings the larger is the later."""
    for name, amount in newer.items():
        if amount:
            tallies[name] = max(tallies.pop(name, 0), amount)
    while len(tallies) > _MAX_TALLIES:
        del tallies[next(iter(tallies))]
