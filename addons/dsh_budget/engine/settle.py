"""From a step and how it ended to its row. Every row is made here, and nothing given to `settle` is changed."""

import re
from dataclasses import replace as with_fields

from msgspec.structs import replace

from dsh_budget.agents.actions import Role
from dsh_budget.config.schema import Rules
from dsh_budget.counting.meter import Count
from dsh_budget.counting.prices import Price, price_at, web_tool_fee
from dsh_budget.counting.template import output_framing
from dsh_budget.engine.attempt import Outcome
from dsh_budget.engine.measure import Measure
from dsh_budget.engine.step import Step
from dsh_budget.phrases import SILENCE, Notice, Phrase
from dsh_budget.store.row import FETCH_BACK, MAX_DRIFT, Miss, PerMillion, Row, Status
from dsh_budget.store.state import Carryover
from dsh_budget.wire.prompt import arguments
from dsh_budget.wire.reply import Reply, Usage

_SKILL_NAME = re.compile(r"[\w.:@/-]{1,200}")


def provisional(step: Step, measure: Measure, rules: Rules) -> Row:
    """The row that stands if no reply ever comes: the whole prompt, at the uncached price, since any call may miss."""
    row = _counted_row(step, measure)
    row.estimated_usage = Usage(measure.prompt_tokens)
    price = _add_cost(row, step, rules)
    if price and price.write and price.write > price.miss:  # where writing to the cache costs more still
        row.estimated_usage = Usage(cache_write=measure.prompt_tokens)
        _add_cost(row, step, rules)
    return row


def unsettled(step: Step, measure: Measure, outcome: Outcome, rules: Rules) -> Row:
    """The row that stands if `settle` fails."""
    if outcome.forwarded:
        return provisional(step, measure, rules)
    return replace(_counted_row(step, measure), status=outcome.verdict or "error", forwarded=False)


def settle(step: Step, measure: Measure, outcome: Outcome, reply: Reply, rules: Rules, count: Count) -> Row:
    step = _as_answered(step, reply, rules)
    row = _counted_row(step, measure)
    row.status = _status(outcome, reply)
    row.http_status = outcome.http_status
    row.forwarded = outcome.forwarded
    row.note = _note(outcome, row.status)
    row.usage = reply.usage
    row.calls = [call.name[:200] for call in reply.calls.values()]
    row.skills_used = _skills_used(step, reply)
    # Only a refusal by the provider shows that a request which left was not billed.
    if outcome.accepted or (outcome.forwarded and not outcome.answered):
        _add_estimate(row, step, measure, reply, count)
    if row.billed:
        price = _add_cost(row, step, rules)
        hit = _add_cache(row, measure, step.call.known.has_our_tokenizer)
        if price:
            _add_savings(row, measure, hit, price)
    return row


def carried_over(before: Carryover, measure: Measure, row: Row) -> Carryover:
    if measure.cache_after is None or row.kind != "step" or not row.billed:
        return before
    return Carryover(*measure.cache_after, row.effort)


def _as_answered(step: Step, reply: Reply, rules: Rules) -> Step:
    """A name that we cannot price may stand for one that we can, which the reply gives."""
    call = step.call
    if call.known.priced_as or not reply.model:
        return step
    answered = call.of_model(reply.model[:200], rules)
    if not answered.known.priced_as:
        return step
    return with_fields(step, call=with_fields(answered, model=call.model or answered.model))


def _counted_row(step: Step, measure: Measure) -> Row:
    state = step.session.state
    inventory = measure.inventory
    row = Row(
        time=step.call.time,
        session=state.id,
        parent_session=state.parent,
        root_session=state.root,
        turn=max(state.position.turn, 1),
        step=max(state.position.step, 1),
        model=step.call.model,
        priced_as=step.call.known.priced_as,
        provider=step.call.provider.name,
        agent=step.call.agent.name,
        rules=state.rules,
        kind=step.call.kind,
        counting=measure.counting,
        received_tokens=measure.received.total,
        sent_tokens=measure.sent.total,
        parts=measure.sent.parts,
        saved=measure.differences.saved,
        currency=state.currency,
        fetchback_tokens=measure.differences.fetched,
        room=step.room,
        hidden_calls=list(step.hidden_calls),
        idle=dict(inventory.idle),
        tool_table=inventory.tools.name,
        sent_tool_table=inventory.sent_tools.name,
        skill_catalog=inventory.skills.name,
        workspace=state.workspace,
        blocks=inventory.notes,
    )
    if step.received:
        row.effort = step.received.options.level
    if step.session.fold:
        row.hidden_tools = len(state.tools.unloaded)
    if measure.miss:
        row.cache_miss = replace(measure.miss)
    return row


