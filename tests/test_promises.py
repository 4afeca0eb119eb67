"""Promises 1 to 4, over generated conversations."""

import json
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from tests import oracle
from tests.harness import Bench, pointer_file
from tests.standin import Seen
from tests.talk import Talk, output, read_result, source

INSTRUCTIONS = "<system-reminder>\nInstructions from: AGENTS.md\n\n" + "Run the tests before you finish. " * 20
SMALL = {
    "tail": {"thresholdChars": 3000},
    "readMany": {"enabled": True},
}
outputs = st.one_of(
    st.builds(output, st.sampled_from([3, 40, 400]), st.sampled_from("ab")),
    st.just("\x1b[32m编译 ok 😀\x1b[0m\n" * 60 + "[exit code: 2]"),
    st.just(json.dumps({"rows": [{"id": n, "名": "😀" * 9} for n in range(300)]}, ensure_ascii=False)),
)


class Conversation(RuleBasedStateMachine):
    pack = "lean"

    @initialize(
        dialect=st.sampled_from(["messages", "chat"]),
        model=st.sampled_from(["deepseek-flash", "deepseek-v4-pro"]),
        named=st.booleans(),
    )
    def start(self, dialect, model, named):
        self.folder = Path(tempfile.mkdtemp())
        self.bench = Bench(self.folder / "home", {"extends": self.pack} | (SMALL if self.pack != "observe" else {}))
        self.talk = Talk(dialect, None if named else "", model)
        self.talk.extra = {"dsh_plugin_packages": ["kept"]}
        self.files = {name: source(150, name) for name in "xy"}
        self.last = self.pointer = None
        self.asked_for = False  # a cache rebuild
        self.send()

    def teardown(self):
        if hasattr(self, "bench"):
            self.bench.store.close()
            shutil.rmtree(self.folder)

    def send(self, talk=None):
        talk = talk or self.talk
        sent = self.bench.send(talk)  # promise 4: the oracle accepts it
        row = self.bench.row
        assert row.note.code != "fault"
        assert not self.bench.alerts("fault")
        assert sum(row.parts.values()) == row.sent_tokens
        assert sum(row.saved.values()) == row.received_tokens - row.sent_tokens
        if sent is None:
            return None
        came = Seen("", {}, talk.raw(), talk.dialect, talk.body(), oracle.rendered(talk.dialect, talk.raw()))
        assert row.sent_tokens == pytest.approx(sent.tokens, rel=0.001)
        if self.pack == "observe":
            assert sent.raw == came.raw
        self.check_valid(came, sent)
        self.check_pointers(came, sent)
        if (
            self.last
            and came.prompt.startswith(self.last[0].prompt)
            and not sent.prompt.startswith(self.last[1].prompt)
        ):
            assert self.asked_for
            assert row.cache_miss.cost is not None
        if talk is self.talk:
            self.last, self.asked_for = (came, sent), False
        return sent

    def check_valid(self, came, sent):
        def frame(body):
            """Everything but the text that gates may replace."""
            items = [
                item
                for message in body["messages"]
                for item in (
                    [message]
                    if message["role"] == "assistant" or isinstance(message["content"], str)
                    else message["content"]
                )
                if item.get("type") != "tool_addition"
            ]
            ours = {at for at, each in enumerate(items) if "load_tools" in json.dumps(items[at - 1])}
            return [
                each
                if each.get("role") in ("assistant", "system")
                else {
                    key: value
                    for key, value in each.items()
                    if key not in ("content", "text", *["is_error"] * (at in ours))
                }
                for at, each in enumerate(items)
            ], {key: value for key, value in body.items() if key not in ("messages", "tools")}

        assert frame(sent.body) == frame(came.body)

    def check_pointers(self, came, sent):
        for at, (whole, text) in enumerate(zip(came.results, sent.results, strict=True)):
            if text == whole or "unknown tool" in whole:
                continue
            assert len(text) < len(whole)
            if "ctx-" in text:
                self.pointer = pointer_file(text)
                assert self.pointer.read_bytes().decode().replace("\n", "") == whole.replace("\n", "")
                assert "read" in sent.tools
            elif "identical to" in text:
                assert whole in sent.results[:at]
            elif "the same as lines" in text or "as between these two" in text:
                assert rebuilt(text, came.results[:at], sent.results[:at]) == whole or not whole.startswith("<path>")
                earlier = {
                    re.sub(r"^\d+: ", "", line) for each in [*sent.results[:at], text] for line in each.split("\n")
                }
                assert {re.sub(r"^\d+: ", "", line) for line in whole.split("\n")} <= earlier

    @rule(result=outputs, again=st.booleans())
    def run_command(self, result, again):
        self.talk.bash(result, "make all" if again else None)
        self.send()

    @rule(
        name=st.sampled_from("xy"),
        window=st.sampled_from([None, (0, 90), (40, 150)]),
        edit=st.none() | st.integers(0, 140),
    )
    def read(self, name, window, edit):
        if edit is not None:
            self.files[name].insert(edit, f"    # edit {len(self.talk.messages)}")
            self.talk.call("edit", {"file_path": f"/w/{name}.py"}, "Updated.")
            self.send()
        start, end = window or (0, None)
        self.talk.read(
            f"/w/{name}.py", self.files[name][start:end], start + 1, **({"offset": start + 1} if window else {})
        )
        sent = self.send()
        if "[dsh-budget:" in sent.results[-1] and edit is None:
            self.talk.read(f"/w/{name}.py", self.files[name][start:end], start + 1)
            assert "[dsh-budget:" not in self.send().results[-1]

    @precondition(lambda self: self.pointer and self.pointer.exists())
    @rule()
    def follow_pointer(self):
        text = self.pointer.read_bytes().decode()
        self.talk.bash(text, f"cat {self.pointer.name}")
        assert self.send().results[-1] == text

    @rule(name=st.sampled_from(["docs", "workflow", "nothing"]))
    def load_tools(self, name):
        self.talk.call("load_tools", {"names": [name]}, 'Error: unknown tool "load_tools"', True)
        self.asked_for |= (self.talk.dialect, self.talk.model) != ("messages", "deepseek-flash")
        self.send()

    @rule()
    def misuse_read_many(self):
        self.talk.call("read_many", {"files": []}, 'Error: unknown tool "read_many"', True)
        sent = self.send()
        assert ("files must be an array" in sent.results[-1]) == ("read_many" in sent.tools)

    @rule()
    def call_hidden_tool(self):
        self.talk.calls(
            [
                ("mcp__docs__search", {}, "found", False),
                ("read", {"file_path": "/w/z"}, read_result("/w/z", ["z"]), False),
            ]
        )
        self.send()

    @rule(command=st.sampled_from(["/budget", "/budget-full"]))
    def type_command(self, command):
        assert self.send(self.talk.answer().user(command)) is None
        self.asked_for |= command == "/budget-full" and (self.talk.dialect, self.talk.model) != (
            "messages",
            "deepseek-flash",
        )
        self.send(self.talk.answer("dsh-budget's answer").user("Go on."))

    @rule(text=st.sampled_from(["More, please.", INSTRUCTIONS]), answered=st.booleans())
    def say(self, text, answered):
        self.send((self.talk.answer() if answered else self.talk).user(text))

    @rule()
    def retry(self):
        assert self.last[1].raw == self.send().raw

    @rule(lose_files=st.booleans())
    def restart(self, lose_files):
        if lose_files:
            shutil.rmtree(self.bench.home / "offload", ignore_errors=True)
        self.bench.restart()
        self.send()

    @precondition(lambda self: self.pack != "observe")
    @rule(
        rules=st.sampled_from(
            ["observe", "max", {"extends": "lean", "tail": {"thresholdChars": 500}, "toolset": {"defaultMode": "full"}}]
        )
    )
    def edit_rules(self, rules):
        if self.talk.session:  # without an id, a compacted history is a new session, and rightly gets the new rules
            self.bench.edit(rules)

    @precondition(lambda self: self.talk.session)
    @rule(named=st.booleans())
    def fork(self, named):
        named |= not any(
            each["role"] == "assistant" for each in self.talk.messages
        )  # an opening alone proves no kinship
        parent, self.talk = self.talk.session, self.talk.fork(self.talk.session + "f").answer().user("Try another way.")
        self.talk.extra["dsh_session_log"] = {"session": {"parentSession": parent}} if named else {}
        self.send()

    @precondition(lambda self: sum(each["role"] == "assistant" for each in self.talk.messages) > 2)
    @rule(keep=st.integers(1, 2))
    def compact(self, keep):
        self.send(self.talk.compaction())
        self.send(self.talk.compact(keep))

    @rule(which=st.integers(0, 5))
    def prune(self, which):
        holders = [
            each
            for message in self.talk.messages
            for each in ([message] if message["role"] == "tool" else message["content"])
            if isinstance(each, dict) and {"tool_call_id", "tool_use_id"} & each.keys()
        ]
        if holders and "unknown tool" not in str(holder := holders[which % len(holders)]):
            text = holder["content"] if isinstance(holder["content"], str) else holder["content"][0]["text"]
            holder["content"] = f"{text[:80]}[... tool result middle pruned ...]{text[-40:]}"
            self.send()


def rebuilt(text, came, sent):
    """Follow each range pointer as its wording tells the model to."""
    path = text.partition("\n")[0]
    reads = [forwarded for whole, forwarded in zip(came, sent, strict=True) if whole.startswith(path)]

    def lines_named(match):
        earlier = dict(re.findall(r"^(\d+):(.*)$", reads[-int(match[5] or 1)], re.M))
        numbers = zip(range(int(match[1]), int(match[2]) + 1), range(int(match[3]), int(match[4]) + 1), strict=True)
        return "\n".join(f"{here}:{earlier[str(there)]}" for here, there in numbers)

    return re.sub(
        r"\[dsh-budget: lines (\d+)-(\d+) are the same as lines (\d+)-(\d+) in [^\d\]]*(\d+)?[^\]]*\]",
        lines_named,
        text,
    )


@pytest.mark.parametrize(("pack", "examples"), [("observe", 10), ("lean", 70)])
def test_promises_hold(pack, examples):
    machine = type(f"Under_{pack}", (Conversation,), {"pack": pack})
    run_state_machine_as_test(machine, settings=settings(max_examples=examples, stateful_step_count=14))
