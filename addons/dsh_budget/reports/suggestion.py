"""`tools --suggest`: a rules file from the tools that this user really calls."""

import re
from collections import defaultdict
from collections.abc import Iterable

import yaml

from dsh_budget.config.loading import load_rules
from dsh_budget.config.rulebook import PACKS, path_key
from dsh_budget.core import tooling
from dsh_budget.reports.evidence import Evidence

# Kept even if never called: an agent cannot work, or a DSH mode cannot end, without them.
_ESSENTIAL = frozenset({
    tooling.READ, *tooling.SHELLS, "edit", "write", "job_output", "ask_user_question", "exit_plan_mode", "get_goal",
    "update_goal", "send_message", "skill",
})  # fmt: skip
_HEADER = """\
# From `dsh-budget tools --suggest`: for each workspace, the tools called there and those DSH cannot do without.
# The rest stay one load_tools call away. All else, budget and currency included, comes from what this extends.
# Use it with --rules FILE.
"""


def suggested_rules(sessions: Iterable[Evidence], source: str) -> str:
    """`source` is the pack or file that the user runs with."""
    base = load_rules("lean" if source == "observe" else source)
    own_paths = base.rules.toolset.by_path
    kept: defaultdict[str, set[str]] = defaultdict(set)
    spelling: dict[str, str] = {}
    for evidence in sessions:
        habits, workspace = evidence.summary.habits, evidence.summary.overview.workspace
        offered = {name for table in habits.tool_tables for name in evidence.catalogs.get(table, {})}
        spelling[path_key(workspace)] = workspace
        kept[path_key(workspace)] |= offered & (_ESSENTIAL | habits.calls.keys())
    modes: dict[str, object] = {}
    # A list replaces the one that it extends. Of two equal prefixes the first wins, so the user's own come first.
    by_path = [{"prefix": rule.prefix, "mode": rule.mode} for rule in own_paths]
    toolset: dict[str, object] = {"enabled": True, "modes": modes, "byPath": by_path}
    for key in sorted(filter(kept.get, kept)):
        name = "in-" + re.sub(r"[^\w.-]+", "-", key.rpartition("/")[2]) if key else "used"
        name += f"-{len(modes)}" if name in modes else ""
        modes[name] = {"tools": sorted(kept[key])}
        if key:
            by_path.append({"prefix": spelling[key], "mode": name})
        else:
            toolset["defaultMode"] = name
    rules = {"extends": base.name if source in PACKS else str(base.files[0]), "toolset": toolset}
    return _HEADER + yaml.safe_dump(rules, allow_unicode=True, sort_keys=False, default_flow_style=None, width=100)
