"""Which base URLs DSH will use, and which layer of its configuration says so."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dsh_budget.agents.dsh.home import dsh_home
from dsh_budget.agents.dsh.settings import patch_file, plugin
from dsh_budget.agents.dsh.settings.bundles import bundle_patches
from dsh_budget.config.addresses import OFFICIAL, is_loopback
from dsh_budget.config.providers import DEEPSEEK
from dsh_budget.errors import UserError

PATCH_NAME = "cordis.patch.yml"
BACKUP_SUFFIX = ".before-dsh-budget"
DEFAULT_MODEL_ROW = "agent-default-model"
PROVIDERS_ROW = "llm-pi-ai"


@dataclass(frozen=True)
class Endpoint:
    name: str
    row: str
    variable: str
    default: str


CHAT = Endpoint("chat", "llm-deepseek", "DEEPSEEK_BASE_URL", f"{OFFICIAL}/anthropic")
SEARCH = Endpoint("search", "web-search-deepseek", "DEEPSEEK_SEARCH_BASE_URL", f"{OFFICIAL}/anthropic/v1")


@dataclass(frozen=True)
class Setting:
    endpoint: Endpoint
    url: str
    layer: str
    saved: bool  # in a file, where it outranks the environment

    @property
    def host(self) -> str:
        with suppress(ValueError):
            return urlsplit(self.url).hostname or ""
        return ""

    def is_at(self, proxy_url: str) -> bool:
        return is_loopback(self.host) and urlsplit(self.url).port == urlsplit(proxy_url).port

    @property
    def saved_url(self) -> str:
        return self.url * self.saved

    @property
    def shown(self) -> str:
        """Without any password or query."""
        scheme, separator, rest = self.url.partition("?")[0].partition("://")
        return scheme + separator + rest.rpartition("@")[2]


def patch_path(profile: str | None) -> Path:
    if profile:
        return dsh_home() / "profiles" / profile / PATCH_NAME
    return dsh_home() / PATCH_NAME


def backup_of(patch: Path) -> Path:
    return patch.with_name(patch.name + BACKUP_SUFFIX)


def profiles() -> list[str]:
    files = (path for name in (PATCH_NAME, "package.json") for path in dsh_home().glob(f"profiles/*/{name}"))
    return sorted({path.parent.name for path in files} - {"node_modules"})


def config_below(row: str, profile: str | None, layer: Path) -> Any:
    """The row's config for this profile, from the layers under that one; None if they leave DSH's own."""
    paths = _layers(profile, ())
    return next((config for _, config in _configs(row, paths[paths.index(layer) + 1 :], False)), None)


def default_provider(profile: str | None) -> str:
    configs = _configs(DEFAULT_MODEL_ROW, _layers(profile, ()), False)
    return next((str(config.get("provider") or DEEPSEEK.name) for _, config in configs), DEEPSEEK.name)


def other_providers(profile: str | None) -> list[str]:
    configs = (config.get("providers") for _, config in _configs(PROVIDERS_ROW, _layers(profile, ()), False))
    return next((list(map(str, each)) for each in configs if isinstance(each, dict)), [])


def plugins_proxy(profile: str | None) -> str:
    """Where the plugin that `connect` added sends this profile's calls; empty if it has none."""
    found = (plugin.proxy_in(patch_file.rows_in(patch_path(each))) for each in (None, profile))
    return next(filter(None, found), "")


def effective(
    endpoint: Endpoint, profile: str | None, patches: tuple[Path, ...] = (), unconnected: bool = False
) -> Setting:
    """`unconnected` gives the setting as it was before `connect`."""
    for path, config in _configs(endpoint.row, _layers(profile, patches), unconnected):
        # A layer's `config` replaces those below it, with or without a base URL of its own.
        if config.get("baseURL"):
            return Setting(endpoint, str(config["baseURL"]), str(path), True)
        if path.name != "settings.yaml":
            break
    if url := os.environ.get(endpoint.variable):
        return Setting(endpoint, url, f"the {endpoint.variable} variable", False)
    return Setting(endpoint, endpoint.default, "DSH's default", False)


def for_command(endpoint: Endpoint, command: list[str]) -> Setting:
    """As far as a command line tells. For a script that starts DSH, any profile's saved URL is worth a warning."""
    given = (Path(value) for option, value in pairwise(_words(command)) if option == "--patch")
    patches = tuple(filter(Path.is_file, given))  # reading a pipe would empty it
    found = []
    for profile in _profiles_of(command):
        with suppress(UserError):  # DSH will say what is wrong with its own file
            found.append(effective(endpoint, profile, patches))
    return max(found, key=lambda each: each.saved, default=Setting(endpoint, endpoint.default, "DSH's default", False))


def plugins_proxy_for(command: list[str]) -> str:
    with suppress(UserError):
        return next(filter(None, map(plugins_proxy, _profiles_of(command))), "")
    return ""


def _words(command: list[str]) -> list[str]:
    return [piece for word in command[1:] for piece in word.split("=", int(word.startswith("--")))]


def _profiles_of(command: list[str]) -> list[str | None]:
    words = _words(command)
    named = next((value for option, value in pairwise(words) if option == "--profile"), None)
    if named or Path(command[0]).stem == "dsh":
        return [named or next(iter(words), None)]
    return [*profiles(), None]


def displaced_urls() -> tuple[str | None, str | None]:
    """Where DSH's chat and search would go without us, if that is not DeepSeek's own API."""
    return _displaced(CHAT), _displaced(SEARCH)


def _displaced(endpoint: Endpoint) -> str | None:
    connected = [each for each in [*profiles(), None] if backup_of(patch_path(each)).exists()]
    if None in connected:
        connected = [*profiles(), None]
    for profile in connected:
        setting = effective(endpoint, profile, unconnected=True)
        is_replaced = setting.url != effective(endpoint, profile).url
        if setting.saved and is_replaced:
            return setting.url
    variable = Setting(endpoint, os.environ.get(endpoint.variable, ""), "", False)
    if is_loopback(variable.host):  # in the shell that starts `serve`, that is meant to be ours
        return None
    return variable.url or None


def is_signed_in() -> bool:
    """Looks for the name of the account's record. The token itself is never parsed."""
    with suppress(OSError):
        return b"deepseek-account-platform/default" in (dsh_home() / ".credentials.yaml").read_bytes()
    return False


def _layers(profile: str | None, patches: tuple[Path, ...]) -> list[Path]:
    """Highest first. Only older DSH leaves a settings.yaml in place, and there it beats the home patch."""
    own = [*reversed(patches), dsh_home() / "settings.yaml", patch_path(None), patch_path(profile)]
    if profile:
        own += reversed(bundle_patches(patch_path(profile).parent))
    return list(dict.fromkeys(own))


def _configs(name: str, paths: list[Path], unconnected: bool) -> Iterator[tuple[Path, dict[str, Any]]]:
    for path in paths:
        source = path
        if unconnected and backup_of(path).exists():
            source = backup_of(path)
        document = patch_file.parse(source, patch_file.read(source))
        if isinstance(document, dict):
            document = [{"id": name, "config": document.get(name)}]
        if isinstance(document, list):
            row = patch_file.row_named(patch_file.with_inserted(document), name)
            if isinstance(row.get("config"), dict):
                yield path, row["config"]
