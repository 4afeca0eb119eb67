"""A conversation with its decisions applied, message by message.

The invariant behind a stable prefix: what is sent for a message depends only on that message, the ones before it and
the stored decisions. So a history that only grows is folded once, and folding it again from the start, after a
restart, gives the same bytes.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from dsh_budget.agents.agent import Agent
from dsh_budget.gates.decision import Decision
from dsh_budget.gates.view import Entry, View
from dsh_budget.phrases import Reason
from dsh_budget.wire.dialect import Dialect
from dsh_budget.wire.prompt import Block, Mark, Message, Prompt

_INJECTED_PARTS = ("agents", "skills", "system")


def key_after(block: Block, decisions: Mapping[str, Decision]) -> str:
    """Of the decision about what we add after this block."""
    return _key_by_place("+", block, decisions)


def _key_by_place(prefix: str, block: Block, decisions: Mapping[str, Decision]) -> str:
    """Stored decisions may name a block by its chain, which differs from its place once the history holds an image."""
    if block.chain is not block.place and prefix + block.chain.hex() in decisions:
        return prefix + block.chain.hex()
    return prefix + block.place.hex()


@dataclass(frozen=True)
class Terms:
    """What a request must offer for decisions to apply. A change in these folds the history again."""

    dialect: Dialect
    agent: Agent
    workspace: str
    can_read_files: bool
    adds_messages: bool
    withheld: frozenset[str]  # the client's own announcements of these are left out
    announceable: frozenset[str]


@dataclass
class Fold:
    """`plan` extends a copy, so the one that a session holds never changes."""

    terms: Terms
    origin: object = field(default_factory=object)  # shared by a fold and those extended from it
    view: View = field(default_factory=View)
    sent: list[Message] = field(default_factory=list)
    offloaded: list[Entry] = field(default_factory=list)
    fetches: list[Entry] = field(default_factory=list)
    announced: tuple[Block, ...] = ()  # our tool additions
    remarks: tuple[Block, ...] = ()
    added_by_client: frozenset[str] = frozenset()
    drops_additions: bool = False
    _calls: dict[str, Block] = field(default_factory=dict)
    _length: int = 0
    _last: Message | None = None

    def leads_to(self, prompt: Prompt, terms: Terms) -> bool:
        """Requests share a message only if they share all that come before it."""
        return terms == self.terms and prompt.messages[self._length - 1 : self._length] == [self._last]

    @property
    def alters_history(self) -> bool:
        return bool(self.view.changed or self.announced or self.remarks or self.drops_additions)

    def copy(self) -> "Fold":
        return replace(
            self,
            view=self.view.copy(),
            sent=self.sent.copy(),
            offloaded=self.offloaded.copy(),
            fetches=self.fetches.copy(),
            _calls=self._calls.copy(),
        )

    def extend(self, prompt: Prompt, decide: Callable[[Entry], Decision], decisions: Mapping[str, Decision]) -> None:
        for message in prompt.messages[self._length :]:
            self.view.steps = message.answers
            changes = {}
            for block in message.blocks:
                entry = self._take(block, decisions)
                if entry:
                    self._apply(entry, decide(entry))
                if entry and not entry.whole:
                    changes[block] = entry.sent
            self._length += 1
            self._last = message
            if changes:
                message = self.terms.dialect.rewrite(message, changes)
            self._emit(message, decisions)

    def unannounced(self, names: tuple[str, ...]) -> tuple[str, ...]:
        done = {block.name for block in self.announced} | self.added_by_client
        return tuple(name for name in names if name in self.terms.announceable and name not in done)

    def announce(self, names: tuple[str, ...]) -> None:
        announcement = self.terms.dialect.announcement(names)
        self.sent.append(announcement)
        self.announced += tuple(announcement.blocks)

    def _take(self, block: Block, decisions: Mapping[str, Decision]) -> Entry | None:
        """The entry for a block that gates may change."""
        view = self.view
        if block.kind == "call":
            self._calls[block.call_id] = block
        elif block.kind == "addition" and block.name not in self.terms.withheld:
            self.added_by_client |= {block.name}
        elif block.kind == "result":
            # Not the chain: a result keeps its key when the client compacts or prunes what comes before it.
            key = f"{block.digest.hex()}:{block.call_id}"
            if key in view.entries:
                key += f"#{len(view.same_as(block))}"
            return self._entry(key, block, self._calls.get(block.call_id))
        elif block.part in _INJECTED_PARTS or block.mark is Mark.CONTEXT:
            return self._entry(_key_by_place("", block, decisions), block, None)
        return None

    def _entry(self, key: str, block: Block, call: Block | None) -> Entry:
        return Entry(self.terms.agent, self.terms.workspace, key, block, call, self.view.steps, block)

    def _apply(self, entry: Entry, decision: Decision) -> None:
        entries = self.view.entries
        if not all(key in entries and entries[key].citable for key in decision.needs):
            decision = Decision(decision.gate, Reason.TARGET_GONE())
        elif decision.files and not self.terms.can_read_files:
            decision = Decision(decision.gate, Reason.READER_GONE())
        entry.decision = decision
        entry.repeat = bool(self.view.same_as(entry.block))
        if decision.text is not None:
            is_error = entry.block.is_error and not decision.succeeds
            entry.sent = replace(entry.block, text=decision.text, is_error=is_error)
        self.view.add(entry)
        if decision.files:
            self.offloaded.append(entry)
        if decision.fetch:
            self.fetches.append(entry)

    def _emit(self, message: Message, decisions: Mapping[str, Decision]) -> None:
        """What we add stays behind the block it first followed, even if that block's message has since grown."""
        start = 0
        for end, block in enumerate(message.blocks, 1):
            added = self.terms.adds_messages and decisions.get(key_after(block, decisions))
            if added and (added.remark or self.unannounced(added.adds)):
                self._emit_part(message, message.blocks[start:end])
                self._add(added)
                start = end
        if not start or start < len(message.blocks):
            self._emit_part(message, message.blocks[start:])

    def _add(self, decision: Decision) -> None:
        if decision.remark:
            remark = self.terms.dialect.remark(decision.remark)
            self.sent.append(remark)
            self.remarks += tuple(remark.blocks)
            self.view.remarked |= frozenset(decision.about)
        if names := self.unannounced(decision.adds):
            self.announce(names)

    def _emit_part(self, message: Message, blocks: list[Block]) -> None:
        kept = [block for block in blocks if block.kind != "addition" or block.name not in self.terms.withheld]
        self.drops_additions |= len(kept) < len(blocks)
        if len(kept) == len(message.blocks):
            self.sent.append(message)
        elif kept:
            self.sent.append(self.terms.dialect.part_of(message, kept))
