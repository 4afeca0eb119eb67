"""The facts about a prompt's blocks that the reports are later built from."""

from collections import Counter
from itertools import islice, takewhile

from dsh_budget.config.schema import Tail
from dsh_budget.core import jsonio, markers, tooling
from dsh_budget.core.meter import Count, Meter
from dsh_budget.core.model import Block, Tool, digest
from dsh_budget.core.plan import Plan
from dsh_budget.core.row import Catalog, Note, Row, fingerprint
from dsh_budget.core.view import Entry, View

_STOCK = Tail()


class Inventory:
    def __init__(self) -> None:
        self.catalogs: dict[str, Catalog] = {}
        self.fetches: list[Entry] = []
        self._ids: dict[tuple[Tool, ...] | bytes, str] = {}
        self._view: View | None = None
        self._seen = 0
        self._idle: Counter[str] = Counter()

    def take(self, plan: Plan, view: View, row: Row, received: Meter, sent: Meter, count: Count) -> None:
        if view is not self._view:
            self._view, self._seen, self._idle, self.fetches = view, 0, Counter(), []
        for entry in islice(view.entries.values(), self._seen, None):
            self.fetches += [entry] if entry.decision.fetch else []
            self._idle.update(_idle_tokens(entry, sent))
        self._seen, row.idle = len(view.entries), dict(self._idle)
        row.hidden_tools, row.hidden_calls = plan.hidden, plan.hidden_calls
        row.tool_table = self._tool_table(plan.received.tools, count)
        row.sent_tool_table = self._tool_table(plan.sent.tools, count)
        if catalogs := view.by_subject["skills", ""]:
            row.skill_catalog = self._skill_catalog(catalogs[-1].block, count)
        if plan.kind == "step":
            newest = list(takewhile(lambda entry: entry.step == view.steps, reversed(view.entries.values())))[::-1]
            older = [
                view.entries[key] for key in plan.fresh if key in view.entries and view.entries[key].step < view.steps
            ]
            row.blocks = [_note(entry, plan, received, sent) for entry in older + newest]
            if plan.first and plan.received.system:
                system = Block("text", "system", plan.received.system)
                size = received.size(received.blocks[0])
                row.blocks.insert(0, Note("system", system.digest.hex(), size, size, reason="never edited"))

    def _tool_table(self, tools: tuple[Tool, ...], count: Count) -> str:
        if tools not in self._ids:
            self._ids[tools] = self._file({tool.name: count(tool.line + "\n") for tool in tools if not tool.server})
        return self._ids[tools]

    def _skill_catalog(self, block: Block, count: Count) -> str:
        if block.digest not in self._ids:
            entries = markers.skill_entries(block.text)
            self._ids[block.digest] = self._file({name[:200]: count(text) for name, text in entries.items()})
        return self._ids[block.digest]

    def _file(self, catalog: Catalog) -> str:
        if not catalog:
            return ""
        self.catalogs[name := digest(jsonio.encode(catalog)).hex()[:16]] = catalog
        return name


def _idle_tokens(entry: Entry, sent: Meter) -> dict[str, int]:
    """Tokens of this block that `lean` could leave out."""
    size, length = sent.size(entry.sent), len(entry.block.text)
    if not entry.whole or entry.decision.fetch:
        return {}
    if entry.repeat and (entry.path or entry.block.kind == "text"):
        return {"repeat_reads" if entry.path else "repeated_injections": size}
    if entry.tool in tooling.SHELLS | {"grep", "glob", "web_fetch", "job_output"} or entry.tool.startswith("mcp__"):
        long = length >= _STOCK.threshold_chars and not tooling.is_spilled(entry.block.text)
        return {"long_results": size * (length - _STOCK.max_chars) // length} if long else {}
    return {}


def _path(entry: Entry) -> str:
    if entry.tool in tooling.SHELLS:  # no parser can be sure that a word of a command is a file and not a secret
        return fingerprint(tooling.file_read_by(entry.arguments))
    return entry.path[:1000]


def _note(entry: Entry, plan: Plan, received: Meter, sent: Meter) -> Note:
    decision = entry.decision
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
        new=entry.key in plan.fresh and entry.key not in plan.replaced and (plan.first or entry.newest),
        repeat=entry.repeat,
        fetch=decision.fetch,
        file=decision.files[0] if decision.files else "",
        key=fingerprint(entry.key),
    )
