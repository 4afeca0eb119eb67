"""Commands that keep the proxy running."""

import typer

from dsh_budget.cli.output import Csv, Json, Port, RulesSource, emit, tell
from dsh_budget.cli.proxy import Ca, UpstreamUrl
from dsh_budget.cli.setup import DryRun
from dsh_budget.paths import DEFAULT_PORT

app = typer.Typer(name="service", no_args_is_help=True, rich_markup_mode=None)


@app.callback()
def _service() -> None:
    """Start the proxy at login, and again if it ends.

    Example: dsh-budget service install --rules lean
    """


@app.command()
def install(
    port: Port = DEFAULT_PORT,
    upstream: UpstreamUrl = None,
    rules: RulesSource = "observe",
    ca: Ca = None,
    dry_run: DryRun = False,
) -> None:
    """Run `serve` with these options, now and at each login.

    Example: dsh-budget service install --rules lean --dry-run
    """
    from dsh_budget.launch.service import control, options

    print(control.install(control.system_manager(), options.service_for(port, upstream, rules, ca, tell), dry_run))


@app.command()
def status(as_json: Json = False, as_csv: Csv = False) -> None:
    """Say whether the service runs and answers; exit with 1 if not.

    Example: dsh-budget service status
    """
    from dsh_budget.launch.service import control

    found = control.state(control.system_manager())
    emit([found], as_json, as_csv, lambda _: control.state_text(found))
    raise typer.Exit(not (found.running and found.answering))


@app.command()
def remove(dry_run: DryRun = False) -> None:
    """Stop the service, and start it no more.

    Example: dsh-budget service remove
    """
    from dsh_budget.launch.service import control
    from dsh_budget.launch.service.dependants import dependants

    is_needed = dependants(control.installed())
    print(control.remove(control.system_manager(), dry_run))
    if is_needed:
        tell("warning: DSH is still connected, and fails without the proxy; `dsh-budget disconnect` undoes that")
