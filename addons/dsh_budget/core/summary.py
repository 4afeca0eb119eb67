"""Running totals of a session's rows. The ledger keeps them as it goes, so reports need not read every row."""

from datetime import datetime
from typing import TypeVar

from msgspec import Struct, field

from dsh_budget.core.gate_names import GateName
from dsh_budget.core.reply import Usage
from dsh_budget.core.row import Row

N = TypeVar("N", int, float)


def add_into(totals: dict[str, N], amounts: dict[str, N]) -> None:
    for key, amount in amounts.items():
        totals[key] = totals.get(key, 0) + amount


class Totals(Struct):
    """Figures that add up across sessions. Tokens and money count only the attempts that reached the model."""

    steps: int = 0
    turns: int = 0
    statuses: dict[str, int] = {}
    received_tokens: int = 0
    sent_tokens: int = 0
    saved: dict[str, int] = {}
    usage: Usage = field(default_factory=lambda: Usage(reasoning=0))  # sums of what was reported
    cost: dict[str, float] = {}  # by currency, as is saved_cost
    saved_cost: dict[str, float] = {}
    estimated_cost: dict[str, float] = {}  # of what was not reported, as are the next two
    estimated_tokens: int = 0
    estimated: int = 0
    unpriced: int = 0
    unverified: int = 0
    fetchbacks: int = 0
    fetchback_tokens: int = 0
    cache_misses: int = 0

    def add(self, other: "Totals") -> None:
        for name in self.__struct_fields__:
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(mine, int):
                setattr(self, name, mine + theirs)
            elif isinstance(mine, dict):
                add_into(mine, theirs)
        self.usage.add(other.usage)


class Carried(Struct):
    """Something that stood in the prompt: tokens or steps, and the money that stands for."""

    amount: int = 0
    cost: float = 0

    def add(self, amount: int, cost: float) -> None:
        self.amount += amount
        self.cost += cost


class Overview(Struct):
    session: str
    first: datetime
    last: datetime
    parent: str | None = None
    root: str = ""
    rules: str = ""
    model: str = ""
    workspace: str = ""
    currency: str = "USD"
    first_prompt: int | None = None  # as billed
    last_turn: int = 0
    cut_short: tuple[int, int] | None = None
    totals: Totals = field(default_factory=Totals)


class Habits(Struct):
    """What a session carried and what it used."""

    parts: dict[str, int] = {}
    calls: dict[str, int] = {}
    skills_used: dict[str, int] = {}
    gate_hits: dict[str, int] = {}
    # By catalog id: the steps that carried it, and the summed price of one token over those steps.
    tool_tables: dict[str, Carried] = {}
    sent_tool_tables: dict[str, Carried] = {}
    skill_catalogs: dict[str, Carried] = {}
    idle: dict[str, Carried] = {}
    injected: set[str] = set()
    repeated_tokens: int = 0


class Summary(Struct):
    overview: Overview
    habits: Habits = field(default_factory=Habits)

    @classmethod
    def starting_with(cls, row: Row) -> "Summary":
        return cls(Overview(row.session, row.time, row.time, root=row.root_session, rules=row.rules, model=row.model))

    def add(self, row: Row) -> None:
        _add_totals(self.overview, row)
        _add_habits(self.habits, row)


def _add_totals(overview: Overview, row: Row) -> None:
    totals = overview.totals
    overview.first, overview.last = min(overview.first, row.time), max(overview.last, row.time)
    overview.currency = row.currency
    if row.kind == "step":
        overview.parent, overview.root, overview.rules = row.parent_session, row.root_session, row.rules
        overview.model, overview.workspace = row.model, row.workspace
    add_into(totals.statuses, {row.status: 1})
    totals.fetchbacks += sum(note.fetch and note.new for note in row.blocks)
    if not row.billed:
        return
    if row.kind == "step":
        position = (row.turn, row.step)
        totals.steps += position != overview.cut_short  # a retry finishes the step that was cut short
        overview.cut_short = position if row.status == "aborted" else None
        totals.turns += row.turn != overview.last_turn
        overview.last_turn = row.turn
        if overview.first_prompt is None and row.usage:
            overview.first_prompt = row.usage.prompt
    totals.received_tokens += row.received_tokens
    totals.sent_tokens += row.sent_tokens
    totals.fetchback_tokens += row.fetchback_tokens
    totals.cache_misses += bool(row.cache_miss and row.cache_miss.tokens)
    totals.unverified += bool(row.saved) and not row.verified
    totals.unpriced += row.cost is None and row.estimated_cost is None
    add_into(totals.saved, row.saved)
    if row.usage:
        totals.usage.add(row.usage)
    if row.cost is not None:
        add_into(totals.cost, {row.currency: row.cost})
    if row.estimated_usage:
        totals.estimated += 1
        totals.estimated_tokens += row.estimated_usage.total
    if row.estimated_cost is not None:
        add_into(totals.estimated_cost, {row.currency: row.estimated_cost})
    if row.saved_cost is not None:
        add_into(totals.saved_cost, {row.currency: row.saved_cost})


def _add_habits(habits: Habits, row: Row) -> None:
    for note in row.blocks:
        if note.changed and (note.new or note.gate == GateName.AGE):
            add_into(habits.gate_hits, {note.gate: 1})
        if note.new and note.part != "tool_results":
            habits.repeated_tokens += note.received_tokens if note.hash in habits.injected else 0
            habits.injected.add(note.hash)
    if not row.billed:
        return
    add_into(habits.parts, row.parts)
    for tally, names in ((habits.calls, row.calls), (habits.skills_used, row.skills_used)):
        for name in names:
            add_into(tally, {name: 1})
    cached = row.usage.cache_read > 0 if row.usage else bool(habits.tool_tables)
    token_price = (row.price.hit if cached else row.price.miss) / 1e6 if row.price else 0
    catalogs = {row.tool_table: habits.tool_tables, row.skill_catalog: habits.skill_catalogs}
    for catalog, carried in [*catalogs.items(), (row.sent_tool_table, habits.sent_tool_tables)]:
        if catalog:
            carried.setdefault(catalog, Carried()).add(1, token_price)
    for cause, tokens in row.idle.items():
        habits.idle.setdefault(cause, Carried()).add(tokens, tokens * token_price)
    if row.cache_miss and row.cache_miss.tokens:
        habits.idle.setdefault("cache_misses", Carried()).add(row.cache_miss.tokens, row.cache_miss.cost or 0)
