"""`audit`: where one session's tokens went, and what would save most."""

from collections import Counter, defaultdict
from statistics import median

from msgspec import Struct
from msgspec.structs import asdict

from dsh_budget import formatting as show
from dsh_budget.agents.actions import Role
from dsh_budget.reports.evidence import Evidence
from dsh_budget.reports.figures import Figures, figure_fields
from dsh_budget.reports.levers import Lever
from dsh_budget.store.row import Miss, Note, Row
from dsh_budget.store.summary import add_into

FIXED_PARTS = ("system", "tools", "agents", "skills")


class Turn(Struct):
    turn: int
    steps: int = 0
    parts: dict[str, int] = {}


class FixedPrefix(Struct):
    tokens: int
    share_by_step: list[float]


class RepeatedBlock(Struct):
    part: str
    hash: str
    repeats: int
    tokens: int


class Result(Struct):
    tool: str
    path: str
    tokens: int


class Results(Struct):
    count: int
    tokens: int
    median: float
    top_tenth_share: float | None
    largest: list[Result]


class Reads(Struct):
    count: int
    tokens: int
    files: dict[str, int]


class MissAt(Miss, kw_only=True):
    turn: int
    step: int


class Action(Struct):
    action: str
    cost: float


class Audit(Figures, kw_only=True):
    session: str
    source: str
    agent: str
    model: str
    workspace: str
    parts: dict[str, int]
    by_turn: list[Turn]
    fixed_prefix: FixedPrefix
    repeated_tokens: int
    repeated_blocks: list[RepeatedBlock]
    results: Results
    calls_per_step: dict[str, int]
    shell_reads: Reads
    repeat_reads: Reads
    misses: list[MissAt]
    levers: list[Lever]
    actions: list[Action]  # the same, in brief


def audit(evidence: Evidence, levers: list[Lever]) -> Audit:
    overview = evidence.summary.overview
    contents = evidence.summary.contents
    steps = [row for row in evidence.rows if row.kind == "step" and row.billed]
    notes = [note for row in evidence.rows for note in row.blocks if note.new]
    results = [note for note in notes if note.part == "tool_results"]
    reads = [note for note in results if note.path]
    calls = Counter(len(row.calls) for row in steps)
    return Audit(
        session=overview.session,
        source=evidence.source,
        agent=overview.agent,
        model=overview.model,
        workspace=overview.workspace,
        parts=contents.parts,
        by_turn=_by_turn(steps),
        fixed_prefix=_fixed_prefix(steps),
        repeated_tokens=contents.repeated_tokens,
        repeated_blocks=_repeated([note for note in notes if note.part not in ("tool_results", "tools")]),
        results=_results(results),
        calls_per_step={str(made): count for made, count in sorted(calls.items())},
        shell_reads=_reads([note for note in reads if evidence.agent.role_of(note.tool) is Role.SHELL]),
        repeat_reads=_reads([note for note in reads if note.repeat]),
        misses=[
            MissAt(turn=row.turn, step=row.step, **asdict(row.cache_miss))
            for row in evidence.rows
            if row.billed and row.cache_miss and row.cache_miss.tokens
        ],
        levers=levers,
        actions=[Action(f"{each.change}. {each.how}", each.saving) for each in levers],
        **figure_fields(overview.totals, overview.currency),
    )


def _by_turn(steps: list[Row]) -> list[Turn]:
    turns: dict[int, Turn] = {}
    for row in steps:
        turn = turns.setdefault(row.turn, Turn(row.turn))
        turn.steps += 1
        add_into(turn.parts, row.parts)
    return list(turns.values())


def _fixed_prefix(steps: list[Row]) -> FixedPrefix:
    sizes = [sum(row.parts[part] for part in FIXED_PARTS) for row in steps]
    shares = [round(size / row.sent_tokens, 4) for size, row in zip(sizes, steps, strict=True) if row.sent_tokens]
    return FixedPrefix(sum(sizes[:1]), shares)


def _repeated(injections: list[Note]) -> list[RepeatedBlock]:
    same: defaultdict[str, list[Note]] = defaultdict(list)
    for note in injections:
        same[note.hash].append(note)
    return [
        RepeatedBlock(first.part, name, len(again), sum(note.received_tokens for note in again))
        for name, (first, *again) in same.items()
        if again
    ]


def _results(results: list[Note]) -> Results:
    ranked = sorted(results, key=lambda note: -note.received_tokens)
    sizes = [note.received_tokens for note in ranked]
    top_tenth = sizes[: -(-len(sizes) // 10)]
    largest = [Result(note.tool, note.path, note.received_tokens) for note in ranked[:5]]
    return Results(len(sizes), sum(sizes), median(sizes or [0]), show.share(sum(top_tenth), sum(sizes)), largest)


def _reads(notes: list[Note]) -> Reads:
    files = dict(Counter(note.path for note in notes).most_common(10))
    return Reads(len(notes), sum(note.received_tokens for note in notes), files)
