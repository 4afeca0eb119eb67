"""Commands that read the ledger."""

import io
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, groupby
from typing import Annotated

import typer

from dsh_budget.cli.finding import find_session, logged_only, titles_of
from dsh_budget.cli.output import (
    TABLE_ROWS,
    Csv,
    Everything,
    Json,
    Titles,
    emit,
    open_store,
    row_limit,
    rules_source,
    tell,
)
from dsh_budget.config.rulebook import how_to_use
from dsh_budget.errors import UserError
from dsh_budget.formatting import printable
from dsh_budget.reports import ab as arms
from dsh_budget.reports import rows
from dsh_budget.reports import sessions as totals
from dsh_budget.reports.figures import list_price_note
from dsh_budget.reports.growth import growth, step_before
from dsh_budget.store.interface import Ledger, Store
from dsh_budget.store.row import FETCH_BACK, Miss, PerMillion, Row, fingerprint
from dsh_budget.wire.prompt import PARTS
from dsh_budget.wire.reply import Usage

_EMPTY = "the ledger is empty. Start DSH through the proxy: dsh-budget run -- dsh web"
_POLL_SECONDS = 0.25

Session = Annotated[
    str | None, typer.Argument(help="An id, its start, or words of a title. Default: the latest.", show_default=False)
]


def log(
    session: Session = None,
    everything: Annotated[bool, typer.Option("--all", help="Every session, in time order.")] = False,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing new rows, of any session unless one is named.")
    ] = False,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """The per-step ledger.

    Example: dsh-budget log --follow
    """
    ledger = open_store().ledger
    name = find_session(ledger, session)
    if follow and not name:
        tell("waiting for the first call")
    elif not name:
        tell(_EMPTY)
    if follow and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    last = ledger.last_id()
    if everything:
        found = ledger.rows()
    else:
        found = ledger.rows(name)
    found = (row for row in found if row.id <= last)
    if follow:
        coming = (row for row in _coming(ledger, last) if everything or not session or row.session == name)
        found = chain(found, coming)
    with suppress(KeyboardInterrupt):
        if as_json or as_csv:
            emit(found, as_json, as_csv, str, _columns())
        else:
            _print_lines(found)


def _coming(ledger: Ledger, last: int) -> Iterator[Row]:
    while True:
        time.sleep(_POLL_SECONDS)
        for row in ledger.rows_after(last):
            last = row.id
            yield row


def _print_lines(found: Iterator[Row]) -> None:
    gap = ""
    for (session, day), group in groupby(found, lambda row: (row.session, row.time.astimezone().date())):
        for number, row in enumerate(group):
            if not number:
                note = list_price_note([row.provider] * row.at_list_price)
                print(gap + printable(f"{session}  {day}  {row.rules}{note}"), rows.HEADING, sep="\n")
            print(rows.step_line(row))
        gap = "\n"


def _columns() -> Iterator[str]:
    from dsh_budget.gates.chain import GATES, RETIRED

    gates = [*(gate.name for gate in GATES), *RETIRED]
    nested: dict[str, Sequence[str]] = {
        "parts": PARTS,
        "saved": gates,
        "saved_cost_by_gate": [*gates, FETCH_BACK],
        "usage": Usage.__struct_fields__,
        "estimated_usage": Usage.__struct_fields__,
        "price": PerMillion.__struct_fields__,
        "cache_miss": Miss.__struct_fields__,
        "blocks": (),
        "idle": (),
    }
    for name in Row.__struct_fields__:
        if name in nested:
            yield from (f"{name}.{key}" for key in nested[name])
        else:
            yield name


def sessions(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[WORD]...", help="To look for in the title or project.", show_default=False),
    ] = None,
    everything: Everything = False,
    titles: Titles = False,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Totals for each session that came through the proxy, subagents included.

    Example: dsh-budget sessions --csv
    """
    records = list(map(totals.family_record, totals.families(open_store().ledger.overviews())))
    metered = {each.session for each in records}
    for_people = not (as_json or as_csv)
    known = {}
    if records and (words or titles or for_people):
        known = titles_of(metered)
    if words:
        records = [each for each in records if totals.has_words(words, known.get(each.session, ""), each.workspace)]
    if titles or for_people:
        for record in records:
            record.title = known.get(record.session, "")
    if records:
        emit(records, as_json, as_csv, lambda each: totals.sessions_text(each, row_limit(everything)))
    if (
        for_people
        and (words or not metered)
        and (unmetered := logged_only(words or [], metered, row_limit(everything)))
    ):
        print("\n" * bool(records) + unmetered)
    elif not metered:
        tell(_EMPTY)
    elif not records:
        tell("no session has those words in its title or project")


def show(
    session: Session = None,
    step: Annotated[
        str | None,
        typer.Argument(
            help="TURN.STEP as `log` prints it, or N for the Nth step. Default: the last.", show_default=False
        ),
    ] = None,
    text: Annotated[
        bool, typer.Option("--text", help="Also print what was sent in place of each changed block.")
    ] = False,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """One step: its parts, and what each gate did and why.

    Example: dsh-budget show 1.3
    """
    store = open_store()
    ledger = store.ledger
    if session and not step and session.replace(".", "", 1).isdecimal() and ("." in session or len(session) < 4):
        step = session
        session = None
    if not (name := find_session(ledger, session)):
        raise UserError(_EMPTY)
    found = list(ledger.rows(name))
    row = _find_step(found, step)
    earlier = [
        (each, note) for each in found if each.time < row.time for note in each.blocks if note.changed and note.new
    ]
    grown = growth(row, step_before(row, reversed(found[: found.index(row)])))
    emit([row], as_json, as_csv, lambda _: rows.step_text(row, grown, earlier[-TABLE_ROWS:]))
    if text and not (as_json or as_csv):
        _print_sent(store, row)


def _print_sent(store: Store, row: Row) -> None:
    """A later decision about the same block comes from another gate, so the one made at this step is still found."""
    texts = {
        (fingerprint(key), each.gate): each.text for key, each in store.sessions.decisions(row.session) if each.text
    }
    for note in row.blocks:
        if note.changed and (text := texts.get((note.key, note.gate))):
            print(f"\n--- sent for {printable(note.tool or note.part)} ({note.gate})")
            print(*map(printable, text.expandtabs().split("\n")), sep="\n")


def _find_step(found: list[Row], name: str | None) -> Row:
    steps = {f"{row.turn}.{row.step}": row for row in found if row.kind == "step"}  # a step's last attempt
    named = steps | {str(number): row for number, row in enumerate(steps.values(), 1)}
    if not name:
        return [*found, *steps.values()][-1]
    if name not in named:
        raise UserError(f"no step {name} in this session; `dsh-budget log` lists them")
    return named[name]


def ab(
    chosen: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ARM]...", help="Arms to compare, the baseline first. Default: all.", show_default=False
        ),
    ] = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Compare arms on real usage.

    Example: dsh-budget ab ab:full ab:lean
    """
    from dsh_budget.config.loading import load_rules
    from dsh_budget.reports.converting import in_latest_currency

    overviews = in_latest_currency(open_store().ledger, load_rules(rules_source()).rules)
    records = arms.compare(totals.families(overviews), chosen)
    if not records:
        tell("too few sessions: there are none yet")
    if len(records) < 2:
        tell(f"to start a split, {how_to_use('ab', rules_source())}")
    emit(records, as_json, as_csv, arms.ab_text)
