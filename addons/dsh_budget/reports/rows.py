"""Rows as people read them: one line each, or one in full."""

from collections.abc import Iterator

from dsh_budget import formatting as show
from dsh_budget.agents import agent_named
from dsh_budget.gates.decision import TOOL_LIST
from dsh_budget.phrases import SILENCE, Notice, Phrase, Term
from dsh_budget.reports.figures import list_price_note
from dsh_budget.reports.growth import Growth
from dsh_budget.reports.layout import Money, beginning, ending, paragraph, sections, table
from dsh_budget.store.row import FETCH_BACK, Miss, Note, Row
from dsh_budget.wire.reply import Usage

_LINE = "{:8} {:>6} {:10} {:>7} {:>7} {:>6} {:>6} {:>9} {}"
HEADING = _LINE.format("time", "step", "call", "sent", "saved", "cached", "out", "cost", "gates")

_STEP_DECIMALS = 5
_MARKS_WIDTH = 13  # what is left of 80 columns
_SENT = {"exact": "{}", "estimated": "~{}", "none": "?"}
_COUNTING = {
    "exact": ".",
    "estimated": " (an estimate: it holds images, or the model has another tokenizer).",
    "none": " (the request could not be counted).",
}


def step_line(row: Row, with_session: bool = False) -> str:
    usage = row.usage or Usage()
    marks = ",".join(_marks(row))
    if len(marks) > _MARKS_WIDTH and not with_session:
        marks = marks[: _MARKS_WIDTH - 1] + "…"
    line = _LINE.format(
        f"{row.time.astimezone():%H:%M:%S}",
        f"{row.turn}.{row.step}",
        {"ok": row.kind, "error": f"error {row.http_status or ''}"}.get(row.status, row.status),
        _SENT[row.counting].format(show.tokens(row.sent_tokens)),
        _saved(row),
        show.percent(show.share(usage.cache_read, usage.prompt), 0),
        _output(row),
        _cost(row),
        marks,
    ).rstrip()
    if with_session:
        return f"{show.short_id(row.session)[:8]:8} {line}"
    return line


def _saved(row: Row) -> str:
    if not (row.saved and row.billed):
        return "-"
    saved = show.tokens(sum(row.saved.values()))
    if row.verified is False:
        return saved + "?"
    return saved


def _output(row: Row) -> str:
    reported = (row.usage or Usage()).output
    if row.estimated_usage and row.estimated_usage.output:
        return "~" + show.tokens(reported + row.estimated_usage.output)
    if row.usage:
        return show.tokens(reported)
    return "-"


def _cost(row: Row) -> str:
    if row.estimated_cost is not None:
        return "~" + show.money((row.cost or 0) + row.estimated_cost, row.currency, _STEP_DECIMALS)
    if row.cost is not None or row.usage or row.estimated_usage:
        return show.money(row.cost, row.currency, _STEP_DECIMALS)
    return "-"


def _marks(row: Row) -> list[str]:
    """A cache miss, then the gates that did something new at this step."""
    marks = []
    if row.billed and row.cache_miss and row.cache_miss.tokens:
        marks.append("MISS")
    if row.hidden_tools and row.turn == row.step == 1:
        marks.append(TOOL_LIST)
    return list(dict.fromkeys(marks + [note.gate for note in row.blocks if note.changed]))


def describe_miss(miss: Miss, currency: str, agent: str) -> Phrase:
    tokens = show.tokens(miss.tokens)
    cost = SILENCE
    if miss.cost is not None:
        cost = Notice.COSTING(amount=show.money(miss.cost, currency))
    if miss.by == "provider":
        return Notice.MISS_BY_PROVIDER(tokens=tokens, cost=cost)
    where = Term.written(miss.section)
    if miss.block is not None:
        where = Term.IN_BLOCK(section=where, block=miss.block)
    who = {"client": agent_named(agent).title, TOOL_LIST: "a tool load"}.get(miss.by, miss.by)
    return Notice.MISS_BY_CHANGE(who=Term.written(who), where=where, tokens=tokens, cost=cost)


