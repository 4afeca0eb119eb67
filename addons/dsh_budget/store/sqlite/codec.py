"""Records as stored JSON. A phrase is kept as its code and arguments."""

from functools import cache
from typing import Any, TypeVar

import msgspec

from dsh_budget.phrases import Phrase

T = TypeVar("T")

# What decoding a damaged record raises.
DAMAGED = (ValueError, TypeError, AttributeError)

encode = msgspec.json.Encoder(enc_hook=Phrase.stored).encode


def decode(stored: bytes, shape: type[T]) -> T:
    value: T = _decoder(shape).decode(stored)  # type: ignore[arg-type]
    return value


@cache
def _decoder(shape: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, dec_hook=lambda _, stored: Phrase.from_stored(stored))
