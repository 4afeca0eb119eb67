import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_budget.agents import DSH
from dsh_budget.counting.meter import count_prompt
from dsh_budget.counting.template import TEMPLATES
from dsh_budget.engine.counters import token_counter
from dsh_budget.wire.request import read_request
from tests import oracle
from tests.harness import DIALECTS
from tests.talk import Talk, output

FRAGMENTS = [
    "\n",
    "\n\n",
    " ",
    "   ",
    "\t",
    "\r\n",
    "1",
    "2048",
    "中文",
    "カナ",
    "é",
    "😀",
    "word",
    ".",
    "}",
    "<",
    "\x1b[0m",
    "\u200b",
    "_x",
    "\u3000",
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=6), max_size=12).map("".join)
values = st.recursive(
    texts | st.integers(-999, 10**9) | st.booleans() | st.none() | st.sampled_from([0.5, 2.0]),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)
calls = st.lists(
    st.tuples(
        st.just("bash"),
        st.dictionaries(st.sampled_from(["a", "路径", "c_d"]), values, max_size=3),
        texts,
        st.booleans(),
    ),
    max_size=3,
)
SETTINGS = [
    {},
    {"thinking": {"type": "disabled"}},
    {"reasoning_effort": "low", "output_config": {"effort": "low"}},
    {"reasoning_effort": "max", "output_config": {"effort": "max"}},
]


class Counter:
    """Counts each request from what it kept of the one before, as a worker does."""

    def __init__(self, dialect, template="v4.1", count=None):
        self.dialect, self.template, self.count = DIALECTS[dialect], TEMPLATES[template], count or token_counter()
        self.request = self.counted = None

    def measure(self, raw):
        self.request = read_request(self.dialect, raw, DSH.label, self.request)
        self.counted = count_prompt(self.request.prompt, self.template, self.count, self.counted)
        return self.counted


def measure(dialect, body, template="v4.1"):
    return Counter(dialect, template).measure(body if isinstance(body, bytes) else json.dumps(body).encode())


@settings(max_examples=400)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=10), max_size=30).map("".join))
def test_text_counts_as_deepseeks_tokenizer_counts_it(text):
    assert token_counter()(text) == len(oracle.tokenizer().encode(text))


@settings(max_examples=200)
@given(
    st.sampled_from(["messages", "chat"]),
    st.sampled_from([("deepseek-flash", "v4.1"), ("deepseek-v4-pro", "v4")]),
    st.sampled_from(SETTINGS),
    st.booleans(),
    texts,
    st.lists(st.tuples(calls, texts, texts, st.lists(texts, max_size=2), st.booleans()), max_size=4),
)
def test_each_step_of_a_conversation_counts_as_the_api_counts_it(dialect, model, extra, has_tools, system, steps):
    talk = Talk(dialect, model=model[0], tools=["bash", "read"] * has_tools)
    talk.system, talk.extra = system, extra
    counter = Counter(dialect, model[1])
    for made, text, thought, said, updates_system in steps:
        talk.calls(made, text or "ok", thought)
        for each in said or [] if made else ["next", *said]:
            counter.measure(talk.raw())
            talk.user(each or "x")
        if updates_system:
            talk.messages.append({"role": "system", "content": "New rules."})
        meter = counter.measure(talk.raw())
        assert meter.total == pytest.approx(len(oracle.token_ids(dialect, talk.raw())), rel=0.001, abs=1)
        assert sum(meter.parts.values()) == meter.total == measure(dialect, talk.raw(), model[1]).total


@pytest.mark.parametrize("model", [("deepseek-flash", "v4.1"), ("deepseek-v4-pro", "v4")])
@pytest.mark.parametrize(
    ("dialect", "extra"),
    [
        ("chat", {"tool_choice": "required"}),
        ("chat", {"tool_choice": "none"}),
        ("chat", {"tool_choice": {"type": "function", "function": {"name": "read"}}}),
        ("chat", {"response_format": {"type": "json_object"}}),
        ("chat", {"response_format": {"type": "json_object"}, "tools": None}),
        ("messages", {"tool_choice": {"type": "tool", "name": "read"}}),
        ("messages", {"system": [{"type": "text", "text": "One."}, {"type": "text", "text": "Two."}]}),
        ("messages", {"dsh_session_log": {"events": [{"type": "x", "data": {"text": "not prompt " * 500}}]}}),
    ],
)
def test_request_options_are_counted(model, dialect, extra):
    talk = Talk(dialect, model=model[0], ask="Answer in json.")
    talk.extra = extra | {"thinking": {"type": "disabled"}}
    assert measure(dialect, talk.raw(), model[1]).total == len(oracle.token_ids(dialect, talk.raw()))


def test_a_deferred_tool_counts_from_its_addition_on():
    talk = Talk()
    talk.tools.append(talk.tool("late") | {"defer_loading": True})
    before = measure("messages", talk.raw()).total
    assert before == len(oracle.token_ids("messages", talk.raw()))
    talk.messages.append(
        {"role": "system", "content": [{"type": "tool_addition", "tool": {"type": "tool_reference", "name": "late"}}]}
    )
    assert before < measure("messages", talk.raw()).total == len(oracle.token_ids("messages", talk.raw()))


def test_chinese_counts_the_same_raw_and_escaped():
    talk = Talk(ask="请修复构建脚本，然后运行全部测试。" * 50)
    escaped = json.dumps(talk.body(), ensure_ascii=True).encode()
    assert (
        measure("messages", talk.raw()).total
        == measure("messages", escaped).total
        == len(oracle.token_ids("messages", escaped))
    )


def test_very_long_text_is_counted_in_slices():
    text = output(12_000)
    assert token_counter()(text) == len(oracle.tokenizer().encode(text))
    assert token_counter()(" " * 1_200_000 + "x") > 1000


def test_only_what_is_new_is_tokenized():
    talk, counted = Talk().bash(output(500)), []

    def count(text):
        counted.append(text)
        return 1

    counter = Counter("messages", count=count)
    for _ in range(2):
        counted.clear()
        counter.measure(talk.raw())
        talk.bash("short")
    assert 0 < sum(map(len, counted)) < 300


def test_images_are_marked_as_estimated(bench):
    talk, bench = Talk(), bench()
    talk.messages[0]["content"].append(
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    )
    bench.send(talk)
    assert bench.row.counting == "estimated"


def test_counts_agree_with_real_bills(data):
    calls = [json.loads(line) for line in (data / "billed-calls.jsonl").read_text("utf-8").splitlines()]
    for call in calls:
        gap = measure("chat", call["request"], "v4").total - call["usage"]["prompt_tokens"]
        assert min(abs(gap), abs(gap - 79)) <= 4, call["source"]  # 79: the effort preamble, not billed at the time
        usage = DIALECTS["chat"].read_reply(call["response_body"].encode()).usage
        assert (usage.prompt, usage.cache_read, usage.output) == tuple(
            call["usage"][key] for key in ("prompt_tokens", "prompt_cache_hit_tokens", "completion_tokens")
        )
    assert len(calls) == 138
