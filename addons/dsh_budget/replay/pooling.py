"""Work through many logs on all cores, one at a time in each, so that memory does not grow with their number."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import track

from dsh_budget.errors import UserError
from dsh_budget.wire.jsonio import MISSHAPEN

T = TypeVar("T")

_WORTH_A_POOL_BYTES = 3_000_000  # each worker has to load the vocabulary
_WORTH_A_POOL_LOGS = 20
_MAX_WORKERS = 4


def survey(
    logs: list[Path], work: Callable[[Path], T], complain: Callable[[str], None], doing: str = "Reading logs"
) -> Iterator[T]:
    """The result for each log that can be read. Raises only if none can."""
    attempt = partial(_attempt, work)
    worked = False
    problem = "none of the logs could be read"
    with ExitStack() as stack:
        results: Iterator[T | UserError] = map(attempt, logs)
        workers = min(len(logs), os.cpu_count() or 1, _MAX_WORKERS)
        if workers > 1 and (
            len(logs) >= _WORTH_A_POOL_LOGS or sum(log.stat().st_size for log in logs) > _WORTH_A_POOL_BYTES
        ):
            results = stack.enter_context(get_context("spawn").Pool(workers)).imap(attempt, logs)
        quiet = len(logs) < 2 or not sys.stderr.isatty()
        for result in track(results, doing, len(logs), console=Console(stderr=True), transient=True, disable=quiet):
            if not isinstance(result, UserError):
                worked = True
                yield result
            elif len(logs) > 1:
                complain(f"skipped {result}")
            else:
                problem = str(result)
    if not worked:
        raise UserError(problem)


def _attempt(work: Callable[[Path], T], path: Path) -> T | UserError:
    try:
        return work(path)
    except UserError as error:
        return UserError(f"{path}: {error}")
    except MISSHAPEN as error:  # an odd value can get as far as the engine before it trips anything
        return UserError(f"{path}: holds something that DSH does not write ({type(error).__name__})")
