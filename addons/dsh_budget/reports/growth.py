"""How much a step's prompt grew, and from what."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from dsh_budget.phrases import Reason
from dsh_budget.store.row import Row


class Cause(Struct):
    part: str
    tokens: int  # negative if the part shrank
    tools: list[str] = []  # whose results, or whose arguments


class Growth(Struct):
    tokens: int
    causes: list[Cause]  # largest first; they sum to `tokens`
    is_first: bool  # so it is the whole prompt, with any history that a fork inherited or that went round the proxy


def step_before(row: Row, newest_first: Iterable[Row]) -> Row | None:
    """The last that reached the model, other attempts at this step aside."""
    steps = (each for each in newest_first if each.kind == "step" and each.billed)
    return next((each for each in steps if (each.turn, each.step) != (row.turn, row.step)), None)


def growth(row: Row, before: Row | None) -> Growth | None:
    """The reply to `before` is the new reasoning, answer and calls in `row`."""
    if row.kind != "step" or row.counting == "none" or (before and before.counting == "none"):
        return None
    changes = Counter(row.parts)
    called = []
    if before:
        changes.subtract(before.parts)
        called = list(dict.fromkeys(before.calls))
    causes = []
    for part, tokens in changes.items():
        if part == "tool_results":
            causes += _results(row, tokens)
        elif part == "tool_calls" and tokens > 0:
            causes.append(Cause(part, tokens, called))
        elif tokens:
            causes.append(Cause(part, tokens))
    return Growth(changes.total(), sorted(causes, key=lambda each: -abs(each.tokens)), before is None)


def _results(row: Row, tokens: int) -> list[Cause]:
    by_tool: Counter[str] = Counter()
    for note in row.blocks:
        is_older = note.revised or (note.reason in (Reason.SENT_BEFORE(), Reason.PRUNED()) and not note.new)
        if note.part == "tool_results" and not is_older:
            by_tool[note.tool] += note.sent_tokens
    # What is left over is older results that were pruned or restored.
    causes = [Cause("tool_results", size, [tool]) for tool, size in by_tool.items()]
    causes.append(Cause("tool_results", tokens - by_tool.total()))
    return [each for each in causes if each.tokens]
