"""The command that compares arms on real tasks."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from dsh_budget.cli.output import Csv, Json, emit, rules_source, tell
from dsh_budget.cli.proxy import Ca, MaxCost, UpstreamUrl
from dsh_budget.errors import UserError
from dsh_budget.formatting import counted
from dsh_budget.paths import shipped

_EXAMPLE = Path("trial-example")


def trial(
    file: Annotated[Path, typer.Argument(help="The tasks file.")] = Path("tasks.yml"),
    max_cost: MaxCost = None,
    jobs: Annotated[int, typer.Option(min=1, max=32, metavar="N", help="Runs at a time.")] = 1,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start over, rather than go on from finished runs.")] = False,
    upstream: UpstreamUrl = None,
    ca: Ca = None,
    rules: Annotated[
        str | None,
        typer.Option(metavar="PACK_OR_FILE", help="For limits, prices and currency. Default: a proxy's last rules."),
    ] = None,
    init: Annotated[bool, typer.Option("--init", help="Write the file from this repository's history.")] = False,
    check: Annotated[str, typer.Option(metavar="COMMAND", help="With --init: runs the tests.")] = "",
    setup: Annotated[str | None, typer.Option(metavar="COMMAND", help="With --init: prepares a fresh copy.")] = None,
    tasks: Annotated[int, typer.Option(min=1, metavar="N", help="With --init: how many to look for.")] = 10,
    example: Annotated[bool, typer.Option("--example", help=f"Write a small trial to ./{_EXAMPLE}.")] = False,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """Run real tasks under each arm, and compare what got done and what it cost.

    Example: dsh-budget trial tasks.yml --max-cost 2
    """
    if example:
        return _write_example()
    if init != bool(check.strip()) or (setup and not init):
        raise UserError("--init and --check go together, as in: dsh-budget trial --init --check 'pytest -q'")
    if init:
        from dsh_budget.trial.mining import write_tasks

        written = counted(write_tasks(file, check, setup, tasks, tell), "task")
        return print(f"Wrote {written} to {file}. Next: dsh-budget trial {file} --max-cost 2")
    if as_json and as_csv:
        raise UserError("choose --json or --csv, not both")

    from dsh_budget.trial.conducting import Asked, conduct
    from dsh_budget.trial.tasks import load_plan
    from dsh_budget.trial.verdict import verdict_text

    asked = Asked(upstream, ca, rules or rules_source(), max_cost, jobs, fresh, tell, _confirm)
    arms, status = conduct(load_plan(file), asked)
    emit(arms, as_json, as_csv, verdict_text)
    raise typer.Exit(status)


def _confirm() -> None:
    try:
        typer.confirm("Go on?", abort=True, err=True)
    except typer.Abort:
        raise UserError("nothing was run. With --max-cost, a trial starts without asking") from None


def _write_example() -> None:
    if _EXAMPLE.exists():
        raise UserError(f"{_EXAMPLE} exists already")
    shutil.copytree(shipped("example"), _EXAMPLE, ignore=shutil.ignore_patterns("__pycache__"))
    print(f"Wrote {_EXAMPLE}. Next: dsh-budget trial {_EXAMPLE / 'tasks.yml'} --max-cost 0.5")
