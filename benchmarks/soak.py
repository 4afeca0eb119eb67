"""20,000 steps over 200 sessions on one connection: one row an attempt, totals as billed, and flat memory.

python -m benchmarks.soak [SESSIONS] [STEPS]
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.targets import Target
from dsh_budget.store.sqlite.store import SqliteStore
from tests.standin import Say, StandIn
from tests.talk import Talk, output, source

_AT_ONCE = 20


def soak(folder, sessions, steps):
    """Returns the attempts made, the usage that the stand-in billed, the ledger, and resident megabytes over time."""
    standin, dice, billed, memory = StandIn(), random.Random(1), [0, 0, 0], []
    command = [sys.executable, "-m", "dsh_budget", "serve", "--port", "{port}", "--upstream", standin.url]
    proxy = Target("soak", [*command, "--rules", "lean"], folder)

    def reply(seen):
        """Made-up usage: counting 20,000 prompts with the oracle would take an hour."""
        usage = [dice.randrange(2000), len(seen.raw) // 4, dice.randrange(500)]
        billed[:] = map(sum, zip(billed, usage, strict=True))
        figures = dict(zip(("input_tokens", "cache_read_input_tokens", "output_tokens"), usage, strict=True))
        return Say(), [json.dumps({"content": [], "usage": figures}).encode()]

    standin.answer = reply
    proxy.start()
    try:
        for first in range(0, sessions, _AT_ONCE):
            talks = [Talk(session=f"soak-{number}") for number in range(first, min(sessions, first + _AT_ONCE))]
            for step in range(steps):
                for talk in talks:
                    proxy.step(talk.path, talk.raw(), talk.session)
                    if step % 4:
                        talk.bash(output(dice.choice([5, 60, 60, 500]), f"{talk.session}-{step}"))
                    else:
                        talk.read(f"/{dice.randrange(9)}.py", source(dice.randrange(50, 400)))
            memory.append(proxy.megabytes())
    finally:
        proxy.stop()
        standin.close()
    return sessions * steps, billed, SqliteStore(folder / "soak/state").ledger, memory


def recorded(ledger):
    """Rows, and usage summed over them."""
    usages = [row.usage for row in ledger.rows()]
    return len(usages), [sum(getattr(usage, field) for usage in usages) for field in ("input", "cache_read", "output")]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        attempts, billed, ledger, memory = soak(Path(name), *(map(int, sys.argv[1:]) if sys.argv[1:] else (200, 100)))
        found = recorded(ledger)
    print(f"attempts {attempts}, billed {billed}\nrows {found[0]}, recorded {found[1]}")
    print("resident MB after every 20 sessions:", *(f"{each:.0f}" for each in memory))
    sys.exit(found != (attempts, billed) or max(memory) >= 400)
