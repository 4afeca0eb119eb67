"""The lines that explain a failure: what failed, where, what was expected and what came.

No runner is known by name. A failure's lines are those around an alarming one that do not look like the routine
lines which fill the rest of the output.
"""

import re
from collections import Counter
from collections.abc import Iterator

from dsh_budget.gates.tail.signals import Signal

_BEFORE = 8
_AFTER = 40
_MAX_FAILURES = 40
_EXPLAINED_FIRST = 3  # these get their whole explanation before the others get their first line
_ALIKE_EXPLAINED = 8
_FACTS_EACH = 10
_ROUTINE_IN_A_ROW = 2
_MIN_ROUTINE = 12

_SHAPE = re.compile(r"\s*(?:[^\w\s]+\s*)?\d*[^\w\n]*[^\W\d_]*")
_VALUES = re.compile(
    r"\b(?:expect\w*|receiv\w*|actual|got|want\w*|found|required|left|right|but was|reason|caused by)\b"
    r"|期望|预期|实际|^e\s|^\s*(?:[-+>] |[●×✕✖]|\d+\) |_{3,} \S|symbol:)"
)
_SOURCE_CONTEXT = re.compile(r"\s*\d+ \|")  # the lines around the one that a code frame marks
_PLACE = re.compile(r"""\.[a-z]{1,6}(?::\d|\(\d|", line \d|:line \d| line \d| on line \d)""")
_LIBRARY = re.compile(
    r"node_modules|node:|site-packages|[/\\]lib[/\\]python|<frozen|/rustc/|\.cargo/|/usr/(?:lib|include|local/go)|/gems/"
    r"|vendor/|\bat (?:java|jdk|sun|org\.(?:junit|apache|gradle|opentest4j)|junit|system|microsoft|xunit)[./]"
)


def explaining(lines: list[str], signals: list[Signal]) -> list[int]:
    """The indexes of the lines to quote, in the order in which they should get room."""
    telling = [each.index for each in signals if not (each.doubtful or each.repeated)]
    alike = [each.index for each in signals if each.repeated and not each.doubtful]
    routine = _routine_shapes(lines, signals)
    blocks = [_block(lines, index, routine) for index in (telling + alike)[:_MAX_FAILURES]]
    facts = [[index for index in block if _is_fact(lines[index])][:_FACTS_EACH] for block in blocks]
    first = zip(telling[:_EXPLAINED_FIRST], facts, strict=False)
    order = [each for index, its_facts in first for each in (index, *its_facts)]
    order += telling
    order += [index for each in facts[: len(telling)] for index in each]
    for index, its_facts in zip(alike[:_ALIKE_EXPLAINED], facts[len(telling) :], strict=False):
        order += [index, *its_facts]
    context = {lines[index]: index for block in blocks[::-1] for index in block[::-1]}  # each text once
    order += [index for block in blocks for index in block if context[lines[index]] == index]
    return list(dict.fromkeys(order + alike))


def _routine_shapes(lines: list[str], signals: list[Signal]) -> set[str]:
    alarming = {each.index for each in signals if not each.doubtful}
    shapes = Counter(_shape(line) for index, line in enumerate(lines) if line.strip() and index not in alarming)
    return {shape for shape, count in shapes.items() if count >= max(_MIN_ROUTINE, len(lines) // 25)}


def _shape(line: str) -> str:
    """A line's indentation, punctuation and first word."""
    match = _SHAPE.match(line[:80])
    if match is None:
        return ""
    return re.sub(r"[\d ]+", " ", match[0])


def _block(lines: list[str], index: int, routine: set[str]) -> list[int]:
    """Nearest first. Frames in libraries are left out."""
    after = _unusual(lines, range(index + 1, min(index + _AFTER, len(lines))), routine)
    before = _unusual(lines, range(index - 1, max(index - _BEFORE, -1), -1), routine)
    found = [each for each in (*after, *before) if not _LIBRARY.search(lines[each][:400].lower())]
    return sorted(found, key=lambda each: max(each - index, 2 * (index - each)))


def _unusual(lines: list[str], indexes: range, routine: set[str]) -> Iterator[int]:
    in_a_row = 0
    for index in indexes:
        line = lines[index]
        if not line.strip():
            continue
        # With many failures, their own lines are common too. Those are indented, or state values.
        is_detail = _VALUES.search(line[:400].lower()) or (line[0].isspace() and (_is_fact(line) or "|" in line[:12]))
        if is_detail or _shape(line) not in routine:
            in_a_row = 0
            yield index
            continue
        in_a_row += 1
        if in_a_row == _ROUTINE_IN_A_ROW:
            return


def _is_fact(line: str) -> bool:
    start = line[:400].lower()
    return bool(_VALUES.search(start) or _PLACE.search(start)) and not _SOURCE_CONTEXT.match(start)
