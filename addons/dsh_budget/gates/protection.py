"""Results that no gate may shorten."""

import posixpath
from fnmatch import fnmatchcase
from itertools import pairwise

from dsh_budget.agents import shell
from dsh_budget.agents.actions import WRITING, Role
from dsh_budget.config.rulebook import path_key
from dsh_budget.gates import offloads
from dsh_budget.gates.decision import Decision
from dsh_budget.gates.gate import Context
from dsh_budget.gates.view import Entry
from dsh_budget.phrases import Phrase, Reason

# How many steps after a pointer a second look still counts as following it.
_SOON = 2
_CHANGE_DIR = ("cd", "pushd", "set-location")
_MAX_MOVES = 5

_ROLES = {Role.SKILL: Reason.SKILL, Role.QUESTION: Reason.ANSWER, Role.PLAN: Reason.PLAN, Role.DELEGATE: Reason.REPORT}
_PATHS = {
    Reason.INSTRUCTIONS: ("agents.md", "agents.*.md", "claude.md", "claude.*.md", "skill.md"),
    Reason.PLAN: ("plan.md", "plan[-_.]*.md", "*[-_.]plan.md", "plans/*.md", "todo.md"),
}


def standing_reason(entry: Entry, context: Context) -> Phrase | None:
    """Why this result stays whole however old it gets."""
    if entry.call is None:
        return Reason.NO_CALL()
    if entry.block.opaque:
        return Reason.NOT_TEXT()
    if context.agent.is_pruned(entry.block.text):  # two such results can be equal although their files are not
        return Reason.PRUNED()
    if entry.action.role in _ROLES:
        return _ROLES[entry.action.role]()
    if any(fnmatchcase(entry.tool, pattern) for pattern in context.exclude_tools):
        return Reason.EXCLUDED()
    paths = _paths(entry, context.workspace)
    for reason, patterns in (_PATHS | {Reason.EXCLUDED: context.exclude_paths}).items():
        if any(_matches(path, path_key(pattern).removeprefix("./")) for pattern in patterns for path in paths):
            return reason()
    return None


def fetch_back(entry: Entry, context: Context) -> Decision | None:
    """Leave whole whatever follows a pointer of ours, or asks again for what one stood in for."""
    if entry.role not in WRITING and _names_our_file(entry, context):
        return Decision(reason=Reason.FETCHES_FILE(), fetch=True)
    for last in context.view.same_as(entry.block)[-1:]:
        soon = 0 < entry.step - last.step <= _SOON
        # A command run again much later, or another with the same output, is not after the offloaded text.
        is_after_it = not last.decision.files or (soon and entry.action.essence == last.action.essence)
        if not last.whole and is_after_it:
            return Decision(reason=Reason.ASKED_AGAIN(), fetch=soon)
    if entry.path and _wants_hidden_lines(entry, context):
        return Decision(reason=Reason.FETCHES_LINES(), fetch=True)
    return None


def _names_our_file(entry: Entry, context: Context) -> bool:
    given = " ".join(map(str, entry.arguments.values()))
    return bool(offloads.MENTION.search(given)) or path_key(context.folder) in path_key(given)


def _wants_hidden_lines(entry: Entry, context: Context) -> bool:
    name = path_key(entry.path).rpartition("/")[2]
    shown = None
    for earlier in context.view.since(entry.step - _SOON):
        if earlier.role in WRITING and name in path_key(earlier.action.file):
            return False  # it is checking its edit
        if earlier.subject != entry.subject or earlier.whole or earlier.step == entry.step:
            continue
        shown = shown or context.agent.listing(entry.block.text)
        if shown is None:
            return False
        hidden = earlier.decision.hides
        if not hidden or any(start <= shown.last and shown.first <= end for start, end in hidden):
            return True
    return False


def _paths(entry: Entry, workspace: str) -> set[str]:
    action = entry.action
    words = shell.words(action.command[:2000])
    moves = [action.folder, *(to for word, to in pairwise(words) if word.lower() in _CHANGE_DIR)]
    folders = [workspace]
    for move in filter(None, moves[:_MAX_MOVES]):
        folders.append(_joined(folders[-1], move))
    return {_joined(folder, path) for folder in folders for path in [entry.path, action.file, *words] if path}


def _joined(folder: str, path: str) -> str:
    key = path_key(path)
    is_absolute = key[:1] in "/~" or key[1:2] == ":"
    if not is_absolute:
        key = f"{path_key(folder)}/{key}"
    return posixpath.normpath(key)


def _matches(path: str, pattern: str) -> bool:
    """A pattern names a file or a folder, by its whole path or by the end of it."""
    if f"/{pattern.lstrip('/')}/" in f"/{path}/":  # as plain text first: brackets are common in real paths
        return True
    pattern = pattern.removeprefix("**/").replace("/**/", "/*")
    return any(fnmatchcase(path, form) for form in (pattern, f"*/{pattern}", f"{pattern}/*", f"*/{pattern}/*"))
