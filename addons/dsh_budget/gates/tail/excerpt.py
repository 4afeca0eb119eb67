"""What G2 keeps of a long result. It quotes and counts; it never says what the output means."""

import re
from dataclasses import dataclass

from dsh_budget.agents.agent import Agent
from dsh_budget.config.schema import Tail
from dsh_budget.gates import offloads
from dsh_budget.gates.tail.failures import explaining
from dsh_budget.gates.tail.shapes import shape_of
from dsh_budget.gates.tail.signals import signals_in, summary_in
from dsh_budget.markers import OURS

ESCAPES = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")

_LINE_CHARS = 240
_TITLES_CHARS = 150
_MAX_QUOTES = 400


@dataclass
class _Claim:
    """Lines that would like room, in the order they should get it."""

    wanted: list[str]
    granted: int = 0

    def grow(self, room: float, up_to: int | None = None) -> int:
        used = 0
        for line in self.wanted[self.granted : up_to]:
            if used + len(line) + 1 > room:
                break
            used += len(line) + 1
            self.granted += 1
        return used

    @property
    def lines(self) -> list[str]:
        return self.wanted[: self.granted]


def excerpt(text: str, files: tuple[str, ...], rules: Tail, agent: Agent) -> str | None:
    """Head, tail and what matters between them, numbered as in `files[0]`. None if a useful one does not fit."""
    lines = ESCAPES.sub("", offloads.content_of(files[0], text)).removesuffix("\n").split("\n")
    count = len(lines)
    where = _where(files, agent.spill_files(text), agent)
    room = min(rules.max_chars - 1, int(len(text) * 0.85)) - len(_notice(count, count, count, where)) - _TITLES_CHARS
    # The client may put a notice of its own after the exit status.
    status = max((back for back, line in enumerate(lines[:-6:-1], 1) if agent.is_exit_status(line)), default=0)
    # One line always stays in the middle, so that there is a range to name.
    tail_count = min(max(rules.keep_tail_lines, status), (count + 1) // 2, count - 1)
    tail = _Claim([_clip(line, len(line)) for line in reversed(lines[count - tail_count :])])
    head = _Claim([_clip(line) for line in lines[: min(rules.keep_head_lines, count - tail_count - 1)]])
    room -= tail.grow(room, max(status, 1))
    room -= head.grow(room, 1)
    if tail.granted < min(status, tail_count) or (head.wanted and not head.granted):
        return None
    room -= tail.grow(room / 6) + head.grow(room / 6)
    signals = signals_in(lines)
    telling = summary_in(lines, agent) + explaining(lines, signals)
    telling = [index for index in dict.fromkeys(telling) if head.granted <= index < count - tail.granted]
    columns = {each.index: each.column for each in signals if head.granted <= each.index < count - tail.granted}
    wanted = list(dict.fromkeys([*telling, *columns]))[:_MAX_QUOTES]
    quotes = _Claim([f"{index + 1}: {_clip(lines[index], columns.get(index, 0))}" for index in wanted])
    shape = _Claim(shape_of(text, agent))
    for_quotes = 0.9
    if shape.wanted:
        for_quotes = 0.4
    room -= quotes.grow(room * for_quotes, len(telling))
    for claim, share in ((shape, 0.8), (tail, 0.5), (head, 1), (tail, 1), (shape, 1), (quotes, 1)):
        room -= claim.grow(room * share)
    omitted = range(head.granted, count - tail.granted)
    first, last = _widened(lines[: omitted.start], lines[omitted.stop :], room)
    quoted = {index: line for index, line in sorted(zip(wanted, quotes.lines, strict=False)) if index in omitted}
    middle = shape.lines + _titled(quoted, [index for index in columns if index in omitted])
    if middle:
        middle.append("[end of the omitted range]")
    return "\n".join([*first, _notice(omitted.start + 1, omitted.stop, count, where), *middle, *last])


def _widened(head: list[str], tail: list[str], room: int) -> tuple[list[str], list[str]]:
    """Room that is left over goes to the lines that were cut: a tool's whole answer is often one line."""
    cut = sum(len(line) > _LINE_CHARS for line in head + tail)
    width = _LINE_CHARS + max(0, room) // max(1, cut)
    return [_clip(line, 0, width) for line in head], [_clip(line, len(line), width) for line in tail]


def _titled(quoted: dict[int, str], alarming: list[int]) -> list[str]:
    if not quoted:
        return []
    title = "Some of those lines:"
    if alarming:
        shown = sum(index in quoted for index in alarming)
        title = f"Some of those lines, with {shown} of the {len(alarming)} that look like errors or warnings:"
    return [title, *quoted.values()]


def _where(files: tuple[str, ...], spills: list[str], agent: Agent) -> list[str]:
    lines = ["The whole result is in", files[0]]
    if spills:
        lines = ["It had been cut already. For the whole text see, most complete first:", *spills]
        lines += ["The part that came, numbered as here, is in", files[0]]
    lines += [f"Its long lines are wrapped and NULs shown as ␀; the exact text is in {file}" for file in files[1:]]
    return [*lines, f"Use {agent.read_tool} with offset and limit, or grep, on that file for the rest.]"]


def _notice(first: int, last: int, count: int, where: list[str]) -> str:
    return f"{OURS} lines {first}-{last} of {count} omitted; … marks a cut line. " + "\n".join(where)


def _clip(line: str, around: int = 0, width: int = _LINE_CHARS) -> str:
    start = max(0, min(around - width // 3, len(line) - width))
    end = start + width
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
