"""Made-up DSH conversations, for the demo."""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta

from dsh_budget.agents.dsh import wording
from dsh_budget.agents.dsh.logs.recording import Recorded
from dsh_budget.wire import jsonio
from dsh_budget.wire.dialect import Settings
from dsh_budget.wire.endpoints import MESSAGES
from dsh_budget.wire.jsonio import Json
from dsh_budget.wire.prompt import Block, Options, Tool
from dsh_budget.wire.reply import Reply, ToolCall

_NOUNS = ("order", "cart", "invoice", "coupon", "refund", "stock", "parcel", "account", "session", "report")
_VERBS = ("load", "check", "merge", "price", "total", "store", "notify", "parse")
# Sizes, in sentences.
_BUILT_IN = {
    "bash": 60, "read": 12, "edit": 28, "write": 20, "grep": 18, "glob": 18, "skill": 8, "todo_write": 22,
    "subagent": 28, "web_search": 8, "workflow": 90,
}  # fmt: skip
_MOUNTED = {
    f"mcp__{server}__{verb}_{noun}": 14 for server in ("tracker", "browser") for noun in _NOUNS[:2] for verb in _VERBS
}
_SKILLS = {"release-notes": 9, "db-migrate": 3, "slide-deck": 12, "code-review": 4}
_STEPS_A_TURN = 12


class Sample:
    def __init__(self, dice: random.Random, clock: datetime, parent: str = "") -> None:
        self.name = f"demo-{dice.getrandbits(32):08x}"
        self.clock = clock
        self.system = _prose(random.Random(2), 90)
        self._dice = dice
        self._tools = _tools()
        self._files: dict[str, list[str]] = {}
        skills = "".join(f"- `{name}`: {_prose(random.Random(size), size)}\n" for name, size in _SKILLS.items())
        opening = [
            _prose(dice, 3),
            f"{wording.REMINDER}Instructions from: AGENTS.md\n{_prose(dice, 150)}",
            f"{wording.REMINDER}<available_skills>\n{skills}</available_skills>",
            f'{wording.RUNTIME_CONTEXT}\nCurrent working directory: "/demo/shop".',
        ]
        if parent:
            opening.insert(1, f'Your parent agent id is "{parent}".')
        self._messages = MESSAGES.write_messages("user", [Block("text", "user", text) for text in opening])

    def work(self, steps: int) -> Iterator[Recorded]:
        dice = self._dice
        for step in range(1, steps + 1):
            answer = [Block("reasoning", "reasoning", _prose(dice, dice.randint(5, 50)))]
            if step % _STEPS_A_TURN == 0 or step == steps:
                answer.append(Block("text", "assistant", _prose(dice, 12)))
                follows = Block("text", "user", _prose(dice, 3))
            else:
                name, given, result = self._action()
                call = f"call-{len(self._messages)}"
                answer.append(Block("call", "tool_calls", jsonio.as_rendered(given), name, call))
                follows = Block("result", "tool_results", result, call_id=call)
            self.clock += timedelta(seconds=dice.randint(8, 40))
            yield self._recorded(answer)
            self._messages += MESSAGES.write_messages("assistant", answer)
            self._messages += MESSAGES.write_messages("user", [follows])

    def _recorded(self, answer: list[Block]) -> Recorded:
        reply = Reply(prompt_is_whole=True, output_is_final=True, complete=True)
        reply.texts = [block.text for block in answer if block.kind != "call"]
        reply.calls = {block.call_id: ToolCall(block.name, [block.text]) for block in answer if block.kind == "call"}
        settings = Settings("deepseek-flash", Options(), self.system)
        headers = {wording.SESSION_HEADER: self.name}
        return Recorded(MESSAGES, headers, settings, self._tools, list(self._messages), {}, self.clock, reply, False)

    def _action(self) -> tuple[str, Json, str]:
        dice = self._dice
        roll = dice.random()
        path = f"/demo/shop/{dice.choice(_NOUNS)}_{dice.choice(_VERBS[:2])}.py"
        lines = self._files.setdefault(path, [self._code() for _ in range(dice.randint(80, 260))])
        if roll < 0.4:
            numbered = "\n".join(f"{number}: {line}" for number, line in enumerate(lines, 1))
            shown = f"<path>{path}</path>\n<type>file</type>\n<content>\n{numbered}\n\n(End of file)\n</content>"
            return "read", {"file_path": path}, shown
        if roll < 0.72:
            added = "    ".join(self._code() for _ in range(8))
            lines.insert(dice.randrange(len(lines)), added)
            return "edit", {"file_path": path, "new_string": added}, f"Updated {path}."
        if roll < 0.76:
            return "skill", {"name": "code-review"}, _prose(dice, 20)
        tests = [
            f"tests/{dice.choice(_NOUNS)}.py::{dice.choice(_VERBS)}_{n} ok in {dice.randint(1, 900)} ms"
            for n in range(dice.choice([8, 12, 20, 30, 40, 60, 240]))
        ]
        return "bash", {"command": f"pytest -k {dice.choice(_NOUNS)}"}, "\n".join(tests)

    def _code(self) -> str:
        dice = self._dice
        return f"    {dice.choice(_NOUNS)} = {dice.choice(_VERBS)}({dice.choice(_NOUNS)}, {dice.randrange(999)})"


def _prose(dice: random.Random, sentences: int) -> str:
    return " ".join(
        f"First {dice.choice(_VERBS)} the {dice.choice(_NOUNS)} and then {dice.choice(_VERBS)} "
        f"its {dice.choice(_NOUNS)}."
        for _ in range(sentences)
    )


def _tools() -> tuple[Tool, ...]:
    dice = random.Random(1)
    sizes = _BUILT_IN | _MOUNTED
    return tuple(MESSAGES.define(name, _prose(dice, size), {"type": "object"}) for name, size in sizes.items())
