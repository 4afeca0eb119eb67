"""`doctor` on whether DSH's calls come through the proxy: by its settings, and by what its logs show."""

from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dsh_budget.agents.dsh.settings import layers, patching
from dsh_budget.agents.dsh.settings.layers import CHAT, SEARCH, Endpoint, Setting
from dsh_budget.config.addresses import is_loopback, port_option
from dsh_budget.config.providers import DEEPSEEK, flat_rate_advice
from dsh_budget.errors import UserError
from dsh_budget.launch import bypass
from dsh_budget.launch.finding import Finding
from dsh_budget.launch.presence import probe
from dsh_budget.store.sqlite.store import SqliteStore

_RECENT = timedelta(days=7)
_CONNECT = "Run `dsh-budget connect`, or start DSH with `dsh-budget run -- dsh web`."

Profiles = list[str | None]


def connected_url(profiles: Profiles) -> str:
    """The proxy that `connect` pointed DSH at, if it has."""
    with suppress(UserError):
        for profile in profiles:
            chat = layers.effective(CHAT, profile)
            was_replaced = is_loopback(chat.host) and chat != layers.effective(CHAT, profile, unconnected=True)
            if url := layers.plugins_proxy(profile) or chat.saved_url * was_replaced:
                return url
    return ""


def examine(profiles: Profiles, proxy_url: str, home: Path) -> list[Finding]:
    try:
        has_plugin = all(map(layers.plugins_proxy, profiles))
        routes = [each for endpoint in (CHAT, SEARCH) for each in _routes(endpoint, profiles, proxy_url)]
        return [*routes, *_providers(profiles), _account(has_plugin, profiles), *_evidence(home, profiles)]
    except UserError as error:
        return [Finding("chat", "fail", str(error), "Correct that file; DSH cannot read it either.")]


def _routes(endpoint: Endpoint, profiles: Profiles, proxy_url: str) -> Iterator[Finding]:
    if shadowed := patching.shadowed_keys(endpoint):
        detail = f"the home patch overrides {', '.join(shadowed)}, which a profile sets"
        yield Finding(endpoint.name, "warn", detail, f"Set them in {layers.patch_path(None)} instead.")
    found = dict.fromkeys((layers.effective(endpoint, each), layers.plugins_proxy(each)) for each in profiles)
    for setting, plugins_proxy in found:
        yield _route(setting, plugins_proxy, proxy_url)


def _route(setting: Setting, plugins_proxy: str, proxy_url: str) -> Finding:
    name = setting.endpoint.name
    detail = f"DSH will use {setting.shown}, set by {setting.layer}"
    is_ours = setting.is_at(proxy_url)
    address = setting.url
    if plugins_proxy and not is_ours:
        detail += ", through our plugin"
        address = plugins_proxy
    if probe(address):
        return Finding(name, "ok", detail)
    if is_ours or address == plugins_proxy:
        fix = f"Start `dsh-budget serve{port_option(address)}`, or run `dsh-budget disconnect`."
        return Finding(name, "fail", f"{detail}, and no proxy is there", fix)
    finding = Finding(name, "warn", f"{detail}, so {name} calls bypass the proxy", _CONNECT)
    if setting.endpoint is CHAT:
        finding.status = "fail"
    return finding


def _providers(profiles: Profiles) -> Iterator[Finding]:
    found = {}
    for profile in profiles:
        default = layers.default_provider(profile)
        for name in {default, *layers.other_providers(profile)} - {DEEPSEEK.name}:
            finding = _provider(name, name == default, bool(layers.plugins_proxy(profile)))
            found[finding.detail] = finding
    return (found[detail] for detail in sorted(found))


def _provider(name: str, is_default: bool, has_plugin: bool) -> Finding:
    if has_plugin:
        return Finding("provider", "ok", f"calls to {name} are sent to the proxy. {flat_rate_advice(name)}")
    fix = f"{_CONNECT} {flat_rate_advice(name)}"
    if is_default:
        return Finding("provider", "fail", f"the default model is on {name}, whose calls bypass the proxy", fix)
    return Finding("provider", "warn", f"calls to {name} bypass the proxy", fix)


def _account(has_plugin: bool, profiles: Profiles) -> Finding:
    if not layers.is_signed_in():
        return Finding("account", "ok", "DSH is not signed in to an account")
    if not has_plugin:
        return Finding("account", "warn", "DSH is signed in; calls on the account bypass a base URL", _CONNECT)
    if any(is_loopback(layers.effective(SEARCH, each).host) for each in profiles):
        fix = "Run `dsh-budget disconnect`, then `dsh-budget connect`."
        return Finding("account", "warn", "DSH signed in after `connect`, so search needs an API key", fix)
    return Finding("account", "ok", "DSH is signed in, and our plugin sends those calls through the proxy")


def _evidence(home: Path, profiles: Profiles) -> Iterator[Finding]:
    since = datetime.now(UTC) - _RECENT
    # What went round the proxy before `connect` is no fault of today's set-up.
    for patch in map(layers.patch_path, {None, *profiles}):
        with suppress(OSError):
            since = max(since, datetime.fromtimestamp(patching.plugin_beside(patch).stat().st_mtime, UTC))
    start = f"{since.astimezone():%Y-%m-%d %H:%M}"
    with suppress(UserError), closing(SqliteStore(home)) as store:  # a bad ledger has a check of its own
        if unseen := bypass.unseen_calls(store.ledger, since):
            fix = f"{_CONNECT} Restart a DSH that was running. A provider that uses WebSockets cannot be caught."
            yield Finding("bypass", "warn", f"since {start}, {bypass.describe(unseen)}", fix)
        else:
            yield Finding("bypass", "ok", f"every call in DSH's logs since {start} is in the ledger")
