"""How much a step's prompt grew, and from what."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from dsh_budget.store.row import Row


class Cause(Struct):
    part: str
    tokens: int  # negative if the part shrank
    tools: list[str] = []  # whose results, or whose arguments


class Growth(Struct):
    tokens: int
    causes: list[Cause]  # largest first; they sum to `tokens`


def last_step(newest_first: Iterable[Row]) -> Row | None:
    """That reached the model."""
    return next((row for row in newest_first if row.kind == "step" and row.billed), None)


def growth(row: Row, before: Row | None) -> Growth | None:
    """`before` is the last step that reached the model. Its reply is the new reasoning, answer and calls in `row`."""
    if row.kind != "step" or row.counting == "none" or (before and before.counting == "none"):
        return None
    changes = Counter(row.parts)
    called = []
    if before:
        changes.subtract(before.parts)
        called = list(dict.fromkeys(before.calls))
    causes = []
    for part, tokens in changes.items():
        if part == "tool_results" and tokens > 0:
            causes += _results(row, tokens)
        elif part == "tool_calls" and tokens > 0:
            causes.append(Cause(part, tokens, called))
        elif tokens:
            causes.append(Cause(part, tokens))
    return Growth(changes.total(), sorted(causes, key=lambda each: -abs(each.tokens)))


def _results(row: Row, tokens: int) -> list[Cause]:
    by_tool: Counter[str] = Counter()
    for note in row.blocks:
        if note.part == "tool_results" and not note.revised:
            by_tool[note.tool] += note.sent_tokens
    # What is left over is older results that were pruned or restored.
    causes = [Cause("tool_results", size, [tool]) for tool, size in by_tool.items()]
    causes.append(Cause("tool_results", tokens - by_tool.total()))
    return [each for each in causes if each.tokens]
