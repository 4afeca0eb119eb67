"""The formats of the decision store."""

from typing import Any

import msgspec

from dsh_budget.store.sqlite.earlier_phrases import as_phrase
from dsh_budget.store.sqlite.migrating import Schema

_FORMAT_1 = """
CREATE TABLE sessions (id TEXT PRIMARY KEY, revision TEXT NOT NULL, active REAL NOT NULL, state BLOB NOT NULL);
CREATE TABLE carryovers (session TEXT PRIMARY KEY, carryover BLOB NOT NULL);
CREATE TABLE decisions (session TEXT, key TEXT, decision BLOB NOT NULL, PRIMARY KEY (session, key)) WITHOUT ROWID;
CREATE TABLE pointers (session TEXT, file TEXT, PRIMARY KEY (session, file)) WITHOUT ROWID;
CREATE TABLE tips (tip BLOB PRIMARY KEY, session TEXT NOT NULL) WITHOUT ROWID
"""

# Decisions become append-only.
_FORMAT_2 = """
UPDATE sessions SET state = state_in_format_2(state);
CREATE TABLE decided (id INTEGER PRIMARY KEY, session TEXT NOT NULL, key TEXT NOT NULL, decision BLOB NOT NULL);
INSERT INTO decided SELECT NULL, session, key, decision_in_format_2(decision) FROM decisions;
DROP TABLE decisions;
CREATE INDEX decided_by_session ON decided (session);
CREATE INDEX pointers_by_file ON pointers (file)
"""


def _state_in_format_2(stored: bytes) -> bytes:
    try:
        old: dict[str, Any] = msgspec.json.decode(stored)
        added = []
        if old["loader"]:
            added.append(old["loader"] | {"gate": "toolset", "stands_for_hidden": True})
        if old["read_many"]:
            added.append(old["read_many"] | {"gate": "readMany"})
        tools = {key: old[key] for key in ("mode", "loaded", "all_loaded")}
        tools |= {"settled": old["tools_settled"], "added": added}
        position = {key: old[key] for key in ("turn", "step", "tip")}
        position["allowance"] = str(max(old["turn"], 1))  # the name of the turn's tally
    except (ValueError, KeyError, TypeError):  # a damaged session must not keep the others shut
        return stored
    return msgspec.json.encode(old | {"agent": "dsh", "tools": tools, "position": position})


def _decision_in_format_2(stored: bytes) -> bytes:
    try:
        old: dict[str, Any] = msgspec.json.decode(stored)
        return msgspec.json.encode(old | {"reason": as_phrase(old.get("reason", ""))})
    except (ValueError, AttributeError, TypeError):
        return stored


SCHEMA = Schema(
    (_FORMAT_1, _FORMAT_2), {"state_in_format_2": _state_in_format_2, "decision_in_format_2": _decision_in_format_2}
)
