"""What our own store holds of a session's past steps."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from dsh_budget.agents import DSH
from dsh_budget.engine.fold import Fold, Terms
from dsh_budget.gates.decision import WHOLE, Decision, OwnTool, ToolChoice
from dsh_budget.gates.view import Entry
from dsh_budget.markers import LOCAL_ANSWER
from dsh_budget.replay.locating import Located
from dsh_budget.store.interface import Store
from dsh_budget.store.row import Catalog, Note, Row, fingerprint
from dsh_budget.wire.prompt import Block


@dataclass(frozen=True)
class Sent:
    block: Block
    entry: Entry | None = None  # if a gate could have changed it
    is_added: bool = False  # by us
    is_local: bool = False  # of an answer that we gave in the model's place
    is_newest: bool = False  # of the last answer, or after it


class Target(Struct):
    """The step at which the block that a pointer names first stood."""

    id: int
    session: str
    turn: int
    step: int
    key: str


class _Note(Struct):
    key: str = ""
    revised: bool = False


class _Row(Struct):
    turn: int
    step: int
    blocks: list[_Note]


class Recall:
    def __init__(self, store: Store, lineage: list[str]) -> None:
        """`lineage` is the session, then those that it may be a fork of."""
        self._store = store
        self._lineage = lineage
        decided = store.sessions.decisions(lineage[0])
        self._latest = dict(decided)
        self._replacing = {key: each for key, each in decided if each.text is not None}
        self._keys = {fingerprint(key): key for key in self._replacing}

    def as_sent(self, located: Located, row: Row) -> list[Sent]:
        """The system prompt and the history, folded as the engine folded them for this row."""
        prompt = located.prompt
        decisions = self._as_of(row)
        fold = Fold(self._terms(located, row))
        fold.extend(prompt, lambda entry: decisions.get(entry.key, WHOLE), decisions)
        entries = {entry.sent: entry for entry in fold.view.entries.values()}
        added = {*fold.remarks, *fold.announced}
        sent = [Sent(Block("text", "system", prompt.system))]
        is_newest = False
        for message in fold.sent:
            is_newest |= message.answers == prompt.answers and not added.issuperset(message.blocks)
            is_local = message.role == "assistant" and any(map(_is_local_answer, message.blocks))
            sent += [Sent(each, entries.get(each), each in added, is_local, is_newest) for each in message.blocks]
        return sent

    def replacement(self, note: Note) -> Decision:
        if note.key not in self._keys:
            return WHOLE
        return self._replacing[self._keys[note.key]]

    def offloaded(self, note: Note) -> str | None:
        """If its file is still there, and nobody has edited it."""
        for file in self.replacement(note).files[-1:]:
            with suppress(OSError, UnicodeDecodeError):
                text = Path(file).read_bytes().decode()
                if Block("result", "tool_results", text).digest.hex() == note.hash:
                    return text
        return None

    def targets(self, decision: Decision) -> list[Target]:
        keys = set(map(fingerprint, decision.needs))
        found: dict[str, Target] = {}
        for session in self._lineage:
            if keys <= found.keys():
                break
            for number, row in self._store.ledger.slices(session, _Row):
                for key in keys.intersection(each.key for each in row.blocks):
                    found.setdefault(key, Target(number, session, row.turn, row.step, key))
        return list(found.values())

    def tools_sent(self, row: Row) -> list[str]:
        return list(self._catalogs.get(row.sent_tool_table, ()))

    def own_tools_new_at(self, row: Row, before: Row | None) -> list[OwnTool]:
        names = set(self.tools_sent(row)).difference(self.tools_sent(before) if before else ())
        return [tool for tool in self._tool_choice.added if tool.name in names]

    @cached_property
    def _catalogs(self) -> dict[str, Catalog]:
        return self._store.ledger.catalogs()

    @cached_property
    def _tool_choice(self) -> ToolChoice:
        stored = self._store.sessions.session(self._lineage[0])
        return stored.state.tools if stored else ToolChoice()

    def _as_of(self, row: Row) -> dict[str, Decision]:
        """A block that was restored at a later step still had its replacement at this one."""
        restored = {key: each for key, each in self._replacing.items() if self._latest[key].text is None}
        if not restored:
            return self._latest
        earlier = (each for number, each in self._store.ledger.slices(row.session, _Row) if number <= row.id)
        by_then = {note.key for each in earlier for note in each.blocks if note.revised}
        return self._latest | {key: each for key, each in restored.items() if fingerprint(key) not in by_then}

    def _terms(self, located: Located, row: Row) -> Terms:
        return Terms(
            dialect=located.dialect,
            agent=DSH,
            workspace=row.workspace,
            can_read_files=DSH.read_tool in self.tools_sent(row),
            adds_messages=row.sent_tool_table != row.tool_table,
            withheld=frozenset(self._tool_choice.hidden),
            announceable=frozenset(name for each in self._latest.values() for name in each.adds),
        )


def _is_local_answer(block: Block) -> bool:
    return block.text.startswith(LOCAL_ANSWER)
