"""Keep on disk every file that one session's prompt points to."""

from pathlib import PurePath

from dsh_budget.config.schema import Tail
from dsh_budget.engine.step import Step
from dsh_budget.gates.offloads import contents_behind
from dsh_budget.gates.view import Entry
from dsh_budget.store.interface import Files

# A deletion shows on the folder, and has every file checked. Damage to one file does not, so a few are checked in turn.
_CHECKED_A_STEP = 16


class PointedFiles:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._sizes: dict[str, int] = {}
        self._folders: set[str] = set()
        self._seen: object = None
        self._turn = 0

    def restore(self, step: Step) -> frozenset[str]:
        """Make again any file of an earlier step that has gone. Returns the keys of the blocks where that fails."""
        lost = set()
        for entry in self._due(step):
            is_intact = all(self._files.size(file) == self._sizes.get(file, -1) for file in entry.decision.files)
            if is_intact or entry.key in step.decided:
                continue
            contents = self._note(entry)
            try:
                self._files.restore(
                    {file: each for file, each in contents.items() if self._files.size(file) != len(each)}
                )
            except OSError:
                lost.add(entry.key)
                self._seen = None
        return frozenset(lost)

    def add(self, step: Step, rules: Tail) -> None:
        """Write the files behind this step's new pointers, or raise OSError."""
        fold = step.session.fold
        contents: dict[str, bytes] = {}
        for key, decision in step.decided.items():
            if fold and decision.files and key in fold.view.entries:
                contents |= self._note(fold.view.entries[key])
        if contents:
            self._files.add(contents, rules)

    def _due(self, step: Step) -> list[Entry]:
        fold = step.session.fold
        if fold is None or not fold.offloaded:
            return []
        seen = (fold.origin, [self._files.disturbances(folder) for folder in self._folders])
        if seen != self._seen or len(fold.offloaded) <= _CHECKED_A_STEP:
            self._seen = seen
            return fold.offloaded
        self._turn = (self._turn + _CHECKED_A_STEP) % len(fold.offloaded)
        return fold.offloaded[self._turn : self._turn + _CHECKED_A_STEP] + fold.offloaded[-2:]

    def _note(self, entry: Entry) -> dict[str, bytes]:
        contents = contents_behind(entry)
        for file, content in contents.items():
            self._sizes[file] = len(content)
            self._folders.add(str(PurePath(file).parent))
        return contents
