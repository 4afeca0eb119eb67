"""`tools` and `skills`: what each one costs at every step, against how often it is used."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from dsh_budget import formatting as show
from dsh_budget.agents.agent import Agent
from dsh_budget.gates import read_many
from dsh_budget.gates.toolset import loader, modes
from dsh_budget.reports.evidence import Evidence
from dsh_budget.reports.figures import Cost
from dsh_budget.reports.layout import ending, paragraph, sections, table
from dsh_budget.store.summary import Carried, Contents, add_into

# A smaller entry costs less than the step that it would take to look it up.
LAZY_SKILL_TOKENS = 60
BUILT_IN = "built-in"
OUR_OWN = "dsh-budget"

_Tables = dict[str, Carried]


class Size(Cost, kw_only=True):
    tokens: int  # at one step
    sent_tokens: int  # over all steps


class ToolRecord(Size, kw_only=True):
    tool: str
    source: str
    calls: int
    hidden: bool  # in the latest session that had it


class SourceRecord(Size, kw_only=True):
    source: str
    tools: int
    tools_called: int
    tools_hidden: int
    calls: int


class SkillRecord(Size, kw_only=True):
    skill: str
    uses: int
    lazy_load: bool


@dataclass
class _Tally:
    agent: Agent
    currency: str
    tokens: int = 0
    sent_tokens: int = 0
    uses: int = 0
    hidden: bool = False
    costs: dict[str, float] = field(default_factory=dict)

    @property
    def rank(self) -> tuple[float, int, int]:
        return -self.costs.get(self.currency, 0), -self.sent_tokens, -self.tokens

    def size_fields(self) -> dict[str, Any]:
        paid = {name: amount for name, amount in self.costs.items() if amount}
        cost = None
        if paid or not self.sent_tokens:
            cost = paid.pop(self.currency, 0.0)
        money = {"cost": cost, "currency": self.currency, "other_costs": paid}
        return money | {"tokens": self.tokens, "sent_tokens": self.sent_tokens}


def source_of(tool: str, agent: Agent) -> str:
    """Where a tool comes from. A plugin's family is guessed from its tools' names."""
    if server := agent.server_of(tool)[0]:
        return f"mcp:{server}"
    if tool in (modes.LOADER, read_many.TOOL):
        return OUR_OWN
    if agent.is_built_in(tool):
        return BUILT_IN
    nouns = (word for word in re.split(r"[_-]+", tool) if word and word not in loader.VERBS)
    return f"plugin:{next(nouns, tool)}"


def tools(sessions: Iterable[Evidence]) -> list[ToolRecord]:
    tallies = _tallies(sessions, lambda each: (each.tool_tables, each.sent_tool_tables, each.calls))
    return [
        ToolRecord(
            tool=name, source=source_of(name, each.agent), calls=each.uses, hidden=each.hidden, **each.size_fields()
        )
        for name, each in tallies
    ]


def skills(sessions: Iterable[Evidence]) -> list[SkillRecord]:
    tallies = _tallies(sessions, lambda each: (each.skill_catalogs, each.skill_catalogs, each.skills_used))
    return [
        SkillRecord(
            skill=name,
            uses=each.uses,
            lazy_load=not each.uses and each.tokens >= LAZY_SKILL_TOKENS,
            **each.size_fields(),
        )
        for name, each in tallies
    ]


def by_source(records: list[ToolRecord]) -> list[SourceRecord]:
    grouped: defaultdict[str, list[ToolRecord]] = defaultdict(list)
    for record in records:
        grouped[record.source].append(record)
    sources = []
    for source, members in grouped.items():
        tally = _Tally(Agent(), members[0].currency)
        for each in members:
            tally.tokens += each.tokens
            tally.sent_tokens += each.sent_tokens
            tally.uses += each.calls
            add_into(tally.costs, each.other_costs | {each.currency: each.cost or 0})
        called = sum(bool(each.calls) for each in members)
        sources.append(
            SourceRecord(
                source=source,
                tools=len(members),
                tools_called=called,
                tools_hidden=sum(each.hidden for each in members),
                calls=tally.uses,
                **tally.size_fields(),
            )
        )
    return sorted(sources, key=lambda each: (-(each.cost or 0), -each.sent_tokens, -each.tokens))


def tools_text(records: list[ToolRecord], limit: int | None) -> str:
    sources = (
        (ending(each.source, 28), f"{each.tools_called}/{each.tools}", *_cells(each), each.calls)
        for each in by_source(records)
    )
    lines = ((ending(each.tool, 42), *_cells(each), each.calls) for each in records)
    note = "Sent is summed over steps, and is 0 for a hidden tool. `dsh-budget tools --suggest` writes rules from this."
    return sections(
        table("<source|called|per step|sent|cost|calls", sources, limit),
        table("<tool|per step|sent|cost|calls", lines, limit),
        paragraph(note),
    )


def skills_text(records: list[SkillRecord], limit: int | None) -> str:
    if not records:
        return "No skill catalog was sent."
    lines = ((ending(each.skill, 34), *_cells(each), each.uses, "unused" * each.lazy_load) for each in records)
    flagged = [each.tokens for each in records if each.lazy_load]
    note = (
        f"{len(flagged)} of {len(records)} skills were never used and take {LAZY_SKILL_TOKENS} tokens or more: "
        f"{sum(flagged):,} tokens at every step. To keep one out of the catalog, and still call it yourself as /name, "
        "put `disable-model-invocation: true` at the top of its SKILL.md."
    )
    return sections(table("<skill|per step|sent|cost|uses|<advice", lines, limit), paragraph(note))


def _cells(record: Size) -> tuple[object, ...]:
    return f"{record.tokens:,}", show.tokens(record.sent_tokens), record.cost_cell()


def _tallies(
    sessions: Iterable[Evidence], pick: Callable[[Contents], tuple[_Tables, _Tables, dict[str, int]]]
) -> list[tuple[str, _Tally]]:
    """Dearest first. Sessions share few catalogs, so they are summed by catalog first, and then spread over names."""
    holders: dict[str, Evidence] = {}  # by catalog, the latest session that had it
    sent: defaultdict[tuple[str, str], Carried] = defaultdict(Carried)
    uses: Counter[str] = Counter()
    currency = "USD"
    for evidence in sessions:
        received, forwarded, used = pick(evidence.summary.contents)
        currency = evidence.summary.overview.currency
        uses.update(used)
        for catalog in forwarded | received:
            holders[catalog] = max(evidence, holders.get(catalog, evidence), key=_last_used)
        for catalog, steps in forwarded.items():
            sent[catalog, currency].add(steps.amount, steps.cost)
    tallies = {}
    for catalog, holder in sorted(holders.items(), key=lambda each: _last_used(each[1])):
        shown = {name for each in pick(holder.summary.contents)[1] for name in holder.catalogs.get(each, {})}
        for name, size in holder.catalogs.get(catalog, {}).items():
            tallies[name] = _Tally(holder.agent, currency, size, uses=uses[name], hidden=name not in shown)
    for (catalog, paid_in), steps in sent.items():
        for name, size in holders[catalog].catalogs.get(catalog, {}).items():
            tallies[name].sent_tokens += size * steps.amount
            add_into(tallies[name].costs, {paid_in: size * steps.cost})
    return sorted(sorted(tallies.items()), key=lambda each: each[1].rank)


def _last_used(evidence: Evidence) -> datetime:
    return evidence.summary.overview.last
