"""JSON in and out."""

import json
import re
from typing import Any

import msgspec

encode = msgspec.json.encode
Json = dict[str, Any]
Fields = dict[str, msgspec.Raw]

# What reading well-formed JSON of an unexpected shape raises.
MISSHAPEN = (AttributeError, KeyError, IndexError, TypeError, ValueError, RecursionError)

_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


class Unparsable(ValueError):
    pass


def decode(data: bytes | msgspec.Raw, shape: Any = Any) -> Any:
    try:
        try:
            return msgspec.json.decode(data, type=shape)
        except msgspec.DecodeError:
            # JavaScript cuts text at UTF-16 units, which can leave half an emoji. That must not hide a whole request.
            return msgspec.json.decode(_ESCAPE.sub(_unless_half, bytes(data)), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Unparsable(type(error).__name__) from None  # the message may quote the body


def splice(fields: Fields, arrays: dict[str, list[bytes]]) -> bytes:
    """An object with some fields replaced by arrays of encoded items. One join: the result may be megabytes."""
    pieces: list[bytes | memoryview] = []
    separator = b"{"
    for key, value in fields.items():
        pieces.append(b"%b%b:" % (separator, encode(key)))
        separator = b","
        if key in arrays:
            items = [b","] * (2 * len(arrays[key]) - 1)
            items[::2] = arrays[key]
            pieces += [b"[", *items, b"]"]
        else:
            pieces.append(memoryview(value))
    pieces.append(b"}")
    return b"".join(pieces)


def as_rendered(value: object) -> str:
    """JSON the way DeepSeek's chat templates spell it."""
    return json.dumps(value, ensure_ascii=False)


def _unless_half(escape: re.Match[bytes]) -> bytes:
    if escape[1]:
        return rb"\ufffd"
    return escape[0]
