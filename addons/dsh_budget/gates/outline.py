"""A long read made without offset or limit keeps its head and an outline with line numbers."""

import re

from dsh_budget.config.schema import Gates
from dsh_budget.gates.decision import Decision
from dsh_budget.gates.gate import Context, Gate
from dsh_budget.gates.pointers import worth_it
from dsh_budget.gates.view import Entry
from dsh_budget.markers import OURS
from dsh_budget.phrases import Reason

_HEAD_CHARS = 2500
_OUTLINE_CHARS = 3500
_LINE_CHARS = 100
_MODIFIERS = r"(?:(?:export|default|public|private|protected|internal|static|async|abstract|final|pub(?:\(\w+\))?) +)*"
_LANDMARK = re.compile(
    r"\d+: (\s{0,8})(?:"
    rf"{_MODIFIERS}(?:def|class|function|func|fn|interface|struct|enum|trait|impl|type|module|namespace|record)\b"
    r"|(?!(?:if|for|while|switch|catch|else|return|try|do)\b)[\w<>\[\]*&:, ]{1,120}\(.{0,200}\)[^;=()]{0,120}\{\s*$"
    r"|export |\[[\w.-]+\]\s*$)"
)
_HEADING = re.compile(r"\d+: (#{1,6}) ")


class Outline(Gate):
    name = "outline"

    def is_on(self, settings: Gates) -> bool:
        return settings.outline.enabled

    def on_block(self, entry: Entry, context: Context) -> Decision | None:
        rules = context.settings.outline
        if not entry.path or len(entry.block.text) < rules.threshold_chars:
            return None
        if entry.action.windowed:
            return Decision(self.name, Reason.LINES_CHOSEN())
        listing = context.agent.listing(entry.block.text)
        if not (listing and context.can_read_files):
            return None
        head = listing.lines[: rules.keep_head_lines]
        while sum(map(len, head)) > _HEAD_CHARS:
            head.pop()
        first = listing.first + len(head)
        if first > listing.last:
            return None
        marks = _landmarks(listing.lines[len(head) :], entry.path)
        notice = (
            f"{OURS} lines {first}-{listing.last} are NOT shown{', only the outline below' * bool(marks)}. "
            f"Read the lines you need with offset and limit (offset={first} for all the rest) "
            "before you rely on or edit them.]"
        )
        text = "\n".join([listing.header, *head, notice, *marks, listing.footer])
        if not worth_it(entry, text):
            return None
        return Decision(self.name, Reason.LONG_READ(count=len(listing.lines)), text, hides=((first, listing.last),))


def _landmarks(lines: list[str], path: str) -> list[str]:
    """Definitions or headings: the outermost first, and spread over the whole file if not all of them fit."""
    pattern = _LANDMARK
    if path.lower().endswith((".md", ".mdx")):
        pattern = _HEADING
    found = [(len(match[1]), line.rstrip(" {")[:_LINE_CHARS]) for line in lines if (match := pattern.match(line))]
    for depth in sorted({depth for depth, _ in found}, reverse=True)[:-2]:
        if sum(len(line) for _, line in found) > _OUTLINE_CHARS:
            found = [each for each in found if each[0] < depth]
    marks = [line for _, line in found]
    return marks[:: sum(map(len, marks)) // _OUTLINE_CHARS + 1]
