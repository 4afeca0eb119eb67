"""A model of DeepSeek's prefix cache for one conversation.

DeepSeek documents a hit as the whole of a stored unit, ending where an earlier request's input or output ended. Bills
show hits in whole blocks of 64 tokens. The model grants only what both readings grant.
"""

from bisect import bisect_right

from msgspec import Struct

from dsh_budget.counting.meter import MARK_BYTES, PromptCount

BLOCK_TOKENS = 64
_OUTPUT_PARTS = ("reasoning", "assistant", "tool_calls")


class CachedPrompt(Struct, frozen=True):
    """What the last prompt left in the cache."""

    model: str = ""
    marks: bytes = b""
    units: list[int] = []  # in blocks: the ends of earlier prompts that the last one still began with
    tokens: int = 0

    def shared(self, counted: PromptCount, model: str) -> int:
        """How many leading blocks the counted prompt has in common with the last."""
        if model != self.model:
            return 0
        if counted.marks.startswith(self.marks):
            return len(self.marks) // MARK_BYTES
        differ = (at for at, (old, new) in enumerate(zip(self.marks, counted.marks, strict=False)) if old != new)
        return next(differ, len(counted.marks)) // MARK_BYTES

    def is_extended(self, shared: int) -> bool:
        return shared * MARK_BYTES == len(self.marks)

    def hit(self, counted: PromptCount, shared: int) -> int:
        """The tokens served from the cache if the first `shared` blocks are as before."""
        found = bisect_right(self.units, shared)
        if not found:
            return 0
        end = self.units[found - 1]
        limit = shared
        if self.is_extended(shared):
            limit = len(counted.blocks)
        while end < limit and counted.blocks[end].part in _OUTPUT_PARTS:
            end += 1
        return counted.ends[end - 1] // BLOCK_TOKENS * BLOCK_TOKENS

    def after(self, counted: PromptCount, model: str, shared: int) -> "CachedPrompt":
        kept = self.units[: bisect_right(self.units, min(shared, len(counted.blocks) - 1))]
        return CachedPrompt(model, bytes(counted.marks), [*kept, len(counted.blocks)], counted.total)
