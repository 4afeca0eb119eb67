"""The options that commands share, and the three forms that every report takes."""

import csv
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from dsh_budget.config.rulebook import PACKS
from dsh_budget.errors import StoreError, UserError
from dsh_budget.formatting import json_line, printable
from dsh_budget.paths import state_home
from dsh_budget.store.sqlite.store import SqliteStore, open_for_reports

if TYPE_CHECKING:
    from dsh_budget.spending.books import Books

Json = Annotated[bool, typer.Option("--json", help="One JSON object a line.")]
Csv = Annotated[bool, typer.Option("--csv", help="CSV, with nested figures as dotted columns.")]
Everything = Annotated[bool, typer.Option("--all", help="Do not cut long tables short.")]
RulesSource = Annotated[
    str, typer.Option("--rules", metavar="PACK_OR_FILE", help="observe, lean, max, ab, or a rules file.")
]
PricesFrom = Annotated[
    str | None,
    typer.Option("--rules", metavar="PACK_OR_FILE", help="For prices and currency. Default: a proxy's last rules."),
]
Titles = Annotated[bool, typer.Option("--titles", help="Put sessions' titles in --json and --csv too.")]
Port = Annotated[int, typer.Option(min=0, max=65535, metavar="PORT", help="The proxy's port on 127.0.0.1.")]

TABLE_ROWS = 25


def tell(text: str) -> None:
    print("\n".join(map(printable, f"dsh-budget: {text}".split("\n"))), file=sys.stderr, flush=True)


def row_limit(everything: bool, usual: int = TABLE_ROWS) -> int | None:
    if everything:
        return None
    return usual


def open_store() -> SqliteStore:
    return open_for_reports(state_home())


def open_books(
    paths: list[Path], rules: str | None, sessions: Collection[str] | None = None, say: Callable[[str], None] = tell
) -> "Books":
    from dsh_budget.config.loading import load_rules
    from dsh_budget.spending.books import Books, Sources
    from dsh_budget.store.sqlite.history import History

    source = rules or rules_source()
    sources = Sources(open_store().ledger, History(state_home()), load_rules(source).rules, source, say)
    return Books(sources, paths, sessions)


def open_books_quietly(rules: str | None, paths: list[Path], sessions: Collection[str]) -> "Books":
    """For a report that has read the same logs, and said what there was to say of them."""
    return open_books(paths, rules, sessions, lambda _: None)


def rules_source() -> str:
    """The rules file that a proxy runs with, or last ran with; failing that, its pack. Only a file holds a budget."""
    from dsh_budget.launch.presence import running_proxies

    used = [each.rules for each in running_proxies(state_home())]
    with suppress(StoreError):
        if last := SqliteStore(state_home()).budgets.last_proxy():
            used += [last.rules_file, last.rules]
    files = [each for each in used if each not in PACKS and Path(each).is_file()]
    return [*files, *(each for each in used if each in PACKS), "observe"][0]


def emit(
    records: Iterable[Any], as_json: bool, as_csv: bool, text: Callable[[list[Any]], str], columns: Iterable[str] = ()
) -> None:
    """With `columns`, CSV is written as the records come; without, its columns are gathered from them all."""
    if as_json and as_csv:
        raise UserError("choose --json or --csv, not both")
    if as_json:
        for record in records:
            print(json_line(record))
    elif as_csv:
        flat: Iterable[dict[str, object]] = (_flatten(msgspec.to_builtins(record, enc_hook=str)) for record in records)
        if not columns:
            flat = list(flat)
            columns = dict.fromkeys(chain.from_iterable(flat))
        if names := list(columns):
            writer = csv.writer(sys.stdout, lineterminator="\n")
            writer.writerow(map(_as_text, names))
            writer.writerows([each.get(name) for name in names] for each in flat)
    else:
        print(text(list(records)))


def _flatten(record: dict[str, Any], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            flat[prefix + key] = json_line(value)
        elif isinstance(value, str):
            flat[prefix + key] = _as_text(value)
        else:
            flat[prefix + key] = value
    return flat


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")):
        return "'" + printable(cell)
    return printable(cell)
