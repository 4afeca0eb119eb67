"""Hold an attempt against the limits, and reserve its prompt, before it is sent."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, reduce

from msgspec.structs import replace

from dsh_budget.config.limits import CAP, MONEY_LIMITS, LimitsInForce
from dsh_budget.config.providers import DEEPSEEK, DEEPSEEK_ACCOUNT
from dsh_budget.config.schema import Rules
from dsh_budget.counting.prices import price_at
from dsh_budget.engine.budget import Scope, charge_for
from dsh_budget.engine.step import Caution
from dsh_budget.phrases import SILENCE, Notice, Phrase
from dsh_budget.reports.balances import Balance
from dsh_budget.store.days import Day
from dsh_budget.store.interface import Budgets
from dsh_budget.store.posting import Charge, Posting, Tallies
from dsh_budget.store.row import Row
from dsh_budget.wire.reply import Usage

# Without these calls a client could neither name a session nor shrink it, so this many in a row may pass a limit.
_EXEMPT_CALLS = {"title": 1, "compaction": 2}
_OVER_ALL_SESSIONS = ("perDayCost", "perMonthCost")
BLIND = Caution("deny", Notice.DENIED_BLIND(), occasion="blind")


@dataclass(frozen=True)
class Claim:
    """An attempt, as far as money goes."""

    attempt: str
    scope: Scope
    rules: Rules
    in_force: LimitsInForce
    exemption: Charge = field(default_factory=dict)

    def posting(self, row: Row) -> Posting:
        charge = charge_for(row, self.scope, self.rules)
        if charge:
            charge |= self.exemption
        return Posting(self.attempt, row, charge)

    @cached_property
    def caps(self) -> Charge:
        return self.scope.caps(self.in_force.limits)

    def balances(self, tallies: Tallies | None, asked: Charge) -> list[Balance]:
        """Empty if the tallies could not be read."""
        if tallies is None:
            return []
        return [
            Balance(limit, tallies.spent[name], tallies.reserved.get(name, 0), asked.get(name, 0))
            for limit, name in zip(self.in_force.limits, self.caps, strict=True)
            if name in tallies.spent
        ]


@dataclass(frozen=True)
class Verdict:
    refusal: Caution | None = None
    warnings: tuple[Caution, ...] = ()
    exemption: Charge = field(default_factory=dict)
    if_held: Phrase = SILENCE  # what to say, if the call may wait rather than be refused
    needs: dict[str, float] = field(default_factory=dict)  # as in a Stop


def admit(budgets: Budgets, claim: Claim, row: Row, likely_cached: int, can_wait: bool) -> Verdict:
    """Unless it is refused, the attempt is now on record as under way, with this provisional row."""
    if not claim.in_force.denies:
        budgets.reserve(claim.posting(row), {})
        return Verdict(warnings=_warnings(budgets, claim, row, likely_cached))
    verdict = _reserve(budgets, claim, row)
    refusal = verdict.refusal
    if refusal is None:
        if claim.in_force.enforced == claim.in_force.limits:
            return verdict
        return Verdict(warnings=_warnings(budgets, claim, row, likely_cached))
    if verdict.if_held and can_wait:
        return verdict
    if refusal.topic != CAP and (exemption := _reserve_as_exempt(budgets, claim, row)):
        return Verdict(exemption=exemption)
    if refusal.topic in MONEY_LIMITS and row.provider not in (DEEPSEEK.name, DEEPSEEK_ACCOUNT.name):
        advice = Notice.IF_NOT_BILLED(text=refusal.text, provider=row.provider)
        refusal = Caution(refusal.kind, advice, refusal.topic, occasion=refusal.occasion)
    return Verdict(refusal, needs=verdict.needs)


def _reserve(budgets: Budgets, claim: Claim, row: Row) -> Verdict:
    if claim.in_force.unknown:
        return Verdict(BLIND)
    enforced = claim.in_force.enforced
    for limit in enforced:
        if limit.key not in (*_OVER_ALL_SESSIONS, CAP) and not claim.scope.certain:
            return Verdict(BLIND)
        if limit.currency and row.model and not _is_priced(row, claim.rules, limit.currency):
            text = Notice.DENIED_UNPRICED(model=row.model, currency=limit.currency)
            return Verdict(Caution("deny", text, limit.key, occasion=f"unpriced {row.model}"))
    posting = claim.posting(row)
    reservation = budgets.reserve(posting, claim.scope.caps(enforced))
    if reservation.granted:
        return Verdict()
    if over := [each for each in claim.balances(reservation.tallies, posting.charge) if each.over]:
        return _denial(over, claim, budgets.open_day(row.time))
    return Verdict(BLIND)


def _is_priced(row: Row, rules: Rules, currency: str) -> bool:
    return price_at(rules, row.priced_as, row.time.timestamp(), currency) is not None


def _reserve_as_exempt(budgets: Budgets, claim: Claim, row: Row) -> Charge:
    scope = claim.scope
    if row.kind not in _EXEMPT_CALLS or not scope.certain:
        return {}
    tallies = budgets.tallies([scope.steps_tally])
    if tallies is None:
        return {}
    tally = scope.exempt_tally(row.kind, tallies.spent[scope.steps_tally])
    posting = claim.posting(row)
    posting.charge[tally] = 1
    caps = scope.caps(tuple(limit for limit in claim.in_force.limits if limit.key == CAP))
    if not budgets.reserve(posting, caps | {tally: _EXEMPT_CALLS[row.kind]}).granted:
        return {}
    return {tally: 1}


def _warnings(budgets: Budgets, claim: Claim, row: Row, cached: int) -> tuple[Caution, ...]:
    """Nothing hangs on a warning, so it goes by the likely cost, with the known prefix cached."""
    tallies = claim.in_force.limits and budgets.tallies(claim.caps)
    if not (tallies and row.estimated_usage):
        return ()
    likely = replace(row, estimated_usage=Usage(row.estimated_usage.prompt - cached, cached))
    balances = claim.balances(Tallies(tallies.spent), claim.posting(likely).charge)
    over = (each for each in balances if each.over and each.limit not in claim.in_force.enforced)
    return tuple(
        Caution("budget", Notice.OVER_BUDGET(balance=each.phrase()), each.limit.key, occasion=_occasion([each], claim))
        for each in over
    )


def _denial(over: list[Balance], claim: Claim, day: Day) -> Verdict:
    keys = [each.limit.key for each in over]
    balance = reduce(lambda first, second: Notice.AND(first=first, second=second), map(_worded, over))
    occasion = _occasion(over, claim)
    if CAP in keys:
        return Verdict(Caution("deny", Notice.DENIED_BY_CAP(balance=balance), CAP, occasion=occasion))
    otherwise = SILENCE
    if not any(each.limit.overridden for each in over):
        otherwise = Notice.OR_EDIT_RULES(key=" and budget.".join(keys))
    words: dict[str, str | Phrase] = {"balance": balance, "renewal": _renewal(keys, day), "key": "=N ".join(keys)}
    refusal = Caution("deny", Notice.DENIED(**words, otherwise=otherwise), keys[-1], occasion=occasion)
    needs = {each.limit.key: each.needed for each in over}
    if claim.in_force.budget.mode == "pause":
        return Verdict(refusal, if_held=Notice.PAUSED(**words), needs=needs)
    return Verdict(refusal, needs=needs)


def _worded(balance: Balance) -> Phrase:
    if balance.limit.currency:
        return balance.phrase(Notice.IF_UNCACHED())
    return balance.phrase()


def _renewal(keys: list[str], day: Day) -> Phrase:
    """What would free the step from all of these limits, if anything but raising them would."""
    if keys == ["perTurn"]:
        return Notice.RENEWED_BY_MESSAGE()
    if not set(keys) <= set(_OVER_ALL_SESSIONS):
        return SILENCE
    if "perMonthCost" in keys:
        return Notice.RENEWED_NEXT_MONTH()
    return Notice.RENEWED_AT(time=f"{datetime.fromtimestamp(day.end):%Y-%m-%d %H:%M}")


def _occasion(over: list[Balance], claim: Claim) -> str:
    return str(claim.scope.caps(tuple(each.limit for each in over)))
