"""Our own stream, request and log parsers: whole, byte by byte, and on damaged input."""

import json
import zlib
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mitmproxy import http

from dsh_budget.agents import DSH
from dsh_budget.config.loading import load_pack
from dsh_budget.config.schema import ReadMany
from dsh_budget.counting.meter import count_prompt
from dsh_budget.counting.template import TEMPLATES
from dsh_budget.errors import UserError
from dsh_budget.gates import read_many
from dsh_budget.proxy.relay import ExpandingRelay
from dsh_budget.replay.comparison import replay_log
from dsh_budget.replay.pooling import survey
from dsh_budget.replay.survey import evidence_from
from dsh_budget.wire import jsonio
from dsh_budget.wire.request import read_request
from tests import oracle
from tests.harness import DIALECTS
from tests.logbook import Logbook
from tests.standin import Say, Seen, _generate
from tests.talk import Talk

FILES = [{"file_path": "甲.py"}, {"file_path": "b.py", "offset": 3, "limit": 4}]
CALLS = [
    ("grep", {"pattern": "read_many"}),
    ("read_many", {"files": FILES}),
    ("read_many", {"files": []}),
    ("bash", {"command": "ls"}),
]
EXPANDED = [CALLS[0], *(("read", each) for each in FILES), *CALLS[2:]]
junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "index"]), inner, max_size=2)
    ),
    max_leaves=3,
)


def events(dialect, stream=True, calls=CALLS):
    talk = Talk(dialect)
    talk.extra = {"stream": stream}
    return _generate(
        Seen("", {}, b"", dialect, talk.body(), tokens=1000, cached=768),
        oracle.convert(dialect, talk.raw()),
        Say("好", calls),
        "r",
    )


def relay(dialect, stream=True, **headers):
    response = http.Response.make(
        200, b"", {"content-type": "text/event-stream" if stream else "application/json"} | headers
    )
    return ExpandingRelay(response, DIALECTS[dialect], lambda: None, read_many.expansion(DSH, ReadMany()))


def through(relay, chunks):
    return b"".join(piece for chunk in [*filter(None, chunks), b""] for piece in relay(chunk))


def damaged(value, data):
    """`value` with one node, chosen by Hypothesis, replaced or dropped."""
    if not value or not isinstance(value, dict | list) or data.draw(st.integers(0, 5)) == 0:
        return data.draw(junk)
    copy, key = value.copy(), data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[key] = damaged(value[key], data)
    if data.draw(st.integers(0, 9)) == 0:
        del copy[key]
    return copy


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("stream", [True, False])
def test_read_many_expands_the_same_however_the_bytes_are_cut(dialect, stream):
    whole = b"".join(events(dialect, stream))
    expanded = through(relay(dialect, stream), [whole])
    assert through(relay(dialect, stream), [bytes([byte]) for byte in whole]) == expanded
    assert through(relay(dialect, stream, **{"content-encoding": "gzip"}), [zlib.compress(whole, wbits=31)]) == expanded
    reply = DIALECTS[dialect].read_reply(expanded)
    assert [(call.name, json.loads(call.arguments)) for call in reply.calls.values()] == EXPANDED
    assert reply.complete
    assert (reply.usage.input, reply.usage.cache_read) == (232, 768)
    assert list(reply.calls) == sorted(reply.calls)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_only_the_events_of_a_read_many_call_are_held_back(dialect):
    passing = relay(dialect)
    assert all(passing(event) == [event] for event in events(dialect, calls=CALLS[:1]))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_stream_cut_at_any_byte_is_incomplete_and_one_with_crlf_is_whole(dialect):
    whole = b"".join(events(dialect, calls=[]))
    ending = whole.rindex(b'"message_stop"' if dialect == "messages" else b'"usage"')
    assert not any(DIALECTS[dialect].read_reply(whole[:end]).complete for end in range(ending))
    assert DIALECTS[dialect].read_reply(b": hi\r\n\r\n" + whole.replace(b"\n", b"\r\n")).usage.cache_read == 768


@settings(max_examples=200)
@given(st.sampled_from(list(DIALECTS)), st.data())
def test_a_damaged_stream_still_passes_to_its_end(dialect, data):
    chunks = events(dialect)
    at = data.draw(st.integers(0, len(chunks) - 2))
    chunks[at] = (
        data.draw(st.binary(max_size=20)) + b"\n\n"
        if data.draw(st.booleans())
        else b"data: %b\n\n" % json.dumps(damaged(json.loads(chunks[at].partition(b"data: ")[2]), data)).encode()
    )
    passed = through(relay(dialect), chunks)
    assert passed.endswith(chunks[-1])
    assert DIALECTS[dialect].read_reply(passed).complete


@settings(max_examples=300)
@given(st.sampled_from(list(DIALECTS)), st.data())
def test_a_damaged_request_is_either_counted_or_called_unparsable(dialect, data):
    raw = json.dumps(damaged(Talk(dialect, tools=["read"]).bash("ok").body(), data)).encode()
    try:
        request = read_request(DIALECTS[dialect], raw, DSH.label)
    except jsonio.Unparsable:
        return
    assert count_prompt(request.prompt, TEMPLATES["v4.1"], len).total > 0
    assert json.loads(request.carrying(request.prompt)) == json.loads(raw)


@settings(max_examples=200)
@given(version=st.sampled_from([0, 3, 4]), data=st.data())
def test_a_damaged_log_is_either_read_or_named(tmp_path, version, data):
    book = Logbook(version).say("Go.").step("bash", {"command": "ls"}, "a").compact().step()
    at = data.draw(st.integers(0, len(book.lines) - 1))
    book.lines[at] = damaged(book.lines[at], data)
    path = book.save(tmp_path / "session.jsonl")
    try:
        ((record,),) = survey([path], partial(replay_log, [load_pack("max")], ()), print)
        assert evidence_from(load_pack("observe").rules, True, path).summary.overview.totals.steps == record.steps
    except UserError as error:
        assert str(error).startswith(f"{path}: ")
