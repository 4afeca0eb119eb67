"""Both stores keep the one interface's word."""

from datetime import UTC, datetime

import pytest

from dsh_budget.gates.decision import Decision
from dsh_budget.store.memory import MemoryStore
from dsh_budget.store.posting import Posting
from dsh_budget.store.row import Row
from dsh_budget.store.sqlite.store import SqliteStore
from dsh_budget.store.state import Position, State


@pytest.fixture(params=["memory", "sqlite"])
def store(request, home):
    made = MemoryStore("offload") if request.param == "memory" else SqliteStore(home, for_proxy=True)
    yield made
    made.close()


def posting(attempt, amount):
    return Posting(attempt, Row(time=datetime.now(UTC), session="s", root_session="s"), {"day": amount})


def test_a_reservation_counts_until_it_is_settled_for_what_it_came_to(store):
    budgets, caps = store.budgets, {"day": 10}
    assert budgets.reserve(posting("a", 6), caps).granted
    assert not budgets.reserve(posting("b", 6), caps).granted
    assert budgets.reserve(posting("a", 9), caps).granted
    budgets.settle(posting("a", 4))
    assert budgets.reserve(posting("b", 6), caps).granted
    tallies = budgets.tallies(caps)
    assert (tallies.spent, tallies.reserved) == ({"day": 4}, {"day": 6})
    assert [row.id for row in store.ledger.rows("s")] == [1]
    assert store.ledger.find_session(None) == "s"


def test_decisions_are_only_ever_added(store):
    state = State(id="s", agent="dsh", rules="lean", currency="USD", root="s", lead="s", position=Position(tip=b"t"))
    first, second = Decision("tail", text="short"), Decision("age", text="shorter")
    revisions = [store.sessions.save(state, {"key": each}) for each in (first, second)]
    assert store.sessions.decisions("s") == [("key", first), ("key", second)]
    assert revisions[0] != revisions[1] == store.sessions.revision("s")
    assert store.sessions.session("s").state == state
    assert store.sessions.ending_on([b"t", b"other"]) == "s"
