"""The facts about a prompt's blocks that the reports are later built from."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

from dsh_budget.agents.actions import Role
from dsh_budget.agents.agent import Agent
from dsh_budget.config.schema import Tail
from dsh_budget.counting.meter import SYSTEM, Count, PromptCount
from dsh_budget.engine.step import Step
from dsh_budget.gates.decision import TOOL_LIST
from dsh_budget.gates.toolset.modes import group_of
from dsh_budget.gates.view import Entry, View
from dsh_budget.phrases import Reason
from dsh_budget.store.row import Catalog, Note, fingerprint
from dsh_budget.wire import jsonio
from dsh_budget.wire.prompt import Block, Tool, digest

_STOCK = Tail()
_OUTPUT_ROLES = (Role.SHELL, Role.SEARCH, Role.WEB_FETCH, Role.JOB, Role.SERVER)


@dataclass(frozen=True)
class Filed:
    """A catalog, and the name that rows know it by."""

    name: str = ""
    catalog: Catalog = field(default_factory=dict)


@dataclass(frozen=True)
class Inventory:
    notes: list[Note] = field(default_factory=list)
    idle: Counter[str] = field(default_factory=Counter)
    tools: Filed = Filed()
    sent_tools: Filed = Filed()
    skills: Filed = Filed()
    _origin: object = None
    _entries: int = 0

    @property
    def catalogs(self) -> dict[str, Catalog]:
        return {each.name: each.catalog for each in (self.tools, self.sent_tools, self.skills) if each.name}


def take_inventory(step: Step, received: PromptCount, sent: PromptCount, count: Count, earlier: Inventory) -> Inventory:
    fold = step.session.fold
    if not (fold and step.received and step.sent):
        return Inventory()
    view = fold.view
    if earlier._origin is not fold.origin or earlier._entries > len(view.entries):
        earlier = Inventory()
    idle = earlier.idle.copy()
    is_in_reach = any(tool.name == step.call.agent.read_tool for tool in step.received.tools)
    skills = earlier.skills
    added = list(islice(reversed(view.entries.values()), len(view.entries) - earlier._entries))
    for entry in reversed(added):
        if is_in_reach and (cause := _idle_cause(entry)):
            idle[cause] += _idle_tokens(entry, sent)
        if entry.block.part == "skills":
            skills = _skill_catalog(entry.block, step.call.agent, count)
    tools = _tool_table(step.received.tools, count)
    return Inventory(
        notes=[*_tool_notes(step, tools.catalog), *_notes(step, view, received, sent)],
        idle=idle,
        tools=tools,
        sent_tools=_tool_table(step.sent.tools, count),
        skills=skills,
        _origin=fold.origin,
        _entries=len(view.entries),
    )


@lru_cache(maxsize=32)
def _tool_table(tools: tuple[Tool, ...], count: Count) -> Filed:
    return _filed({tool.name: count(tool.line + "\n") for tool in tools if not tool.server})


def _skill_catalog(block: Block, agent: Agent, count: Count) -> Filed:
    return _filed({name[:200]: count(text) for name, text in agent.skills_in(block).items()})


def _filed(catalog: Catalog) -> Filed:
    if not catalog:
        return Filed()
    return Filed(digest(jsonio.encode(catalog)).hex()[:16], catalog)


def _idle_cause(entry: Entry) -> str:
    """Why `lean` could leave out some of this block."""
    if not entry.whole or entry.decision.fetch:
        return ""
    if entry.repeat and entry.is_read:
        return "repeat_reads"
    text = entry.block.text
    if entry.role in _OUTPUT_ROLES and len(text) >= _STOCK.threshold_chars and not entry.is_read:
        return "long_results"
    return ""


def _idle_tokens(entry: Entry, sent: PromptCount) -> int:
    size = sent.size(entry.sent)
    if entry.role not in _OUTPUT_ROLES or entry.is_read:
        return size
    length = len(entry.block.text)
    return size * (length - _STOCK.max_chars) // length


def _tool_notes(step: Step, sizes: Catalog) -> Iterator[Note]:
    """One for each MCP server, or other tool, that was decided at this step."""
    for names, reason in step.tool_reasons:
        is_hidden = names[0] in step.session.state.tools.hidden
        groups: Counter[str] = Counter()
        for name in names:
            groups[group_of(name, step.call.agent)] += sizes.get(name, 0)
        for group, size in groups.items():
            note = Note("tools", digest(group.encode()).hex(), size, size, group[:200], gate=TOOL_LIST, reason=reason)
            if is_hidden:
                note.sent_tokens = 0
                note.changed = True
            yield note


def _notes(step: Step, view: View, received: PromptCount, sent: PromptCount) -> list[Note]:
    if step.call.kind != "step":
        return []
    notes = []
    if step.first and step.received and step.received.system:
        system = Block("text", "system", step.received.system)
        size = received.size(received.blocks[SYSTEM])
        notes.append(Note("system", system.digest.hex(), size, size, reason=Reason.NEVER_EDITED()))
    older = [view.entries[key] for key in step.decided if key in view.entries and view.entries[key].step < view.steps]
    newest = view.since(view.steps)[::-1]
    return notes + [_note(entry, step, view, received, sent) for entry in older + newest]


def _note(entry: Entry, step: Step, view: View, received: PromptCount, sent: PromptCount) -> Note:
    decision = entry.decision
    is_new = entry.key in step.decided and entry.key not in step.revised
    return Note(
        entry.block.part,
        entry.block.digest.hex(),
        received.size(entry.block),
        sent.size(entry.sent),
        tool=entry.tool[:200],
        path=_path(entry),
        gate=decision.gate,
        reason=decision.reason,
        changed=not entry.whole,
        new=is_new and (step.first or entry.step == view.steps),
        revised=entry.key in step.revised,
        repeat=entry.repeat,
        fetch=decision.fetch,
        file=next(iter(decision.files), ""),
        key=fingerprint(entry.key),
    )


def _path(entry: Entry) -> str:
    if entry.role is Role.SHELL:  # no parser can be sure that a word of a command is a file and not a secret
        return fingerprint(min(entry.files, default=""))
    return entry.path[:1000]
