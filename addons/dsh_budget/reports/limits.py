"""Each budget key's value, where that value comes from, and what it outranks."""

from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dsh_budget import formatting as show
from dsh_budget.config.limits import MONEY_LIMITS, TOKEN_LIMITS, Cap, Limit, Overrides, budget_in_force, currency_of
from dsh_budget.config.schema import Budget, Currency, Rules
from dsh_budget.reports.layout import paragraph, sections, table

Value = int | float | str | None


class Setting(Struct, omit_defaults=True):
    key: str
    value: Value
    source: Literal["override", "rules", "unset"]
    rules_value: Value
    currency: Currency | None = None
    used: float | None = None
    left: float | None = None


class LimitsReport(Struct):
    settings: list[Setting]
    currency: Currency | None  # of the rules; None if no rules are in force
    enabled: bool = True
    readable: bool = True

    def value(self, key: str) -> Value:
        return next(each.value for each in self.settings if each.key == key)


def report(rules: Rules, overrides: Overrides | None) -> LimitsReport:
    return over(rules.budget, rules.currency, rules.enabled, overrides)


def over(
    from_rules: Budget | None, currency: Currency | None, enabled: bool, overrides: Overrides | None
) -> LimitsReport:
    stored = overrides or {}
    written = msgspec.to_builtins(from_rules) or {}
    settings = []
    for key, value in msgspec.to_builtins(budget_in_force(from_rules or Budget(), stored)).items():
        setting = Setting(key, value, "rules", written.get(key), currency_of(key, currency, stored))
        if key in stored:
            setting.source = "override"
        elif from_rules is None:
            setting.source = "unset"
            setting.value = None
        settings.append(setting)
    return LimitsReport(settings, currency, enabled, readable=overrides is not None)


def notice(found: LimitsReport, cap: Cap | None = None) -> str:
    """For a proxy's start."""
    if cap is None:
        return _notice(found, "No limit")
    amount = show.exact_money(cap.amount, cap.currency)
    return f"This command stops at {amount}; output under way can pass that.\n{_notice(found, 'No other limit')}"


def _notice(found: LimitsReport, no_limit: str) -> str:
    if not found.enabled:
        return f"{no_limit} is in force: the rules say `enabled: false`."
    if not found.readable:
        return "The ledger, which holds the limits, cannot be read. Calls are denied until it can."
    limits = [each for each in found.settings if each.key in TOKEN_LIMITS + MONEY_LIMITS]
    limits = [each for each in limits if each.value or each.rules_value]
    if not limits:
        return f"{no_limit} is set. To set one: dsh-budget limit perDayCost=2 mode=deny"
    shown = [*limits, *(each for each in found.settings if each.key == "mode")]
    lines = [f"  {each.key} {_value(each, each.value, each.currency)}, {_origin(each, found)}" for each in shown]
    if any(each.source == "override" and each.rules_value for each in limits):
        lines.append("  `dsh-budget limit --reset` puts the rules' values back in force.")
    return "\n".join(["Limits in force:", *lines, *_caveats(found)])


def limits_of(found: LimitsReport) -> tuple[Limit, ...]:
    """Those that are set, and can be counted."""
    return tuple(
        Limit(each.key, each.value, each.currency, each.source == "override")
        for each in found.settings
        if isinstance(each.value, int | float) and each.value and (each.key in TOKEN_LIMITS or each.currency)
    )


def with_use(found: LimitsReport, used: dict[str, float]) -> LimitsReport:
    settings = {each.key: each for each in found.settings}
    for limit in limits_of(found):
        if limit.key in used:
            left = max(0, limit.amount - used[limit.key])
            settings[limit.key] = replace(settings[limit.key], used=used[limit.key], left=left)
    return replace(found, settings=list(settings.values()))


def limits_text(found: LimitsReport) -> str:
    lines = []
    context = []
    for each in found.settings:
        value = _value(each, each.value, each.currency)
        if each.key.endswith("Threshold"):
            context.append((each.key, value, _origin(each, found)))
        else:
            lines.append((each.key, value, *_use(each), _origin(each, found)))
    notes = _caveats(found)
    if any(each.used is not None and each.key.startswith(("perTurn", "perSession")) for each in found.settings):
        notes.append("The use of perTurn and perSession limits is the latest session's.")
    if found.currency is None:
        notes.append("No proxy is running. Keys that are not set here will follow the rules that it is started with.")
    if any(each.key in MONEY_LIMITS and each.value and not each.currency for each in found.settings):
        notes.append("Money will be read in that proxy's currency. To fix it now, write 2USD or 10CNY.")
    return sections(
        table("<key|<in force|used|left|<from", lines),
        "Alerts on how full the context is, not on money:\n" + table("<key|<in force|<from", context),
        "\n".join(map(paragraph, notes)),
    )


def _use(setting: Setting) -> list[str]:
    if setting.used is None or setting.left is None:
        return ["", ""]
    if setting.currency:
        return [show.money(each, setting.currency) for each in (setting.used, setting.left)]
    return [f"{each:,.0f}" for each in (setting.used, setting.left)]


def _caveats(found: LimitsReport) -> list[str]:
    if not found.enabled:
        return ["The rules say `enabled: false`, so no limit is enforced."]
    if not any(found.value(key) for key in TOKEN_LIMITS + MONEY_LIMITS):
        return []
    if found.value("mode") is None:
        return ["Whether a limit stops calls is up to the rules' mode. To be sure: dsh-budget limit mode=deny"]
    if found.value("mode") == "warn":
        return ["Nothing is stopped unless the mode is deny or pause: dsh-budget limit mode=deny"]
    return []


def _origin(setting: Setting, found: LimitsReport) -> str:
    if setting.source == "unset":
        return "-"
    if setting.source == "rules":
        return "the rules"
    if found.currency is None:
        return "`limit` or the page"
    return f"`limit` or the page (the rules say {_value(setting, setting.rules_value, found.currency)})"


def _value(setting: Setting, value: Value, currency: Currency | None) -> str:
    if value is None:
        return "-"
    if isinstance(value, str):
        return value
    if not value and setting.key == "loopSteps":
        return "off"
    if not value:
        return "no limit"
    if setting.key in MONEY_LIMITS and currency:
        return show.exact_money(value, currency)
    return f"{value:,}"
