"""Our one DSH plugin, and how a patch or a command line gets it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dsh_budget.agents.dsh.settings.patch_file import config_of

SOURCE = Path(__file__).parents[1] / "dsh-budget.mjs"

_DSH = re.compile(r"(?:.*[/\\])?dsh(?:@[\w.-]+|\.cmd|\.exe|\.bat)?", re.IGNORECASE)
_LAUNCHERS = ("env", "npx", "pnpx", "pnpm", "bunx", "yarn", "npm", "uv", "uvx", "nice", "nohup", "time", "timeout")


def entry_for(
    file: Path, proxy: str, load_tools: bool, skip: Iterable[str] = (), replaces: Iterable[str] = ()
) -> dict[str, Any]:
    """It has no id, since DSH refuses two rows with one, and several layers may hold it."""
    config: dict[str, object] = {"proxy": proxy, "loadTools": load_tools}
    if skip:
        config["skip"] = sorted(skip)
    if replaces:
        config["replaces"] = sorted(replaces)
    return {"insert": [{"name": file.absolute().as_uri(), "config": config}]}


def is_ours(entry: Any) -> bool:
    inserted = isinstance(entry, dict) and entry.get("insert")
    return isinstance(inserted, list) and len(inserted) == 1 and SOURCE.name in str(inserted[0])


def proxy_in(rows: Any) -> str:
    """The address that our plugin in this patch sends calls to; empty if it is not there."""
    return next((str(config_of(entry["insert"][0]).get("proxy", "")) for entry in filter(is_ours, rows)), "")


def can_be_given_to(command: list[str]) -> bool:
    return with_patch(command, SOURCE) is not None


def with_patch(command: list[str], patch: Path) -> list[str] | None:
    """The command with one more patch, after any that it names. None if it is not plainly DSH."""
    candidates = command[:1]
    if Path(command[0]).stem.lower() in _LAUNCHERS:
        candidates = command
    at = next((at + 1 for at, word in enumerate(candidates) if _DSH.fullmatch(word)), None)
    if at is None or command[at : at + 1] in ([], ["plugin"]):
        return None
    if not command[at].startswith("-"):  # `dsh web` for `dsh --profile web`
        at += 1
    # The first word that is not one of these starts the app's own arguments.
    while at < len(command) and command[at].partition("=")[0] in ("--profile", "--patch", "--from-default-profile"):
        at += 1 + ("=" not in command[at])
    return [*command[:at], "--patch", str(patch), *command[at:]]
