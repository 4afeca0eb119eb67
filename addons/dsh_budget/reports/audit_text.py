"""An audit as people read it."""

from collections.abc import Iterator
from statistics import median

from dsh_budget import formatting as show
from dsh_budget.reports.audit import FIXED_PARTS, Audit, Turn
from dsh_budget.reports.figures import list_price_note
from dsh_budget.reports.layout import ending, paragraph, sections, table
from dsh_budget.reports.rows import describe_miss, parts_table
from dsh_budget.reports.spend_text import levers_text
from dsh_budget.store.row import MAX_DRIFT

_DRIFT = (
    "These differ by over 5%, so the figures below are unverified. If this is a DSH log of a session that ran through "
    "the gates, it shows the prompts before them; audit the ledger instead."
)
_GROUPS = (
    FIXED_PARTS,
    ("tool_results",),
    ("reasoning",),
    ("tool_calls",),
    ("user", "assistant", "runtime", "team", "other"),
)


def audit_text(audit: Audit, limit: int | None) -> str:
    if not audit.sent_tokens:
        return paragraph(f"Session {audit.session} has no call that reached a model.")
    return sections(
        "\n".join(map(paragraph, _opening(audit))),
        levers_text(audit.levers[:limit], in_full=True) * bool(audit.usage.total),
        parts_table(audit.parts),
        _turns_table(audit.by_turn, limit),
        "\n".join(paragraph(f"- {each}", "  ") for each in _findings(audit, limit)),
    )


def _opening(audit: Audit) -> Iterator[str]:
    usage = audit.usage
    steps = f"{show.counted(audit.steps, 'step')} in {show.counted(audit.turns, 'turn')}"
    yield f"Session {audit.session}: {steps} on {audit.model or 'an unnamed model'}"
    if not usage.prompt:
        yield f"No usage was recorded. We counted {audit.sent_tokens:,} prompt tokens."
        if audit.estimated_cost:
            yield f"Charged as our estimate: {show.money(audit.estimated_cost, audit.currency)}."
        return
    cached = show.percent(audit.cache_hit_rate)
    cost = audit.cost_text() + list_price_note(audit.at_list_price)
    yield f"Cost {cost}, for {usage.prompt:,} tokens in ({cached} cached) and {usage.output:,} out."
    if abs(audit.sent_tokens - usage.prompt) > MAX_DRIFT * usage.prompt:
        yield f"We counted {audit.sent_tokens:,} in. {_DRIFT}"


def _findings(audit: Audit, limit: int | None) -> Iterator[str]:
    results = audit.results
    if shares := audit.fixed_prefix.share_by_step:
        yield (
            f"Fixed prefix (system, tools, instructions, skills): {audit.fixed_prefix.tokens:,} tokens; "
            f"{shares[0]:.0%} of the first step, {median(shares):.0%} of the median, {shares[-1]:.0%} of the last"
        )
    repeats = sum(each.repeats for each in audit.repeated_blocks)
    yield f"Injected again byte for byte: {repeats} ({audit.repeated_tokens:,} tokens)"
    if results.tokens:
        largest = (
            f"{each.tool} {ending(each.path, 28)}".strip() + f" ({each.tokens:,})" for each in results.largest[:3]
        )
        yield (
            f"Results: {results.count}, median {results.median:,.0f} tokens; "
            f"the largest tenth holds {results.top_tenth_share:.0%}. Largest: {', '.join(largest)}"
        )
    spread = (f"{show.counted(count, 'step')} made {calls}" for calls, count in audit.calls_per_step.items())
    yield f"Tool calls: {', '.join(spread) or 'none'}"
    yield f"Files read through the shell: {audit.shell_reads.count} ({audit.shell_reads.tokens:,} tokens)"
    yield f"Identical repeat reads: {audit.repeat_reads.count} ({audit.repeat_reads.tokens:,} tokens)"
    yield f"Cache misses: {len(audit.misses)}"
    for miss in audit.misses[:limit]:
        yield f"At {miss.turn}.{miss.step}, {describe_miss(miss, audit.currency, audit.agent)}"


def _turns_table(turns: list[Turn], limit: int | None) -> str:
    lines = []
    for turn in turns:
        total = sum(turn.parts.values())
        shares = (show.percent(show.share(sum(turn.parts[part] for part in group), total)) for group in _GROUPS)
        lines.append((turn.turn, turn.steps, show.tokens(total), *shares))
    return table("turn|steps|prompt|fixed|results|reasoning|calls|rest", lines, limit)
