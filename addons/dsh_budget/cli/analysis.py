"""Commands that look for waste, in the ledger or in DSH's own logs."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dsh_budget.cli.output import TABLE_ROWS, Csv, Everything, Json, RulesSource, emit, rules_source, tell
from dsh_budget.errors import UserError
from dsh_budget.reports import audit as audits
from dsh_budget.reports import usage, waste
from dsh_budget.reports.audit_text import audit_text
from dsh_budget.reports.layout import sections
from dsh_budget.reports.replay_text import CAVEAT, replay_text
from dsh_budget.sources import Source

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
    rules: RulesSource = "observe",
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Where a session's tokens went, and what would save most.

    Example: dsh-budget audit ~/.dsh/sessions
    """
    if paths and len(paths) == 1 and not paths[0].exists() and Source.ledger_has(str(paths[0])):
        session, paths = str(paths[0]), None
    source = Source(paths or [], logs, rules, tell)
    found = source.every(with_rows=True) if (every or paths) and not session else source.one(session)
    limit = None if every else 10
    emit(
        map(audits.audit, found),
        as_json,
        as_csv,
        lambda each: sections(*(audit_text(one, limit) for one in each)),
    )


def sweep(
    paths: Paths = None,
    logs: Logs = False,
    rules: RulesSource = "observe",
    everything: Everything = False,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Rank all sessions by waste.

    Example: dsh-budget sweep --logs
    """
    records = waste.sweep(Source(paths or [], logs, rules, tell).every())
    emit(records, as_json, as_csv, partial(waste.sweep_text, limit=None if everything else TABLE_ROWS))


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
    emit(records, as_json, as_csv, partial(usage.skills_text, limit=None if everything else TABLE_ROWS))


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
    if output and (not suggest or output.exists()):
        raise UserError(f"{output} exists; choose another name" if suggest else "--output goes with --suggest")
    if not suggest:
        records = usage.tools(found)
        records = usage.by_source(records) if by_source and (as_json or as_csv) else records
        return emit(records, as_json, as_csv, partial(usage.tools_text, limit=None if everything else TABLE_ROWS))
    from dsh_budget.reports.suggestion import suggested_rules

    text = suggested_rules(found, rules or rules_source())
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

    Example: dsh-budget replay --rules lean --rules max
    """
    from dsh_budget.config.loading import load_rules
    from dsh_budget.logs import replay as replays
    from dsh_budget.logs.files import find_logs
    from dsh_budget.logs.survey import survey

    loaded = {source: load_rules(source) for source in rules or ["lean"]}
    names = [book.name for book in loaded.values()]
    books = [replace(book, name=source) if names.count(book.name) > 1 else book for source, book in loaded.items()]
    for warning in filter(None, (book.warning for book in books)):
        tell(f"warning: {warning}")
    results = survey(find_logs(paths or []), partial(replays.replay_log, books), tell)
    emit((record for records in results for record in records), as_json, as_csv, replay_text)
    if as_json or as_csv:
        tell(CAVEAT)


def mcp() -> None:
    """Serve the four reports as agent tools, over stdio.

    Example: dsh-budget mcp
    """
    from dsh_budget.agent_tools import server

    server.run()
