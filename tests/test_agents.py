"""A client that we do not know is metered and limited, and no gate guesses at its tools."""

import pytest

from tests.harness import assert_only_grows, deny
from tests.talk import Talk, output, source

LICENCE = "\n".join(f"# Line {n} of the licence that every file of this project starts with." for n in range(12))


def stranger(dialect="messages"):
    talk = Talk(dialect, session="", tools=["Read", "read", "bash", "mcp__docs__search"])
    talk.messages = []
    return talk.user("Fix the build.")


@pytest.mark.parametrize("dialect", ["messages", "chat"])
def test_a_strangers_results_stay_whole_even_under_dshs_tool_names(bench, dialect):
    bench, talk = bench("max"), stranger(dialect)
    results = [f"{LICENCE}\n" + "\n".join(source(40, name)) for name in "ab"]
    requests = [bench.send(talk)]
    requests += [bench.send(talk.call("Read", {"file_path": f"{len(each)}.py"}, each)) for each in results]
    requests += [bench.send(talk.bash(output(900), "make")) for _ in range(2)]
    assert_only_grows(requests)
    assert requests[-1].results == [*results, output(900), output(900)]
    assert "mcp__docs__search" not in requests[-1].tools
    assert {(row.agent, row.session) for row in bench.ledger.rows()} == {("generic", bench.row.session)}


def test_a_stranger_is_stopped_at_a_limit(bench):
    bench, talk = bench(deny(perSession=3000)), stranger()
    assert bench.send(talk, usage=(2500, 0, 0))
    assert not bench.send(talk.bash("ok"))


def test_a_stranger_that_quotes_dsh_later_keeps_its_agent(bench):
    bench, talk = bench(), stranger()
    bench.send(talk)
    bench.send(talk.bash("Current runtime context. A quote."))
    assert bench.send(talk.bash(output(900))).results[-1] == output(900)
    assert bench.row.agent == "generic"
