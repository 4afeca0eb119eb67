"""How often replay would call a cut "needed later" if the removed text were some other session's, never seen.

python -m benchmarks.false_alarms DATA
"""

import random
import sys
from collections import Counter
from itertools import permutations
from pathlib import Path

from benchmarks.savings import real_logs
from dsh_budget.agents import DSH
from dsh_budget.agents.dsh.logs.recording import Recording
from dsh_budget.replay.needs import is_telling, marks_in, marks_written
from dsh_budget.wire.request import read_request

LONG = 2000  # characters


def read(log):
    """The marks of each long result, and at each step those that the model wrote though no prompt had held them."""
    seen, invented, results, request, blocks = set(), [], [], None, set()
    for step in Recording(log):
        request = read_request(step.dialect, step.content, DSH.label, request)
        prompt = request.prompt
        for text in {prompt.system, *(tool.line for tool in prompt.tools)} - blocks:
            blocks.add(text)
            seen |= marks_in(text)
        for block in set(prompt.blocks) - blocks:
            blocks.add(block)
            seen |= marks_in(block.text)
            if block.kind == "result" and len(block.text) >= LONG:
                results.append(marks_in(block.text))
        invented.append(marks_written(step.reply) - seen)
    return results, invented


def main(data):
    sessions = {log: read(log) for log in [*real_logs(data), *data.glob("sessions/converted-*")]}
    trials, alarms, dice = Counter(), Counter(), random.Random(1)
    for log, other in permutations(sessions, 2):
        if log.name.startswith("converted"):
            continue
        same = log.parent == other.parent and not other.name.startswith("converted")
        kind = "another run of the same task" if same else "another project"
        for marks in sessions[other][0]:
            trials[kind] += 1
            invented = sessions[log][1]
            later = invented[dice.randrange(len(invented) // 2) :]
            alarms[kind] += any(is_telling(marks & each, steps) for steps, each in enumerate(later))
    for kind, count in trials.items():
        print(f"Text from {kind}: {alarms[kind]} of {count} ({alarms[kind] / count:.1%})")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
