"""Commands that read the ledger, and the one that sets its limits."""

import io
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import typer

from dsh_budget.cli.output import TABLE_ROWS, Csv, Everything, Json, emit, open_ledger, rules_source, tell
from dsh_budget.config.limits import changed_overrides
from dsh_budget.config.rulebook import how_to_use
from dsh_budget.config.schema import Budget
from dsh_budget.core.account import FETCH_BACK
from dsh_budget.core.gate_names import GateName
from dsh_budget.core.meter import PARTS
from dsh_budget.core.reply import Usage
from dsh_budget.core.row import Miss, PerMillion, Row, fingerprint
from dsh_budget.errors import UserError
from dsh_budget.formatting import printable
from dsh_budget.paths import state_home
from dsh_budget.reports import ab as arms
from dsh_budget.reports import limits, rows
from dsh_budget.reports import sessions as totals
from dsh_budget.store.ledger import Ledger

_EMPTY = "the ledger is empty. Start DSH through the proxy: dsh-budget run -- dsh web"
_POLL_SECONDS = 0.25
_NESTED = {
    "parts": PARTS,
    "saved": tuple(GateName),
    "saved_cost_by_gate": (*GateName, FETCH_BACK),
    "usage": Usage.__struct_fields__,
    "estimated_usage": Usage.__struct_fields__,
    "price": PerMillion.__struct_fields__,
    "cache_miss": Miss.__struct_fields__,
}
_COLUMNS = [
    column
    for name in Row.__struct_fields__
    if name not in ("blocks", "idle")
    for column in ([f"{name}.{key}" for key in _NESTED[name]] if name in _NESTED else [name])
]

Session = Annotated[
    str | None, typer.Argument(help="A session id or its start. Default: the latest.", show_default=False)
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
    ledger = open_ledger()
    name = ledger.find_session(session)
    if not name:
        tell("waiting for the first call" if follow else _EMPTY)
    if follow and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    found = _rows(ledger, None if everything else name, follow, only=name if session and not everything else None)
    with suppress(KeyboardInterrupt):
        if as_json or as_csv:
            return emit(found, as_json, as_csv, str, _COLUMNS)
        heading = None
        for row in found:
            if heading != (current := (row.session, row.time.astimezone().date())):
                print(
                    ("\n" if heading else "") + printable(f"{row.session}  {current[1]}  {row.rules}"),
                    rows.HEADING,
                    sep="\n",
                )
                heading = current
            print(rows.step_line(row))


def _rows(ledger: Ledger, session: str | None, follow: bool, only: str | None) -> Iterator[Row]:
    last = ledger.last_id()
    yield from (row for row in ledger.rows(session) if row.id <= last)
    while follow:
        time.sleep(_POLL_SECONDS)
        for row in ledger.rows_after(last):
            last = row.id
            if only in (None, row.session):
                yield row


def sessions(everything: Everything = False, as_json: Json = False, as_csv: Csv = False) -> None:
    """Totals for each session, subagents included.

    Example: dsh-budget sessions --csv
    """
    found = totals.families(open_ledger().overviews())
    if not found:
        return tell(_EMPTY)
    emit(
        map(totals.family_record, found),
        as_json,
        as_csv,
        lambda each: totals.sessions_text(each, None if everything else TABLE_ROWS),
    )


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
    ledger = open_ledger()
    if session and not step and session.replace(".", "", 1).isdecimal() and ("." in session or len(session) < 4):
        session, step = None, session
    if not (name := ledger.find_session(session)):
        raise UserError(_EMPTY)
    found = list(ledger.rows(name))
    row = _find_step(found, step)
    earlier = [
        (each, note) for each in found if each.time < row.time for note in each.blocks if note.changed and note.new
    ]
    emit([row], as_json, as_csv, lambda _: rows.step_text(row, earlier[-TABLE_ROWS:]))
    if text and not (as_json or as_csv):
        from dsh_budget.store.decisions import DecisionStore

        decisions = {fingerprint(key): each for key, each in DecisionStore(ledger.home).decisions(name).items()}
        for note in row.blocks:
            if note.changed and (decision := decisions.get(note.key)) and decision.gate == note.gate and decision.text:
                print(
                    f"\n--- sent for {printable(note.tool or note.part)} ({note.gate})",
                    *map(printable, decision.text.expandtabs().split("\n")),
                    sep="\n",
                )


def _find_step(found: list[Row], name: str | None) -> Row:
    steps = {f"{row.turn}.{row.step}": row for row in found if row.kind == "step"}  # a step's last attempt
    named = steps | {str(number): row for number, row in enumerate(steps.values(), 1)}
    if name and name not in named:
        raise UserError(f"no step {name} in this session; `dsh-budget log` lists them")
    return named[name] if name else [*found, *steps.values()][-1]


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
    records = arms.compare(totals.families(open_ledger().overviews()), chosen)
    if not records:
        tell("too few sessions: there are none yet")
    if len(records) < 2:
        tell(f"to start a split, {how_to_use('ab', rules_source())}")
    emit(records, as_json, as_csv, lambda each: arms.ab_text(each) if each else "too few sessions")


def limit(
    settings: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="Keys of the `budget` rule.", show_default=False),
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Give every key back to the rules file.")] = False,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Show or set budgets, with no restart.

    What is set here or on the page outranks the rules file, for every proxy on this machine, until --reset.

    Money keeps its currency: the proxy's, or the one that you write, as in 2USD or 10CNY.

    Example: dsh-budget limit perDayCost=2 perTurn=5m mode=deny
    """
    from dsh_budget.launch.presence import running_proxies

    changes: dict[str, str | None] = dict.fromkeys(Budget.__struct_encode_fields__) if reset else {}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise UserError(f"expected KEY=VALUE, such as perSession=2m; got {setting!r}")
        changes[key.removeprefix("budget.")] = value
    accounts = open_ledger().accounts
    # A proxy is asked for its rules, because their file may be broken just now.
    running = running_proxies(state_home())
    from_rules = running[0].budget if running else None
    if changes:
        currencies = {each.currency for each in running}
        if not running and (last := accounts.last_proxy()):
            currencies = {last.currency}
        accounts.change_overrides(lambda old: changed_overrides(old, changes, from_rules or Budget(), currencies))
    found = limits.over(None, None, True, accounts.overrides())
    if running:
        found = limits.over(from_rules, running[0].currency, running[0].enabled, accounts.overrides())
    if len({each.rules for each in running}) > 1:
        tell(f"the running proxies have different rules; these are those of the newest, {running[0].url}")
    emit(found.settings, as_json, as_csv, lambda _: limits.limits_text(found))
