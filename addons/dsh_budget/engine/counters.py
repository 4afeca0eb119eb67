"""The token counters, each loaded once."""

import threading
from contextlib import suppress
from functools import cache

from dsh_budget.config.vocabulary import read_vocabulary
from dsh_budget.counting.meter import Count
from dsh_budget.counting.tokenizer import TokenCounter

_MAX_ROUGH_CHARS = 8_000_000  # more than any model takes

_loading = threading.Lock()


def token_counter(path: str = "") -> TokenCounter:
    with _loading:
        return _load(path)


def rough_counter(path: str) -> Count:
    """For a figure that a limit hangs on. It never fails: no token is shorter than a byte."""

    def count(text: str) -> int:
        with suppress(Exception):
            if len(text) <= _MAX_ROUGH_CHARS:
                return token_counter(path)(text)
        return len(text.encode())

    return count


@cache
def _load(path: str) -> TokenCounter:
    return TokenCounter(read_vocabulary(path))
