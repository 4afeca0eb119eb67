"""Made-up sessions, written as DSH logs them, for the demo."""

import random
from datetime import datetime, timedelta
from pathlib import Path

from dsh_budget.agents.dsh import wording
from dsh_budget.agents.dsh.logs.files import NEWEST_FORMAT
from dsh_budget.paths import write_private
from dsh_budget.wire import jsonio
from dsh_budget.wire.jsonio import Json
from dsh_budget.wire.reply import Usage

_NOUNS = ("order", "cart", "invoice", "coupon", "refund", "stock", "parcel", "account", "session", "report")
_VERBS = ("load", "check", "merge", "price", "total", "store", "notify", "parse")
_PACKAGES = ("api", "core", "jobs")
# Sizes, in sentences.
_BUILT_IN = {
    "bash": 90, "read": 20, "edit": 40, "write": 30, "grep": 28, "glob": 28, "skill": 12, "todo_write": 34,
    "subagent": 44, "web_search": 12, "workflow": 60,
}  # fmt: skip
_MOUNTED = {f"mcp__{server}__{verb}": 9 for server in ("tracker", "browser") for verb in _VERBS[:6]}
_SKILLS = {"release-notes": 9, "db-migrate": 3, "slide-deck": 12, "code-review": 4}
_STEPS_A_TURN = 24


class Sample:
    def __init__(
        self, dice: random.Random, clock: datetime, title: str, project: str, model: str, parent: str | None = None
    ) -> None:
        self.name = f"session-{dice.getrandbits(32):08x}"
        self.clock = clock
        self._dice = dice
        self._folder = f"/demo/{project}"
        self._files: dict[str, list[str]] = {}
        self._answers: list[Json] = []
        self._turn = 0
        origin = {"parentSession": parent, "origin": parent and "subagent", "createdAt": clock.timestamp() * 1000}
        self._events = [{"type": "session", "version": NEWEST_FORMAT, "id": self.name, "cwd": self._folder} | origin]
        skills = "".join(f"- `{name}`: {_prose(random.Random(size), size)}\n" for name, size in _SKILLS.items())
        self.instruct("")
        self._log("request/header", {"header": {"config": {"model": model}, "tools": _tools()}})
        self._log("session/title", {"title": title})
        self._say(f"{title}.")
        self._say(f"{wording.REMINDER}Instructions from: AGENTS.md\n{_prose(random.Random(3), 60)}")
        self._say(f"{wording.REMINDER}<available_skills>\n{skills}</available_skills>")
        self._say(f'{wording.RUNTIME_CONTEXT}\nCurrent working directory: "{self._folder}".')

    def instruct(self, addition: str) -> None:
        content = [{"type": "text", "text": _prose(random.Random(2), 90) + addition}]
        self._log("system/message", {"message": {"role": "system", "content": content}})

    def work(self, steps: int) -> None:
        for done in range(0, steps, _STEPS_A_TURN):
            if self._turn:
                self._say(_prose(self._dice, 2))
            self._turn += 1
            last = min(_STEPS_A_TURN, steps - done)
            for step in range(1, last + 1):
                self._step(step, is_last=step == last)

    def bill(self, usages: list[Usage]) -> None:
        for answer, usage in zip(self._answers, usages, strict=True):
            answer["usage"] = {"inputTokens": usage.input, "cacheReadTokens": usage.cache_read}
            answer["usage"]["outputTokens"] = usage.output

    def save(self, dsh_home: Path) -> Path:
        log = dsh_home / "sessions" / "demo" / self.name / f"session.v{NEWEST_FORMAT}.jsonl"
        write_private(log, b"".join(jsonio.encode(event) + b"\n" for event in self._events))
        return log

    def _step(self, step: int, is_last: bool) -> None:
        dice = self._dice
        position = {"turn": self._turn, "step": step}
        self._log("step/start", position)
        self.clock += timedelta(seconds=dice.randint(8, 30))
        content = [{"type": "reasoning", "text": _prose(dice, dice.choice([4, 8, 12, 20, 30, 45, 130]))}]
        self._answers.append(position | {"message": {"role": "assistant", "content": content}})
        self._log("assistant/message", self._answers[-1])
        if is_last:
            content.append({"type": "text", "text": _prose(dice, 12)})
            return
        name, given, result = self._action()
        call = f"call-{len(self._events)}"
        content.append({"type": "tool-call", "id": call, "name": name, "arguments": jsonio.as_rendered(given)})
        message = {"role": "tool", "toolCallId": call, "content": [{"type": "text", "text": result}]}
        self._log("tool/result", {"message": message})

    def _action(self) -> tuple[str, Json, str]:
        dice = self._dice
        roll = dice.random()
        path = f"{self._folder}/{dice.choice(_PACKAGES)}/{dice.choice(_NOUNS)}_{dice.choice(_VERBS)}.py"
        lines = self._files.setdefault(path, [self._code() for _ in range(dice.randint(30, 130))])
        if roll < 0.3:
            numbered = "\n".join(f"{number}: {line}" for number, line in enumerate(lines, 1))
            shown = f"<path>{path}</path>\n<type>file</type>\n<content>\n{numbered}\n\n(End of file)\n</content>"
            return "read", {"file_path": path}, shown
        if roll < 0.58:
            added = [self._code() for _ in range(12)]
            lines[10:10] = added
            return "edit", {"file_path": path, "new_string": "\n".join(added)}, f"Updated {path}."
        if roll < 0.66:
            return "write", {"file_path": path, "content": "\n".join(lines)}, f"Wrote {path}."
        if roll < 0.68:
            return "skill", {"name": "code-review"}, _prose(dice, 20)
        if roll < 0.74:
            return dice.choice(["grep", "glob", "subagent"]), {"query": dice.choice(_NOUNS)}, "\n".join(self._files)
        tests = [
            f"tests/{dice.choice(_NOUNS)}.py::{dice.choice(_VERBS)}_{number} ok in {dice.randint(1, 900)} ms"
            for number in range(dice.choice([3, 5, 8, 12, 20, 30] * 4 + [240]))
        ]
        return "bash", {"command": f"pytest -v -k {dice.choice(_NOUNS)}"}, "\n".join(tests)

    def _code(self) -> str:
        dice = self._dice
        return f"    {dice.choice(_NOUNS)} = {dice.choice(_VERBS)}({dice.choice(_NOUNS)}, {dice.randrange(999)})"

    def _say(self, text: str) -> None:
        self._log("user/message", {"content": [{"type": "text", "text": text}]})

    def _log(self, kind: str, data: Json) -> None:
        self.clock += timedelta(milliseconds=200)
        self._events.append(
            {"type": kind, "seq": len(self._events), "time": self.clock.timestamp() * 1000, "data": data}
        )


def _prose(dice: random.Random, sentences: int) -> str:
    return " ".join(
        f"First {dice.choice(_VERBS)} the {dice.choice(_NOUNS)} and then {dice.choice(_VERBS)} "
        f"its {dice.choice(_NOUNS)}."
        for _ in range(sentences)
    )


def _tools() -> list[Json]:
    dice = random.Random(1)
    sizes = _BUILT_IN | _MOUNTED
    return [{"name": name, "description": _prose(dice, size), "parameters": {}} for name, size in sizes.items()]
