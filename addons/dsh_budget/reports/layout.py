"""Plain-text tables."""

from collections.abc import Iterable, Sequence
from textwrap import fill

from rich.cells import cell_len

from dsh_budget.formatting import printable


def table(headings: str, rows: Iterable[Sequence[object]], limit: int | None = None) -> str:
    """`headings` are separated by '|'; one that starts with '<' heads a column of text, aligned left."""
    names = headings.split("|")
    body = list(rows)
    cells = [[name.lstrip("<") for name in names], *([printable(str(cell)) for cell in row] for row in body[:limit])]
    widths = [max(cell_len(row[column]) for row in cells) for column in range(len(names))]
    lines = ["  ".join(map(_padded, row, widths, names)).rstrip() for row in cells]
    if limit and len(body) > limit:
        lines.append(f"… and {len(body) - limit} more")
    return "\n".join(lines)


def paragraph(text: str, indent: str = "") -> str:
    return fill(printable(text), 80, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def sections(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def ending(text: str, width: int) -> str:
    if len(text) <= width:
        return text
    return "…" + text[1 - width :]


def _padded(cell: str, width: int, heading: str) -> str:
    padding = " " * (width - cell_len(cell))
    if heading.startswith("<"):
        return cell + padding
    return padding + cell
