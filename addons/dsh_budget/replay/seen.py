"""What the model saw at one step. The text comes from DSH's log and our decisions; no copy is kept for this."""

from collections import Counter
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dsh_budget.errors import UserError
from dsh_budget.phrases import SILENCE, Notice, Phrase
from dsh_budget.replay.locating import Located, locate
from dsh_budget.replay.recalling import Recall, Sent, Target
from dsh_budget.reports.contrast import FirstDifference, Lines, Section, differing_lines, first_difference
from dsh_budget.store.row import Miss, Note, Row, fingerprint
from dsh_budget.wire.prompt import Block, Mark, Tool

_Step = tuple[Row, Located, list[Sent]]
_IDENTITY = attrgetter("block.part", "block.digest", "block.call_id")


class Piece(Struct):
    part: str
    received: str | None  # None if we do not hold it, as for `sent`
    sent: str | None
    tool: str = ""
    call_id: str = ""
    images: int = 0
    is_ours: bool = False
    call: str | None = None  # the arguments that led to a result
    note: Note | None = None
    reason: Phrase = SILENCE  # for an older block that came back, of which the row has no note
    cut: list[Lines] = []  # of `received`
    added: list[Lines] = []  # of `sent`
    targets: list[Target] = []


class Seen(Struct):
    id: int
    source: Literal["log", "store"]
    notice: Phrase  # what is missing, and why
    blocks: list[Piece] = []
    reply: list[Piece] = []
    first_difference: FirstDifference | None = None


def seen_at(row: Row, before: Row | None, recall: Recall, log: Path | None) -> Seen:
    """`before` is the step before, as it reached the model."""
    if row.kind != "step":
        return Seen(row.id, "store", Notice.NO_TEXT_OF_SIDE_CALL())
    (now, then), notice = _located(log, [row, before or row])
    seen = Seen(row.id, "store", notice)
    if now is None:
        seen.blocks = [_from_store(note, recall) for note in row.blocks if note.part != "tools"]
    else:
        sent = recall.as_sent(now, row)
        earlier = sent if now.prompt.answers else []  # failing the step before, only the newest blocks count as new
        if before and then:
            earlier = recall.as_sent(then, before)
            seen.first_difference = _difference_in_log((before, then, earlier), (row, now, sent), recall)
        seen.source = "log"
        seen.blocks = list(_pieces(_new_in(sent, earlier), row, recall))
        seen.reply = [_unchanged(block, row.status == "local") for block in now.reply]
        if row.billed and row.status != "ok":
            seen.notice = Notice.REPLY_BROKE_OFF()
    if before and not (now and then):
        seen.first_difference = _difference_in_store(row, before, seen.blocks, recall)
    own_tools = recall.own_tools_new_at(row, before)
    seen.blocks += [Piece("tools", "", tool.description, tool.name, is_ours=True) for tool in own_tools]
    return seen


def _located(log: Path | None, rows: list[Row]) -> tuple[list[Located | None], Phrase]:
    if log is None:
        return [None] * len(rows), Notice.NO_LOG()
    try:
        found = locate(log, rows)
    except UserError as error:
        return [None] * len(rows), Notice.LOG_UNREADABLE(problem=str(error))
    if found[0] is None:
        return found, Notice.NOT_IN_LOG()
    return found, SILENCE


def _new_in(sent: list[Sent], earlier: list[Sent]) -> Iterator[Sent]:
    """With whatever was rewritten further up: a summary, a pruned or restored result, a changed system prompt."""
    unmatched = Counter(map(_IDENTITY, earlier))
    for each in sent:
        key = _IDENTITY(each)
        unmatched[key] -= 1
        if unmatched[key] < 0 or each.is_newest:
            yield each


def _pieces(new: Iterable[Sent], row: Row, recall: Recall) -> Iterator[Piece]:
    in_summary = False  # only its first and last blocks have a mark
    for each in new:
        piece = _from_log(each, row, recall)
        in_summary = each.block.mark is Mark.CHECKPOINT or (in_summary and piece.part == "other")
        if in_summary:
            piece.part = "summary"
        yield piece


def _from_log(sent: Sent, row: Row, recall: Recall) -> Piece:
    piece = _unchanged(sent.block, sent.is_added or sent.is_local)
    entry = sent.entry
    if sent.is_added:
        piece.received = ""
    if entry is None:
        return piece
    piece.tool = entry.tool
    piece.received = entry.block.text
    key = fingerprint(entry.key)
    piece.note = next((note for note in row.blocks if note.key == key), None)
    if piece.note is None:
        piece.reason = entry.decision.reason
    if entry.call:
        piece.call = entry.call.text
    piece.targets = recall.targets(entry.decision)
    return _marked(piece)


def _from_store(note: Note, recall: Recall) -> Piece:
    piece = Piece(note.part, None, None, note.tool, note=note)
    if note.changed:
        decision = recall.replacement(note)
        piece.sent = decision.text
        piece.received = recall.offloaded(note)
        piece.targets = recall.targets(decision)
    elif note.revised:
        piece.received = recall.offloaded(note)
        piece.sent = piece.received
    return _marked(piece)


def _unchanged(block: Block, is_ours: bool) -> Piece:
    return Piece(block.part, block.text, block.text, block.name, block.call_id, block.images, is_ours)


def _marked(piece: Piece) -> Piece:
    if piece.received and piece.sent and piece.received != piece.sent:
        piece.cut, piece.added = differing_lines(piece.received, piece.sent)
    return piece


def _difference_in_log(before: _Step, after: _Step, recall: Recall) -> FirstDifference | None:
    miss = after[0].cache_miss
    if miss is None or miss.section in ("nothing", "hidden tools"):
        return None
    old, new = (
        _opening(row, located.prompt.tools, miss, recall) + [(each.block.part, each.block.text) for each in sent]
        for row, located, sent in (before, after)
    )
    return first_difference(old, new)


def _difference_in_store(row: Row, before: Row, pieces: list[Piece], recall: Recall) -> FirstDifference | None:
    miss = row.cache_miss
    if miss is None:
        return None
    old = _opening(before, (), miss, recall)
    new = _opening(row, (), miss, recall)
    for piece in pieces:
        if piece.note and piece.note.revised and piece.sent:
            old.append((piece.part, recall.replacement(piece.note).text or ""))
            new.append((piece.part, piece.sent))
    found = first_difference(old, new)
    if found and found.section == miss.section:  # else it is in text that we do not hold
        return found
    return None


def _opening(row: Row, tools: tuple[Tool, ...], miss: Miss, recall: Recall) -> list[Section]:
    """The tool table counts only if the miss was traced to it, since it also holds tools that are announced later."""
    sections = [("model", row.model), ("effort", row.effort)]
    if miss.section == "tools":
        lines = {tool.name: tool.line for tool in tools}
        sections.append(("tools", "\n".join(lines.get(name, name) for name in recall.tools_sent(row))))
    return sections
