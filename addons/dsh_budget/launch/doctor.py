"""`doctor`: is everything between DSH and the ledger in order?"""

import tempfile
from datetime import date
from pathlib import Path
from urllib.parse import urlsplit

from dsh_budget.agents import DSH
from dsh_budget.agents.dsh.settings import layers
from dsh_budget.config.addresses import port_option
from dsh_budget.config.loading import load_rules
from dsh_budget.config.schema import Rules
from dsh_budget.counting.prices import price_dates
from dsh_budget.engine.notifying import send
from dsh_budget.errors import UserError
from dsh_budget.formatting import counted
from dsh_budget.gates.toolset.modes import keeps
from dsh_budget.launch import routing
from dsh_budget.launch.finding import Finding
from dsh_budget.launch.presence import probe, running_proxies
from dsh_budget.paths import DEFAULT_PORT, state_home
from dsh_budget.reports.layout import paragraph
from dsh_budget.store.sqlite.offload_folder import offload_folder
from dsh_budget.store.sqlite.store import SqliteStore
from dsh_budget.web.status import Status

_STALE_PRICE_DAYS = 180


def examine(port: int | None, profile: str | None, source: str | None) -> list[Finding]:
    profiles: list[str | None] = [profile]
    if not profile and layers.profiles():
        profiles = [*layers.profiles()]
    connected = routing.connected_url(profiles)
    url = f"http://127.0.0.1:{port or urlsplit(connected).port or DEFAULT_PORT}"
    home = state_home()
    proxy = probe(url)
    if not (port or connected):
        proxy = next(iter(running_proxies(home)), proxy)
    findings = [_proxy(proxy, url, bool(connected))]
    if proxy:
        url = proxy.url
        home = Path(proxy.home)
        source = source or proxy.rules
    return [*findings, *routing.examine(profiles, url, home), _ledger(), *_rules(source or "observe", home)]


def try_notifying(source: str) -> Finding:
    urls = load_rules(source).rules.notify
    fix = "In the rules file, write `notify: ['URL']` with Apprise URLs."
    if not urls:
        return Finding("notify", "fail", f"the rules ({source}) have no `notify` URL", fix)
    if problems := send(urls, "This is a test from `dsh-budget doctor`."):
        return Finding("notify", "fail", "; ".join(problems), "Check that URL, and that its service is up.")
    return Finding("notify", "ok", f"a test message went to {counted(len(urls), 'URL')}")


def findings_text(findings: list[Finding]) -> str:
    lines = []
    for each in findings:
        lines.append(f"{each.status.upper():4} {each.check}: {each.detail}")
        if each.fix:
            lines.append(f"     Fix: {each.fix}")
    return "\n".join(paragraph(line, "     ") for line in lines)


def _proxy(proxy: Status | None, url: str, connected: bool) -> Finding:
    if proxy is None:
        fix = f"Start `dsh-budget serve{port_option(url)}`, or use `dsh-budget run -- dsh web`, which needs none."
        if connected:
            fix = f"Start `dsh-budget serve{port_option(url)}`; `dsh-budget service install` keeps it running."
        return Finding("proxy", "fail", f"no dsh-budget is running at {url}", fix)
    if Path(proxy.home) != state_home():
        fix = "Set DSH_BUDGET_HOME to that folder, for the reports."
        return Finding("proxy", "warn", f"running at {proxy.url}, but its ledger is in {proxy.home}", fix)
    return Finding("proxy", "ok", f"running at {proxy.url}, sending on to {proxy.upstream}")


def _ledger() -> Finding:
    try:
        SqliteStore(state_home()).budgets.check()
    except UserError as error:
        fix = (
            "Close any program that holds it open, and check the disk and the folder's permissions. "
            "A damaged ledger can be moved away: a new one takes over the limits and the spending."
        )
        return Finding("ledger", "fail", str(error), fix)
    return Finding("ledger", "ok", str(state_home() / "ledger.db"))


def _rules(source: str, home: Path) -> list[Finding]:
    try:
        book = load_rules(source)
    except UserError as error:
        return [Finding("rules", "fail", str(error), "Correct the file. A running proxy keeps its last good rules.")]
    finding = Finding("rules", "ok", f"{book.name} is valid")
    if book.warning:
        finding = Finding("rules", "warn", book.warning)
    return [finding, _offload(book.rules, home), _prices(book.rules)]


def _offload(rules: Rules, home: Path) -> Finding:
    folder = offload_folder(home, rules.tail)
    move = "Set DSH_BUDGET_HOME, or tail.dir in the rules, to a folder in your home."
    try:
        tempfile.TemporaryFile(dir=next(each for each in [folder, *folder.parents] if each.exists())).close()
    except OSError as error:
        return Finding("offload", "fail", f"cannot write in {folder}: {error.strerror}", move)
    if folder.resolve().is_relative_to(Path(tempfile.gettempdir()).resolve()):
        detail = f"{folder} is in a temp folder, which the agent's sandboxed shell cannot see"
        return Finding("offload", "warn", detail, move)
    for name, mode in rules.toolset.modes.items():
        if rules.toolset.enabled and not keeps(mode, DSH.read_tool):
            detail = f"toolset mode {name} hides {DSH.read_tool}, so nothing is offloaded under it"
            return Finding("offload", "warn", detail, f"Add {DSH.read_tool} to its tools.")
    return Finding("offload", "ok", f"{folder} can be written, and read by an agent that runs as you")


def _prices(rules: Rules) -> Finding:
    today = date.today()
    newest = max((each for each in price_dates(rules) if each <= today), default=today)
    detail = f"the newest price dates from {newest}, {(today - newest).days} days ago"
    fix = "Compare DeepSeek's pricing page; upgrade dsh-budget, or set `models:` and `peak:` in the rules."
    if max(rules.peak.holidays, default=today).year < today.year:
        return Finding("prices", "warn", f"{detail}; this year's holidays are missing, so they are priced as peak", fix)
    if (today - newest).days > _STALE_PRICE_DAYS:
        return Finding("prices", "warn", detail, fix)
    return Finding("prices", "ok", detail)
