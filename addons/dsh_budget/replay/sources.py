"""Choose what a waste report reads: the paths given, else the ledger, else DSH's own logs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dsh_budget.errors import UserError
from dsh_budget.paths import state_home
from dsh_budget.reports.evidence import Evidence, from_ledger
from dsh_budget.store.interface import Ledger
from dsh_budget.store.sqlite.store import open_for_reports


@dataclass(frozen=True)
class Source:
    paths: list[Path]
    logs: bool
    rules: str  # for the prices of logs
    tell: Callable[[str], None]

    @staticmethod
    def ledger_has(session: str) -> bool:
        try:
            return bool(open_for_reports(state_home()).ledger.find_session(session))
        except UserError:
            return False

    def every(self, with_rows: bool = False) -> Iterator[Evidence]:
        if ledger := self._ledger():
            return from_ledger(ledger, None, with_rows)
        return self._read(self._files(), with_rows)

    def one(self, session: str | None) -> Iterator[Evidence]:
        """The named session, or the latest."""
        if ledger := self._ledger():
            return from_ledger(ledger, ledger.find_session(session), with_rows=True)
        from dsh_budget.agents.dsh.logs.files import session_id

        files = sorted(self._files(), key=lambda file: file.stat().st_mtime, reverse=True)
        named = (file for file in files if not session or session_id(file).startswith((session, f"session-{session}")))
        if (file := next(named, None)) is None:
            raise UserError(f"no log of session {session!r}; `dsh-budget sweep --logs` lists them")
        return self._read([file], with_rows=True)

    def _ledger(self) -> Ledger | None:
        if self.paths or self.logs:
            return None
        ledger = open_for_reports(state_home()).ledger
        if not ledger.last_id():
            return None
        self.tell("reading the ledger, which holds only calls through the proxy; --logs reads DSH's own logs instead")
        return ledger

    def _files(self) -> list[Path]:
        from dsh_budget.agents.dsh.logs.files import find_logs

        return find_logs(self.paths)

    def _read(self, files: list[Path], with_rows: bool) -> Iterator[Evidence]:
        # These load the tokenizer and YAML, which a report from the ledger does without.
        from dsh_budget.config.loading import load_rules
        from dsh_budget.replay.pooling import survey
        from dsh_budget.replay.survey import evidence_from

        for evidence in survey(files, partial(evidence_from, load_rules(self.rules).rules, with_rows), self.tell):
            if evidence.notice:
                self.tell(evidence.notice)
            yield evidence
