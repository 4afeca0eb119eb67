"""A conversation as gates see it: the blocks that they may change, with what was decided for each."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from dsh_budget.agents.actions import READING, Action, Role
from dsh_budget.agents.agent import Agent
from dsh_budget.config.rulebook import path_key
from dsh_budget.gates import reads
from dsh_budget.gates.decision import WHOLE, Decision
from dsh_budget.wire.jsonio import Json
from dsh_budget.wire.prompt import Block, arguments

Subject = tuple[str, str]


@dataclass(eq=False)
class Entry:
    """A tool's result, or text that the client injected. It does not change once it is in a view."""

    agent: Agent
    workspace: str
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
        return self.agent.file_shown(self.action, self.block.text)

    @cached_property
    def files(self) -> frozenset[str]:
        """The files that it shows, by whatever tool, in a form that can be compared."""
        return reads.files_shown(self.action, self.path, self.workspace)

    @cached_property
    def is_read(self) -> bool:
        """Whether the agent asked for this very text. A printed log or data file is output."""
        return self.role in READING or not all(map(reads.is_data, self.files))

    @property
    def subject(self) -> Subject:
        """Entries with one subject show the same file, come from the same tool, or are injections of one kind."""
        return self.tool or self.block.part, self.path


@dataclass
class View:
    entries: dict[str, Entry] = field(default_factory=dict)  # in the order of the prompt
    changed: list[Entry] = field(default_factory=list)
    steps: int = 0
    remarked: frozenset[str] = frozenset()  # the hidden tools that a remark of ours tells of
    spills: tuple[str, ...] = ()  # the names of the client's own files that our excerpts point at
    _by_subject: dict[Subject, tuple[Entry, ...]] = field(default_factory=dict)
    _by_content: dict[bytes, tuple[Entry, ...]] = field(default_factory=dict)

    def about(self, subject: Subject) -> tuple[Entry, ...]:
        return self._by_subject.get(subject, ())

    def showing(self, file: str) -> tuple[Entry, ...]:
        return self.about(("", file))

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
        return replace(
            self,
            entries=self.entries.copy(),
            changed=self.changed.copy(),
            _by_subject=self._by_subject.copy(),
            _by_content=self._by_content.copy(),
        )

    def add(self, entry: Entry) -> None:
        self.entries[entry.key] = entry
        for subject in {entry.subject, *(("", file) for file in entry.files)}:
            self._by_subject[subject] = (*self.about(subject), entry)
        self._by_content[entry.block.digest] = (*self.same_as(entry.block), entry)
        if not entry.whole:
            self.changed.append(entry)
        if entry.decision.files:
            files = entry.agent.spill_files(entry.block.text)
            self.spills += tuple(path_key(file).rpartition("/")[2] for file in files)
