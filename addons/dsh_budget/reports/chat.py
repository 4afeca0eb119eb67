"""The answers to /budget and /budget-full. They stay in the session's history, so they are short."""

from contextlib import suppress

from dsh_budget import formatting as show
from dsh_budget.config.prices import Price
from dsh_budget.core.budget import Balance
from dsh_budget.core.row import Row
from dsh_budget.errors import StoreError
from dsh_budget.reports.rows import billed_line
from dsh_budget.reports.sessions import families, total_text
from dsh_budget.store.ledger import Ledger


def status(row: Row, ledger: Ledger, balances: list[Balance], limited: bool) -> str:
    room = show.percent(show.share(row.received_tokens, row.room))
    lines = [
        f"Prompt: {row.sent_tokens:,} tokens to send, of {row.received_tokens:,} from DSH ({room} "
        "of the room before compaction)",
        f"Composition: {_ranked(row.parts)}",
    ]
    history = ["The ledger cannot be read just now."]
    with suppress(StoreError):
        history = _history(row, ledger)
    left = [
        f"{each.limit.key} {each.show(max(0, each.limit.amount - each.spent))} of {each.show(each.limit.amount)}"
        for each in balances
    ]
    otherwise = "it cannot be read just now" if limited else "no limit is set"
    lines += [*history, f"Budget left: {'; '.join(left) or otherwise}"]
    lines += [f"Hidden tools: {row.hidden_tools}; /budget-full restores them"] if row.hidden_tools else []
    return "\n".join(f"- {line}" for line in [f"Rules: `{_code(row.rules)}`", *lines])


def full_toolset(row: Row, keeps_cache: bool, price: Price | None) -> str:
    if not row.hidden_tools:
        return "This session already has its full tool list. Nothing changes, and the cache stays warm."
    text = f"The hidden tools ({row.hidden_tools}) are back from your next message on. "
    if keeps_cache:
        return (
            text
            + "They are added at the end of the history, so there is no cache rebuild; only their definitions are new."
        )
    cost = f" (about {show.money(row.sent_tokens * (price.miss - price.hit), row.currency)})" if price else ""
    return text + (
        "On this model and API that changes the tool list, which costs one cache rebuild of "
        f"{row.sent_tokens:,} tokens{cost}."
    )


def _history(row: Row, ledger: Ledger) -> list[str]:
    found, summaries = families(ledger.overviews(row.root_session)), ledger.summaries(row.session)
    if not (found and summaries):
        return ["No step has been sent yet; cost so far is 0."]
    habits = summaries[0].habits
    last = next((each for each in ledger.latest_rows(row.session, 50) if each.usage and each.kind == "step"), None)
    hits = habits.gate_hits | ({"toolset": row.hidden_tools} if row.hidden_tools else {})
    return [
        f"Tool calls: {_ranked(habits.calls, '`')}",
        f"Gate hits: {_ranked(hits)}",
        f"Last step's usage. {billed_line(last)}" if last else "No usage has been reported yet.",
        f"Session, with subagents: {total_text(found[0].totals, row.currency)}",
    ]


def _ranked(counts: dict[str, int], quote: str = "") -> str:
    ranked = sorted((each for each in counts.items() if each[1]), key=lambda each: -each[1])[:12]
    return ", ".join(f"{quote}{_code(name)}{quote} {count:,}" for name, count in ranked) or "none"


def _code(name: str) -> str:
    return show.printable(name).replace("`", "'")
