"""A recorded session as the waste reports need it."""

from pathlib import Path

from msgspec.structs import replace

from dsh_budget.agents.dsh.logs.recording import Recording
from dsh_budget.config.loading import load_pack
from dsh_budget.config.rulebook import Rulebook
from dsh_budget.config.schema import Rules
from dsh_budget.replay.playing import Player
from dsh_budget.reports.evidence import Evidence
from dsh_budget.store.summary import Overview, Summary


def evidence_from(rules: Rules, with_rows: bool, path: Path) -> Evidence:
    """The session as it was sent. `rules` give only the prices."""
    pricing = {name: getattr(rules, name) for name in ("currency", "models", "providers", "peak", "tokenizer")}
    player = Player(Rulebook("log", replace(load_pack("observe").rules, **pricing)), model_cache=False)
    recording = Recording(path)
    overview = Overview(recording.session, recording.created, recording.created)
    overview.workspace = recording.workspace
    overview.currency = rules.currency
    evidence = Evidence(Summary(overview), player.store.ledger.catalogs(), source=str(path), notice=recording.notice)
    for recorded in recording:
        row = player.play(recorded).row
        if recorded.unbilled:
            evidence.summary.contents.injected.update(note.hash for note in row.blocks if note.part != "tool_results")
            continue
        evidence.summary.add(row)
        if with_rows:
            evidence.rows.append(row)
    return evidence
