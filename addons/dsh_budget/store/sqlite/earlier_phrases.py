"""Format 1 of both databases stored English where there are now codes."""

from typing import Any

from dsh_budget.phrases import SILENCE, Notice, Reason
from dsh_budget.phrases.phrase import Wording

_WORDINGS: list[Wording] = [*Reason, *Notice]
_FIXED = {each.templates["en"]: each() for each in _WORDINGS if "{" not in each.templates["en"]}


def as_phrase(english: str) -> list[Any]:
    if not english:
        return SILENCE.stored()
    return _FIXED.get(english, Notice.VERBATIM(text=english)).stored()
