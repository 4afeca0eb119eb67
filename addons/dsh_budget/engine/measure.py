"""Count a step: the prompt as received and as sent, where they differ, and what the cache should make of them."""

from dataclasses import dataclass, field

from dsh_budget.counting.cache import CachedPrompt
from dsh_budget.counting.meter import TOOL_TABLE, Count, PromptCount, count_prompt
from dsh_budget.counting.template import IMAGE_ESTIMATE, Template
from dsh_budget.engine.differences import Differences, differences_in
from dsh_budget.engine.inventory import Inventory, take_inventory
from dsh_budget.engine.step import Step
from dsh_budget.gates.decision import TOOL_LIST
from dsh_budget.store.row import Counting, Miss
from dsh_budget.store.state import Carryover
from dsh_budget.wire.other import Glance
from dsh_budget.wire.prompt import Mark, Prompt


@dataclass(frozen=True)
class Measure:
    prompt_tokens: int  # counted or, where that failed, estimated from the body
    counting: Counting = "none"
    received: PromptCount = field(default_factory=PromptCount)
    sent: PromptCount = field(default_factory=PromptCount)
    received_hit: int = 0  # by the cache model
    sent_hit: int = 0
    earlier_tokens: int = 0  # of the last prompt that was billed
    miss: Miss | None = None
    differences: Differences = field(default_factory=Differences)
    inventory: Inventory = field(default_factory=Inventory)
    cache_after: tuple[CachedPrompt, CachedPrompt] | None = None  # as received and as sent


def estimate(glance: Glance, count: Count) -> Measure:
    return Measure(count(glance.text) + glance.images * IMAGE_ESTIMATE)


def measure(step: Step, before: Carryover, template: Template, count: Count, earlier: Measure) -> Measure:
    """`earlier` only saves work."""
    model = step.call.model
    received = count_prompt(step.received or Prompt(), template, count, earlier.received)
    sent = received
    if step.sent and step.changed:
        sent = count_prompt(step.sent, template, count, earlier.sent)
    received_shared = before.received.shared(received, model)
    sent_shared = before.sent.shared(sent, model)
    counting: Counting = "exact"
    if sent.images or not step.call.known.has_our_tokenizer:
        counting = "estimated"
    return Measure(
        prompt_tokens=sent.total,
        counting=counting,
        received=received,
        sent=sent,
        received_hit=before.received.hit(received, received_shared),
        sent_hit=before.sent.hit(sent, sent_shared),
        earlier_tokens=before.sent.tokens,
        miss=_miss(step, before, (received, received_shared), (sent, sent_shared)),
        differences=differences_in(step, received, sent, count, earlier.differences),
        inventory=take_inventory(step, received, sent, count, earlier.inventory),
        cache_after=(
            before.received.after(received, model, received_shared),
            before.sent.after(sent, model, sent_shared),
        ),
    )


_Shared = tuple[PromptCount, int]  # a prompt, and how many of its blocks the cache holds


def _miss(step: Step, before: Carryover, received: _Shared, sent: _Shared) -> Miss | None:
    by_client = _breaks(step, before.received, *received)
    if not _breaks(step, before.sent, *sent):
        if by_client and received[1] == TOOL_TABLE:
            return Miss("client", "hidden tools", TOOL_TABLE)
        return None
    if before.sent.model != step.call.model:
        return Miss("client", "model")
    if step.received and before.effort not in ("", step.received.options.level):
        return Miss("client", "effort")
    if by_client and received[1] <= sent[1]:
        return Miss("client", _section(step, *received, shrank=received[0].total < before.received.tokens), received[1])
    changed_by = step.changed_by
    if not changed_by and sent[1] == TOOL_TABLE:
        changed_by = TOOL_LIST
    return Miss(changed_by or "restored content", _section(step, *sent, shrank=False), sent[1])


def _breaks(step: Step, cached: CachedPrompt, counted: PromptCount, shared: int) -> bool:
    # A compaction call is meant to stop short and end on its instruction.
    stops_short = step.call.kind == "compaction" and shared >= len(counted.blocks) - 1
    return not cached.is_extended(shared) and not stops_short


def _section(step: Step, counted: PromptCount, place: int, shrank: bool) -> str:
    if place >= len(counted.blocks):
        return "history cut short"
    if step.call.agent.is_pruned(counted.blocks[place].text):
        return "pruned result"
    opening = counted.blocks[TOOL_TABLE + 1 : TOOL_TABLE + 3]
    if shrank and place > TOOL_TABLE and any(block.mark is Mark.CHECKPOINT for block in opening):
        return "compaction"
    return counted.blocks[place].part
