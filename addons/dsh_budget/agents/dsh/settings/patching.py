"""`connect` and `disconnect`: edit DSH's user patch, keeping everything else in it."""

import time
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from dsh_budget.agents.dsh.settings import layers, plugin
from dsh_budget.agents.dsh.settings.layers import CHAT, SEARCH, Endpoint, Setting
from dsh_budget.agents.dsh.settings.patch_file import (
    comments_in,
    config_of,
    content_of,
    describe_change,
    dump,
    parse_rows,
    read,
    row_named,
    rows_in,
    write,
)
from dsh_budget.config.addresses import OFFICIAL_HOST, SEARCH_PREFIX, is_loopback, port_option
from dsh_budget.config.providers import flat_rate_advice
from dsh_budget.errors import UserError
from dsh_budget.paths import DEFAULT_PORT, write_private

_SHIPPED_CONFIG: dict[Endpoint, dict[str, str]] = {CHAT: {}, SEARCH: {"apiKeyEnv": "DEEPSEEK_API_KEY"}}


def connect(url: str, profile: str | None, dry_run: bool) -> str:
    path = layers.patch_path(profile)
    if profile and not path.parent.is_dir():
        raise UserError(f"DSH has no profile {profile!r} yet ({path.parent}); start it once, or leave --profile out")
    before = read(path)
    connected = _is_connected(path, before)
    after = _connected(path, before, url, profile, connected)
    lines = [describe_change(path, before, after, dry_run)]
    if after == before:
        lines = [f"{path} already points DSH at {url}."]
    if dry_run:
        return lines[0]
    write_private(plugin_beside(path), plugin.SOURCE.read_bytes())
    if after != before:
        if not connected:
            write_private(layers.backup_of(path), before.encode())
            write_private(_as_connected(path), after.encode())
        write(path, after)
    if before and not connected:
        lines.append(f"The earlier file is kept as {layers.backup_of(path).name}.")
    lines.append(
        f"DSH now needs `dsh-budget serve{port_option(url)}` running; without it, every call fails. "
        "To undo: dsh-budget disconnect"
    )
    return "\n".join(lines + _caveats(profile))


def disconnect(profile: str | None, dry_run: bool) -> str:
    reports = [_disconnect(layers.patch_path(each), dry_run) for each in _profiles_meant(profile)]
    return "\n".join(filter(None, reports)) or "DSH is not connected to dsh-budget; nothing changed."


def shadowed_keys(endpoint: Endpoint) -> list[str]:
    """Keys that a profile sets and that the home patch overrides, as it does once a copied key has been edited."""
    home = config_of(row_named(rows_in(layers.patch_path(None)), endpoint.row))
    below = (each for config in _configs_below(endpoint, None) for each in _without_url(config).items())
    return sorted({str(key) for key, value in below if home and content_of(value) != content_of(home.get(key))})


def _profiles_meant(profile: str | None) -> list[str | None]:
    if profile:
        return [profile]
    return [None, *layers.profiles()]


def _disconnect(path: Path, dry_run: bool) -> str:
    before = read(path)
    if not _is_connected(path, before):
        return ""
    backup = layers.backup_of(path)
    original = read(backup)
    rows = parse_rows(path, before)
    earlier = parse_rows(backup, original)
    for endpoint in (CHAT, SEARCH):
        _take_out(rows, endpoint, row_named(earlier, endpoint.row), rows_in(_as_connected(path)))
    for entry in list(filter(plugin.is_ours, rows)):
        rows.remove(entry)
    same_content = content_of(rows) == content_of(earlier) and comments_in(before) == comments_in(original)
    edited = not same_content and before != read(_as_connected(path))
    after = original
    if edited:
        after = dump(rows, before)
    lines = [describe_change(path, before, after, dry_run)]
    if dry_run:
        return lines[0]
    if edited:
        kept = path.with_name(f"{path.name}.{time.strftime('%Y%m%d-%H%M%S')}.bak")
        write_private(kept, before.encode())
        lines.append(f"Your edits since `connect` are kept, and the file as it was just now is {kept.name}.")
    if after:
        write(path, after)
    else:
        path.unlink()
    backup.unlink(missing_ok=True)
    _as_connected(path).unlink(missing_ok=True)
    plugin_beside(path).unlink(missing_ok=True)
    return "\n".join([*lines, "DSH no longer needs the proxy."])


def _take_out(rows: Any, endpoint: Endpoint, was: Any, written: Any) -> None:
    """Remove from one row what `connect` put there."""
    row = row_named(rows, endpoint.row)
    if not _points_at_loopback(row, endpoint) or config_of(was).get("baseURL") == row["config"]["baseURL"]:
        return
    if "baseURL" in config_of(was):
        row["config"]["baseURL"] = was["config"]["baseURL"]
    else:
        del row["config"]["baseURL"]
    copied_in = _without_url(config_of(row_named(written, endpoint.row)) or _SHIPPED_CONFIG[endpoint])
    if "config" not in was and content_of(row["config"]) == content_of(copied_in):
        del row["config"]
        if not was and list(row) == ["id"]:
            rows.remove(row)


def _as_connected(path: Path) -> Path:
    """A copy of what `connect` wrote, by which `disconnect` tells the keys that it copied in from the user's own."""
    return path.with_name(path.name + ".as-connected")


