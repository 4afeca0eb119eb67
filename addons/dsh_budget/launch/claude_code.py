"""Point Claude Code at a proxy. Its settings outrank the environment, so this is done with `--settings`."""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from dsh_budget.config.addresses import OFFICIAL, Upstream
from dsh_budget.errors import UserError
from dsh_budget.launch.redirect import Redirect, Start, section, take_option
from dsh_budget.paths import write_private

_BASE_URL = "ANTHROPIC_BASE_URL"
_KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
_ANTHROPIC_HOST = "api.anthropic.com"
_MANAGED_FOLDERS = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}
_TO_DEEPSEEK = f"To use DeepSeek, set {_BASE_URL}={OFFICIAL}/anthropic and {_KEYS[0]} to your DeepSeek key."

Settings = dict[str, Any]


class ClaudeCodeRedirect(Redirect):
    def __init__(self, command: list[str], upstream: str | None) -> None:
        given, self._command = take_option(command, "--settings")
        self._given = _given_settings(given)
        state = _read(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json"))
        users, projects = _saved_settings(command)
        managed = _managed_settings()
        layers = [state, *users, *projects, self._given, *managed]
        variables = _variables(layers)
        _check_reachable(variables, managed)
        own = variables.get(_BASE_URL, "")
        if not own or Upstream.parse(own).host == _ANTHROPIC_HOST:
            has_key = any(map(variables.get, _KEYS)) or any(layer.get("apiKeyHelper") for layer in layers)
            _check_leaving_anthropic(upstream, has_key)
        elif not upstream and own != _variables([state, *users, self._given]).get(_BASE_URL):
            _check_trusted(command, state)
        self.upstream = upstream or own

    def start(self, proxy_url: str, readable: list[Path], scratch: Path) -> Start:
        settings = self._given | {"env": section(self._given, "env") | {_BASE_URL: proxy_url}}
        if readable:
            permissions = section(self._given, "permissions")
            allowed = [*permissions.get("allow", []), *map(_read_rule, readable)]
            settings["permissions"] = permissions | {"allow": allowed}
        # A file, because the user's own `--settings` may hold a key, and others can see a command's arguments.
        file = scratch / "settings.json"
        write_private(file, json.dumps(settings).encode())
        program, *arguments = self._command
        return Start([program, "--settings", str(file), *arguments], {_BASE_URL: proxy_url})


def _check_reachable(variables: dict[str, str], managed: list[Settings]) -> None:
    if any(_BASE_URL in section(layer, "env") for layer in managed):
        raise UserError(f"Claude Code's managed settings fix {_BASE_URL}, so its calls would bypass the proxy")
    for switch in (f"CLAUDE_CODE_USE_{cloud}" for cloud in _CLOUDS):
        if variables.get(switch, "").lower() in ("1", "true", "yes", "on"):
            raise UserError(f"{switch} is set, so Claude Code's calls would bypass the proxy. Unset it. {_TO_DEEPSEEK}")


def _check_leaving_anthropic(upstream: str | None, has_key: bool) -> None:
    if not upstream:
        raise UserError(f"Claude Code has no other base URL, so it is talking to Anthropic. {_TO_DEEPSEEK}")
    if not has_key:
        raise UserError(f"Claude Code would send your Anthropic sign-in to --upstream. Set {_KEYS[0]} to its key.")


def _check_trusted(command: list[str], state: Settings) -> None:
    """Claude Code heeds a project's base URL only once the folder is trusted, or when it cannot ask."""
    if "-p" in command or "--print" in command:
        return
    folders = [Path.cwd(), *Path.cwd().parents]
    if not any(section(state, "projects", each.as_posix()).get("hasTrustDialogAccepted") for each in folders):
        raise UserError(
            f"this project's settings set {_BASE_URL}, and Claude Code does not trust the folder yet. "
            "Start claude here once and answer its question, or pass --upstream."
        )


def _variables(layers: list[Settings]) -> dict[str, str]:
    """A later layer wins."""
    saved = {name: str(value) for layer in layers for name, value in section(layer, "env").items()}
    return os.environ | saved


def _saved_settings(command: list[str]) -> tuple[list[Settings], list[Settings]]:
    """The user's and the project's, as far as this command loads them."""
    sources = take_option(command, "--setting-sources")[0]
    if "--restricted" in command:
        sources = ""
    elif sources is None:
        sources = "user,project,local"
    here = Path.cwd()
    repository = next((each for each in (here, *here.parents) if (each / ".git").exists()), here)
    users = []
    projects = []
    if "user" in sources:
        users.append(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json"))
    if "project" in sources:
        projects.append(here / ".claude" / "settings.json")
    if "local" in sources:
        projects += [each / ".claude" / "settings.local.json" for each in (here, repository)]
    return list(map(_read, users)), list(map(_read, projects))


def _managed_settings() -> list[Settings]:
    folder = Path(_MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code"))
    return list(map(_read, [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/*.json"))]))


def _given_settings(given: str | None) -> Settings:
    if given is None:
        return {}
    if given.lstrip().startswith("{"):
        return _parse(given.encode(), "--settings")
    if not Path(given).exists():
        raise UserError(f"Claude Code's --settings file {given} does not exist")
    return _read(Path(given))


def _read(file: Path) -> Settings:
    try:
        return _parse(file.read_bytes(), str(file))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise UserError(f"cannot read {file}, which may say where Claude Code's calls go: {error.strerror}") from None


def _parse(content: bytes, name: str) -> Settings:
    try:
        return section(json.loads(content.decode("utf-8-sig").strip() or "{}"))
    except ValueError:
        raise UserError(f"{name} is not valid JSON, and it may say where Claude Code's calls go") from None


def _read_rule(folder: Path) -> str:
    """In a rule an absolute path starts with two slashes, and a drive is its first folder."""
    path = re.sub(r"^(\w):", lambda drive: f"/{drive[1].lower()}", folder.absolute().as_posix())
    return f"Read(/{path}/ctx-*.txt)"
