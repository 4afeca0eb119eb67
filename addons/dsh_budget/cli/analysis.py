"""Commands that look for waste, in the ledger or in DSH's own logs."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dsh_budget.cli.output import (
    Csv,
    Everything,
    Json,
    PricesFrom,
    RulesSource,
    emit,
    open_books_quietly,
    row_limit,
    rules_source,
    tell,
)
from dsh_budget.config.rulebook import PACKS
from dsh_budget.errors import UserError
from dsh_budget.replay.sources import Source
from dsh_budget.reports import usage, waste
from dsh_budget.reports.audit_text import audit_text
from dsh_budget.reports.evidence import Evidence
from dsh_budget.reports.layout import sections
from dsh_budget.reports.replays import CAVEAT, replay_text

Paths = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[PATH]...",
        help="DSH logs, or folders of them. Default: the ledger or, if it is empty, DSH's own logs.",
        show_default=False,
    ),
]
Logs = Annotated[bool, typer.Option("--logs", help="Read DSH's own logs even though the ledger has sessions.")]


def audit(
    paths: Paths = None,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="A session id or its start. Default: the latest.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Every session, with its tables in full.")] = False,
    logs: Logs = False,
    rules: PricesFrom = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Where a session's tokens went, and what would save most.

    Example: dsh-budget audit ~/.dsh/sessions
    """
    if paths and len(paths) == 1 and not paths[0].exists() and Source.ledger_has(str(paths[0])):
        session = str(paths[0])
        paths = None
    rules = rules or rules_source()
    source = Source(paths or [], logs, rules, tell)
    if (every or paths) and not session:
        found = source.every(with_rows=True)
    else:
        found = source.one(session)
    from dsh_budget.spending import advising

    limit = row_limit(every, 10)
    emit(
        advising.audits(found, partial(open_books_quietly, rules)),
        as_json,
        as_csv,
        lambda each: sections(*(audit_text(one, limit) for one in each)),
    )


def sweep(
    paths: Paths = None,
    logs: Logs = False,
    rules: PricesFrom = None,
    everything: Everything = False,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Rank all sessions by waste.

    Example: dsh-budget sweep --logs
    """
    from dsh_budget.spending import advising

    rules = rules or rules_source()
    found = Source(paths or [], logs, rules, tell).every()
    records = advising.sweep(found, partial(open_books_quietly, rules), row_limit(everything))
    emit(records, as_json, as_csv, partial(waste.sweep_text, limit=row_limit(everything)))


def skills(
    paths: Paths = None,
    logs: Logs = False,
    rules: RulesSource = "observe",
    everything: Everything = False,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Each skill's tokens per step, against its uses.

    Example: dsh-budget skills --logs
    """
    records = usage.skills(Source(paths or [], logs, rules, tell).every())
    emit(records, as_json, as_csv, partial(usage.skills_text, limit=row_limit(everything)))


def tools(
    paths: Paths = None,
    suggest: Annotated[
        bool, typer.Option("--suggest", help="Write a rules file from the tools that you call.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Where --suggest writes. Default: standard output.")
    ] = None,
    by_source: Annotated[bool, typer.Option("--by-source", help="With --json or --csv: one record a source.")] = False,
    logs: Logs = False,
    rules: Annotated[
        str | None,
        typer.Option(
            "--rules",
            metavar="PACK_OR_FILE",
            help="The prices of logs, and what --suggest builds on. Its default: the rules that a proxy last used.",
        ),
    ] = None,
    everything: Everything = False,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Each tool's schema tokens, against its calls.

    Example: dsh-budget tools --logs --suggest -o my-rules.yml
    """
    found = Source(paths or [], logs, rules or "observe", tell).every()
    if output and not suggest:
        raise UserError("--output goes with --suggest")
    if suggest:
        _suggest(found, rules or rules_source(), output)
    elif by_source and (as_json or as_csv):
        emit(usage.by_source(usage.tools(found)), as_json, as_csv, str)
    else:
        emit(usage.tools(found), as_json, as_csv, partial(usage.tools_text, limit=row_limit(everything)))


def _suggest(found: Iterable[Evidence], source: str, output: Path | None) -> None:
    from dsh_budget.reports.suggestion import suggested_rules

    if output and output.exists():
        raise UserError(f"{output} exists; choose another name")
    text = suggested_rules(found, source)
    if source in PACKS:
        tell("no rules file is known, so this has no budget; if you have one, name it with --rules")
    if output:
        output.write_text(text, "utf-8")
        tell(f"wrote {output}; try it with `dsh-budget replay --rules {output}`")
    else:
        print(text, end="")


def replay(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...", help="DSH logs, or folders of them. Default: DSH's own.", show_default=False
        ),
    ] = None,
    rules: Annotated[
        list[str] | None, typer.Option("--rules", metavar="PACK_OR_FILE", help="Repeat to compare. Default: lean.")
    ] = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """What recorded sessions would have cost under other rules.

    Example: dsh-budget replay --rules lean --rules my-rules.yml
    """
    from dsh_budget.agents.dsh.logs.files import find_logs
    from dsh_budget.config.loading import load_rules
    from dsh_budget.replay.comparison import replay_log
    from dsh_budget.replay.earlier import calls_in
    from dsh_budget.replay.pooling import survey

    loaded = {source: load_rules(source) for source in rules or ["lean"]}
    books = list(loaded.values())
    if len({book.name for book in books}) < len(books):
        books = [replace(book, name=source) for source, book in loaded.items()]
    for warning in filter(None, (book.warning for book in books)):
        tell(f"warning: {warning}")
    logs = find_logs(paths or [])
    results = survey(logs, partial(replay_log, books, calls_in(logs)), tell)
    emit((record for records in results for record in records), as_json, as_csv, replay_text)
    if as_json or as_csv:
        tell(CAVEAT)


def mcp() -> None:
    """Serve the four reports as agent tools, over stdio.

    Example: dsh-budget mcp
    """
    from dsh_budget.cli.agent_tools import server

    server.run()
