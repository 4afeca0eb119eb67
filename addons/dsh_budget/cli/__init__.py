"""The command line. Each command imports what it needs when it runs, so that the light ones start quickly."""

import io
import sys
from typing import Annotated

import typer

from dsh_budget import __version__
from dsh_budget.cli import analysis, budget, ledger, page, proxy, service, setup, spend, trial
from dsh_budget.cli.output import tell
from dsh_budget.errors import UserError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

_COMMANDS = (
    spend.spend, page.page, budget.limit, trial.trial, proxy.run, proxy.serve, page.demo,
    ledger.log, ledger.sessions, ledger.show, ledger.ab, budget.alerts,
    analysis.audit, analysis.sweep, analysis.skills, analysis.tools, analysis.replay, analysis.mcp,
    setup.connect, setup.disconnect, setup.doctor, setup.rules, setup.prune,
)  # fmt: skip
for _command in _COMMANDS:
    # What follows the command to run is that command's own, options included.
    app.command(context_settings={"allow_interspersed_args": _command is not proxy.run})(_command)
app.add_typer(service.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dsh-budget {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """See what DeepSeek Harness costs you and what would save most, and stop it at a budget.

    Example: dsh-budget spend
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")
    try:
        app(prog_name="dsh-budget", windows_expand_args=False)
    except (UserError, OSError) as error:
        tell(f"error: {error}")
        sys.exit(1)
