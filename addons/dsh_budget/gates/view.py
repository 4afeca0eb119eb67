"""A conversation as gates see it: the blocks that they may change, with what was decided for each."""

from dataclasses import dataclass, field
from functools import cached_property

from dsh_budget.agents.actions import Action, Role
from dsh_budget.agents.agent import Agent
from dsh_budget.gates.decision import WHOLE, Decision
from dsh_budget.wire.jsonio import Json
from dsh_budget.wire.prompt import Block, arguments

Subject = tuple[str, str]


@dataclass(eq=False)
class Entry:
    """A tool's result, or text that the client injected. It does not change once it is in a view."""

    agent: Agent
    key: str
    block: Block
    call: Block | None
    step: int  # how many answers of the model come before it
    sent: Block
    decision: Decision = WHOLE
    repeat: bool = False  # the same text stands earlier in the request

    @property
    def tool(self) -> str:
        if self.call is None:
            return ""
        return self.call.name

    @property
    def role(self) -> Role:
        return self.agent.role_of(self.tool)

    @property
    def whole(self) -> bool:
        return self.sent is self.block

    @property
    def citable(self) -> bool:
        """Whether a pointer may name its lines: it is whole, or lacks only runs that stand earlier still."""
        return not self.block.opaque and (self.whole or bool(self.decision.needs and self.decision.hides))

    @property
    def arguments(self) -> Json:
        return (self.call and arguments(self.call.text)) or {}

    @cached_property
    def action(self) -> Action:
        return self.agent.action(self.tool, self.arguments)

    @cached_property
    def path(self) -> str:
        """The file that the client's read tool showed."""
        if self.role is not Role.READ:
            return ""
        return self.agent.path_read(self.block.text)

    @property
    def subject(self) -> Subject:
        """Entries with one subject show the same file, come from the same tool, or are injections of one kind."""
        return self.tool or self.block.part, self.path


@dataclass
class View:
    entries: dict[str, Entry] = field(default_factory=dict)  # in the order of the prompt
    changed: list[Entry] = field(default_factory=list)
    steps: int = 0
    _by_subject: dict[Subject, tuple[Entry, ...]] = field(default_factory=dict)
    _by_content: dict[bytes, tuple[Entry, ...]] = field(default_factory=dict)

    def about(self, subject: Subject) -> tuple[Entry, ...]:
        return self._by_subject.get(subject, ())

    def subjects(self) -> list[Subject]:
        return list(self._by_subject)

    def same_as(self, block: Block) -> tuple[Entry, ...]:
        return self._by_content.get(block.digest, ())

    def since(self, step: int) -> list[Entry]:
        """The entries from that step on, newest first."""
        found = []
        for entry in reversed(self.entries.values()):
            if entry.step < step:
                break
            found.append(entry)
        return found

    def copy(self) -> "View":
        return View(
            self.entries.copy(), self.changed.copy(), self.steps, self._by_subject.copy(), self._by_content.copy()
        )

    def add(self, entry: Entry) -> None:
        self.entries[entry.key] = entry
        self._by_subject[entry.subject] = (*self.about(entry.subject), entry)
        self._by_content[entry.block.digest] = (*self.same_as(entry.block), entry)
        if not entry.whole:
            self.changed.append(entry)
