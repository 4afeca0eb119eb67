"""What G2 keeps of a long result. It quotes and counts; it never says what the output means."""

from dataclasses import dataclass

from dsh_budget.agents.agent import Agent
from dsh_budget.config.schema import Tail
from dsh_budget.gates import offloads
from dsh_budget.gates.noise import ESCAPES
from dsh_budget.gates.tail.shapes import shape_of
from dsh_budget.gates.tail.signals import signals_in
from dsh_budget.markers import OURS

_LINE_CHARS = 240
_TITLES_CHARS = 110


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
    """Head, tail and the signals between them, numbered as in `files[0]`. None if there is no room for a useful one."""
    lines = ESCAPES.sub("", offloads.content_of(files[0], text)).removesuffix("\n").split("\n")
    count = len(lines)
    room = (
        min(rules.max_chars - 1, int(len(text) * 0.85))
        - len(_notice(count, count, count, files, agent))
        - _TITLES_CHARS
    )
    status = sum(map(agent.is_exit_status, lines[-2:]))
    # One line always stays in the middle, so that there is a range to name.
    tail_count = min(max(rules.keep_tail_lines, status), (count + 1) // 2, count - 1)
    tail = _Claim([_clip(line, len(line)) for line in reversed(lines[count - tail_count :])])
    head = _Claim([_clip(line) for line in lines[: min(rules.keep_head_lines, count - tail_count - 1)]])
    room -= tail.grow(room, max(status, 1))
    room -= head.grow(room, 1)
    if tail.granted < min(status, tail_count) or (head.wanted and not head.granted):
        return None
    room -= tail.grow(room / 6) + head.grow(room / 6)

    found = [each for each in signals_in(lines) if head.granted <= each.index < count - tail.granted]
    quotes = _Claim([f"{each.index + 1}: {_clip(lines[each.index], each.column)}" for each in found[: rules.max_chars]])
    shape = _Claim(shape_of(text, agent))
    telling = sum(not (each.doubtful or each.repeated) for each in found)
    for_quotes = 0.85
    if shape.wanted:
        for_quotes = 0.4
    room -= quotes.grow(room * for_quotes, telling)
    for claim, share in ((shape, 0.8), (tail, 0.5), (head, 1), (tail, 1), (shape, 1), (quotes, 1)):
        room -= claim.grow(room * share)

    omitted = range(head.granted, count - tail.granted)
    quoted = sorted(
        (each.index, line) for each, line in zip(found, quotes.lines, strict=False) if each.index in omitted
    )
    middle = shape.lines
    if quoted:
        total = sum(each.index in omitted for each in found)
        middle += [f"Lines there that look like errors or warnings ({len(quoted)} of {total}):", *dict(quoted).values()]
    if middle:
        middle.append("[end of the omitted range]")
    return "\n".join(
        [*head.lines, _notice(omitted.start + 1, omitted.stop, count, files, agent), *middle, *tail.lines[::-1]]
    )


def _notice(first: int, last: int, count: int, files: tuple[str, ...], agent: Agent) -> str:
    lines = [f"{OURS} lines {first}-{last} of {count} omitted; … marks a cut line. The whole result is in", files[0]]
    lines += [f"Its long lines are wrapped; the exact text is in {file}" for file in files[1:]]
    lines.append(f"Use {agent.read_tool} with offset and limit, or grep, on that file for the rest.]")
    return "\n".join(lines)


def _clip(line: str, around: int = 0) -> str:
    start = max(0, min(around - _LINE_CHARS // 3, len(line) - _LINE_CHARS))
    end = start + _LINE_CHARS
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
