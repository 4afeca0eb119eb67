"""The calls that were last held or denied. They are stored so that any process can say so."""

from datetime import datetime

from msgspec import Struct

from dsh_budget.phrases import Phrase

_KEPT = 50


class Stop(Struct, frozen=True):
    time: datetime  # a held call is put again each second, which renews this
    session: str
    held: bool
    text: Phrase
    needs: dict[str, float]  # by budget key, the value at which the call would pass


def with_stop(stops: list[Stop], stop: Stop) -> list[Stop]:
    """Newest first, and one for each session."""
    return [stop, *(each for each in stops if each.session != stop.session)][:_KEPT]
