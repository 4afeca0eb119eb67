"""Where two texts differ."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import zip_longest

from msgspec import Struct

from dsh_budget.wire.prompt import shared_length

Lines = tuple[int, int]  # the first, from 0, and the one after the last
Section = tuple[str, str]  # a name and its text

_MAX_PAIRS_OF_LINES = 10_000_000  # beyond it, all between the shared start and end is marked
_LEAD_CHARS = 200
_LEAD_LINES = 4
_SHOWN_CHARS = 600
_STARTED_WORD = re.compile(r"\w{0,30}\Z", re.ASCII)


class FirstDifference(Struct):
    section: str
    same: str  # the text that leads up to it
    before: str
    after: str


def differing_lines(received: str, sent: str) -> tuple[list[Lines], list[Lines]]:
    """The lines of the first that were cut, and those of the second that stand in their place."""
    old = received.removesuffix("\n").split("\n")
    new = sent.removesuffix("\n").split("\n")
    head = shared_length(old, new)
    tail = shared_length(old[head:][::-1], new[head:][::-1])
    old = old[head : len(old) - tail]
    new = new[head : len(new) - tail]
    spans = [(0, len(old), 0, len(new))]
    if len(old) * len(new) <= _MAX_PAIRS_OF_LINES:
        spans = [each[1:] for each in SequenceMatcher(None, old, new).get_opcodes() if each[0] != "equal"]
    cut = [(head + start, head + end) for start, end, _, _ in spans if start < end]
    added = [(head + start, head + end) for _, _, start, end in spans if start < end]
    return cut, added


def first_difference(before: list[Section], after: Iterable[Section]) -> FirstDifference | None:
    """None if the second only adds to the first."""
    for (name, old), (_, new) in zip_longest(before, after, fillvalue=("", "")):
        if name and old != new:
            same = old[: shared_length(old, new)]
            at = len(same) - len(_STARTED_WORD.findall(same[-_LEAD_CHARS:])[0])
            end = at + _SHOWN_CHARS
            return FirstDifference(name, _lead(old[:at]), old[at:end], new[at:end])
    return None


def _lead(text: str) -> str:
    """Short enough that the difference is in sight."""
    lead = "\n".join(text[-_LEAD_CHARS:].split("\n")[-_LEAD_LINES:])
    return "…" * (len(lead) < len(text)) + lead
