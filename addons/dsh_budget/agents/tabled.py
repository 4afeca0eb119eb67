"""What Claude Code and opencode have in common: their calls and texts can be read from a few tables."""

import re
from typing import ClassVar

from dsh_budget.agents.actions import ASKING, Action, Listing, Role
from dsh_budget.agents.agent import Agent
from dsh_budget.wire import jsonio
from dsh_budget.wire.jsonio import Json
from dsh_budget.wire.prompt import Mark, Message, Part

_SPILL = re.compile(r"Full output saved to: (.+)")


class TabledAgent(Agent):
    injections: ClassVar[dict[str, tuple[Part, Mark]]] = {}  # by how the text starts; the first match wins
    file_argument: ClassVar[str] = ""

    def label(self, message: Message) -> None:
        if message.role != "user":
            return
        for block in message.blocks:
            if block.kind == "text" and (start := next(filter(block.text.startswith, self.injections), None)):
                block.part, block.mark = self.injections[start]

    def action(self, tool: str, given: Json) -> Action:
        role = self.role_of(tool)
        asks: tuple[str, ...] = ()
        if role in ASKING and (ask := _text(given, "query", "prompt")):
            asks = (ask,)
        return Action(
            role,
            file=_text(given, self.file_argument, "file_path", "path"),  # the last two for MCP servers
            command=_text(given, "command") * (role is Role.SHELL),
            folder=_text(given, "workdir"),
            subject=_text(given, "command", "pattern", "url"),
            windowed=any(given.get(name) is not None for name in ("offset", "limit")),
            quoted=_text(given, "old_string", "oldString"),
            skill=_text(given, "skill", "name") * (role is Role.SKILL),
            asks=asks,
            essence=tool + jsonio.encode(given | {"description": None}, order="sorted").decode(),
        )

    def read_call(self, file: str, first: int | None, count: int | None) -> Json:
        given = {self.file_argument: file, "offset": first, "limit": count}
        return {name: value for name, value in given.items() if value is not None}

    def spill_files(self, text: str) -> list[str]:
        return _SPILL.findall(text)[:1]


def numbered_listing(path: str, header: str, body: str, separator: str) -> Listing | None:
    """`body` starts with lines that count up, each a number, the separator and the text. What follows is the footer."""
    shown = body.split("\n")
    first = shown[0].partition(separator)[0]
    if not (first.isdecimal() and len(first) < 10 and shown[0].startswith(f"{int(first)}{separator}")):
        return None
    breaks = (at for at, line in enumerate(shown) if not line.startswith(f"{int(first) + at}{separator}"))
    end = next(breaks, len(shown))
    texts = [line.partition(separator)[2] for line in shown[:end]]
    return Listing(path, header, shown[:end], "\n".join(shown[end:]), int(first), texts)


def _text(given: Json, *names: str) -> str:
    return next((given[name] for name in names if isinstance(given.get(name), str)), "")
