"""An audit as people read it."""

from collections.abc import Iterator
from statistics import median

import msgspec

from dsh_budget import formatting as show
from dsh_budget.core.account import MAX_DRIFT
from dsh_budget.core.row import Miss
from dsh_budget.reports.audit import FIXED_PARTS
from dsh_budget.reports.layout import Record, ending, paragraph, sections, table
from dsh_budget.reports.rows import describe_miss, parts_table

_DRIFT = (
    "These differ by over 5%, so the figures below are unverified. If this is a DSH log of a session that ran through "
    "the gates, it shows the prompts before them; audit the ledger instead."
)


def audit_text(record: Record, limit: int | None) -> str:
    actions = "\n".join(_action(number, each, record["currency"]) for number, each in enumerate(record["actions"], 1))
    return sections(
        "\n".join(map(paragraph, _opening(record))),
        parts_table(record["parts"]),
        _turns_table(record["by_turn"], limit),
        "\n".join(paragraph(f"- {each}", "  ") for each in _findings(record, limit)),
        actions and f"What would save most (estimates; `dsh-budget replay` runs the real gates):\n{actions}",
    )


def _opening(record: Record) -> Iterator[str]:
    usage, counted = record["usage"], record["sent_tokens"]
    steps, turns = show.counted(record["steps"], "step"), show.counted(record["turns"], "turn")
    yield f"Session {record['session']}: {steps} in {turns} on {record['model']}"
    yield f"Counted {counted:,} prompt tokens."
    if not (billed := usage["input"] + usage["cache_read"] + usage["cache_write"]):
        yield "No usage was recorded, so money below is simulated."
        if record["estimated_cost"]:
            yield f"Charged as our estimate: {show.money(record['estimated_cost'], record['currency'])}."
        return
    cached = show.percent(record["cache_hit_rate"])
    yield f"Billed {billed:,} ({cached} cached) and {usage['output']:,} out: {show.costs(record)}."
    if abs(counted - billed) > MAX_DRIFT * billed:
        yield _DRIFT


def _findings(record: Record, limit: int | None) -> Iterator[str]:
    prefix, results = record["fixed_prefix"], record["results"]
    if shares := prefix["share_by_step"]:
        yield (
            f"Fixed prefix (system, tools, instructions, skills): {prefix['tokens']:,} tokens; "
            f"{shares[0]:.0%} of the first step, {median(shares):.0%} of the median, {shares[-1]:.0%} of the last"
        )
    repeats = sum(each["repeats"] for each in record["repeated_blocks"])
    yield f"Injected again byte for byte: {repeats} ({record['repeated_tokens']:,} tokens)"
    if results["tokens"]:
        largest = (
            f"{each['tool']} {ending(each['path'], 28)}".strip() + f" ({each['tokens']:,})"
            for each in results["largest"][:3]
        )
        yield (
            f"Results: {results['count']}, median {results['median']:,.0f} tokens; "
            f"the largest tenth holds {results['top_tenth_share']:.0%}. Largest: {', '.join(largest)}"
        )
    spread = (f"{calls} in {show.counted(count, 'step')}" for calls, count in record["calls_per_step"].items())
    yield f"Calls per step: {', '.join(spread) or 'none'}"
    yield "Files read through the shell: {count} ({tokens:,} tokens)".format(**record["shell_reads"])
    yield "Identical repeat reads: {count} ({tokens:,} tokens)".format(**record["repeat_reads"])
    yield f"Cache misses: {len(record['misses'])}"
    for miss in record["misses"][:limit]:
        yield f"At {miss['turn']}.{miss['step']}, {describe_miss(msgspec.convert(miss, Miss), record['currency'])}"


def _action(number: int, action: Record, currency: str) -> str:
    worth = f"Up to {show.tokens(action['tokens'])} tokens, {show.money(action['cost'], currency)}."
    return paragraph(f"{number}. {action['action']}. {worth}", "   ")


def _turns_table(turns: list[Record], limit: int | None) -> str:
    groups = [
        FIXED_PARTS,
        ("tool_results",),
        ("reasoning",),
        ("tool_calls",),
        ("user", "assistant", "runtime", "team", "other"),
    ]
    lines = []
    for turn in turns:
        total = sum(turn["parts"].values())
        shares = (show.percent(show.share(sum(turn["parts"][part] for part in group), total)) for group in groups)
        lines.append((turn["turn"], turn["steps"], show.tokens(total), *shares))
    return table("turn|steps|prompt|fixed|results|reasoning|calls|rest", lines, limit)
