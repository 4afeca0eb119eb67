"""A code with its arguments, and the base of the catalogs that word it."""

from enum import Enum
from typing import Any, Literal

Language = Literal["en", "zh"]

_WORDINGS: dict[str, "Wording"] = {}


class Phrase:
    """Not a dataclass, so that each encoder chooses: the store keeps the code, and reports give the words."""

    __slots__ = ("arguments", "code")

    def __init__(self, code: str, arguments: dict[str, Any]) -> None:
        self.code = code
        self.arguments = arguments

    def text(self, language: Language = "en") -> str:
        wording = _WORDINGS.get(self.code)
        if wording is None:
            return self.code
        arguments = dict(self.arguments)
        for name, value in arguments.items():
            if isinstance(value, Phrase):
                arguments[name] = value.text(language)
        return wording.templates[language].format_map(arguments)

    def stored(self) -> list[Any]:
        return [self.code, self.arguments]

    @classmethod
    def from_stored(cls, stored: list[Any]) -> "Phrase":
        code, arguments = stored
        for name, value in arguments.items():
            if isinstance(value, list):
                arguments[name] = cls.from_stored(value)
        return cls(code, arguments)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"Phrase({self.code!r}, {self.arguments!r})"

    def __bool__(self) -> bool:
        return bool(self.code)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Phrase) and self.stored() == other.stored()

    def __hash__(self) -> int:
        return hash(self.code)


SILENCE = Phrase("", {})


class Wording(Enum):
    """A member's name is a stored code: reword it freely, but keep the name and the arguments."""

    def __init__(self, english: str, chinese: str) -> None:
        self.templates: dict[Language, str] = {"en": english, "zh": chinese}
        self.code = self.name.lower()
        if _WORDINGS.setdefault(self.code, self) is not self:
            raise ValueError(f"two catalogs have {self.name}")

    def __call__(self, **arguments: str | float | Phrase) -> Phrase:
        return Phrase(self.code, arguments)
