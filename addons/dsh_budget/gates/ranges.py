"""G3 on line ranges: long runs of lines that stand whole in an earlier result become pointers to them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from dsh_budget.agents.actions import Listing, Role
from dsh_budget.config.schema import Gates
from dsh_budget.gates.decision import Decision
from dsh_budget.gates.dedup import is_covered
from dsh_budget.gates.gate import Context, Gate
from dsh_budget.gates.pointers import brief, name_earlier, worth_it
from dsh_budget.gates.view import Entry, View
from dsh_budget.markers import OURS
from dsh_budget.phrases import Reason

_MIN_LINES = 5
_MIN_CHARS = 240
_SEED_LINES = 3
# Bounds on the search, so that its time does not grow with the session.
_MAX_LOOK_BACK = 200
_MAX_SOURCES = 40
_MAX_SOURCE_CHARS = 250_000
_MAX_STARTS = 4


@dataclass(frozen=True)
class _Text:
    entry: Entry
    shown: list[str]
    plain: list[str | None]  # without a read's line numbers, which an edit shifts; None where a pointer stands
    first: int  # the number of the first line
    listing: Listing | None

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.shown)

    def numbers(self, start: int, length: int) -> tuple[int, int]:
        return self.first + start, self.first + start + length - 1


@dataclass(frozen=True, slots=True)
class _Run:
    start: int
    source: _Text
    source_start: int
    length: int


class Ranges(Gate):
    name = "ranges"

    def __init__(self) -> None:
        self._samples: WeakKeyDictionary[Entry, tuple[int, ...]] = WeakKeyDictionary()

    def is_on(self, settings: Gates) -> bool:
        return settings.dedup.enabled and settings.dedup.ranges

    def on_block(self, entry: Entry, context: Context) -> Decision | None:
        if entry.block.kind != "result" or len(entry.block.text) < 2 * _MIN_CHARS:
            return None
        if entry.is_read and not (entry.files and is_covered(entry, context)):
            return None
        text = _text(entry)
        lines = set(map(hash, text.plain))
        sources = [each for each in _sources(entry, context.view) if not lines.isdisjoint(self._sample(each))]
        runs = _runs(text, list(map(_text, sources)))
        if not runs:
            return None
        shortened = _shortened(text, runs, context.view)
        if not worth_it(entry, shortened):
            return Decision(self.name, Reason.LITTLE_REPEATED())
        return Decision(
            self.name,
            Reason.LINES_REPEATED(count=sum(run.length for run in runs), total=len(text.shown)),
            shortened,
            needs=tuple(dict.fromkeys(run.source.entry.key for run in runs)),
            hides=tuple(text.numbers(run.start, run.length) for run in runs),
        )

    def _sample(self, entry: Entry) -> tuple[int, ...]:
        """Hashes of enough lines that every run holds one. With them, most earlier results need not be read again."""
        if entry not in self._samples:
            self._samples[entry] = tuple({hash(line) for line in _text(entry).plain[::_MIN_LINES]})
        return self._samples[entry]


def _text(entry: Entry) -> _Text:
    if entry.path and (listing := entry.agent.listing(entry.block.text)):
        text = _Text(entry, listing.lines, list(listing.texts), listing.first, listing)
    else:
        lines = entry.block.text.split("\n")
        text = _Text(entry, lines, list(lines), 1, None)
    for start, end in entry.decision.hides:
        text.plain[start - text.first : end - text.first + 1] = [None] * (end - start + 1)
    return text


def _sources(entry: Entry, view: View) -> Iterator[Entry]:
    """Earlier reads of the same files, or results of the same tool; newest first."""
    earlier = list(view.about(entry.subject)[-_MAX_LOOK_BACK:])
    if entry.is_read:
        earlier = [each for each in view.showing(min(entry.files))[-_MAX_LOOK_BACK:] if each.files >= entry.files]
    elif entry.role in (Role.UNKNOWN, Role.SERVER):  # it may be a first read of another file
        earlier = [each for each in earlier if each.action.essence == entry.action.essence]
    room = _MAX_SOURCE_CHARS
    usable = [each for each in reversed(earlier) if len(each.sent.text) >= _MIN_CHARS and each.citable]
    for each in usable[:_MAX_SOURCES]:
        if len(each.block.text) <= room:
            room -= len(each.block.text)
            yield each


def _runs(text: _Text, sources: list[_Text]) -> list[_Run]:
    starts = _starts(text, sources)
    runs = []
    at = 0
    while starts and at < len(text.plain):
        places = starts.get(tuple(text.plain[at : at + _SEED_LINES]), [])
        matches = [_Run(at, source, start, _match_length(text, at, source, start)) for source, start in places]
        best = max(matches, key=lambda run: run.length, default=None)
        if best is None or best.length < _MIN_LINES:
            at += 1
            continue
        run = _between_anchors(best)
        if run.length > 0 and sum(map(len, text.shown[run.start : run.start + run.length])) >= _MIN_CHARS:
            runs.append(run)
        at += best.length
    return runs


def _between_anchors(match: _Run) -> _Run:
    """The first and last lines stay, as anchors; so does an exit status, which is always a last line.

    A source without line numbers is entered by the first anchor, so that has to be a line which it holds only once.
    """
    skipped = 1
    if not match.source.listing:
        lines = match.source.shown[match.source_start : match.source_start + match.length]
        unique = (at for at, line in enumerate(lines, 1) if match.source.counts[line] == 1)
        skipped = next(unique, match.length)
    return _Run(match.start + skipped, match.source, match.source_start + skipped, match.length - skipped - 1)


def _starts(text: _Text, sources: list[_Text]) -> dict[tuple[str | None, ...], list[tuple[_Text, int]]]:
    """The places where a run may start, by their first lines."""
    wanted = set(text.plain)
    starts: dict[tuple[str | None, ...], list[tuple[_Text, int]]] = {}
    for source in sources:
        if wanted.isdisjoint(source.plain):
            continue
        for at in [at for at, line in enumerate(source.plain) if line in wanted]:
            places = starts.setdefault(tuple(source.plain[at : at + _SEED_LINES]), [])
            if len(places) < _MAX_STARTS:
                places.append((source, at))
    return starts


def _match_length(text: _Text, at: int, source: _Text, start: int) -> int:
    limit = min(len(text.plain) - at, len(source.plain) - start)
    length = 0
    while length < limit and text.plain[at + length] == source.plain[start + length]:
        length += 1
    return length


def _shortened(text: _Text, runs: list[_Run], view: View) -> str:
    lines = []
    position = 0
    for run in runs:
        lines += text.shown[position : run.start]
        lines.append(_pointer(text, run, view))
        position = run.start + run.length
    lines += text.shown[position:]
    if text.listing and text.listing.header:
        lines.insert(0, text.listing.header)
    if text.listing and text.listing.footer:
        lines.append(text.listing.footer)
    return "\n".join(lines)


def _pointer(text: _Text, run: _Run, view: View) -> str:
    source = run.source.entry
    if not run.source.listing:
        return f"{OURS} {run.length} lines, as between these two in {name_earlier(source, view)}]"
    there = "lines {}-{}".format(*run.source.numbers(run.source_start, run.length))
    if not text.listing:
        return f"{OURS} {run.length} lines are the same as {there} in {name_earlier(source, view, brief(source, 60))}]"
    here = "lines {}-{}".format(*text.numbers(run.start, run.length))
    return f"{OURS} {here} are the same as {there} in {name_earlier(source, view, 'this file')}]"
