"""Sessions with what each one cost, whether the ledger or a log told of it."""

from collections import defaultdict
from datetime import UTC, datetime

from msgspec import Struct

from dsh_budget.reports.bills import Bill
from dsh_budget.reports.spend import Group, Spend
from dsh_budget.spending.books import Books


class Listed(Struct):
    """A session, and all that it started."""

    session: str
    parent: str | None
    workspace: str
    last: datetime
    rules: str  # empty if none of it came through a proxy
    subagents: int
    spent: Group
    saved_cost: float
    unverified: bool
    title: str = ""


class Tree(Struct):
    whole: Listed
    members: list[Listed]  # each by itself, after its parent. The first is the session, if we hold any of it.


def roots(books: Books) -> list[Listed]:
    families: defaultdict[str, list[Bill]] = defaultdict(list)
    for bill in _with_calls(books.bills, books):
        families[books.lineage(bill.session)[-1]].append(bill)
    return [_listed(root, bills, books) for root, bills in families.items()]


def tree(books: Books, session: str) -> Tree | None:
    lines = {each: books.lineage(each) for each in books.parents}
    bills = _with_calls(books.bills_of([each for each, line in lines.items() if session in line]), books)
    if not bills:
        return None
    last = {bill.session: bill.last for bill in bills}
    bills.sort(key=lambda bill: [(last.get(each, 0), each) for each in reversed(lines[bill.session])])
    return Tree(_listed(session, bills, books), [_listed(bill.session, [bill], books) for bill in bills])


def _with_calls(bills: list[Bill], books: Books) -> list[Bill]:
    """DSH also logs sessions that have made none."""
    return [bill for bill in bills if bill.parcels or bill.session in books.overviews]


def _listed(session: str, bills: list[Bill], books: Books) -> Listed:
    bills = sorted(bills, key=lambda bill: bill.session != session)
    metered = [books.overviews[bill.session] for bill in bills if bill.session in books.overviews]
    last = max([bill.last for bill in bills] + [each.last.timestamp() for each in metered])
    return Listed(
        session=session,
        parent=books.parents.get(session),
        workspace=bills[0].workspace,
        last=datetime.fromtimestamp(last, UTC),
        rules=next((each.rules for each in metered), ""),
        subagents=sum(bill.session != session for bill in bills),
        spent=Spend(bills, {}, books.pricing).total(),
        saved_cost=sum(map(books.saved_in, bills)),
        unverified=any(each.totals.unverified for each in metered),
    )
