"""Rows for the sessions that are only in DSH's logs. The latest few are kept in memory."""

import threading
from collections import deque
from pathlib import Path

from dsh_budget.config.schema import Rules
from dsh_budget.errors import UserError
from dsh_budget.spending.logs import Log
from dsh_budget.store.interface import Store
from dsh_budget.store.memory import MemoryStore
from dsh_budget.store.posting import Posting

KEPT_REPLAYS = 12


class Replays:
    def __init__(self) -> None:
        self._kept: deque[tuple[Log, Rules, Store]] = deque(maxlen=KEPT_REPLAYS)
        self._in_turn = threading.Lock()

    def store_of(self, log: Log, rules: Rules) -> Store:
        with self._in_turn:
            store = next((each for *made_from, each in self._kept if made_from == [log, rules]), None)
            if store is None:
                store = _replayed(log, rules)
                self._kept.append((log, rules, store))
            return store


def _replayed(log: Log, rules: Rules) -> Store:
    from dsh_budget.replay.survey import evidence_from  # it loads the engine and the tokenizer

    try:
        evidence = evidence_from(rules, True, Path(log.path))
    except UserError as error:
        raise UserError(f"{log.path}: {error}") from None
    store = MemoryStore("")
    for row in evidence.rows:
        store.budgets.settle(Posting("", row, {}, evidence.catalogs))
    return store
