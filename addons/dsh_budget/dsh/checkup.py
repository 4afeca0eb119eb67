"""`doctor`: is everything between DSH and the ledger in order?"""

import tempfile
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from dsh_budget.config.loading import load_rules
from dsh_budget.config.prices import price_dates
from dsh_budget.config.schema import Rules
from dsh_budget.core import tooling
from dsh_budget.core.gates.toolset import keeps
from dsh_budget.dsh import patching, settings
from dsh_budget.dsh.settings import CHAT, SEARCH, Endpoint
from dsh_budget.errors import UserError
from dsh_budget.launch.presence import Presence, probe, running_proxies
from dsh_budget.paths import DEFAULT_PORT, state_home
from dsh_budget.proxy.routing import is_loopback
from dsh_budget.reports.layout import paragraph
from dsh_budget.store.ledger import Ledger
from dsh_budget.store.offload import offload_folder

_STALE_PRICE_DAYS = 180


class Finding(Struct):
    check: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    fix: str = ""


def examine(port: int | None, profile: str | None, source: str | None) -> list[Finding]:
    url = f"http://127.0.0.1:{port or DEFAULT_PORT}"
    proxy = (not port and next(iter(running_proxies(state_home())), None)) or probe(url)
    findings = [_proxy(proxy, url)]
    for endpoint in (CHAT, SEARCH):
        findings += _routes(
            endpoint, [profile] if profile else [*settings.profiles()] or [None], proxy.url if proxy else url
        )
    findings += [_account(), _ledger()]
    try:
        book = load_rules(source or (proxy.rules if proxy else "observe"))
    except UserError as error:
        return [
            *findings,
            Finding("rules", "fail", str(error), "Correct the file. A running proxy keeps its last good rules."),
        ]
    home = Path(proxy.home) if proxy else state_home()
    return [
        *findings,
        Finding("rules", "warn" if book.warning else "ok", book.warning or f"{book.name} is valid"),
        _offload(book.rules, home),
        _prices(book.rules),
    ]


def findings_text(findings: list[Finding]) -> str:
    return "\n".join(
        paragraph(f"{each.status.upper():4} {each.check}: {each.detail}", "     ")
        + ("\n" + paragraph(f"     Fix: {each.fix}", "     ") if each.fix else "")
        for each in findings
    )


def _proxy(proxy: Presence | None, url: str) -> Finding:
    if proxy is None:
        return Finding(
            "proxy",
            "fail",
            f"no dsh-budget is running at {url}",
            "Start `dsh-budget serve`, or use `dsh-budget run -- dsh web`, which needs none.",
        )
    if Path(proxy.home) != state_home():
        return Finding(
            "proxy",
            "warn",
            f"running at {proxy.url}, but its ledger is in {proxy.home}",
            "Set DSH_BUDGET_HOME to that folder, for the reports.",
        )
    return Finding("proxy", "ok", f"running at {proxy.url}, sending on to {proxy.upstream}")


def _routes(endpoint: Endpoint, profiles: list[str | None], proxy_url: str) -> Iterator[Finding]:
    try:
        found = dict.fromkeys(settings.effective(endpoint, profile) for profile in profiles)
        shadowed = patching.shadowed_keys(endpoint)
    except UserError as error:
        yield Finding(endpoint.name, "fail", str(error), "Correct that file; DSH cannot read it either.")
        return
    if shadowed:
        detail = f"the home patch overrides {', '.join(shadowed)}, which a profile sets"
        yield Finding(endpoint.name, "warn", detail, f"Set them in {settings.patch_path(None)} instead.")
    for each in found:
        detail = f"DSH will use {each.shown}, set by {each.layer}"
        is_ours = is_loopback(each.host) and urlsplit(each.url).port == urlsplit(proxy_url).port
        if probe(each.url):
            yield Finding(endpoint.name, "ok", detail)
        elif is_ours:
            yield Finding(
                endpoint.name,
                "fail",
                f"{detail}, and no proxy is there",
                "Start `dsh-budget serve`, or run `dsh-budget disconnect`.",
            )
        else:
            other = f", or start DSH with `dsh-budget run{' --intercept' * each.saved}`"
            other *= not each.saved or each.url.startswith("https://")
            fix = (
                "Remove baseURL from that file" if each.layer.endswith("settings.yaml") else "Run `dsh-budget connect`"
            )
            yield Finding(
                endpoint.name,
                "fail" if endpoint is CHAT else "warn",
                f"{detail}, so {endpoint.name} calls bypass the proxy",
                f"{fix}{other}.",
            )


def _account() -> Finding:
    if not settings.is_signed_in():
        return Finding(
            "account", "ok", "DSH is not signed in to an account, so no account traffic can bypass the proxy"
        )
    return Finding(
        "account",
        "warn",
        "DSH is signed in; calls on the account bypass a base URL",
        "Start DSH with `dsh-budget run --intercept`, and leave DEEPSEEK_BASE_URL unset.",
    )


def _ledger() -> Finding:
    ledger = Ledger(state_home())
    try:
        ledger.accounts.overrides()
        ledger.accounts.check_tallies()
    except UserError as error:
        return Finding(
            "ledger",
            "fail",
            str(error),
            "Close any program that holds it open, and check the disk and the folder's permissions. "
            "A damaged ledger can be moved away: a new one takes over the limits and the spending.",
        )
    return Finding("ledger", "ok", str(ledger.database.path))


def _offload(rules: Rules, home: Path) -> Finding:
    folder = offload_folder(home, rules.tail)
    move = "Set DSH_BUDGET_HOME, or tail.dir in the rules, to a folder in your home."
    try:
        tempfile.TemporaryFile(dir=next(each for each in [folder, *folder.parents] if each.exists())).close()
    except OSError as error:
        return Finding("offload", "fail", f"cannot write in {folder}: {error.strerror}", move)
    if folder.resolve().is_relative_to(Path(tempfile.gettempdir()).resolve()):
        return Finding(
            "offload", "warn", f"{folder} is in a temp folder, which the agent's sandboxed shell cannot see", move
        )
    if blind := [
        name for name, mode in rules.toolset.modes.items() if rules.toolset.enabled and not keeps(mode, tooling.READ)
    ]:
        return Finding(
            "offload",
            "warn",
            f"toolset mode {blind[0]} hides read, so nothing is offloaded under it",
            "Add read to its tools.",
        )
    return Finding("offload", "ok", f"{folder} can be written, and read by an agent that runs as you")


def _prices(rules: Rules) -> Finding:
    today = date.today()
    newest = max((each for each in price_dates(rules) if each <= today), default=today)
    detail = f"the newest price dates from {newest}, {(today - newest).days} days ago"
    fix = "Compare DeepSeek's pricing page; upgrade dsh-budget, or set `models:` and `peak:` in the rules."
    if max(rules.peak.holidays, default=today).year < today.year:
        return Finding(
            "prices", "warn", f"{detail}; this year's holidays are missing, so they are priced as peak days", fix
        )
    return (
        Finding("prices", "warn", detail, fix)
        if (today - newest).days > _STALE_PRICE_DAYS
        else Finding("prices", "ok", detail)
    )
