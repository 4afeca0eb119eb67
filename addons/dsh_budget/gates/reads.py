"""Which files a call shows, whatever tool it used."""

import posixpath
import re
from functools import reduce

from dsh_budget.agents import shell
from dsh_budget.agents.actions import WRITING, Action, Role
from dsh_budget.config.rulebook import path_key

_DATA = re.compile(
    r"\.(?:log|out|err|csv|tsv|jsonl?|ndjson|lock|map|dat|trace|har)(?:\.\d+)?$"
    r"|(?:^|[/_.-])(?:logs?|out|output|dump|trace|results?|stdout|stderr)(?:[_.-]?\d+)?\.txt$"
    r"|^/(?:var/log|proc|dev)/"
)
_SETTINGS = re.compile(r"(?:package|composer|manifest|config[\w.]*|settings|schema|rc)\.json$")


def files_shown(action: Action, path_read: str, workspace: str) -> frozenset[str]:
    if path_read:
        return frozenset([joined(workspace, path_read)])
    if action.role is Role.SHELL:
        start = joined(workspace, action.folder or ".")
        return frozenset(reduce(joined, steps, start) for steps in shell.files_read_by(action.command))
    if action.file and action.role not in (Role.SEARCH, *WRITING):
        return frozenset([joined(workspace, action.file)])
    return frozenset()


def is_data(file: str) -> bool:
    return bool(_DATA.search(file)) and not _SETTINGS.search(file)


def joined(folder: str, path: str) -> str:
    key = path_key(path)
    is_absolute = key[:1] in "/~" or key[1:2] == ":"
    if not is_absolute:
        key = f"{path_key(folder)}/{key}"
    return posixpath.normpath(key)