def plugin_beside(path: Path) -> Path:
    """A copy, so that DSH still starts if we are uninstalled without `disconnect`."""
    return path.with_name(plugin.SOURCE.name)


def _connected(path: Path, text: str, url: str, profile: str | None, connected: bool) -> str:
    rows = parse_rows(path, text)
    unchanged = content_of(rows)
    for endpoint, address in _addresses(path, url, connected).items():
        row = row_named(rows, endpoint.row)
        if not row:
            row = {"id": endpoint.row}
            rows.append(row)
        if row.get("config") is None:
            row["config"] = _inherited(endpoint, profile)
        if not isinstance(row["config"], dict):
            problem = f"the config of {endpoint.row} is computed; add `baseURL: {address}` to it yourself"
            raise UserError(f"{path}: {problem}")
        has_prefix = connected and endpoint is CHAT and str(row["config"].get("baseURL")).startswith(url + "/")
        if not has_prefix:
            row["config"] = row["config"].copy()  # it may be an alias of another row's
            row["config"]["baseURL"] = address
    if plugin.proxy_in(rows) != url:
        for entry in list(filter(plugin.is_ours, rows)):
            rows.remove(entry)
        rows.append(plugin.entry_for(plugin_beside(path), url, load_tools=True))
    if content_of(rows) == unchanged:
        return text
    return dump(rows, text)


def _addresses(path: Path, url: str, connected: bool) -> dict[Endpoint, str]:
    """The base URLs to replace. Our plugin catches the calls of a row that is left as it is."""
    was_connected = connected and layers.backup_of(path).exists()
    if connected and not was_connected:  # by hand, so what was there before is not known
        return {CHAT: url, SEARCH: f"{url}/v1"}
    everyone: list[str | None] = [*layers.profiles()] or [None]
    addresses = {}
    if _is_to_be_replaced(CHAT, everyone, url):
        addresses[CHAT] = url
    # An account's token goes only to DeepSeek's own address.
    if _is_to_be_replaced(SEARCH, everyone, url) and not layers.is_signed_in():
        addresses[SEARCH] = f"{url}/v1"
        if any(_has_gateway(endpoint, everyone, url) for endpoint in (CHAT, SEARCH)):
            addresses[SEARCH] = f"{url}/{SEARCH_PREFIX}/v1"
    return addresses


def _is_to_be_replaced(endpoint: Endpoint, profiles: list[str | None], url: str) -> bool:
    """A gateway's address stays, so that its key can go nowhere else, unless an earlier release has replaced it."""
    was_replaced = any(
        layers.effective(endpoint, each) != layers.effective(endpoint, each, unconnected=True) for each in profiles
    )
    return was_replaced or not _has_gateway(endpoint, profiles, url)


def _has_gateway(endpoint: Endpoint, profiles: list[str | None], url: str) -> bool:
    settings = (layers.effective(endpoint, each, unconnected=True) for each in profiles)
    return any(each.host != OFFICIAL_HOST and not each.is_at(url) for each in settings)


def _inherited(endpoint: Endpoint, profile: str | None) -> Any:
    """The keys that our `config` would otherwise wipe out, because it replaces those of the layers below."""
    below = _configs_below(endpoint, profile)
    if len({content_of(_without_url(config)) for config in below}) > 1:
        raise UserError(
            f"DSH's profiles configure {endpoint.row} differently, and one home patch would override them all. "
            "Connect each: dsh-budget connect --profile NAME"
        )
    return deepcopy(next(iter(below), _SHIPPED_CONFIG[endpoint]))


def _configs_below(endpoint: Endpoint, profile: str | None) -> list[Any]:
    """For each profile that this patch applies to."""
    meant = layers.profiles()
    if profile:
        meant = [profile]
    return list(filter(None, (layers.config_below(endpoint.row, each, layers.patch_path(profile)) for each in meant)))


def _caveats(profile: str | None) -> list[str]:
    lines = []
    earlier = layers.displaced_urls()[0]
    if earlier and not earlier.startswith("http"):
        lines.append("DSH computed its base URL before, so `serve` needs that address as --upstream.")
    elif earlier:
        shown = Setting(CHAT, earlier, "", True).shown
        lines.append(f"DSH used {shown} before; `serve` sends calls on to it unless you give --upstream.")
    with suppress(UserError):
        others = {name for each in _profiles_meant(profile) for name in layers.other_providers(each)}
        if others:
            lines.append(f"Calls to {', '.join(sorted(others))} are metered too. {flat_rate_advice(min(others))}")
    return lines


def _is_connected(path: Path, text: str) -> bool:
    rows = parse_rows(path, text)
    backup = layers.backup_of(path)
    if plugin.proxy_in(rows):
        return True
    for endpoint in (CHAT, SEARCH):
        row = row_named(rows, endpoint.row)
        if not _points_at_loopback(row, endpoint):
            continue
        url = row["config"]["baseURL"]
        if backup.exists() and url != config_of(row_named(rows_in(backup), endpoint.row)).get("baseURL"):
            return True
        if not backup.exists() and str(url).startswith(f"http://127.0.0.1:{DEFAULT_PORT}"):  # from our patch file
            return True
    return False


def _points_at_loopback(row: Any, endpoint: Endpoint) -> bool:
    return is_loopback(Setting(endpoint, str(config_of(row).get("baseURL", "")), "", True).host)


def _without_url(config: Any) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key != "baseURL"}
