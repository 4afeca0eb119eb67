"""What compacting earlier would have done to a session, simulated from the sizes of its prompts alone."""

from itertools import pairwise

from dsh_budget.wire.reply import Usage

THRESHOLDS = (80_000, 120_000, 160_000, 200_000, 300_000, 400_000)
RETAINED_TOKENS = 20_000

_SUMMARY_TOKENS = 4000
# Afterwards the agent reads again some of what it has lost.
_REREAD_TOKENS = 10_000
_REREAD_STEPS = 2
_STEP_OUTPUT_TOKENS = 200


def savings_by_threshold(prompts: list[int]) -> dict[int, Usage]:
    return {threshold: _saved(prompts, threshold) for threshold in THRESHOLDS if threshold < max(prompts, default=0)}


def _saved(prompts: list[int], threshold: int) -> Usage:
    saved = Usage()
    rebuilt = _SUMMARY_TOKENS + RETAINED_TOKENS + _REREAD_TOKENS
    after = min(prompts) + rebuilt  # the system prompt and the tools stay, and stay cached
    removed = 0
    for last, prompt in pairwise(prompts):
        if prompt < last:  # the session itself was compacted here
            removed = 0
        context = prompt - removed
        if context > max(threshold, after):
            saved.cache_read -= context + _REREAD_STEPS * after - rebuilt
            saved.input -= rebuilt
            saved.output -= _SUMMARY_TOKENS + _REREAD_STEPS * _STEP_OUTPUT_TOKENS
            removed = prompt - after
        saved.cache_read += removed
    return saved
