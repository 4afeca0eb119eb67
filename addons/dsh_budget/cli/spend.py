"""The command that says where the money went."""

import sys
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated, get_args

import typer

from dsh_budget.cli.output import Csv, Json, PricesFrom, Titles, emit, open_books, tell
from dsh_budget.errors import UserError
from dsh_budget.reports.period import Period
from dsh_budget.reports.spend import Grouping
from dsh_budget.reports.spend_text import groups_text, levers_text, overview_text

By = StrEnum("By", get_args(Grouping))  # type: ignore[misc]


def spend(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="DSH logs, or folders of them. Default: the ledger and DSH's own logs, joined.",
            show_default=False,
        ),
    ] = None,
    since: Annotated[str, typer.Option(metavar="7d|DATE", help="The first day, or `all`.")] = "30d",
    until: Annotated[str, typer.Option(metavar="DATE", help="The last day. Default: today.", show_default=False)] = "",
    by: Annotated[By | None, typer.Option(help="One line for each. With --json or --csv the default is day.")] = None,
    levers: Annotated[bool, typer.Option("--levers", help="Price each change that would save money.")] = False,
    titles: Titles = False,
    rules: PricesFrom = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Where the money went, and what would save most. Needs no proxy and no key.

    Example: dsh-budget spend --since 7d --by project
    """
    from dsh_budget.spending.books import REPLAYS_UNASKED

    if levers and by:
        raise UserError("choose --levers or --by, not both")
    period = Period.asked(since, until, date.today())
    books = open_books(paths or [], rules)
    found = books.spend(period)
    total = found.total()
    if not found.by("provider"):
        return tell(_nothing_in(period, [each.key for each in books.spend(Period.whole()).by("day")]))
    if levers:
        return emit(
            books.levers(period), as_json, as_csv, lambda each: levers_text(each, in_full=True, paid=total.cost)
        )
    if by or as_json or as_csv:
        grouping: Grouping = str(by or "day")  # type: ignore[assignment]
        groups = found.by(grouping)
        if titles and grouping == "session":
            for group in groups:
                group.title = books.titles.get(group.key, "")
        return emit(groups, as_json, as_csv, lambda each: groups_text(each, total, grouping, books.titles))
    print(overview_text(found, period, books.titles, books.gates_saved(period)), end="\n\n")
    sys.stdout.flush()  # the levers may take a while
    largest = books.levers(period, REPLAYS_UNASKED)[:3]
    print(levers_text(largest, in_full=False, paid=total.cost))
    if left := books.not_replayed:
        tell(f"the savings from trimming leave out {left} sessions; `dsh-budget spend --levers` replays them")
    if largest:
        print("How to apply and test each: add --levers")


def _nothing_in(period: Period, days: list[str]) -> str:
    if not days:
        return "no calls yet, in the ledger or in DSH's logs. Give the path of a log, or set DSH_HOME."
    return f"no calls from {period.first} to {period.last}. There are some from {days[0]} to {days[-1]}: --since all"
