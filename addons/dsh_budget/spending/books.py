"""Every session's bill, with each call counted once."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from dsh_budget.config.schema import Rules
from dsh_budget.counting.paid import PaidCall, not_among
from dsh_budget.reports import trimming
from dsh_budget.reports.bills import Bill, bill_of, metered_calls, unnamed_calls
from dsh_budget.reports.evidence import Evidence, from_ledger
from dsh_budget.reports.levers import Lever, Trimming, levers
from dsh_budget.reports.period import Period
from dsh_budget.reports.pricing import Pricing
from dsh_budget.reports.spend import Spend
from dsh_budget.spending.logs import Log, Logs, fullest
from dsh_budget.spending.simulating import Simulations
from dsh_budget.store.interface import Ledger
from dsh_budget.store.sqlite.history import History, Kept
from dsh_budget.store.summary import Overview

REPLAYS_UNASKED = 20


@dataclass(frozen=True)
class Sources:
    ledger: Ledger
    history: History
    rules: Rules
    rules_source: str
    tell: Callable[[str], None]


class Books:
    """With `paths`, those logs alone; without, the ledger and DSH's own logs. `sessions` narrows either."""

    def __init__(self, sources: Sources, paths: list[Path], sessions: Collection[str] | None = None) -> None:
        self.pricing = Pricing(sources.rules, date.today())
        self.not_replayed = 0  # logs that the last levers left out
        self._sources = sources
        self._logs = Logs(sources.history, sources.tell)
        self.overviews: dict[str, Overview] = {}
        if paths:
            self._found = fullest(self._logs.at(paths))
        else:
            self._found = fullest(self._logs.own(sessions))
            self.overviews = {each.session: each for each in sources.ledger.overviews()}
        self._sessions = [each for each in self._found | self.overviews if sessions is None or each in sessions]

    @cached_property
    def titles(self) -> dict[str, str]:
        return {session: log.heading.title for session, log in self._found.items() if log.heading.title}

    @cached_property
    def parents(self) -> dict[str, str | None]:
        """Of every session. A parent may be one of which we hold nothing."""
        logged = {session: log.heading.parent for session, log in self._found.items()}
        return logged | {session: each.parent or logged.get(session) for session, each in self.overviews.items()}

    @cached_property
    def bills(self) -> list[Bill]:
        return self.bills_of(self._sessions)

    def bills_of(self, sessions: list[str]) -> list[Bill]:
        kept = Kept(self._sources.history, "bill", Bill)
        known = kept.some(sessions)
        stamps = {session: self._stamp(session) for session in sessions}
        stale = [session for session, stamp in stamps.items() if session not in known or known[session][0] != stamp]
        made = {session: (stamps[session], self._bill(session)) for session in stale}
        kept.put(made)
        known |= made
        return [known[session][1] for session in sessions]

    def log_of(self, session: str) -> Log | None:
        """If its file is still there."""
        log = self._found.get(session)
        if log and Path(log.path).exists():
            return log
        return None

    def lineage(self, session: str) -> list[str]:
        """The session, its parent, and so on to its root."""
        line = [session]
        while (parent := self.parents.get(line[-1])) and parent not in line:
            line.append(parent)
        return line

    def spend(self, period: Period) -> Spend:
        bills = [
            replace(bill, parcels=[each for each in bill.parcels if period.holds(each.time)])
            for bill in self._during(period)
        ]
        return Spend(bills, {bill.session: self.lineage(bill.session)[-1] for bill in bills}, self.pricing)

    def gates_saved(self, period: Period) -> float:
        """Of the sessions that ended in the period."""
        ended = {each.session for each in self.overviews.values() if period.holds(each.last.timestamp())}
        return sum(self.saved_in(bill) for bill in self.bills if bill.session in ended)

    def saved_in(self, bill: Bill) -> float:
        if bill.session not in self.overviews:
            return 0
        return self.pricing.converted(self.overviews[bill.session].totals.saved_cost, bill.parcels)

    def levers(self, period: Period, most_replays: int | None = None) -> list[Lever]:
        """`most_replays` bounds the logs that are replayed afresh. The largest go first."""
        bills = self._during(period)
        return self._levers(bills, self._trimming(bills, most_replays), period)

    def levers_by_session(self) -> dict[str, list[Lever]]:
        shares = self._trimming(self.bills, None)
        return {bill.session: self._levers([bill], shares, Period.whole()) for bill in self.bills}

    def _levers(self, bills: list[Bill], shares: dict[str, Trimming], period: Period) -> list[Lever]:
        return levers(bills, shares, self.pricing, trimming.use_lean(self._sources.rules_source), period)

    def _during(self, period: Period) -> list[Bill]:
        return [bill for bill in self.bills if any(period.holds(parcel.time) for parcel in bill.parcels)]

    def _trimming(self, bills: list[Bill], most_replays: int | None) -> dict[str, Trimming]:
        sessions = {bill.session for bill in bills}
        metered = [each for each in self._metered(sessions & self.overviews.keys()) if each.session in sessions]
        shares = {each.session: trimming.from_totals(each) for each in metered}
        ungated = sessions - {each.session for each in metered if self._was_mostly_gated(each)}
        simulations = Simulations(self._sources.history, self._logs, self._sources.rules, self._sources.tell)
        wanted = [self._found[each] for each in ungated & self._found.keys()]
        shares |= simulations.of(wanted, list(self._found.values()), most_replays)
        self.not_replayed = simulations.left_out
        return shares

    def _was_mostly_gated(self, metered: Evidence) -> bool:
        log = self._found.get(metered.session)
        return metered.was_gated and not (log and log.heading.calls > 2 * metered.summary.overview.totals.steps)

    def _metered(self, sessions: set[str]) -> Iterable[Evidence]:
        if len(sessions) > 1:
            return from_ledger(self._sources.ledger)
        return (each for session in sessions for each in from_ledger(self._sources.ledger, session))

    def _stamp(self, session: str) -> str:
        log = self._found.get(session)
        overview = self.overviews.get(session)
        return f"{log and (log.path, log.stamp)} {overview and (overview.last, sum(overview.totals.statuses.values()))}"

    def _bill(self, session: str) -> Bill:
        log = self._found.get(session)
        overview = self.overviews.get(session)
        calls = []
        workspace = ""
        if overview:
            calls = metered_calls(self._sources.ledger, session)
            workspace = overview.workspace
        if log:
            calls += not_among(self._logs.spending(log).calls, calls, self._unnamed)
            workspace = workspace or log.heading.workspace
        return bill_of(session, workspace, calls)

    @cached_property
    def _unnamed(self) -> list[PaidCall]:
        return unnamed_calls(self._sources.ledger, self.overviews.values())
