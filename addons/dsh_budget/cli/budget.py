"""The commands that show and set limits, and list alerts."""

import sys
from datetime import UTC, datetime
from typing import Annotated

import typer

from dsh_budget.cli.output import Csv, Everything, Json, emit, open_store, row_limit, tell
from dsh_budget.config.limits import budget_in_force, changed_overrides
from dsh_budget.config.schema import Budget
from dsh_budget.errors import UserError
from dsh_budget.formatting import short_id
from dsh_budget.paths import state_home
from dsh_budget.reports import limits
from dsh_budget.reports.layout import paragraph
from dsh_budget.store.row import Alert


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
    from dsh_budget.engine.standing import stops_standing, used_now
    from dsh_budget.launch.presence import running_proxies

    changes = _changes(settings or [], reset)
    store = open_store()
    budgets = store.budgets
    # A proxy is asked for its rules, because their file may be broken just now.
    running = running_proxies(state_home())
    from_rules = next((each.budget for each in running), None) or Budget()
    if changes:
        currencies = {each.currency for each in running}
        if not running and (last := budgets.last_proxy()):
            currencies = {last.currency}
        budgets.change_overrides(lambda old: changed_overrides(old, changes, from_rules, currencies))
    overrides = budgets.overrides()
    reports = [limits.over(each.budget, each.currency, each.enabled, overrides) for each in running]
    found = next(iter(reports), None) or limits.over(None, None, True, overrides)
    shown = limits.with_use(found, used_now(store, limits.limits_of(found), datetime.now(UTC)))
    emit(shown.settings, as_json, as_csv, lambda _: limits.limits_text(shown))
    budget = budget_in_force(from_rules, overrides)
    for stop in stops_standing(store, budget, datetime.now(UTC)) * bool(running):
        tell(f"{short_id(stop.session)}, {stop.time.astimezone():%H:%M}: {stop.text}")
    for proxy, report in zip(running, reports, strict=True):
        if report != found:
            tell(f"that is for {running[0].url}. The proxy at {proxy.url} has other rules. {limits.notice(report)}")


def alerts(everything: Everything = False, as_json: Json = False, as_csv: Csv = False) -> None:
    """What the proxies have warned of, newest first.

    Example: dsh-budget alerts
    """
    found = open_store().ledger.alerts(row_limit(everything or as_json or as_csv) or sys.maxsize)
    if not found:
        return tell("no alerts")
    emit(found, as_json, as_csv, lambda each: "\n".join(map(_alert_text, each)))


def _alert_text(alert: Alert) -> str:
    when = f"{alert.time.astimezone():%m-%d %H:%M}"
    return paragraph(f"{when} {short_id(alert.session)[:8]} {alert.kind}: {alert.text}", "  ")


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
