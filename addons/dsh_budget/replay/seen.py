"""What the model saw at one step. The text comes from DSH's log and our decisions; no copy is kept for this."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from dsh_budget.engine.fold import key_after, result_key
from dsh_budget.errors import UserError
from dsh_budget.gates.decision import Decision
from dsh_budget.phrases import SILENCE, Notice, Phrase
from dsh_budget.replay.locating import Located, locate
from dsh_budget.reports.contrast import FirstDifference, Lines, Section, differing_lines, first_difference
from dsh_budget.store.interface import Store
from dsh_budget.store.row import Note, Row, fingerprint
from dsh_budget.wire.prompt import Block, Prompt


class Target(Struct):
    """The step at which the block that a pointer names first stood."""

    id: int
    session: str
    turn: int
    step: int
    key: str


class Piece(Struct):
    part: str
    received: str | None  # None if we do not hold it, as for `sent`
    sent: str | None
    tool: str = ""
    call_id: str = ""
    images: int = 0
    note: Note | None = None
    cut: list[Lines] = []  # of `received`
    added: list[Lines] = []  # of `sent`
    targets: list[Target] = []


class Seen(Struct):
    id: int
    source: Literal["log", "store"]
    notice: Phrase  # what is missing, and why
    blocks: list[Piece]
    reply: list[Piece]
    first_difference: FirstDifference | None


class _Key(Struct):
    key: str = ""


class _Keys(Struct):
    turn: int
    step: int
    blocks: list[_Key]


def seen_at(row: Row, before: Row | None, store: Store, log: Path | None, lineage: list[str]) -> Seen:
    """`before` is the last step that reached the model. `lineage` is the session, and those it may be a fork of."""
    if row.kind != "step":
        return Seen(row.id, "store", Notice.NO_TEXT_OF_SIDE_CALL(), [], [], None)
    rows = [row]
    if before and row.cache_miss:
        rows.append(before)
    located, notice = _located(log, rows)
    held = _Held(store, row, lineage)
    seen = Seen(row.id, "store", notice, [], [], None)
    if found := located[0]:
        seen.source = "log"
        seen.blocks = list(held.pieces_of(found.prompt))
        seen.reply = list(map(_unchanged, found.reply))
    else:
        seen.blocks = [held.piece(note, None) for note in held.notes]
    if before and row.cache_miss and row.cache_miss.by != "provider":
        if row.cache_miss.by == "client" and located[0] and located[1]:
            seen.first_difference = first_difference(_sections(located[1].prompt), _sections(located[0].prompt))
        else:
            seen.first_difference = held.first_difference(before, seen.blocks)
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


class _Held:
    """What our own store holds of a step."""

    def __init__(self, store: Store, row: Row, lineage: list[str]) -> None:
        self.notes = [note for note in row.blocks if note.part != "tools"]
        self._store = store
        self._row = row
        self._lineage = lineage
        decided = store.sessions.decisions(row.session)
        self._decisions = dict(decided)
        # A block that is restored later gets a second decision, without text.
        self._replacements = {fingerprint(key): each for key, each in decided if each.text is not None}

    def pieces_of(self, prompt: Prompt) -> Iterator[Piece]:
        """Older blocks that were decided again, then the last answer and all that follows it."""
        notes = self.notes.copy()
        newest = [block for message in prompt.messages[max(0, prompt.frontier - 1) :] for block in message.blocks]
        texts = {block.digest.hex(): block.text for block in [Block("text", "system", prompt.system), *prompt.blocks]}
        paired = [(block, _take_note(notes, block)) for block in newest]
        for older in notes:
            if older.hash in texts and (older.revised or older.part == "system"):
                yield self.piece(older, texts[older.hash])
        for block, note in paired:
            piece = _unchanged(block)
            if note:
                piece = replace(self.piece(note, block.text), call_id=block.call_id)
            yield piece
            if added := self._decisions.get(key_after(block, self._decisions)):
                yield Piece("tools", "", "\n".join(filter(None, [added.remark, *added.adds])))

    def piece(self, note: Note, received: str | None) -> Piece:
        piece = Piece(note.part, received, received, note.tool, note=note)
        if not note.changed:
            return piece
        decision = self._replacements.get(note.key, Decision())
        piece.sent = decision.text
        piece.targets = self._targets({fingerprint(key) for key in decision.needs})
        if received is None:
            piece.received = _offloaded(decision, note)
        if piece.received is not None and piece.sent is not None:
            piece.cut, piece.added = differing_lines(piece.received, piece.sent)
        return piece

    def first_difference(self, before: Row, pieces: list[Piece]) -> FirstDifference | None:
        catalogs = self._store.ledger.catalogs()
        old, new = (
            [("model", row.model), ("effort", row.effort), ("tools", "\n".join(catalogs.get(row.sent_tool_table, ())))]
            for row in (before, self._row)
        )
        for piece in pieces:
            if piece.note and piece.note.revised and piece.sent and piece.note.key in self._replacements:
                old.append((piece.part, self._replacements[piece.note.key].text or ""))
                new.append((piece.part, piece.sent))
        found = first_difference(old, new)
        miss = self._row.cache_miss
        if found and miss and found.section == miss.section:  # else an earlier one is in text that we do not hold
            return found
        return None

    def _targets(self, keys: set[str]) -> list[Target]:
        found: dict[str, Target] = {}
        for session in self._lineage:
            if keys <= found.keys():
                break
            for number, row in self._store.ledger.slices(session, _Keys):
                for key in keys.intersection(each.key for each in row.blocks):
                    found.setdefault(key, Target(number, session, row.turn, row.step, key))
        return list(found.values())


def _take_note(notes: list[Note], block: Block) -> Note | None:
    """Two results can hold the same text, and then the key tells them apart."""
    fitting = [note for note in notes if note.hash == block.digest.hex()]
    if not fitting:
        return None
    key = fingerprint(result_key(block))
    note = next((each for each in fitting if each.key == key), fitting[0])
    notes.remove(note)
    return note


def _unchanged(block: Block) -> Piece:
    return Piece(block.part, block.text, block.text, block.name, block.call_id, block.images)


def _offloaded(decision: Decision, note: Note) -> str | None:
    """If its file is still there, and nobody has edited it."""
    for file in decision.files[-1:]:
        with suppress(OSError, UnicodeDecodeError):
            text = Path(file).read_bytes().decode()
            if Block("result", "tool_results", text).digest.hex() == note.hash:
                return text
    return None


def _sections(prompt: Prompt) -> list[Section]:
    tools = "\n".join(tool.line for tool in prompt.tools if not tool.deferred)
    opening = [("model", prompt.model), ("effort", prompt.options.level), ("system", prompt.system), ("tools", tools)]
    return opening + [(block.part, block.text) for block in prompt.blocks]
