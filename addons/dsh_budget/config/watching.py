"""Follow edits of a rules file while the proxy runs."""

import logging
import threading
from pathlib import Path

from dsh_budget.config.loading import load_pack, load_rules
from dsh_budget.config.rulebook import BUILT_IN_RULES, Rulebook
from dsh_budget.config.schema import FULL_MODE
from dsh_budget.errors import UserError
from dsh_budget.paths import shipped

logger = logging.getLogger(__name__)

_Stamp = tuple[int, int, int]
_MISSING = (-1, -1, -1)


class WatchedRules:
    def __init__(self, source: str) -> None:
        self._book = load_rules(source)
        self.source = source if source in BUILT_IN_RULES else str(self._book.files[0])
        self.problem = ""
        self._stamps = _stamps_of(list(self._book.files))
        self._reloading = threading.Lock()

    def current(self) -> Rulebook:
        """The rules in force: the files as they are now or, after a broken edit, as they last were."""
        with self._reloading:
            stamps = {path: _stamp(path) for path in self._stamps}
            if stamps != self._stamps:
                self._reload(stamps)
            return self._book

    def for_prefix(self, name: str) -> Rulebook | None:
        """The rules that a leading URL segment picks, if it picks any."""
        book = self.current()
        if name in BUILT_IN_RULES and name not in (FULL_MODE, *book.arms):
            return load_pack(name)
        return book.variant(name)

    def _reload(self, before: dict[Path, _Stamp]) -> None:
        files: list[Path] = []
        try:
            book = load_rules(self.source, files)
            _refuse_empty(files)
        except Exception as error:  # whatever a file holds, the last good limits must stay
            self.problem = str(error) if isinstance(error, UserError) else f"{self.source}: {type(error).__name__}"
            logger.error("%s. The last good rules stay in force.", self.problem)
        else:
            self._book = book
            self.problem = ""
            logger.info("rules reloaded; running sessions keep their gates")
        # A file that broke the load is watched too. Stamps from before it catch an edit made meanwhile.
        self._stamps = {path: before.get(path, stamp) for path, stamp in _stamps_of(files).items()}


def _refuse_empty(files: list[Path]) -> None:
    """Editors empty a file before they write it; that instant must not lift a budget."""
    for path in files:
        if path.stat().st_size == 0:
            raise UserError(f"{path} is empty (write `extends: observe` to clear all rules)")


def _stamps_of(files: list[Path]) -> dict[Path, _Stamp]:
    return {path: _stamp(path) for path in files if path.parent != shipped("rules")}


def _stamp(path: Path) -> _Stamp:
    try:
        status = path.stat()
    except OSError:
        return _MISSING
    return status.st_mtime_ns, status.st_size, status.st_ino
