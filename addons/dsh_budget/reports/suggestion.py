"""`tools --suggest`: a rules file from the tools that this user really calls."""

import re
from collections import defaultdict
from collections.abc import Iterable

import yaml

from dsh_budget.config.loading import load_rules
from dsh_budget.config.rulebook import PACKS, path_key
from dsh_budget.reports.evidence import Evidence

_HEADER = """\
# From `dsh-budget tools --suggest`: for each workspace, the tools called there and those the agent cannot do without.
# The rest stay one load_tools call away. All else, budget and currency included, comes from what this extends.
# Use it with --rules FILE.
"""


def suggested_rules(sessions: Iterable[Evidence], source: str) -> str:
    """`source` is the pack or file that the user runs with."""
    base = load_rules({"observe": "lean"}.get(source, source))
    extends = str(base.files[0])
    if source in PACKS:
        extends = base.name
    # A list replaces the one that it extends, so the user's own entries are repeated, and they stand.
    by_path = {path_key(rule.prefix): {"prefix": rule.prefix, "mode": rule.mode} for rule in base.rules.toolset.by_path}
    modes: dict[str, object] = {}
    toolset: dict[str, object] = {"enabled": True, "modes": modes}
    for workspace, tools in sorted(_tools_by_workspace(sessions).items()):
        name = _mode_name(workspace)
        if name in modes:
            name += f"-{len(modes)}"
        modes[name] = {"tools": sorted(tools)}
        if workspace:
            by_path.setdefault(path_key(workspace), {"prefix": workspace, "mode": name})
        else:
            toolset["defaultMode"] = name
    rules = {"extends": extends, "toolset": toolset | {"byPath": list(by_path.values())}}
    return _HEADER + yaml.safe_dump(rules, allow_unicode=True, sort_keys=False, default_flow_style=None, width=100)


def _tools_by_workspace(sessions: Iterable[Evidence]) -> dict[str, set[str]]:
    kept: defaultdict[str, set[str]] = defaultdict(set)
    spelling: dict[str, str] = {}
    for evidence in sessions:
        contents = evidence.summary.contents
        workspace = evidence.summary.overview.workspace
        offered = {name for table in contents.tool_tables for name in evidence.catalogs.get(table, {})}
        spelling[path_key(workspace)] = workspace
        kept[path_key(workspace)] |= offered & (evidence.agent.essential_tools | contents.calls.keys())
    return {spelling[key]: tools for key, tools in kept.items() if tools}


def _mode_name(workspace: str) -> str:
    if not workspace:
        return "used"
    return "in-" + re.sub(r"[^\w.-]+", "-", path_key(workspace).rpartition("/")[2])
