"""Running totals of a session's rows. The ledger keeps them as it goes, so reports need not read every row."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import TypeVar

from msgspec import Struct, field

from dsh_budget.config.schema import Currency
from dsh_budget.store.row import Row
from dsh_budget.wire.reply import Usage

N = TypeVar("N", int, float)


def add_into(totals: dict[str, N], amounts: Mapping[str, N]) -> None:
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
    cost: dict[str, float] = {}  # by currency, as are the other costs
    saved_cost: dict[str, float] = {}
    estimated_cost: dict[str, float] = {}  # of what was not reported, as are the next two
    estimated_tokens: int = 0
    estimated: int = 0
    unpriced: int = 0
    at_list_price: dict[str, int] = {}  # calls, by provider
    unverified: int = 0
    fetchbacks: int = 0
    fetchback_tokens: int = 0
    cache_misses: int = 0

    def add(self, other: "Totals") -> None:
        for name in self.__struct_fields__:
            mine = getattr(self, name)
            if isinstance(mine, int):
                setattr(self, name, mine + getattr(other, name))
            elif isinstance(mine, dict):
                add_into(mine, getattr(other, name))
        self.usage.add(other.usage)


class Carried(Struct):
    """Something that stood in the prompt: tokens or steps, and the money that stands for."""

    amount: int = 0
    cost: float = 0

    def add(self, amount: int, cost: float) -> None:
        self.amount += amount
        self.cost += cost


class Overview(Struct):
    """Whose session it is, and what it came to."""

    session: str
    first: datetime
    last: datetime
    parent: str | None = None
    root: str = ""
    agent: str = "dsh"
    rules: str = ""
    model: str = ""
    workspace: str = ""
    currency: Currency = "USD"
    first_prompt: int | None = None  # as billed
    last_turn: int = 0
    cut_short: tuple[int, int] | None = None
    totals: Totals = field(default_factory=Totals)


class Contents(Struct):
    """What a session's prompts carried, and what of that it used."""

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
    contents: Contents = field(default_factory=Contents)

    @classmethod
    def starting_with(cls, row: Row) -> "Summary":
        overview = Overview(row.session, row.time, row.time)
        _describe(overview, row)
        return cls(overview)

    def add(self, row: Row) -> None:
        _add_to_overview(self.overview, row)
        _add_blocks(self.contents, row)
        if row.billed:
            _add_to_totals(self.overview.totals, row)
            _add_to_contents(self.contents, row)


def summary_of(rows: Iterable[Row]) -> Summary | None:
    summary = None
    for row in rows:
        summary = summary or Summary.starting_with(row)
        summary.add(row)
    return summary


def _describe(overview: Overview, row: Row) -> None:
    overview.parent = row.parent_session
    overview.root = row.root_session
    overview.agent = row.agent
    overview.rules = row.rules
    overview.model = row.model
    overview.workspace = row.workspace


def _add_to_overview(overview: Overview, row: Row) -> None:
    totals = overview.totals
    overview.first = min(overview.first, row.time)
    overview.last = max(overview.last, row.time)
    overview.currency = row.currency
    add_into(totals.statuses, {row.status: 1})
    totals.fetchbacks += sum(note.fetch and note.new for note in row.blocks)
    if row.kind != "step":
        return
    _describe(overview, row)
    if not row.billed:
        return
    totals.steps += (row.turn, row.step) != overview.cut_short  # a retry finishes the step that was cut short
    overview.cut_short = None
    if row.status == "aborted":
        overview.cut_short = (row.turn, row.step)
    totals.turns += row.turn != overview.last_turn
    overview.last_turn = row.turn
    if overview.first_prompt is None and row.usage:
        overview.first_prompt = row.usage.prompt


def _add_to_totals(totals: Totals, row: Row) -> None:
    totals.received_tokens += row.received_tokens
    totals.sent_tokens += row.sent_tokens
    totals.fetchback_tokens += row.fetchback_tokens
    totals.cache_misses += bool(row.cache_miss and row.cache_miss.tokens)
    totals.unverified += bool(row.saved) and not row.verified
    totals.unpriced += row.cost is None and row.estimated_cost is None
    add_into(totals.saved, row.saved)
    if row.at_list_price:
        add_into(totals.at_list_price, {row.provider: 1})
    if row.usage:
        totals.usage.add(row.usage)
    if row.estimated_usage:
        totals.estimated += 1
        totals.estimated_tokens += row.estimated_usage.total
    sums = (totals.cost, totals.estimated_cost, totals.saved_cost)
    for by_currency, amount in zip(sums, (row.cost, row.estimated_cost, row.saved_cost), strict=True):
        if amount is not None:
            add_into(by_currency, {row.currency: amount})


def _add_blocks(contents: Contents, row: Row) -> None:
    for note in row.blocks:
        if note.changed and (note.new or note.revised):
            add_into(contents.gate_hits, {note.gate: 1})
        if note.new and note.part not in ("tool_results", "tools"):
            if note.hash in contents.injected:
                contents.repeated_tokens += note.received_tokens
            contents.injected.add(note.hash)


def _add_to_contents(contents: Contents, row: Row) -> None:
    token_price = _prefix_price(contents, row)
    add_into(contents.parts, row.parts)
    for name in row.calls:
        add_into(contents.calls, {name: 1})
    for name in row.skills_used:
        add_into(contents.skills_used, {name: 1})
    for catalog, carried in (
        (row.tool_table, contents.tool_tables),
        (row.sent_tool_table, contents.sent_tool_tables),
        (row.skill_catalog, contents.skill_catalogs),
    ):
        if catalog:
            carried.setdefault(catalog, Carried()).add(1, token_price)
    for cause, tokens in row.idle.items():
        contents.idle.setdefault(cause, Carried()).add(tokens, tokens * token_price)
    if row.cache_miss and row.cache_miss.tokens:
        contents.idle.setdefault("cache_misses", Carried()).add(row.cache_miss.tokens, row.cache_miss.cost or 0)


def _prefix_price(contents: Contents, row: Row) -> float:
    """What one token near the start of this prompt cost."""
    if row.price is None:
        return 0
    cached = bool(contents.tool_tables)
    if row.usage:
        # What a miss adds is a cause of its own, and must not be counted twice.
        cached = row.usage.cache_read > 0 or bool(row.cache_miss and row.cache_miss.tokens)
    if cached:
        return row.price.hit / 1e6
    return row.price.miss / 1e6
