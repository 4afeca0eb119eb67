"""Requests to replay: the recorded sessions, and made-up ones of a chosen size."""

import json
import random
from dataclasses import dataclass

from dsh_budget.agents.dsh.logs.history import History
from dsh_budget.agents.dsh.logs.recording import Recording
from dsh_budget.wire.dialect import Settings
from dsh_budget.wire.endpoints import CHAT, MESSAGES
from dsh_budget.wire.prompt import Options

DIALECTS = {"messages": MESSAGES, "chat": CHAT}
PATHS = {"messages": "/v1/messages", "chat": "/v1/chat/completions"}
_CHINESE = "的一是在不了有和人这中大为上个国我以要他时来用们生到作地于出就分对成会可主发年动"


@dataclass
class Turn:
    body: bytes
    text: str  # what the model answered
    calls: list


def _body(dialect, system, tools, messages):
    return dialect.write_request(Settings("deepseek-flash", Options(), system, True, 8000), tools, messages, {})


def recorded(path, dialect):
    for step in Recording(path, DIALECTS[dialect]):
        following = step.reply
        calls = [
            {"id": f"call_{len(step.messages)}_{at}", "name": each.name, "input": json.loads(each.arguments)}
            for at, each in following.calls.items()
        ]
        text = "".join(following.texts[-1:]) or ("" if calls else "Done.")
        yield Turn(_body(step.dialect, step.settings.system, step.tools, step.messages), text, calls)


def made_up(size, chinese=False, steps=21, lines=None):
    """An opening request, then `steps` that start from about `size` bytes."""
    dice, wire = random.Random(size), History(MESSAGES, False)
    tools = wire.tools(
        [
            {"name": name, "description": f"Runs {name}.", "parameters": {"type": "object"}}
            for name in ("bash", "read", "workflow")
        ]
    )
    lines = lines or (1 if size < 50_000 else 60)

    def line():
        words = (
            "".join(dice.choices(_CHINESE, k=16))
            if chinese
            else " ".join(f"unit{dice.randrange(999)}" for _ in range(6))
        )
        return f"{words} {dice.randrange(9999)}"

    def call(number):
        return {"id": f"call_{number}", "name": "bash", "input": {"command": f"make part{number}"}}

    def grow(number):
        asked = call(number) | {"type": "tool-call", "arguments": json.dumps(call(number)["input"])}
        wire.add({"role": "assistant", "content": [{"type": "reasoning", "text": line()}, asked]})
        wire.add(
            {
                "role": "tool",
                "toolCallId": asked["id"],
                "content": [{"type": "text", "text": "\n".join(line() for _ in range(lines))}],
            }
        )

    wire.add({"role": "user", "content": [{"type": "text", "text": "Build it."}]})
    yield Turn(_body(MESSAGES, "You build.", tools, wire.messages()), "", [call(0)])
    number = 0
    while sum(map(len, wire.messages())) < size - 3000:
        grow(number)
        number += 1
    for each in range(number, number + steps):
        grow(each)
        yield Turn(_body(MESSAGES, "You build.", tools, wire.messages()), "", [call(each + 1)])
