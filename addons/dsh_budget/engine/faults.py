"""Words for what went wrong inside."""

from pathlib import PurePath
from traceback import walk_tb

from dsh_budget.engine.step import Caution
from dsh_budget.errors import StoreError
from dsh_budget.phrases import Notice, Phrase
from dsh_budget.wire.jsonio import Unparsable


def caution_for(error: Exception, effect: Phrase) -> Caution:
    if isinstance(error, StoreError):
        return Caution("store", Notice.STORE_UNREADABLE(problem=str(error), effect=effect))
    if isinstance(error, Unparsable):
        return Caution("fault", Notice.UNPARSABLE(problem=str(error), effect=effect))
    # The exception's own text could quote a prompt or a header, so only its type and place are told.
    frame, line = list(walk_tb(error.__traceback__))[-1]
    place = f"{type(error).__name__} at {PurePath(frame.f_code.co_filename).name}:{line}"
    return Caution("fault", Notice.FAULT(place=place, effect=effect))
