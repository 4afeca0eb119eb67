"""Figures and names as people read them."""

import re
from typing import Any

import msgspec

_SYMBOLS = {"USD": "$", "CNY": "¥"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029]")


def tokens(count: float) -> str:
    if abs(count) < 10_000:
        return f"{count:,.0f}"
    return f"{count / 1e3:.1f}k" if abs(count) < 999_950 else f"{count / 1e6:.2f}M"


def money(amount: float | None, currency: str) -> str:
    if amount is None:
        return "unpriced"
    digits = 2 if abs(amount) >= 10 else 4 if abs(amount) >= 0.001 or not amount else 6
    return f"{'-' if round(amount, digits) < 0 else ''}{_SYMBOLS[currency]}{abs(amount):.{digits}f}"


def exact_money(amount: float, currency: str) -> str:
    """An amount that someone typed, with no rounding."""
    return _SYMBOLS[currency] + f"{amount:.10f}".rstrip("0").rstrip(".")


def costs(record: dict[str, Any]) -> str:
    """A record's cost in each currency. ~ marks an estimate; a last + says that some calls had no price."""
    others = "".join(f"+{money(amount, currency)}" for currency, amount in record["other_costs"].items())
    partial = "+" if record.get("unpriced_calls") and record["cost"] is not None else ""
    if estimate := record.get("estimated_cost"):
        others += f"+~{money(estimate, record['currency'])}"
    return money(record["cost"], record["currency"]) + others + partial


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def short_id(session: str) -> str:
    return printable(session.removeprefix("session-")[:13])


def printable(text: str) -> str:
    """Text from traffic, unable to steer a terminal."""
    return _CONTROL.sub("?", text)


def json_line(value: object) -> str:
    """JSON that cannot steer a terminal or be split in two: it escapes the controls that JSON lets stand."""
    return _RAW_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", msgspec.json.encode(value).decode())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