def _status(outcome: Outcome, reply: Reply) -> Status:
    if outcome.verdict:
        return outcome.verdict
    if outcome.http_status is not None and (not outcome.accepted or reply.failed):
        return "error"
    if reply.complete:
        return "ok"
    if outcome.streamed or outcome.problem:
        return "aborted"
    return "error"


def _note(outcome: Outcome, status: Status) -> Phrase:
    if status == "ok":
        return SILENCE
    if outcome.accepted:
        return outcome.problem or Notice.BAD_REPLY()
    return outcome.problem


def _skills_used(step: Step, reply: Reply) -> list[str]:
    agent = step.call.agent
    calls = [call for call in reply.calls.values() if agent.role_of(call.name) is Role.SKILL]
    names = [agent.action(call.name, arguments(call.arguments) or {}).skill for call in calls]
    return list(filter(_SKILL_NAME.fullmatch, names))


def _add_estimate(row: Row, step: Step, measure: Measure, reply: Reply, count: Count) -> None:
    """Our count of what the provider left out. Nothing says that the cache held it, so it is taken as uncached."""
    if step.call.api.billed_by_the_call:
        return
    estimate = Usage()
    missing = measure.prompt_tokens - reply.figures.prompt
    if not reply.prompt_is_whole and missing > MAX_DRIFT * measure.prompt_tokens:
        estimate.input = missing
    if not reply.output_is_final:
        row.estimated_output = count(reply.written) + output_framing(reply)
        estimate.output = max(0, row.estimated_output - reply.figures.output)
    if estimate.total:
        row.estimated_usage = estimate


def _add_cost(row: Row, step: Step, rules: Rules) -> Price | None:
    if step.call.api.billed_by_the_call:
        row.cost = web_tool_fee(rules, row.currency)
        return None
    price = price_at(rules, row.priced_as, row.time.timestamp(), row.currency, row.prompt_tokens)
    if price is None:
        return None
    row.at_list_price = step.call.known.at_list_price
    row.price = PerMillion(*(round(rate * 1e6, 9) for rate in (price.hit, price.miss, price.output)))
    if row.usage:
        row.cost = price.cost(row.usage)
    if row.estimated_usage:
        row.estimated_cost = price.cost(row.estimated_usage)
    return price


def _add_cache(row: Row, measure: Measure, is_comparable: bool) -> int:
    """Returns how far into the counted prompt the cache served."""
    usage = row.usage
    hit = measure.sent_hit
    is_partial = row.estimated_usage and row.estimated_usage.prompt
    if usage and usage.prompt and not is_partial:
        # Only a position in the prompt is taken from the bill; counted and billed tokens are never added up.
        hit = round(row.sent_tokens * usage.cache_read / usage.prompt)
        # The server adds its findings to a search's prompt.
        if is_comparable and row.kind != "search" and row.counting != "none":
            row.verified = abs(row.sent_tokens - usage.prompt) <= MAX_DRIFT * usage.prompt
        if not row.cache_miss and row.verified and row.kind == "step" and hit < 0.8 * measure.sent_hit - 128:
            row.cache_miss = Miss("provider", "nothing")
    if row.cache_miss and row.cache_miss.section != "hidden tools":
        row.cache_miss.tokens = max(0, min(measure.earlier_tokens, row.sent_tokens) - hit)
    return hit


def _add_savings(row: Row, measure: Measure, hit: int, price: Price) -> None:
    """A token that we left out is worth what it would have cost: the cached price if it lay in the cached prefix."""
    miss = row.cache_miss
    differences = measure.differences
    hit_without_us = 0
    if miss:
        miss.cost = miss.tokens * (price.miss - price.hit)
    if miss and miss.is_ours:
        hit_without_us = measure.received_hit
    by_gate: dict[str, float] = {}
    baseline_hit = hit
    for each in differences.of_blocks + differences.others:
        rate = price.miss
        if each.sent_at < hit or each.received_at < hit_without_us:
            rate = price.hit
            baseline_hit += each.tokens * (each.gate != FETCH_BACK)
        by_gate[each.gate] = by_gate.get(each.gate, 0) + each.tokens * rate
    if miss and miss.is_ours:
        rebuilt = max(0, measure.received_hit - baseline_hit)
        by_gate[miss.by] = by_gate.get(miss.by, 0) - rebuilt * (price.miss - price.hit)
    if differences.only_fetches:  # without us there would have been one step fewer
        by_gate[FETCH_BACK] -= baseline_hit * price.hit + differences.only_fetches * price.output
    row.saved_cost_by_gate = {gate: amount for gate, amount in by_gate.items() if amount}
    row.saved_cost = sum(by_gate.values(), 0.0)
