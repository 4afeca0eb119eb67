"""The ledger holds counts, hashes and a few kinds of name. Nothing else from a request may enter it."""

import csv
import io
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness import cli, logged, records
from tests.standin import Say
from tests.talk import TOOLS, Talk, output, read_result, source

MARK = "hunter2"
COMMANDS = [
    f'head -c 300 <(curl -s x.test -H "Authorization: Bearer {MARK}")',
    f'python3 -c "\nhead = {{{MARK}}}\n"',
    f'git commit -m "Fix\n\nMore {MARK}"',
    f"cat {MARK}.txt",
    f"Get-Content D:/{MARK}/a.txt",
]
NOTICES = [
    "{}",
    "background job 1 ({}) finished",
    'background job 2 (echo Current working directory: "{}". ) finished',
    'Your parent agent id is "{} x". Before you finish',
    "Background subagent {} is done",
    "<goal_round>{}",
    "<system-reminder>\nInstructions from: {0}\n\n{0}",
    "<system-reminder>\n<available_skills>\n- `review`: {}\n</available_skills>",
]
words = st.sampled_from(["cat", "head", "sed -n", "type", "|", "&&", ";", "\n", "'", '"', "<(", ")", "-c", MARK, MARK])
commands = st.sampled_from(COMMANDS) | st.lists(words, max_size=8).map(" ".join)
results = st.sampled_from([MARK, output(700, MARK), read_result(MARK, source(90, MARK))])
calls = st.one_of(
    st.tuples(
        st.sampled_from(["bash", "pwsh"]), commands.map(lambda each: {"command": each, "workdir": MARK}), results
    ),
    st.tuples(
        st.sampled_from(["grep", "web_fetch", "subagent", "mcp__docs__search", "load_tools", "read_many"]),
        st.just(dict.fromkeys(["pattern", "url", "prompt", "names", "name", "files", MARK], MARK)),
        results,
    ),
    st.just(("read", {"file_path": "/a.py", MARK: MARK}, read_result("/a.py", source(90, MARK)))),
    st.just(("edit", {"file_path": "/a.py", "new_string": f"[dsh-budget: {MARK}"}, MARK)),
    st.just(("skill", {"name": {"script": MARK}, "arguments": MARK}, MARK)),
)
steps = st.tuples(st.lists(calls, min_size=1, max_size=3), st.sampled_from(NOTICES))


def marked_talk(dialect, named, notice):
    talk = Talk(dialect, None if named else "", ask=notice.format(MARK))
    talk.system += MARK
    talk.tools = [
        json.loads(json.dumps(talk.tool(name)).replace("target", MARK).replace("job", MARK)) for name in TOOLS
    ]
    talk.extra = {"metadata": {"user_id": MARK}, "dsh_session_log": {"events": [{"type": MARK, "data": MARK}]}}
    talk.headers = {"user-agent": MARK, "x-api-key": MARK}
    return talk


def test_a_marker_in_every_other_field_never_reaches_the_ledger(serve, standin, home):
    proxy = serve({"extends": "max", "readMany": {"enabled": True}, "budget": {"perSession": 25_000, "mode": "deny"}})
    sent = []

    @settings(max_examples=40)
    @given(st.sampled_from(["messages", "chat"]), st.booleans(), st.sampled_from(NOTICES), st.lists(steps, max_size=4))
    def converse(dialect, named, opening, script):
        talk = marked_talk(dialect, named, opening)
        for made, notice in script:
            standin.script.append(Say(MARK, [(name, given) for name, given, _ in made]))
            sent.append(proxy.send(talk, raw=talk.raw().replace(b'"call:', b'"' + MARK.encode())))
            talk.calls([(*each, False) for each in made], MARK, MARK).user(notice.format(MARK))

    converse()
    for path in ("/v1/messages", "/responses", "/v1/tools/search", f"/{MARK}"):
        for body in ({"model": "deepseek-flash", "query": MARK, "messages": MARK}, MARK.encode()):
            sent.append(proxy.post(f"{path}?key={MARK}", body))
    rows = logged(len(sent))
    assert {"tail", "toolset"} <= {gate for row in rows for gate in row["saved"]}
    shown = [cli(*report, "--json").stdout for report in (["log", "--all"], ["audit", "--all"], ["tools"], ["skills"])]
    shown += [proxy.api(name).content.decode() for name in ("sessions", "session", "alerts")]
    assert MARK not in "".join(shown) + proxy.output
    for file in home.iterdir():
        if not file.name.startswith(("decisions.db", "offload")):
            assert MARK.encode() not in file.read_bytes(), file.name


def test_a_file_read_twice_through_the_shell_is_still_counted(serve):
    proxy, talk = serve(), Talk()
    for command in ("cat notes.txt", "head -n 5 notes.txt", "cat other.txt", "make"):
        proxy.send(talk.bash("text", command))
    logged(4)
    assert sorted(records("audit")[0]["shell_reads"]["files"].values()) == [1, 2]


def test_control_characters_from_traffic_come_out_escaped(serve, standin):
    proxy, odd = serve(), "a\x9b31m\x85\x7f\u2028b"
    standin.script.append(Say("", [(odd, {})]))
    proxy.send(Talk(cwd=odd))
    (row,) = logged(1)
    table = cli("log", "--csv").stdout
    assert row["calls"] == json.loads(next(csv.DictReader(io.StringIO(table)))["calls"]) == [odd]
    for text in (cli("log", "--json").stdout, table, cli("audit").stdout, proxy.api("session").content.decode()):
        assert not set("\x9b\x85\x7f") & set(text)
