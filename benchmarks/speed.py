"""dsh-budget beside a direct connection, a mitmproxy that only streams, Headroom and LiteLLM, interleaved in one run.

python -m benchmarks.speed DATA [--headroom VENV] [--litellm VENV] [--only sessions,sizes,...]
"""

import argparse
import os
import random
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice, pairwise, repeat
from pathlib import Path
from statistics import median, quantiles

from benchmarks.targets import Upstream, proxies
from benchmarks.workloads import PATHS, made_up, recorded

PATH = PATHS["messages"]
PARTS = "sessions,sizes,stream,load,large,long,cap,stall,restart"


class Run:
    def __init__(self, upstream, targets, data):
        self.upstream, self.targets, self.logs = upstream, targets, sorted((data / "sessions").glob("*.jsonl"))
        self._dice = random.Random(1)

    def report(self, label, cell):
        print(f"| {label} | " + " | ".join(cell(target) for target in self.targets) + " |", flush=True)

    def interleave(self, turns, session, path=PATH):
        """Milliseconds added before the first byte, against the direct call of the same step."""
        added = defaultdict(list)
        for turn in turns:
            self.upstream.will_say(turn.text, turn.calls)
            times = {}
            for target in self._dice.sample([self.upstream, *self.targets], len(self.targets) + 1):
                times[target] = target.step(path, turn.body, session)[0]
                time.sleep(0.005)  # lets each finish its bookkeeping, as a tool's run would
            for target in self.targets:
                added[target].append(1000 * (times[target] - times[self.upstream]))
        return added

    def report_delay(self, label, added):
        self.report(
            f"{label}: ms added, median / p95",
            lambda each: f"{median(added[each]):.1f} / {quantiles(added[each], n=20, method='inclusive')[-1]:.1f}",
        )

    def sessions(self):
        for dialect, path in PATHS.items():
            added = defaultdict(list)
            for log in self.logs:
                for target, times in self.interleave(recorded(log, dialect), f"{dialect}-{log.stem}", path).items():
                    added[target] += times
            self.report_delay(f"Recorded sessions, {dialect}", added)
        self.report_memory()

    def report_memory(self):
        self.report("Resident MB after those", lambda each: f"{each.megabytes():.0f}")

    def sizes(self):
        for label, size, chinese in (
            ("5 KB", 5000, False),
            ("400 KB", 400_000, False),
            ("400 KB, Chinese", 400_000, True),
            ("4 MB", 4_000_000, False),
        ):
            added = self.interleave(made_up(size, chinese), f"size-{size}-{chinese}")
            self.report_delay(label, {target: times[2:] for target, times in added.items()})

    def stream(self):
        body, times = next(made_up(5000)).body, defaultdict(list)
        self.upstream.will_say("word ", repeat=10_000)
        for _ in range(9):
            for target in self.targets:
                times[target].append(1000 * target.step(PATH, body, "stream")[1])
        self.report("10,000-event stream: ms in all", lambda each: f"{median(times[each]):.0f}")

    def load(self):
        """Each session has text of its own, and is under way before the clock starts."""
        sessions = [[turn.body for turn in made_up(480_000 + number, steps=11)] for number in range(32)]
        self.upstream.will_say("Done.")

        def rate(target):
            def work(number, steps):
                with closing(target.connect()) as connection:
                    for body in sessions[number][steps]:
                        target.step(PATH, body, f"load-{number}", connection)

            with ThreadPoolExecutor(32) as pool:
                list(pool.map(work, range(32), repeat(slice(2))))
                began = time.perf_counter()
                list(pool.map(work, range(32), repeat(slice(2, None))))
            return f"{32 * 10 / (time.perf_counter() - began):.0f}"

        self.report("32 sessions of 500 KB at once: steps a second", rate)
        self.report_memory()

    def large(self):
        for count in (4, 6):
            sessions = [made_up(2_400_000 + 10 * count + number, steps=6) for number in range(count)]
            added = defaultdict(list)
            for step, turns in enumerate(zip(*sessions, strict=True)):
                for number, turn in enumerate(turns):
                    for target, times in self.interleave([turn], f"large-{count}-{number}").items():
                        added[target] += times * (step > 1)
            self.report_delay(f"{count} sessions of 2.4 MB in turn", added)
        self.report_memory()

    def long(self):
        turns = made_up(0, steps=2000, lines=8)
        self.report_delay("Steps 1 to 50 of a session", self.interleave(islice(turns, 50), "long"))
        self.interleave(islice(turns, 0, 1900, 50), "long")
        self.report_delay("Steps 1,950 to 2,000 (1.7 MB)", self.interleave(turns, "long"))

    def cap(self):
        def long_results(label):
            self.report_delay(label, self.interleave(made_up(len(label), steps=30, lines=300), label))

        long_results("A long result")
        ours = [target for target in self.targets if target.offload_folder]
        for target in ours:
            target.stop()
            target.offload_folder.mkdir(exist_ok=True)
            for number in range(20_000):
                with (file := target.offload_folder / f"ctx-{number:016x}.txt").open("wb") as sparse:
                    sparse.truncate(25_600)
                os.utime(file, (time.time() - 7200,) * 2)
            target.start()
        time.sleep(2)
        long_results("A long result, offload folder at its cap")

    def stall(self):
        small, huge = (turn.body for turn in made_up(4_100_000, steps=1))

        def longest_gap(target):
            self.upstream.will_say("word ", repeat=600, pace=0.005)
            response, _ = target.post(PATH, small, "watched")
            arrivals = []
            with ThreadPoolExecutor(1) as pool:
                pool.submit(target.step, PATH, huge, "huge", target.connect())
                while response.read1():
                    arrivals.append(time.perf_counter())
            return f"{1000 * max(later - earlier for earlier, later in pairwise(arrivals)):.0f}"

        self.report("Longest gap in a 5 ms stream beside a new 4 MB request: ms", longest_gap)

    def restart(self):
        turns = list(made_up(400_000, steps=5))
        self.interleave(turns[:3], "restart")
        added, ready = defaultdict(list), defaultdict(list)
        for turn in turns[3:]:
            for target in self.targets:
                target.stop()
                ready[target].append(target.start())
                time.sleep(1.5)
            for target, times in self.interleave([turn], "restart").items():
                added[target] += times
        self.report("First 400 KB step after a restart: ms added", lambda each: f"{median(added[each]):.1f}")
        self.report("Start-up: s", lambda each: f"{median(ready[each]):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--headroom", type=Path)
    parser.add_argument("--litellm", type=Path)
    parser.add_argument("--only", default=PARTS)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        upstream = Upstream(Path(folder))
        targets = list(proxies(Path(folder), upstream.url, given.headroom, given.litellm))
        for target in [upstream, *targets]:
            running.callback(target.stop)
            target.start()
        time.sleep(2)
        print("| | " + " | ".join(target.name for target in targets) + " |\n|---|" + "--:|" * len(targets))
        run = Run(upstream, targets, given.data)
        for part in given.only.split(","):
            getattr(run, part)()


if __name__ == "__main__":
    main()
