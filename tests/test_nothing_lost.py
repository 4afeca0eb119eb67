"""The forwarded request and the files that it names determine every result as it came."""

import re
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness import Bench, pointer_file
from tests.talk import Talk

RULE = "=" * 70
SECTIONS = [
    [RULE, *(f"test_case_number_{n} {verdict} after a while" for n in range(9)), RULE]
    for verdict in ("PASSED", "FAILED")
]
SECTIONS += [[""] * 300, ["the same line, again and again and again"] * 12, ["\x1b[1m21.5\r22.5\rOK\0"], ["done"]]
SECTIONS.append([f"line {n} of a long listing" for n in range(400)])
outputs = st.lists(st.sampled_from(SECTIONS), min_size=1, max_size=5).map(lambda each: sum(each, []))  # noqa: RUF017
RANGE = re.compile(
    r"\[dsh-budget: (\d+) lines, as between these two in the "
    r"(?:previous )?bash result for `(\w+)`(?:, (\d+))?"
)


def restored(text, earlier):
    """Follows each pointer as its words say. `earlier` holds the command and the restored lines of each result."""
    if "ctx-" in text:
        return Path(str(pointer_file(text)).replace(".wrapped", "")).read_bytes().decode().split("\n")
    lines = []
    for line in text.split("\n"):
        if not (pointer := RANGE.match(line)):
            lines.append(line)
            continue
        source = [each for command, each in earlier if command == pointer[2]][-int(pointer[3] or 1)]
        assert source.count(lines[-1]) == 1
        start = source.index(lines[-1]) + 1
        lines += source[start : start + int(pointer[1])]
    return lines


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(["make", "pytest"]), outputs), min_size=2, max_size=5))
def test_every_result_can_be_put_together_again(runs):
    with tempfile.TemporaryDirectory() as folder:
        bench, talk, earlier = Bench(Path(folder, "home")), Talk(tools=["bash", "read"]), []
        bench.send(talk)
        for command, lines in runs:
            sent = bench.send(talk.bash("\n".join(lines), command)).results[-1]
            earlier.append((command, restored(sent, earlier)))
        bench.store.close()
    assert earlier == runs


def test_sections_between_identical_rules_are_told_apart(bench):
    prompts, bench = [], bench()
    for section in SECTIONS[:2]:
        talk = Talk()
        bench.send(talk)
        bench.send(talk.bash("\n".join(SECTIONS[0] + SECTIONS[1]), "make"))
        prompts.append(bench.send(talk.bash("\n".join(section), "make")).results[-1])
    assert all("as between these two" in each for each in prompts)
    assert prompts[0] != prompts[1]
