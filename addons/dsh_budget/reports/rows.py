"""Rows as people read them: one line each, or one in full."""

from dsh_budget import formatting as show
from dsh_budget.core.account import FETCH_BACK
from dsh_budget.core.gate_names import GateName
from dsh_budget.core.row import Miss, Note, Row
from dsh_budget.reports.layout import ending, paragraph, sections, table

_LINE = "{:8} {:>6} {:10} {:>7} {:>7} {:>6} {:>6} {:>9} {}"
HEADING = _LINE.format("time", "step", "call", "sent", "saved", "cached", "out", "cost", "gates")

_MARKS_WIDTH = 13  # what is left of 80 columns
_WHO = {"client": "DSH", GateName.AGE: "G4 (age)", GateName.TOOLSET: "a tool load"}


def step_line(row: Row, with_session: bool = False) -> str:
    usage, marks = row.usage, ",".join(_marks(row))
    cached = show.share(usage.cache_read, usage.prompt) if usage else None
    sent = {"exact": "{}", "estimated": "~{}", "none": "?"}[row.counting].format(show.tokens(row.sent_tokens))
    saved = show.tokens(sum(row.saved.values())) + ("?" if row.verified is False else "")
    line = _LINE.format(
        f"{row.time.astimezone():%H:%M:%S}",
        f"{row.turn}.{row.step}",
        {"ok": row.kind, "error": f"error {row.http_status or ''}"}.get(row.status, row.status),
        sent,
        saved if row.saved and row.billed else "-",
        "-" if cached is None else f"{cached:.0%}",
        _output(row),
        _cost(row),
        marks if len(marks) <= _MARKS_WIDTH or with_session else marks[: _MARKS_WIDTH - 1] + "…",
    ).rstrip()
    return f"{show.short_id(row.session)[:8]:8} {line}" if with_session else line


def _output(row: Row) -> str:
    reported = row.usage.output if row.usage else 0
    if row.estimated_usage and row.estimated_usage.output:
        return "~" + show.tokens(reported + row.estimated_usage.output)
    return show.tokens(reported) if row.usage else "-"


def _cost(row: Row) -> str:
    if row.estimated_cost is not None:
        return "~" + show.money((row.cost or 0) + row.estimated_cost, row.currency)
    if row.cost is not None or row.usage or row.estimated_usage:
        return show.money(row.cost, row.currency)
    return "-"


def _marks(row: Row) -> list[str]:
    """A cache miss, then the gates that did something new at this step."""
    marks = ["MISS"] if row.billed and row.cache_miss and row.cache_miss.tokens else []
    if row.hidden_tools and row.turn == row.step == 1:
        marks.append(GateName.TOOLSET)
    return list(dict.fromkeys(marks + [note.gate for note in row.blocks if note.changed]))


def describe_miss(miss: Miss, currency: str) -> str:
    paid = f"{show.tokens(miss.tokens)} tokens missed the cache, costing {show.money(miss.cost, currency)} more"
    if miss.by == "provider":
        return f"nothing in the prompt changed, so the provider dropped its cache; {paid}"
    where = miss.section + (f", block {miss.block}" if miss.block is not None else "")
    return f"{_WHO.get(miss.by, miss.by)} changed the prompt ({where}); {paid}"


def parts_table(parts: dict[str, int]) -> str:
    total = sum(parts.values())
    ranked = sorted((each for each in parts.items() if each[1]), key=lambda each: -each[1])
    rows = [(part, f"{size:,}", show.percent(size / total), "#" * round(30 * size / total)) for part, size in ranked]
    return table("<part|tokens|share|<", rows)


def billed_line(row: Row) -> str:
    if not (usage := row.usage):
        if row.cost is not None:
            return f"Billed by the call: {show.money(row.cost, row.currency)}."
        return "No usage was reported." if row.forwarded else "It was not sent, and cost nothing."
    return (
        f"Billed: {usage.input + usage.cache_write:,} uncached + {usage.cache_read:,} cached in, {usage.output:,} out; "
        f"{show.money(row.cost, row.currency)}."
    )


def step_text(row: Row, earlier: list[tuple[Row, Note]]) -> str:
    facts = [
        f"Session {row.session}, turn {row.turn}, step {row.step} (row {row.id})",
        f"{row.time.astimezone():%Y-%m-%d %H:%M:%S}, {row.kind}, {row.status}, {row.model}, rules {row.rules}",
        f"Counted: {row.received_tokens:,} tokens received, {row.sent_tokens:,} sent" + _COUNTING[row.counting],
        billed_line(row),
    ]
    if row.usage and row.verified is False:
        facts.append(
            f"Counted and billed prompts differ by {row.sent_tokens - row.usage.prompt:+,}: savings are unverified."
        )
    if estimate := row.estimated_usage:
        facts.append(
            f"Not reported, so charged as our estimate: {estimate.prompt:,} in, at the uncached price, and "
            f"{estimate.output:,} out; {show.money(row.estimated_cost, row.currency)}."
        )
    facts += [f"Cache: {describe_miss(row.cache_miss, row.currency)}."] if row.cache_miss and row.billed else []
    facts += [f"G1 hides {show.counted(row.hidden_tools, 'tool')}."] if row.hidden_tools else []
    facts += [f"Called although hidden: {', '.join(row.hidden_calls)}."] if row.hidden_calls else []
    facts += [f"Note: {row.note}"] if row.note else []
    savings = [
        (
            gate,
            f"{row.saved.get(gate, -row.fetchback_tokens if gate == FETCH_BACK else 0):,}",
            show.money(row.saved_cost_by_gate.get(gate, 0), row.currency) if row.saved_cost is not None else "-",
        )
        for gate in row.saved | row.saved_cost_by_gate
    ]
    return sections(
        "\n".join(paragraph(fact, "  ") for fact in facts),
        parts_table(row.parts) if row.sent_tokens else "",
        table("<saved by|tokens|money", savings) if savings else "",
        "\n".join(["Blocks at this step:", *map(_note_text, row.blocks)]) if row.blocks else "",
        "\n".join(["Changed at earlier steps:", *(_note_text(note, f"{at.turn}.{at.step} ") for at, note in earlier)])
        if earlier
        else "",
    )


_COUNTING = {"exact": ".", "estimated": " (images are estimated).", "none": " (the request could not be counted)."}


def _note_text(note: Note, prefix: str = "") -> str:
    size = f"{note.received_tokens:,} -> {note.sent_tokens:,}" if note.changed else f"{note.received_tokens:,}"
    verdict = f"changed by {note.gate}" if note.changed else "left whole" + (f" by {note.gate}" if note.gate else "")
    what = " ".join(filter(None, [note.tool or note.part, ending(note.path, 40)]))
    lines = [paragraph(f"- {prefix}{what}: {size} tokens, {verdict}: {note.reason}", "  ")]
    return "\n".join(lines + ([f"  {show.printable(note.file)}"] if note.file else []))
