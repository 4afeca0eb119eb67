"""The request behind a ledger row, rebuilt from DSH's log."""

from dataclasses import dataclass
from pathlib import Path

from dsh_budget.agents import DSH
from dsh_budget.agents.dsh.logs.history import blocks_in
from dsh_budget.agents.dsh.logs.recording import Recorded, Recording
from dsh_budget.store.row import Row
from dsh_budget.wire.dialect import Dialect
from dsh_budget.wire.prompt import Block, Prompt
from dsh_budget.wire.request import read_request

_SLACK_SECONDS = 1


@dataclass(frozen=True)
class Located:
    dialect: Dialect
    prompt: Prompt
    reply: list[Block]


def locate(log: Path, rows: list[Row]) -> list[Located | None]:
    """One for each row. A request counts only if its newest results have the hashes that the row holds."""
    best: list[Recorded | None] = [None] * len(rows)
    for recorded in Recording(log, with_refused=True):
        for at, row in enumerate(rows):
            rival = best[at]
            if _could_be(recorded, row) and not (rival and _distance(rival, row) < _distance(recorded, row)):
                best[at] = recorded
    return [_checked(recorded, row) for recorded, row in zip(best, rows, strict=True)]


def _could_be(recorded: Recorded, row: Row) -> bool:
    _, other_usage, other_position, gap = _distance(recorded, row)
    is_step = recorded.position != (None, None)
    return is_step and not (other_usage and other_position and gap)


def _distance(recorded: Recorded, row: Row) -> tuple[bool, bool, bool, float]:
    """No one sign is enough: without DSH's log upload we count steps ourselves, and a failed call has no usage."""
    gap = max(0, (recorded.time - row.time).total_seconds(), (row.time - recorded.ended).total_seconds())
    logged = recorded.reply.figures
    same_usage = row.usage and (row.usage.prompt, row.usage.output) == (logged.prompt, logged.output)
    return gap > _SLACK_SECONDS, not same_usage, recorded.position != (row.turn, row.step), gap


def _checked(recorded: Recorded | None, row: Row) -> Located | None:
    if recorded is None:
        return None
    prompt = read_request(recorded.dialect, recorded.content, DSH.label).prompt
    hashes = {note.hash for note in row.blocks if note.part == "tool_results"}
    results = [block for block in prompt.newest_blocks if block.kind == "result"]
    # The log names an image in another way than the request did, so such a result has another hash.
    if any(block.digest.hex() not in hashes and not block.images for block in results):
        return None
    if hashes and not results and hashes.isdisjoint(block.digest.hex() for block in prompt.blocks):
        return None
    reply = []
    if row.status in ("ok", "local"):  # else the log's answer is a retry's
        reply = blocks_in({"role": "assistant", "content": recorded.answer})
    return Located(recorded.dialect, prompt, reply)
