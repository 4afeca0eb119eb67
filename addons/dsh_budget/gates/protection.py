"""Results that no gate may shorten."""

from fnmatch import fnmatchcase
from itertools import pairwise

from dsh_budget.agents import shell
from dsh_budget.agents.actions import WRITING, Role
from dsh_budget.config.rulebook import path_key
from dsh_budget.gates import offloads
from dsh_budget.gates.decision import Decision
from dsh_budget.gates.gate import Context
from dsh_budget.gates.reads import joined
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
    """Why this result stays whole."""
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
    can_have_cut = context.settings.tail.enabled or context.view.changed
    if can_have_cut and entry.role not in WRITING and _names_offloaded_file(entry, context):
        return Decision(reason=Reason.FETCHES_FILE(), fetch=True)
    for last in context.view.same_as(entry.block)[-1:]:
        soon = 0 < entry.step - last.step <= _SOON
        # A command run again much later, or another with the same output, is not after the offloaded text.
        is_after_it = not last.decision.files or (soon and entry.action.essence == last.action.essence)
        if not last.whole and is_after_it:
            return Decision(reason=Reason.ASKED_AGAIN(), fetch=soon)
    if entry.files and _wants_hidden_lines(entry, context):
        return Decision(reason=Reason.FETCHES_LINES(), fetch=True)
    return None


def _names_offloaded_file(entry: Entry, context: Context) -> bool:
    given = path_key(" ".join(map(str, entry.arguments.values())))
    if offloads.FILE_NAME.search(given) or path_key(context.folder) in given:
        return True
    starts = offloads.MENTION.findall(given)  # as a glob would give them
    if any(start in file for start in starts for each in context.view.changed for file in each.decision.files):
        return True
    return any(name in given for name in context.view.spills)


def _wants_hidden_lines(entry: Entry, context: Context) -> bool:
    names = [file.rpartition("/")[2] for file in entry.files]
    for earlier in context.view.since(entry.step - _SOON):
        if earlier.role in WRITING and path_key(earlier.action.file).endswith(tuple(names)):
            return False  # it is checking its edit
        if earlier.whole or earlier.step == entry.step or entry.files.isdisjoint(earlier.files):
            continue
        hidden = earlier.decision.hides
        shown = entry.path and earlier.path and context.agent.listing(entry.block.text)
        if not (shown and hidden) or any(start <= shown.last and shown.first <= end for start, end in hidden):
            return True
    return False


def _paths(entry: Entry, workspace: str) -> set[str]:
    action = entry.action
    words = shell.words(action.command[:2000])
    moves = [action.folder, *(to for word, to in pairwise(words) if word.lower() in _CHANGE_DIR)]
    folders = [workspace]
    for move in filter(None, moves[:_MAX_MOVES]):
        folders.append(joined(folders[-1], move))
    return {joined(folder, path) for folder in folders for path in [entry.path, action.file, *words] if path}


def _matches(path: str, pattern: str) -> bool:
    """A pattern names a file or a folder, by its whole path or by the end of it."""
    if f"/{pattern.lstrip('/')}/" in f"/{path}/":  # as plain text first: brackets are common in real paths
        return True
    pattern = pattern.removeprefix("**/").replace("/**/", "/*")
    return any(fnmatchcase(path, form) for form in (pattern, f"*/{pattern}", f"{pattern}/*", f"*/{pattern}/*"))
