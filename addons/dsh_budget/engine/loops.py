"""An agent that goes round in circles. It is read from the history, so a restart forgets nothing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from dsh_budget.agents.actions import Role
from dsh_budget.agents.agent import Agent
from dsh_budget.wire.prompt import Block, Prompt, arguments

_LONGEST_CYCLE = 4  # steps
_SLEEPS = re.compile(r"\bsleep\b|\bsetTimeout\b|\btimeout(?:\.exe)? /t\b|\bwait(?:-\w+)?\b(?![-./])", re.IGNORECASE)


@dataclass(frozen=True)
class _Round:
    calls: list[Block]
    results: list[bytes]


def looping_tools(prompt: Prompt, agent: Agent, steps_in_turn: int, times: int) -> list[str]:
    """The tools of a cycle that has just run `times` times with the same results; empty if there is none."""
    if not times or steps_in_turn < times:
        return []
    rounds = list(islice(_rounds(prompt), min(steps_in_turn, times * _LONGEST_CYCLE)))
    for length in range(1, min(_LONGEST_CYCLE, len(rounds) // times) + 1):
        span = rounds[: length * times]
        if not _repeats([each.results for each in span], length):
            continue
        cycle = [call for each in span[:length] for call in each.calls]
        if _repeats([_essences(each, agent) for each in span], length) and not any(_waits(c, agent) for c in cycle):
            return sorted({call.name for call in cycle})
    return []


def _rounds(prompt: Prompt) -> Iterator[_Round]:
    """Newest first, back to the person's last message."""
    results: list[bytes] = []
    for message in reversed(prompt.messages):
        if message.role != "assistant":
            if any(block.kind == "text" and block.part == "user" and not block.images for block in message.blocks):
                return
            results += [block.digest for block in message.blocks if block.kind == "result"]
        elif results:
            yield _Round([block for block in message.blocks if block.kind == "call"], results)
            results = []


def _repeats(items: list[list[bytes]] | list[list[str]], length: int) -> bool:
    return items[length:] == items[:-length]


def _essences(step: _Round, agent: Agent) -> list[str]:
    return [agent.action(each.name, arguments(each.text) or {}).essence or each.name + each.text for each in step.calls]


def _waits(call: Block, agent: Agent) -> bool:
    given = arguments(call.text) or {}
    action = agent.action(call.name, given)
    words = [call.name.replace("_", " "), action.command]
    if action.role is Role.UNKNOWN:  # it may be a shell, or run code
        words += map(str, given.values())
    return action.role is Role.JOB or bool(_SLEEPS.search(" ".join(words)))
