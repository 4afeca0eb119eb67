"""The answers to /budget and /budget-full. They stay in the session's history, so they are short."""

from datetime import date

from dsh_budget import formatting as show
from dsh_budget.config.schema import Rules
from dsh_budget.errors import StoreError
from dsh_budget.gates.decision import TOOL_LIST
from dsh_budget.phrases import Advice
from dsh_budget.reports import trimming
from dsh_budget.reports.balances import Balance
from dsh_budget.reports.bills import bill_of, metered_calls
from dsh_budget.reports.evidence import Evidence, from_ledger
from dsh_budget.reports.figures import figures, total_text
from dsh_budget.reports.levers import Lever, levers
from dsh_budget.reports.period import Period
from dsh_budget.reports.pricing import Pricing
from dsh_budget.reports.rows import billed_line
from dsh_budget.reports.sessions import families
from dsh_budget.store.interface import Ledger
from dsh_budget.store.row import Row


def status(row: Row, ledger: Ledger, rules: Rules, balances: list[Balance], limited: bool) -> str:
    room = show.percent(show.share(row.received_tokens, row.room))
    prompt = [
        f"Rules: `{_code(row.rules)}`",
        f"Prompt: {row.sent_tokens:,} tokens to send, of {row.received_tokens:,} received "
        f"({room} of the room before compaction)",
        f"Composition: {_ranked(row.parts)}",
    ]
    try:
        money, activity = _history(row, ledger, rules)
    except StoreError:
        money = ["The ledger cannot be read just now."]
        activity = []
    lines = [*money, f"Budget left: {_left(balances, limited)}", *prompt, *activity]
    if row.hidden_tools:
        lines.append(f"Hidden tools: {row.hidden_tools}; /budget-full restores them")
    return "\n".join(f"- {line}" for line in lines)


def full_toolset(row: Row, keeps_cache: bool) -> str:
    if not row.hidden_tools:
        return "This session already has its full tool list. Nothing changes, and the cache stays warm."
    text = f"The hidden tools ({row.hidden_tools}) are back from your next message on. "
    if keeps_cache:
        how = "They are added at the end of the history, so there is no cache rebuild; only their definitions are new."
        return text + how
    text += (
        f"On this model and API that changes the tool list, which costs one cache rebuild of {row.sent_tokens:,} tokens"
    )
    if row.price:
        text += f" (about {show.money(row.sent_tokens * (row.price.miss - row.price.hit) / 1e6, row.currency)})"
    return text + "."


def _left(balances: list[Balance], limited: bool) -> str:
    if not limited:
        return "no limit is set"
    left = [
        f"{each.limit.key} {each.show(max(0, each.limit.amount - each.spent))} of {each.show(each.limit.amount)}"
        for each in balances
    ]
    return "; ".join(left) or "it cannot be read just now"


def _history(row: Row, ledger: Ledger, rules: Rules) -> tuple[list[str], list[str]]:
    """The lines about money, and those about what was done."""
    found = families(ledger.overviews(row.root_session))
    evidence = next(from_ledger(ledger, row.session), None)
    if not (found and evidence):
        return ["No step has been sent yet; cost so far is 0."], []
    contents = evidence.summary.contents
    billed = (each for each in ledger.latest_rows(row.session, 50) if each.usage and each.kind == "step")
    money = [
        f"Session, with subagents, through the proxy: {total_text(figures(found[0].totals, row.currency))}",
        next((f"Last step's usage. {billed_line(each)}" for each in billed), "No usage has been reported yet."),
        *(f"Would save most: {each.change}, {each.share:.0%}. {each.how}" for each in _levers(evidence, ledger, rules)),
    ]
    hits = contents.gate_hits | {TOOL_LIST: row.hidden_tools}
    return money, [f"Tool calls: {_ranked(contents.calls, '`')}", f"Gate hits: {_ranked(hits)}"]


def _levers(evidence: Evidence, ledger: Ledger, rules: Rules) -> list[Lever]:
    bill = bill_of(evidence.session, "", metered_calls(ledger, evidence.session))
    shares = {evidence.session: trimming.from_totals(evidence)}
    return levers([bill], shares, Pricing(rules, date.today()), Advice.LEAN_IN_RULES(), Period.whole())[:1]


def _ranked(counts: dict[str, int], quote: str = "") -> str:
    ranked = sorted((each for each in counts.items() if each[1]), key=lambda each: -each[1])[:12]
    return ", ".join(f"{quote}{_code(name)}{quote} {count:,}" for name, count in ranked) or "none"


def _code(name: str) -> str:
    return show.printable(name).replace("`", "'")
