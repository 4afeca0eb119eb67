"""The ledger's formats."""

from typing import Any

import msgspec

from dsh_budget.store.row import fingerprint
from dsh_budget.store.sqlite.earlier_phrases import as_phrase
from dsh_budget.store.sqlite.migrating import Schema

_FORMAT_1 = """
CREATE TABLE rows (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, session TEXT NOT NULL, row BLOB NOT NULL);
CREATE INDEX rows_by_session ON rows (session, time);
CREATE INDEX rows_by_time ON rows (time);
CREATE TABLE pending (id TEXT PRIMARY KEY, owner TEXT NOT NULL, row BLOB NOT NULL, charge BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE summaries (
    session TEXT PRIMARY KEY, root TEXT NOT NULL, last REAL NOT NULL, overview BLOB NOT NULL, habits BLOB NOT NULL
);
CREATE INDEX summaries_by_root ON summaries (root, last);
CREATE TABLE tallies (name TEXT PRIMARY KEY, amount REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE catalogs (id TEXT PRIMARY KEY, catalog BLOB NOT NULL);
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, session TEXT NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL
);
CREATE TABLE limits (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID
"""

# Format 1 did not say what currency a limit was in. Yuan is the lower reading, so any sign of it decides.
# `pending` is renamed so that a 0.1.0 proxy which is idle now cannot add rows in the old form later.
_FORMAT_2 = """
UPDATE rows SET row = row_in_format_2(row);
UPDATE pending SET row = row_in_format_2(row);
ALTER TABLE pending RENAME TO under_way;
UPDATE alerts SET text = as_phrase(text);
CREATE TABLE scrub_due (unused);
ALTER TABLE rows ADD COLUMN attempt TEXT;
CREATE UNIQUE INDEX rows_by_attempt ON rows (attempt);
CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
ALTER TABLE limits ADD COLUMN currency TEXT;
UPDATE limits SET currency = (
    SELECT CASE WHEN max(instr(CAST(overview AS TEXT), '"currency":"CNY"')) THEN 'CNY' WHEN count(*) THEN 'USD' END
    FROM summaries
) WHERE name LIKE '%Cost';
INSERT INTO tallies SELECT substr(name, 1, 4) || 'month ' || substr(name, 9, 7) AS month, total(amount)
FROM tallies WHERE name GLOB '??? day *' GROUP BY month
"""


def _row_in_format_2(stored: bytes) -> bytes:
    """Above all, without the parts of commands that format 1 took for file names."""
    try:
        row: dict[str, Any] = msgspec.json.decode(stored)
        for note in row["blocks"]:
            note["key"] = fingerprint(note["key"])
            note["reason"] = as_phrase(note["reason"])
            if note["tool"] in ("bash", "pwsh"):
                note["path"] = fingerprint(note["path"])
        unreached = row["note"] == "the upstream could not be reached" or row["note"].startswith("the request was over")
        row["forwarded"] = not (row["status"] in ("denied", "local") or unreached)
        row["note"] = as_phrase(row["note"])
    except (ValueError, KeyError, TypeError):  # a damaged row must not keep the others shut
        return stored
    return msgspec.json.encode(row)


SCHEMA = Schema(
    (_FORMAT_1, _FORMAT_2),
    {"row_in_format_2": _row_in_format_2, "as_phrase": lambda text: msgspec.json.encode(as_phrase(text))},
)
