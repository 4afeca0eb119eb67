"""Where the prompt that we send differs from the one that the client would have sent without us."""

from collections import Counter
from dataclasses import dataclass, field

from dsh_budget.counting.meter import TOOL_TABLE, Count, PromptCount
from dsh_budget.engine.fold import Fold
from dsh_budget.engine.step import Step
from dsh_budget.gates.decision import TOOL_LIST
from dsh_budget.gates.view import Entry
from dsh_budget.store.row import FETCH_BACK

_MERGED_TOKENS = 2  # that can merge across the edge of a changed block


@dataclass(frozen=True, slots=True)
class Difference:
    """Tokens that the client alone would have sent and we did not, or the reverse, and where they lie."""

    gate: str
    tokens: int
    received_at: int
    sent_at: int


@dataclass(frozen=True)
class Differences:
    of_blocks: list[Difference] = field(default_factory=list)  # one for each changed block
    others: list[Difference] = field(default_factory=list)
    saved: dict[str, int] = field(default_factory=dict)  # by gate
    fetched: int = 0  # tokens that are there only to get back what a gate removed
    only_fetches: int = 0  # tokens of the calls, if this step exists only to fetch things back
    _saved_in_blocks: Counter[str] = field(default_factory=Counter)
    _origin: object = None


def differences_in(
    step: Step, received: PromptCount, sent: PromptCount, count: Count, earlier: Differences
) -> Differences:
    fold = step.session.fold
    if fold is None:
        return Differences()
    of_blocks, in_blocks = _of_blocks(fold, received, sent, earlier)
    others = []
    saved = in_blocks.copy()
    if step.changed:
        others = _of_tools(step, fold, received, sent, count)
        rest = received.total - sent.total - saved.total() - sum(each.tokens for each in others)
        others.append(_rest(step, rest, of_blocks + others, received, sent))
    for each in others:
        saved[each.gate] += each.tokens
    fetches = [_fetch(entry, received, sent) for entry in fold.fetches]
    return Differences(
        of_blocks=of_blocks,
        others=others + fetches,
        saved={gate: tokens for gate, tokens in saved.items() if tokens},
        fetched=-sum(each.tokens for each in fetches),
        only_fetches=_only_fetches(fold, received),
        _saved_in_blocks=in_blocks,
        _origin=fold.origin,
    )


def _of_blocks(
    fold: Fold, received: PromptCount, sent: PromptCount, earlier: Differences
) -> tuple[list[Difference], Counter[str]]:
    changed = fold.view.changed
    found = []
    saved: Counter[str] = Counter()
    if earlier._origin is fold.origin and len(earlier.of_blocks) <= len(changed):
        found = earlier.of_blocks.copy()
        saved = earlier._saved_in_blocks.copy()
    while found and not _is_reused(changed[len(found) - 1], received, sent):
        stale = found.pop()
        saved[stale.gate] -= stale.tokens
    for entry in changed[len(found) :]:
        tokens = received.size(entry.block) - sent.size(entry.sent)
        found.append(Difference(entry.decision.gate, tokens, received.middle(entry.block), sent.middle(entry.sent)))
        saved[entry.decision.gate] += tokens
    return found, saved


def _is_reused(entry: Entry, received: PromptCount, sent: PromptCount) -> bool:
    return received.places.get(entry.block, 0) < received.reused and sent.places.get(entry.sent, 0) < sent.reused


def _of_tools(step: Step, fold: Fold, received: PromptCount, sent: PromptCount, count: Count) -> list[Difference]:
    added = fold.announced + fold.remarks
    found = [Difference(TOOL_LIST, -sent.size(each), sent.middle(each), sent.middle(each)) for each in added]
    gates = {tool.name: tool.gate for tool in step.session.state.tools.added if tool.gate != TOOL_LIST}
    if gates and step.sent:
        for tool in step.sent.tools:
            if tool.name in gates:
                found.append(_in_table(gates[tool.name], -count(tool.line + "\n"), received, sent))
    return found


def _rest(step: Step, tokens: int, found: list[Difference], received: PromptCount, sent: PromptCount) -> Difference:
    """It is the tool table's or, where that hides nothing, a token that merged across a block's edge."""
    gate = TOOL_LIST
    if found and not step.session.state.tools.hidden and abs(tokens) <= _MERGED_TOKENS:
        gate = found[0].gate
    return _in_table(gate, tokens, received, sent)


def _in_table(gate: str, tokens: int, received: PromptCount, sent: PromptCount) -> Difference:
    return Difference(gate, tokens, received.middle(received.blocks[TOOL_TABLE]), sent.middle(sent.blocks[TOOL_TABLE]))


def _fetch(entry: Entry, received: PromptCount, sent: PromptCount) -> Difference:
    tokens = received.size(entry.block) + _call_size(entry, received)
    return Difference(FETCH_BACK, -tokens, received.middle(entry.block), sent.middle(entry.sent))


def _only_fetches(fold: Fold, received: PromptCount) -> int:
    results = [entry for entry in fold.view.since(fold.view.steps) if entry.block.kind == "result"]
    if not all(entry.decision.fetch for entry in results):
        return 0
    return sum(_call_size(entry, received) for entry in results)


def _call_size(entry: Entry, received: PromptCount) -> int:
    if entry.call is None:
        return 0
    return received.size(entry.call)
