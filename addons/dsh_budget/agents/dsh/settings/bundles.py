"""The patches of the plugins that are installed in a profile. They lie below the profile's own."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from dsh_budget.wire import jsonio
from dsh_budget.wire.jsonio import MISSHAPEN


def bundle_patches(profile: Path) -> list[Path]:
    """Lowest first. Those that ship inside DSH are not on disk, and set no address."""
    patches = []
    for name in _listed(profile, "profile", "bundles"):
        folders = (parent / "node_modules" / name for parent in (profile, profile.parent))
        if folder := next(filter(Path.is_dir, folders), None):
            patches += [folder / each for each in _listed(folder, "bundle", "patch")]
    return patches


def _listed(package: Path, section: str, key: str) -> list[str]:
    with suppress(OSError, *MISSHAPEN):
        value: Any = jsonio.decode((package / "package.json").read_text("utf-8-sig").encode())["dsh"][section][key]
        if isinstance(value, str):
            return [value]
        return list(map(str, value))
    return []
