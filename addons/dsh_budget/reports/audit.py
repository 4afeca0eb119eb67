"""`audit`: where one session's tokens went, and what would save most."""

from collections import Counter, defaultdict
from statistics import median

import msgspec

from dsh_budget import formatting as show
from dsh_budget.core import tooling
from dsh_budget.core.row import Note, Row
from dsh_budget.core.summary import Carried, add_into
from dsh_budget.reports import waste
from dsh_budget.reports.evidence import Evidence
from dsh_budget.reports.layout import Record
from dsh_budget.reports.sessions import figures

FIXED_PARTS = ("system", "tools", "agents", "skills")
_MAX_ACTIONS = 5
_USE_LEAN = "`extends: lean` in your rules file or, if you have none, --rules lean"
_ADVICE = {
    "unused_tools": "Hide the built-in tools you never call: `dsh-budget tools --suggest`",
    "unused_skills": "Take unused skills out of the catalog: `dsh-budget skills` lists them",
    "long_results": "Offload long results (G2): " + _USE_LEAN,
    "repeat_reads": "Point at repeat reads (G3): " + _USE_LEAN,
    "repeated_injections": "Point at re-injected instructions (G3): " + _USE_LEAN,
    "cache_misses": "Avoid the cache misses listed above: keep the model, tools and effort fixed within a session",
}


def audit(evidence: Evidence) -> Record:
    overview, habits = evidence.summary.overview, evidence.summary.habits
    steps = [row for row in evidence.rows if row.kind == "step" and row.billed]
    notes = [note for row in evidence.rows for note in row.blocks if note.new]
    results = [note for note in notes if note.part == "tool_results"]
    shares = [sum(row.parts[part] for part in FIXED_PARTS) / row.sent_tokens for row in steps if row.sent_tokens]
    return {
        "session": overview.session,
        "source": evidence.source,
        "model": overview.model,
        "workspace": overview.workspace,
        **figures(overview.totals, overview.currency),
        "parts": habits.parts,
        "by_turn": _by_turn(steps),
        "fixed_prefix": {
            "tokens": sum(steps[0].parts[part] for part in FIXED_PARTS) if steps else 0,
            "share_by_step": [round(share, 4) for share in shares],
        },
        "repeated_tokens": habits.repeated_tokens,
        "repeated_blocks": _repeated([note for note in notes if note.part != "tool_results"]),
        "results": _long_tail(results),
        "calls_per_step": {
            str(calls): count for calls, count in sorted(Counter(len(row.calls) for row in steps).items())
        },
        "shell_reads": _by_path([note for note in results if note.path and note.tool in tooling.SHELLS]),
        "repeat_reads": _by_path([note for note in results if note.repeat and note.tool == tooling.READ]),
        "misses": [
            {"turn": row.turn, "step": row.step, **msgspec.structs.asdict(row.cache_miss)}
            for row in evidence.rows
            if row.billed and row.cache_miss and row.cache_miss.tokens
        ],
        "actions": _actions(evidence),
    }


def _by_turn(steps: list[Row]) -> list[Record]:
    turns: dict[int, Record] = {}
    for row in steps:
        turn = turns.setdefault(row.turn, {"turn": row.turn, "steps": 0, "parts": {}})
        turn["steps"] += 1
        add_into(turn["parts"], row.parts)
    return list(turns.values())


def _repeated(injections: list[Note]) -> list[Record]:
    same: defaultdict[str, list[Note]] = defaultdict(list)
    for note in injections:
        same[note.hash].append(note)
    return [
        {"part": first.part, "hash": name, "repeats": len(again), "tokens": sum(note.received_tokens for note in again)}
        for name, (first, *again) in same.items()
        if again
    ]


def _long_tail(results: list[Note]) -> Record:
    ranked = sorted(results, key=lambda note: -note.received_tokens)
    sizes = [note.received_tokens for note in ranked]
    return {
        "count": len(sizes),
        "tokens": sum(sizes),
        "median": median(sizes) if sizes else 0,
        "top_tenth_share": show.share(sum(sizes[: -(-len(sizes) // 10)]), sum(sizes)),
        "largest": [{"tool": note.tool, "path": note.path, "tokens": note.received_tokens} for note in ranked[:5]],
    }


def _by_path(notes: list[Note]) -> Record:
    files = dict(Counter(note.path for note in notes).most_common(10))
    return {"count": len(notes), "tokens": sum(note.received_tokens for note in notes), "files": files}


def _actions(evidence: Evidence) -> list[Record]:
    habits, causes = evidence.summary.habits, waste.causes(evidence)
    sources: defaultdict[str, Carried] = defaultdict(Carried)
    for name, each in evidence.carried(habits.sent_tool_tables).items():
        if name not in habits.calls and (source := tooling.source_of(name)) not in ("built-in", "dsh-budget"):
            sources[source].add(each.amount, each.cost)
            causes["unused_tools"].add(-each.amount, -each.cost)
    options = {_ADVICE[cause]: each for cause, each in causes.items()}
    for source, each in sources.items():
        how = _USE_LEAN if source.startswith("mcp:") else "`dsh-budget tools --suggest`"
        options[f"Hide the unused tools of {source} (G1): {how}"] = each
    ranked = sorted(options.items(), key=lambda each: (-each[1].cost, -each[1].amount))[:_MAX_ACTIONS]
    priced = waste.is_priced(evidence)
    return [
        {"action": text, "tokens": each.amount, "cost": each.cost if priced else None}
        for text, each in ranked
        if each.amount
    ]
