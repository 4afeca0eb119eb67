"""Hold an attempt against the limits, and reserve its prompt, before it is sent."""

from msgspec.structs import replace

from dsh_budget.config.prices import price_at
from dsh_budget.core import budget as budgets
from dsh_budget.core.budget import EXEMPT_CALLS, Balance, Charge, charge_for
from dsh_budget.core.dialects import WEB_TOOL
from dsh_budget.core.reply import Usage
from dsh_budget.core.row import Row
from dsh_budget.proxy.alerts import Alerts
from dsh_budget.proxy.attempt import Attempt
from dsh_budget.store.posting import Posting, Reservation
from dsh_budget.store.recorder import Recorder


class Admission:
    def __init__(self, recorder: Recorder, alerts: Alerts) -> None:
        self._recorder = recorder
        self._alerts = alerts

    def refusal(self, attempt: Attempt) -> str:
        """Why the attempt may not go; empty if it may, in which case it is now on record as open."""
        if not attempt.in_force.denies:
            self._recorder.reserve(provisional(attempt), {})
            self._warn(attempt)
            return ""
        limit, refusal = self._reserve(attempt)
        if refusal and not self._reserve_as_exempt(attempt):
            self._alerts.say(attempt.row.session, "deny", refusal, limit)
            return refusal
        return ""

    def balances(self, attempt: Attempt) -> list[Balance]:
        """Empty if they cannot be read."""
        return _balances(attempt, self._recorder.balance(_caps(attempt)), {})

    def _reserve(self, attempt: Attempt) -> tuple[str, str]:
        """The limit that stops the attempt, and the words for it."""
        row, limits = attempt.row, attempt.in_force.limits
        needs_place = any(limit.key != "perDayCost" for limit in limits)
        if attempt.in_force.unknown or (needs_place and not attempt.placed):
            return "", budgets.UNREADABLE
        for limit in limits:
            priced = price_at(attempt.rules, row.model, row.time.timestamp(), limit.currency or "")
            if limit.currency and row.model and not priced:
                return limit.key, budgets.unpriced_denial(row.model, limit.currency)
        posting = provisional(attempt)
        reservation = self._recorder.reserve(posting, _caps(attempt))
        if reservation.granted:
            return "", ""
        for balance in _balances(attempt, reservation, posting.charge):
            if balance.over:
                return balance.limit.key, budgets.denial(balance)
        return "", budgets.UNREADABLE

    def _reserve_as_exempt(self, attempt: Attempt) -> bool:
        kind, scope = attempt.row.kind, attempt.scope
        if kind not in EXEMPT_CALLS or not attempt.placed:
            return False
        steps = self._recorder.balance([scope.steps_tally]).spent
        if steps is None:
            return False
        tally = scope.exempt_tally(kind, steps[scope.steps_tally])
        attempt.exemption = {tally: 1}
        return self._recorder.reserve(provisional(attempt), {tally: EXEMPT_CALLS[kind]}).granted

    def _warn(self, attempt: Attempt) -> None:
        """Nothing hangs on a warning, so it goes by the likely cost, with the known prefix cached."""
        if not attempt.in_force.limits:
            return
        cached = attempt.measured.sent_hit if attempt.measured else 0
        likely = replace(attempt.row, estimated_usage=Usage(attempt.prompt_tokens - cached, cached))
        found = self._recorder.balance(_caps(attempt))
        found.reserved = {}
        for balance in _balances(attempt, found, _charge(attempt, likely)):
            if balance.over:
                self._alerts.say(attempt.row.session, "budget", f"over budget: {balance}", balance.limit.key)


def provisional(attempt: Attempt) -> Posting:
    """The attempt as if no reply ever came: its whole prompt, at the uncached price, since any call may miss."""
    row = replace(attempt.row, estimated_usage=Usage(attempt.prompt_tokens))
    if attempt.api is not WEB_TOOL and (price := attempt.price):
        row.estimated_cost = price.cost(attempt.prompt_tokens, 0, 0)
    return Posting(attempt.id, row, _charge(attempt, row))


def final(attempt: Attempt) -> Posting:
    return Posting(attempt.id, attempt.row, _charge(attempt, attempt.row))


def _charge(attempt: Attempt, row: Row) -> Charge:
    charge = charge_for(row, attempt.scope, attempt.rules, by_the_call=attempt.api is WEB_TOOL)
    return charge | attempt.exemption if charge else {}


def _caps(attempt: Attempt) -> Charge:
    return {attempt.scope.tally(limit.key, limit.currency): limit.amount for limit in attempt.in_force.limits}


def _balances(attempt: Attempt, found: Reservation, asked: Charge) -> list[Balance]:
    if found.spent is None:
        return []
    return [
        Balance(limit, found.spent[tally], found.reserved.get(tally, 0), asked.get(tally, 0))
        for limit, tally in zip(attempt.in_force.limits, _caps(attempt), strict=True)
    ]