def parts_table(parts: dict[str, int]) -> str:
    total = sum(parts.values())
    ranked = sorted((each for each in parts.items() if each[1]), key=lambda each: -each[1])
    rows = [(part, f"{size:,}", show.percent(size / total), "#" * round(30 * size / total)) for part, size in ranked]
    if not rows:
        return ""
    return table("<part|tokens|share|<", rows)


def billed_line(row: Row) -> str:
    cost = show.money(row.cost, row.currency) + list_price_note([row.provider] * row.at_list_price)
    if usage := row.usage:
        uncached = usage.input + usage.cache_write
        return f"Billed: {uncached:,} uncached + {usage.cache_read:,} cached in, {usage.output:,} out; {cost}."
    if row.cost is not None:
        return f"Billed by the call: {cost}."
    if row.forwarded:
        return "No usage was reported."
    return "It was not sent, and cost nothing."


def step_text(row: Row, grown: Growth | None, earlier: list[tuple[Row, Note]]) -> str:
    return sections(
        "\n".join(paragraph(fact, "  ") for fact in _facts(row)),
        _growth_text(grown),
        parts_table(row.parts),
        _savings_table(row),
        _listed("Blocks at this step:", [_note_text(note, "") for note in row.blocks]),
        _listed("Changed at earlier steps:", [_note_text(note, f"{at.turn}.{at.step} ") for at, note in earlier]),
    )


def _facts(row: Row) -> Iterator[str]:
    yield f"Session {row.session}, turn {row.turn}, step {row.step} (row {row.id})"
    yield f"{row.time.astimezone():%Y-%m-%d %H:%M:%S}, {row.kind}, {row.status}, rules {row.rules}"
    yield f"Model {row.model} on {row.provider}" + f", effort {row.effort}" * bool(row.effort)
    yield f"Counted: {row.received_tokens:,} tokens received, {row.sent_tokens:,} sent" + _COUNTING[row.counting]
    yield billed_line(row)
    if row.usage and row.verified is False:
        yield f"Counted and billed prompts differ by {row.sent_tokens - row.usage.prompt:+,}: savings are unverified."
    if estimate := row.estimated_usage:
        yield (
            f"Not reported, so charged as our estimate: {estimate.prompt:,} in, at the uncached price, and "
            f"{estimate.output:,} out; {show.money(row.estimated_cost, row.currency)}."
        )
    if row.cache_miss and row.billed:
        yield f"Cache: {describe_miss(row.cache_miss, row.currency, row.agent)}."
    if row.hidden_tools:
        yield f"Hidden: {show.counted(row.hidden_tools, 'tool')}."
    if row.hidden_calls:
        yield f"Called although hidden: {', '.join(row.hidden_calls)}."
    if row.note:
        yield f"Note: {row.note}"


def _growth_text(grown: Growth | None) -> str:
    if not (grown and grown.causes) or grown.is_first:
        return ""
    lines = [(each.part, f"{each.tokens:+,}", beginning(", ".join(each.tools), 40)) for each in grown.causes]
    return table("<grew by|tokens|<", lines)


def _savings_table(row: Row) -> str:
    tokens = {FETCH_BACK: -row.fetchback_tokens} | row.saved
    lines = []
    for gate in row.saved | row.saved_cost_by_gate:
        money: object = "-"
        if row.saved_cost is not None:
            money = Money(row.saved_cost_by_gate.get(gate, 0), row.currency)
        lines.append((gate, f"{tokens.get(gate, 0):,}", money))
    if not lines:
        return ""
    return table("<saved by|tokens|money", lines)


def _listed(title: str, items: list[str]) -> str:
    if not items:
        return ""
    return "\n".join([title, *items])


def _note_text(note: Note, prefix: str) -> str:
    what = " ".join(filter(None, [note.tool or note.part, ending(note.path, 40)]))
    if note.changed:
        verdict = f"{note.received_tokens:,} -> {note.sent_tokens:,} tokens, changed by {note.gate}"
    elif note.gate:
        verdict = f"{note.received_tokens:,} tokens, left whole by {note.gate}"
    else:
        verdict = f"{note.received_tokens:,} tokens, left whole"
    text = paragraph(f"- {prefix}{what}: {verdict}: {note.reason}", "  ")
    if note.file:
        text += f"\n  {show.printable(note.file)}"
    return text
