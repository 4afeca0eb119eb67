"""Loaded rules, and the choice of gates for a new session."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from dsh_budget.config.schema import FULL_MODE, Gates, Rules, Toolset

PACKS = ("observe", "lean", "max", "ab")
PACK_VARIANTS = {"full": ("observe", FULL_MODE), "ab:full": ("ab", "full"), "ab:lean": ("ab", "lean")}
BUILT_IN_RULES = (*PACKS, *PACK_VARIANTS)
TRIAL_LABEL = "trial:"  # starts the `rules` of a trial's sessions


@dataclass(frozen=True)
class Rulebook:
    name: str
    rules: Rules
    arms: dict[str, Gates] = field(default_factory=dict)
    files: tuple[Path, ...] = ()
    warning: str = ""

    def gates_for(self, session: str) -> tuple[str, Gates]:
        """The label and gates of a new root session. An experiment picks its arm by a stable hash of the id."""
        if not self.arms:
            return self.name, self.rules.gates
        draw = int.from_bytes(hashlib.sha256(session.encode()).digest()[:8])
        arm = sorted(self.arms)[draw % len(self.arms)]
        return f"{self.name}:{arm}", self.arms[arm]

    def variant(self, name: str) -> "Rulebook | None":
        """These rules held to one of their arms or toolset modes, as a URL prefix asks."""
        if name in self.arms:
            gates = {key: getattr(self.arms[name], key) for key in Gates.__struct_fields__}
            return Rulebook(f"{self.name}:{name}", replace(self.rules, **gates))
        if name == FULL_MODE or name in self.rules.toolset.modes:
            toolset = replace(self.rules.toolset, enabled=True, default_mode=name, by_path=())
            return Rulebook(f"{self.name}:{name}", replace(self.rules, toolset=toolset))
        return None


def how_to_use(pack: str, source: str) -> str:
    """Advice that keeps the user's own rules: `--rules PACK` would drop their budget and currency."""
    if source in BUILT_IN_RULES:
        return f"run the proxy with `--rules {pack}`"
    return f"set `extends: {pack}` in {source}, or in the last of your files that it extends"


def mode_for(toolset: Toolset, cwd: str) -> str:
    if not toolset.enabled:
        return FULL_MODE
    inside = [rule for rule in toolset.by_path if (path_key(cwd) + "/").startswith(path_key(rule.prefix) + "/")]
    return max(inside, key=lambda rule: len(path_key(rule.prefix))).mode if cwd and inside else toolset.default_mode


def path_key(path: str) -> str:
    """A path in a form that ignores case and the kind of slash."""
    return path.replace("\\", "/").replace("//", "/").rstrip("/").casefold()
