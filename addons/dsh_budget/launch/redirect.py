"""What `run` needs to know of an agent other than DSH: where its calls would go, and how to bring them to us."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Start:
    command: list[str]
    variables: dict[str, str]


class Redirect(ABC):
    """Made from a command and `--upstream`. It raises UserError rather than guess where a key may go."""

    upstream: str
    warning: str = ""

    @abstractmethod
    def start(self, proxy_url: str, readable: list[Path], scratch: Path) -> Start:
        """`readable` are the folders that pointers name. `scratch` is private, and lasts as long as the command."""


def take_option(command: list[str], *names: str) -> tuple[str | None, list[str]]:
    """An option's last value, and the command without that option."""
    value = None
    rest = []
    words = iter(command)
    for word in words:
        name, equals, attached = word.partition("=")
        if word == "--":
            rest += [word, *words]
        elif name not in names:
            rest.append(word)
        elif equals:
            value = attached
        else:
            value = next(words, "")
    return value, rest


def section(settings: object, *keys: str) -> dict[str, Any]:
    """The object at this path of keys; an empty one if there is none."""
    if not isinstance(settings, dict):
        return {}
    if not keys:
        return settings
    return section(settings.get(keys[0]), *keys[1:])
