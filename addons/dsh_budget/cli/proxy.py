"""Commands that start a proxy."""

import math
from pathlib import Path
from typing import Annotated

import typer

from dsh_budget.cli.output import Port, RulesSource, tell
from dsh_budget.errors import UserError
from dsh_budget.paths import DEFAULT_PORT

UpstreamUrl = Annotated[
    str | None,
    typer.Option(
        "--upstream", metavar="URL", help="Where calls go. Default: the base URL that DSH had, else DeepSeek's API."
    ),
]
Ca = Annotated[Path | None, typer.Option("--ca", metavar="PEM", help="A company CA to trust beside the default roots.")]


def _above_zero(amount: float | None) -> float | None:
    if amount is not None and not 0 < amount < math.inf:
        raise UserError("--max-cost must be a number above 0")
    return amount


MaxCost = Annotated[
    float | None,
    typer.Option(metavar="AMOUNT", callback=_above_zero, help="Caps all that it spends, in the rules' currency."),
]


def serve(
    port: Port = DEFAULT_PORT, upstream: UpstreamUrl = None, rules: RulesSource = "observe", ca: Ca = None
) -> None:
    """Run the proxy, printing a line a step.

    Example: dsh-budget serve --rules lean
    """
    from dsh_budget.launch import serving

    serving.serve(port, upstream, rules, ca)


def run(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="DSH, or anything that starts it.", show_default=False)
    ],
    upstream: UpstreamUrl = None,
    rules: Annotated[
        str | None,
        typer.Option("--rules", metavar="PACK_OR_FILE", help="observe (the default), lean, max, ab, or a rules file."),
    ] = None,
    intercept: Annotated[
        bool,
        typer.Option(
            "--intercept", help="Catch DSH's HTTPS calls to DeepSeek: for an account sign-in or a saved base URL."
        ),
    ] = False,
    ca: Ca = None,
    max_cost: MaxCost = None,
    off_peak: Annotated[bool, typer.Option("--off-peak", help="Wait out DeepSeek's peak hours.")] = False,
) -> None:
    """Run one command behind a proxy of its own.

    Example: dsh-budget run --rules lean -- dsh web
    """
    from dsh_budget.launch import asking, wrapping

    raise typer.Exit(wrapping.run(asking.Run(command, upstream, rules, intercept, ca, tell, max_cost, off_peak)))
