"""Commands that show the page."""

from typing import Annotated

import typer

from dsh_budget.cli.output import PricesFrom, rules_source

PagePort = Annotated[
    int, typer.Option(min=0, max=65535, metavar="PORT", help="On 127.0.0.1. Default: a free one.", show_default=False)
]


def page(
    port: PagePort = 0,
    rules: PricesFrom = None,
    opens: Annotated[bool, typer.Option("--open/--no-open", help="Open it in a browser.")] = True,
) -> None:
    """Your spending, limits, sessions and steps, in a browser. Needs no proxy.

    Example: dsh-budget page
    """
    from dsh_budget.config.loading import load_rules
    from dsh_budget.launch.viewing import show_page

    if rules:
        load_rules(rules)  # a mistake in them ends the command
    show_page(port, lambda: rules or rules_source(), opens)


def demo(port: PagePort = 0) -> None:
    """Show the page on simulated sessions; needs no key.

    Example: dsh-budget demo
    """
    from dsh_budget.demo.showing import show_demo

    show_demo(port)
