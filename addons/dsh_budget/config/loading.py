"""Turn a pack name or a rules file into a Rulebook."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from dsh_budget.config.checking import Place, SettingError, build, suggest, tidy
from dsh_budget.config.rulebook import PACK_VARIANTS, PACKS, Rulebook
from dsh_budget.config.schema import FULL_MODE, Gates, Rules
from dsh_budget.config.yaml_file import blaming, read_yaml
from dsh_budget.errors import UserError
from dsh_budget.paths import shipped

Settings = dict[str, Any]

_RETIRED_KEYS = ("outline", "noise", "age")
_GATE_KEYS = Gates.__struct_encode_fields__


def load_rules(source: str, files: list[Path] | None = None) -> Rulebook:
    """`files` gains each file that is read or looked for, whether or not the rules turn out to be valid."""
    if source in PACK_VARIANTS:
        pack, variant = PACK_VARIANTS[source]
        return load_pack(pack).variant(variant) or load_pack(pack)
    files = [] if files is None else files
    path = _locate(source, Path(), files)
    settings = _settings(path, files, ())
    with blaming(path):
        rules = _build(settings)
        arms = {name: _arm(name, arm, settings, path, files) for name, arm in rules.ab.arms.items()}
    # A user's lean.yml must not share a label with the pack, or `ab` would pool their sessions.
    name = path.name if path.stem in PACKS and source not in PACKS else path.stem
    warning = "; ".join(filter(None, [_retired_settings(files), _idle_settings(path, rules, arms)]))
    return Rulebook(name, rules, arms, tuple(files), warning)


@cache
def load_pack(name: str) -> Rulebook:
    return load_rules(name)


def _tidied(written: object) -> Settings:
    try:
        settings: Settings = tidy(_without_retired(written), Rules)
    except SettingError as error:
        if error.place[:1] == ("notify",) or ("://" in str(error) and "notify" in str(error)):  # it would be quoted
            raise SettingError(("notify",), "write `notify: ['URL']`, with each Apprise URL in single quotes") from None
        raise
    return settings


def _without_retired(written: object) -> object:
    """Refusing a file for a gate that is gone would take its budget with it."""
    if not isinstance(written, dict):
        return written
    kept = {key: value for key, value in written.items() if key not in _RETIRED_KEYS}
    if isinstance(kept.get("dedup"), dict):
        kept["dedup"] = {key: value for key, value in kept["dedup"].items() if key != "injections"}
    return kept


def _retired_settings(files: list[Path]) -> str:
    own = (path for path in files if path.parent != shipped("rules"))
    stale = [path.name for path in own if _without_retired(written := read_yaml(path)) != written]
    if not stale:
        return ""
    return f"{stale[0]} sets {', '.join(_RETIRED_KEYS)} or dedup.injections; those gates are gone, so delete the keys"


def _idle_settings(path: Path, rules: Rules, arms: dict[str, Gates]) -> str:
    """A warning for a file that tunes a gate which is off, as happens when `extends: lean` is forgotten."""
    if arms or path.parent == shipped("rules"):
        return ""
    own = _tidied(read_yaml(path))
    idle = [
        key
        for name, key in zip(Gates.__struct_fields__, _GATE_KEYS, strict=True)
        if own.get(key) and "enabled" not in own[key] and not getattr(rules, name).enabled
    ]
    advice = "add `extends: lean`, or `enabled: true` there"
    return f"{path.name} sets {', '.join(idle)}, but that is switched off; {advice}" if idle else ""


def _locate(source: str, folder: Path, files: list[Path]) -> Path:
    if source in PACKS:
        return shipped(f"rules/{source}.yml")
    # Only a relative path needs the working directory, which may have been deleted.
    path = (folder / expand_home(source)).absolute()
    if not path.is_file():
        files.append(path)
        raise UserError(f"{source!r} is neither a rules file ({path}) nor a pack; {suggest(source, PACKS)}")
    return path.resolve()


def _settings(path: Path, files: list[Path], extending: tuple[Path, ...]) -> Settings:
    """A file's settings laid over those of what it extends."""
    if path in extending:
        raise UserError(f"{path} extends itself")
    files.append(path)
    with blaming(path):
        own = _with_paths(_tidied(read_yaml(path)), path.parent)
        if path == shipped("rules/models.yml"):
            return own
        is_root = path == shipped("rules/observe.yml")
        base = shipped("rules/models.yml") if is_root else _locate(own.get("extends", "observe"), path.parent, files)
    return _merge(_settings(base, files, (*extending, path)), own)


def _arm(name: str, written: Settings, settings: Settings, path: Path, files: list[Path]) -> Gates:
    try:
        own = _with_paths(_tidied(written), path.parent)
        for key in own.keys() - {*_GATE_KEYS, "extends"}:
            raise SettingError((key,), f"an arm sets gates only: {', '.join(_GATE_KEYS)}")
        base = _settings(_locate(own["extends"], path.parent, files), files, ()) if "extends" in own else settings
        return _build(_merge(base, own)).gates
    except SettingError as error:
        raise SettingError(("ab", "arms", name, *error.place), error.problem) from None


def _build(settings: Settings) -> Rules:
    rules = build(settings, Rules)
    toolset = rules.toolset
    if FULL_MODE in toolset.modes:
        raise SettingError(("toolset", "modes", FULL_MODE), "this mode is built in; choose another name")
    used: dict[Place, str] = {("toolset", "byPath", at, "mode"): rule.mode for at, rule in enumerate(toolset.by_path)}
    for place, mode in {("toolset", "defaultMode"): toolset.default_mode, **used}.items():
        if mode != FULL_MODE and mode not in toolset.modes:
            raise SettingError(place, f"no mode {mode!r}; {suggest(mode, [*toolset.modes, FULL_MODE])}")
    if rules.tokenizer and not Path(rules.tokenizer).is_file():
        raise SettingError(("tokenizer",), f"no file {rules.tokenizer}")
    return rules


def _merge(base: Settings, own: Settings) -> Settings:
    merged = dict(base)
    for key, value in own.items():
        # An experiment's arms are a set: adding the base's arms to the user's would change the split.
        deep = isinstance(value, dict) and isinstance(base.get(key), dict) and key != "arms"
        merged[key] = _merge(base[key], value) if deep else value
    return merged


def _with_paths(settings: Settings, folder: Path) -> Settings:
    """Expand `~`, and take the files we open ourselves as relative to the rules file."""
    tail = settings.get("tail", {})
    for section, key in ((settings, "tokenizer"), (tail, "dir")):
        if section.get(key):
            section[key] = str(folder / expand_home(section[key]))
    for rule in settings.get("toolset", {}).get("byPath", []):
        if "prefix" in rule:
            rule["prefix"] = expand_home(rule["prefix"])
    if "excludePaths" in tail:
        tail["excludePaths"] = [expand_home(pattern) for pattern in tail["excludePaths"]]
    return settings


def expand_home(path: str) -> str:
    # Not Path.expanduser: it would rewrite the separators of a pattern meant for another system.
    return os.path.expanduser(path.replace("~\\", "~/", 1))  # noqa: PTH111
