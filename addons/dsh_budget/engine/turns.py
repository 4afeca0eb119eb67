"""What kind of call a request is, where it stands in its session, and whether it renews the turn's allowance.

Only the person or a goal round renews it. The client's own turns do not: a subagent's notice starts one too.
"""

from collections import Counter
from dataclasses import replace
from itertools import groupby

from dsh_budget.agents.agent import Agent, Hints
from dsh_budget.markers import RESTORE_TOOLS, SHOW_BUDGET
from dsh_budget.store.row import Kind
from dsh_budget.store.state import Position
from dsh_budget.wire.prompt import Block, Mark, Message, Prompt, digest


def kind_of(prompt: Prompt, hints: Hints, agent: Agent, session_has_tools: bool) -> Kind:
    if side_call := agent.side_call(prompt):
        return side_call
    marks = [block.mark for block in prompt.newest_blocks if block.kind == "text"]
    if hints.compacting or marks[-1:] == [Mark.COMPACTION_REQUEST]:
        return "compaction"
    if prompt.is_search:
        return "search"
    # A plugin's side call may bring one tool of its own, for a structured answer.
    is_plugins = len(prompt.tools) == 1 and not prompt.frontier and not agent.is_built_in(prompt.tools[0].name)
    if prompt.tools and not is_plugins:
        return "step"
    if len(prompt.messages) == 1 and marks[:1] == [Mark.TITLE_REQUEST]:
        return "title"
    if session_has_tools or agent.call_reviewed_in(prompt):  # plugins make side calls under their session's id
        return "other"
    return "step"


def command_in(prompt: Prompt, hints: Hints) -> str:
    """The command that is the person's newest message."""
    texts = [block for block in prompt.newest_blocks if block.kind == "text"]
    # The client may say who wrote what. If not, a plugin's unmarked text cannot be told from the person's.
    if hints.typed:
        typed = [block for block in texts if block.text in hints.typed]
    else:
        typed = [block for block in texts if block.part == "user"]
    if typed and typed[-1].text.strip() in (SHOW_BUDGET, RESTORE_TOOLS):
        return typed[-1].text.strip()
    return ""


def advance(last: Position, prompt: Prompt, hints: Hints, agent: Agent) -> Position:
    """Turn and step are the client's own numbers if it sent them, else counted. A retry keeps its numbers."""
    newest = prompt.newest_blocks
    answer = _last_answer(prompt)
    if not last.turn:
        turn, step, allowance = _counted(prompt)
    elif prompt.tip == last.tip:
        turn, step, allowance = last.turn, last.step, last.allowance
    else:
        # Compaction and pruning change the history's hashes, but make it no longer.
        if answer == last.last_answer and prompt.answers <= last.answers:
            renewal = _renewal(_appended(newest, last.unanswered, agent), hints)
        else:
            renewal = _renewal(newest, hints)
        turn, step, allowance = _next(last.turn, last.step, last.allowance, renewal)
    turn, step = hints.position or (turn, step)
    unanswered = tuple(block.digest for block in newest if block.kind == "text")
    return Position(turn, step, prompt.tip, allowance, prompt.answers, answer, unanswered)


def _next(turn: int, step: int, allowance: str, renewal: Block | None) -> tuple[int, int, str]:
    if renewal:
        return turn + 1, 1, renewal.chain.hex()
    return turn, step + 1, allowance


def _counted(prompt: Prompt) -> tuple[int, int, str]:
    """A session met midway gets the allowance that it would have had, so losing its state refills nothing."""
    place = (0, 0, Position().allowance)
    for is_answer, messages in groupby(prompt.messages, lambda message: message.role == "assistant"):
        if not is_answer:
            place = _next(*place, _renewal([block for message in messages for block in message.blocks], Hints()))
    turn, step, allowance = place
    return max(turn, 1), max(step, 1), allowance


def _last_answer(prompt: Prompt) -> bytes:
    if not prompt.frontier:
        return b""
    return digest(*(block.digest + block.call_id.encode() for block in prompt.messages[prompt.frontier - 1].blocks))


def _appended(blocks: list[Block], seen: tuple[bytes, ...], agent: Agent) -> list[Block]:
    """What was added to a message that an earlier attempt ended on. By then the agent had stopped."""
    old = Counter(seen)
    added = []
    for block in blocks:
        old[block.digest] -= 1
        if block.kind == "text" and old[block.digest] < 0:
            added.append(replace(block, part="user"))
    agent.label(Message("user", added, b""))  # on their own: they are no part of a report that it ended on
    return added


def _renewal(blocks: list[Block], hints: Hints) -> Block | None:
    # While the agent is at work, text that we do not know is the client's.
    at_work = any(block.kind == "result" or block.mark is Mark.CHECKPOINT for block in blocks)
    for block in reversed(blocks):
        if block.kind == "text" and _renews(block, hints, at_work):
            return block
    return None


def _renews(block: Block, hints: Hints, at_work: bool) -> bool:
    if block.text in hints.authors:
        return hints.authors[block.text] != "client"
    if block.mark is Mark.GOAL:
        return True
    return block.part == "user" and not block.images and not at_work
