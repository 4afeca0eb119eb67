"""DSH's logs as far as money goes, each read once and then kept."""

import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dsh_budget.agents.dsh.home import dsh_home
from dsh_budget.agents.dsh.logs.files import log_files, newer_format_notice
from dsh_budget.agents.dsh.logs.spending import Heading, Spending, read_spending
from dsh_budget.errors import UserError
from dsh_budget.store.sqlite.history import History, Kept

_BATCH = 50
_IN_TURN = threading.Lock()  # the page's requests would each read the same new logs


@dataclass(frozen=True)
class Log:
    path: str  # the file may be gone
    stamp: str
    heading: Heading


class Logs:
    def __init__(self, history: History, tell: Callable[[str], None]) -> None:
        self._own = Kept(history, "heading", Heading)
        self._named = Kept(history, "heading of a named log", Heading)  # perhaps someone else's: not in the totals
        self._spending = Kept(history, "spending", Spending)
        self._tell = tell

    def at(self, paths: list[Path]) -> list[Log]:
        files = [file.absolute() for file in log_files(paths)]
        known = self._brought_up_to_date(self._named, files)
        return [Log(str(file), *known[str(file)]) for file in files if str(file) in known]

    def own(self, sessions: Collection[str] | None = None) -> list[Log]:
        """Those in DSH's home, and those that were once there. `sessions` are the only ones worth reading afresh."""
        files = []
        with suppress(UserError):
            files = log_files([dsh_home() / "sessions"])
        if sessions is not None:
            files = [file for file in files if file.parent.name in sessions]
        try:
            with _IN_TURN:
                known = self._brought_up_to_date(self._own, files)
        except UserError as error:
            self._tell(str(error))
            known = self._own.all()
        return [Log(path, *each) for path, each in known.items()]

    def spending(self, log: Log) -> Spending:
        return self._spending.get(log.path) or Spending(log.heading)

    def _brought_up_to_date(self, headings: Kept[Heading], files: list[Path]) -> dict[str, tuple[str, Heading]]:
        known = headings.all()
        stamps = {str(file): _stamp(file) for file in files}
        changed = [Path(path) for path, stamp in stamps.items() if path not in known or known[path][0] != stamp]
        if changed:
            try:
                self._read(changed, stamps, headings)
            except UserError as error:
                if len(changed) == len(files):
                    raise
                self._tell(f"skipped {error}")
            known = headings.all()
        newer = (newer_format_notice(Path(path), known[path][1].version) for path in stamps if path in known)
        if notice := next(filter(None, newer), ""):
            self._tell(notice)
        return known

    def _read(self, files: list[Path], stamps: dict[str, str], headings: Kept[Heading]) -> None:
        from dsh_budget.replay.pooling import survey  # a second run does without multiprocessing

        batch: dict[str, tuple[str, Spending]] = {}
        for path, found in survey(files, _read_one, self._tell):
            batch[path] = (stamps[path], self._fuller(path, found))
            if len(batch) == _BATCH:
                self._keep(batch, headings)
                batch = {}
        self._keep(batch, headings)

    def _fuller(self, path: str, found: Spending) -> Spending:
        """A log that was cut short does not undo what was spent."""
        earlier = self._spending.get(path)
        if earlier and earlier.heading.session == found.heading.session and len(earlier.calls) > len(found.calls):
            return earlier
        return found

    def _keep(self, batch: dict[str, tuple[str, Spending]], headings: Kept[Heading]) -> None:
        self._spending.put(batch)
        headings.put({path: (stamp, found.heading) for path, (stamp, found) in batch.items()})


def fullest(logs: list[Log]) -> dict[str, Log]:
    """By session. DSH leaves the old file behind when it migrates a log, and a copy may predate the session's end."""
    ranked = sorted(logs, key=lambda log: (log.heading.calls, log.heading.version))
    return {log.heading.session: log for log in ranked}


def _read_one(file: Path) -> tuple[str, Spending]:
    return str(file), read_spending(file)


def _stamp(file: Path) -> str:
    try:
        status = file.stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"
