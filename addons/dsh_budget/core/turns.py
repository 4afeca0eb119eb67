"""Where a step stands in its session, and whether it renews the turn's allowance.

Only the person or a goal round renews it. DSH's own turns do not: a subagent's notice starts one too.
"""

from collections import Counter
from dataclasses import replace
from itertools import groupby

from dsh_budget.core import markers
from dsh_budget.core.model import Block, Prompt, digest
from dsh_budget.core.request import Hints
from dsh_budget.core.state import State

_RENEWING_AUTHORS = ("user", "user-question-reply", "goal")


def advance(state: State, prompt: Prompt, hints: Hints) -> None:
    """Turn and step are DSH's own numbers if it sent them, else counted. A retry keeps its numbers."""
    answers = [message for message in prompt.messages if message.role == "assistant"]
    last_answer = digest(*(block.digest + block.call_id.encode() for block in answers[-1].blocks)) if answers else b""
    # Compaction and pruning change the history's hashes, but make it no longer.
    is_resent = last_answer == state.last_answer and len(answers) <= state.answers
    if not state.turn:
        _start(state, prompt)
    elif prompt.tip != state.tip:
        state.allowance = state.allowance_name
        state.step += 1
        if renewal := _renewal(prompt.newest_blocks, hints, state.unanswered if is_resent else None):
            state.allowance = renewal.chain.hex()
            state.turn += 1
            state.step = 1
    if hints.position:
        state.turn, state.step = hints.position
    state.tip = prompt.tip
    state.window = hints.window or state.window
    state.answers = len(answers)
    state.last_answer = last_answer
    state.unanswered = tuple(block.digest for block in prompt.newest_blocks if block.kind == "text")


def _start(state: State, prompt: Prompt) -> None:
    """A session met midway gets the allowance that it would have had, so losing its state refills nothing."""
    state.step = 1
    state.allowance = "0"
    for is_answer, messages in groupby(prompt.messages, lambda message: message.role == "assistant"):
        if is_answer:
            state.step += 1
        elif renewal := _renewal([block for message in messages for block in message.blocks], Hints(), None):
            state.allowance = renewal.chain.hex()
            state.turn += 1
            state.step = 1
    state.turn = max(state.turn, 1)


def _renewal(blocks: list[Block], hints: Hints, seen: tuple[bytes, ...] | None) -> Block | None:
    """The last new text that renews. `seen` are the texts of an earlier attempt that ended here, unanswered."""
    # Text that we do not know is DSH's while the agent is at work. After a denial or an error it has stopped.
    at_work = seen is None and any(block.kind == "result" or markers.CHECKPOINT in block.text for block in blocks)
    old = Counter(seen)
    fresh = []
    for block in blocks:
        old[block.digest] -= 1
        if block.kind == "text" and old[block.digest] < 0:
            fresh.append(block)
    if seen is not None:  # DSH appends to the unanswered message, but these are no part of a report that it ended on
        fresh = [replace(block, part="user") for block in fresh]
        markers.classify(fresh)
    return next((block for block in reversed(fresh) if _renews(block, hints, at_work)), None)


def _renews(block: Block, hints: Hints, at_work: bool) -> bool:
    if block.text in hints.authors:
        return hints.authors[block.text] in _RENEWING_AUTHORS
    if block.text.startswith(markers.GOAL_ROUND):
        return True
    return block.part == "user" and not block.images and not at_work
