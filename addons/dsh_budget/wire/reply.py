"""What a response told us."""

from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct


class Usage(Struct):
    """Tokens of one call or many. The first four are disjoint; `reasoning` is part of `output`, null if unreported."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int | None = None

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @property
    def total(self) -> int:
        return self.prompt + self.output

    def add(self, other: "Usage") -> None:
        self.input += other.input
        self.cache_read += other.cache_read
        self.cache_write += other.cache_write
        self.output += other.output
        if other.reasoning is not None:
            self.reasoning = (self.reasoning or 0) + other.reasoning


@dataclass(slots=True)
class ToolCall:
    name: str
    pieces: list[str] = field(default_factory=list)

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)


@dataclass(slots=True)
class Reply:
    """Gateways send usage in part, zeroed or repeated, in any order. So a later figure never erases a real one."""

    figures: Usage = field(default_factory=Usage)
    prompt_is_whole: bool = False  # every part of the prompt was reported
    output_is_final: bool = False  # the output was reported after the last of it
    model: str = ""
    complete: bool = False
    failed: bool = False  # the provider put an error in the stream
    calls: dict[object, ToolCall] = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)  # gathered only if the output has to be counted
    _prompt_total: int = 0
    _cache_reported: bool = False

    @property
    def usage(self) -> Usage | None:
        """None if the provider reported nothing, or only zeros."""
        if not self.figures.total:
            return None
        return self.figures

    @property
    def written(self) -> str:
        return "".join([*self.texts, *(call.name + call.arguments for call in self.calls.values())])

    def report_prompt_total(self, total: int | None, cached: int | None) -> None:
        """A prompt figure that includes its cached part."""
        self._prompt_total = max(self._prompt_total, total or 0)
        self.figures.cache_read = max(self.figures.cache_read, cached or 0)
        if self._prompt_total:
            self.prompt_is_whole = True
            self.figures.cache_read = min(self.figures.cache_read, self._prompt_total)
            self.figures.input = self._prompt_total - self.figures.cache_read

    def report_prompt_parts(self, uncached: int | None, cache_read: int | None, cache_write: int | None) -> None:
        """Disjoint figures. A gateway that does not know the split yet, or any more, gives the total as uncached."""
        known = self.figures
        later = Usage(uncached or 0, cache_read or 0, cache_write or 0)
        if later.input and (later.cache_read > known.cache_read or later.cache_write > known.cache_write):
            if later.prompt * 2 > known.input:  # the split of what was known, and not a placeholder
                known.input = later.input
        elif later.prompt == known.prompt and later.input < known.input:
            known.input = later.input
        elif later.input == later.prompt >= known.prompt:
            known.input += later.input - known.prompt
        else:
            known.input = max(known.input, later.input)
        known.cache_read = max(known.cache_read, later.cache_read)
        known.cache_write = max(known.cache_write, later.cache_write)
        self._cache_reported |= bool(later.prompt) and cache_read is not None
        self.prompt_is_whole = known.input > 0 and self._cache_reported

    def report_output(self, output: int | None, reasoning: int | None, final: bool) -> None:
        self.figures.output = max(self.figures.output, output or 0)
        self.output_is_final |= final and bool(output)
        if reasoning is not None:
            self.figures.reasoning = max(self.figures.reasoning or 0, reasoning)


def reported(figures: Any, *path: str) -> int | None:
    """A token count at a path in a usage object, if a sane one is there."""
    for key in path:
        if not isinstance(figures, dict):
            return None
        figures = figures.get(key)
    if type(figures) in (int, float) and 0 <= figures < 10**12:
        return int(figures)
    return None
