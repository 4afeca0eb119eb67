"""Plain-text tables."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from textwrap import fill

from rich.cells import cell_len, set_cell_size

from dsh_budget.formatting import decimals_for, money, printable

_QUOTED = re.compile(r"`[^`]+`")
_TIE = "\0"  # `printable` lets none through


@dataclass(frozen=True)
class Money:
    """A cell whose decimals are those of its column."""

    amount: float | None
    currency: str
    after: str = ""


def table(headings: str, rows: Iterable[Sequence[object]], limit: int | None = None) -> str:
    """`headings` are separated by '|'; one that starts with '<' heads a column of text, aligned left."""
    names = headings.split("|")
    body = list(rows)
    columns = [_as_text(column) for column in zip(*body[:limit], strict=True)]
    cells = [[name.lstrip("<") for name in names], *map(list, zip(*columns, strict=True))]
    widths = [max(cell_len(row[column]) for row in cells) for column in range(len(names))]
    lines = ["  ".join(map(_padded, row, widths, names)).rstrip() for row in cells]
    if limit and len(body) > limit:
        lines.append(f"… and {len(body) - limit} more")
    return "\n".join(lines)


def paragraph(text: str, indent: str = "") -> str:
    """A command or setting in backticks stays on one line, so that it can be copied."""
    tied = _QUOTED.sub(lambda quoted: quoted[0].replace(" ", _TIE), printable(text))
    return fill(tied, 80, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False).replace(_TIE, " ")


def sections(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def ending(text: str, width: int) -> str:
    if len(text) <= width:
        return text
    return "…" + text[1 - width :]


def beginning(text: str, width: int) -> str:
    if cell_len(text) <= width:
        return text
    return set_cell_size(text, width - 1).rstrip() + "…"


def _as_text(column: Sequence[object]) -> list[str]:
    digits = decimals_for(cell.amount for cell in column if isinstance(cell, Money))
    texts = []
    for cell in column:
        if isinstance(cell, Money):
            cell = money(cell.amount, cell.currency, digits) + cell.after
        texts.append(printable(str(cell)))
    return texts


def _padded(cell: str, width: int, heading: str) -> str:
    padding = " " * (width - cell_len(cell))
    if heading.startswith("<"):
        return cell + padding
    return padding + cell
