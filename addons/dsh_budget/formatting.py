"""Figures and names as people read them."""

import re
from collections.abc import Iterable

import msgspec

from dsh_budget.phrases import Language

_SYMBOLS = {"USD": "$", "CNY": "¥"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029]")


def tokens(count: float) -> str:
    if abs(count) < 10_000:
        return f"{count:,.0f}"
    if abs(count) < 999_950:
        return f"{count / 1e3:.1f}k"
    return f"{count / 1e6:.2f}M"


def money(amount: float | None, currency: str, digits: int | None = None) -> str:
    if amount is None:
        return "unpriced"
    if digits is None:
        digits = decimals_for([amount])
    text = f"{_SYMBOLS[currency]}{abs(amount):,.{digits}f}"
    if round(amount, digits) < 0:
        return "-" + text
    return text


def decimals_for(amounts: Iterable[float | None]) -> int:
    """One number of them for a whole column."""
    largest = max((abs(each) for each in amounts if each), default=0)
    if largest >= 1:
        return 2
    if 0 < largest < 0.001:
        return 6
    return 4


def project_name(workspace: str) -> str:
    return re.split(r"[/\\]", workspace.rstrip("/\\"))[-1] or workspace or "(no project)"


def exact_money(amount: float, currency: str) -> str:
    """An amount that someone typed, with no rounding."""
    return _SYMBOLS[currency] + f"{amount:.10f}".rstrip("0").rstrip(".")


def percent(share: float | None, digits: int = 1) -> str:
    if share is None:
        return "-"
    return f"{share:.{digits}%}"


def share(part: float, whole: float) -> float | None:
    if not whole:
        return None
    return part / whole


def short_id(session: str) -> str:
    return printable(session.removeprefix("session-")[:13])


def printable(text: str) -> str:
    """Text from traffic, unable to steer a terminal."""
    return _CONTROL.sub("?", text)


def json_line(value: object, language: Language = "en") -> str:
    """JSON that cannot steer a terminal or be split in two: it escapes the controls that JSON lets stand."""
    text = msgspec.json.encode(value, enc_hook=lambda phrase: phrase.text(language)).decode()
    return _RAW_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"
