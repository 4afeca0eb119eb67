"""The command that shows and sets limits."""

from typing import Annotated

import typer

from dsh_budget.cli.output import Csv, Json, emit, open_store, tell
from dsh_budget.config.limits import changed_overrides
from dsh_budget.config.schema import Budget
from dsh_budget.errors import UserError
from dsh_budget.paths import state_home
from dsh_budget.reports import limits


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

    changes = _changes(settings or [], reset)
    budgets = open_store().budgets
    # A proxy is asked for its rules, because their file may be broken just now.
    running = running_proxies(state_home())
    if changes:
        from_rules = next((each.budget for each in running), None) or Budget()
        currencies = {each.currency for each in running}
        if not running and (last := budgets.last_proxy()):
            currencies = {last.currency}
        budgets.change_overrides(lambda old: changed_overrides(old, changes, from_rules, currencies))
    overrides = budgets.overrides()
    reports = [limits.over(each.budget, each.currency, each.enabled, overrides) for each in running]
    found = next(iter(reports), None) or limits.over(None, None, True, overrides)
    emit(found.settings, as_json, as_csv, lambda _: limits.limits_text(found))
    for proxy, report in zip(running, reports, strict=True):
        if report != found:
            tell(f"that is for {running[0].url}. The proxy at {proxy.url} has other rules. {limits.notice(report)}")


def _changes(settings: list[str], reset: bool) -> dict[str, str | None]:
    changes: dict[str, str | None] = {}
    if reset:
        changes = dict.fromkeys(Budget.__struct_encode_fields__)
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise UserError(f"expected KEY=VALUE, such as perSession=2m; got {setting!r}")
        changes[key.removeprefix("budget.")] = value
    return changes
