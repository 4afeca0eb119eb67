"""Point one of opencode's providers at a proxy, through the variable that outranks its settings files."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from dsh_budget.config.addresses import OFFICIAL, OFFICIAL_HOST, Upstream
from dsh_budget.errors import UserError
from dsh_budget.launch.redirect import Redirect, Start, section, take_option

_INLINE = "OPENCODE_CONFIG_CONTENT"
_DEEPSEEK = "deepseek"
_OUTSIDE = "external_directory"
_ASK_SECONDS = 120

Settings = dict[str, Any]


class OpencodeRedirect(Redirect):
    def __init__(self, command: list[str], upstream: str | None) -> None:
        self._command = command
        self._inline = _inline_settings()
        self._settings = _settings_in_force(command)
        model = take_option(command, "--model", "-m")[0] or str(self._settings.get("model", ""))
        self._provider = model.partition("/")[0]
        if not _base_url(self._settings, self._provider):
            if self._provider not in ("", _DEEPSEEK):
                self.warning = f"opencode's calls to the provider {self._provider} bypass the proxy"
            self._provider = _DEEPSEEK
        self._own_url = _base_url(self._settings, self._provider) or OFFICIAL
        self.upstream = upstream or self._own_url
        self._check_key_stays()

    def start(self, proxy_url: str, readable: list[Path], scratch: Path) -> Start:
        if self._own_url.rstrip("/").endswith("/v1"):  # a Messages provider adds only `/messages`
            proxy_url += "/v1"
        settings = _with(self._inline, ["provider", self._provider, "options", "baseURL"], proxy_url)
        if readable:
            rules = section(self._inline, "permission", _OUTSIDE)
            blanket = section(self._settings, "permission").get(_OUTSIDE)
            if isinstance(blanket, str):  # our table takes its place, so it has to say the same of other folders
                rules = {"*": blanket}
            rules = rules | {str(folder.absolute() / "*"): "allow" for folder in readable}
            settings = _with(settings, ["permission", _OUTSIDE], rules)
        return Start(self._command, {_INLINE: json.dumps(settings)})

    def _check_key_stays(self) -> None:
        own = Upstream.parse(self._own_url)
        is_deepseek = self._provider == _DEEPSEEK or own.host == OFFICIAL_HOST
        if not is_deepseek and Upstream.parse(self.upstream).origin != own.origin:
            raise UserError(
                f"--upstream replaces DeepSeek's address only, and the key of opencode's provider {self._provider} "
                f"is meant for {own.origin}"
            )
        provider = section(self._settings, "provider", self._provider)
        if section(provider, "options").get("baseURL"):
            return
        for name, model in section(provider, "models").items():
            if section(model, "provider").get("api", self._own_url) != self._own_url:
                raise UserError(
                    f"opencode's model {self._provider}/{name} has an address of its own, which the proxy would "
                    "override. Give that model a provider of its own."
                )


def _settings_in_force(command: list[str]) -> Settings:
    """opencode itself merges its many layers, substitutions and plugins. It masks the keys in what it prints."""
    folder = _project_folder(command)
    asking = [command[0], "debug", "config", *({"--pure"} & set(command))]
    with tempfile.TemporaryFile() as output:  # unlike a pipe, a file loses nothing if the program exits at once
        try:
            subprocess.run(
                asking,
                cwd=folder,
                env=os.environ | {"PWD": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                timeout=_ASK_SECONDS,
                check=True,
            )
            output.seek(0)
            return section(json.loads(output.read().decode("utf-8")))
        except (OSError, ValueError, subprocess.SubprocessError):
            raise UserError("cannot tell where opencode's calls go; `opencode debug config` shows why") from None


def _project_folder(command: list[str]) -> Path:
    named = take_option(command, "--dir")[0]
    if named is None and "run" not in command:  # the terminal interface takes its folder as a plain argument
        named = next((word for word in command[1:] if os.path.isdir(word)), None)  # noqa: PTH112 (a prompt is no path)
    return Path(named or ".").absolute()


def _base_url(settings: Settings, name: str) -> str:
    provider = section(settings, "provider", name)
    url = str(section(provider, "options").get("baseURL") or provider.get("api") or "")
    return re.sub(r"\$\{(\w+)\}", lambda variable: os.environ.get(variable[1], variable[0]), url)


def _inline_settings() -> Settings:
    try:
        inline = section(json.loads(os.environ.get(_INLINE) or "{}"))
    except ValueError:
        raise UserError(f"{_INLINE} must be plain JSON, since the proxy's address is added to it") from None
    if isinstance(inline.get("permission"), str):
        inline["permission"] = {"*": inline["permission"]}
    return inline


def _with(settings: Settings, keys: list[str], value: object) -> Settings:
    first, *rest = keys
    if rest:
        value = _with(section(settings, first), rest, value)
    return settings | {first: value}
