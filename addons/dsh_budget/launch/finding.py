"""One result of `doctor`."""

from typing import Literal

from msgspec import Struct


class Finding(Struct):
    check: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    fix: str = ""
