"""Times the CLI, the page in Chromium and the agent tools on a small and a large ledger, and the reports on logs.

python -m benchmarks.reports DATA
"""

import asyncio
import json
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import zstandard
from mcp import ClientSession, StdioServerParameters, stdio_client
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from benchmarks.targets import Target, free_port
from dsh_budget.demo.filling import fill
from dsh_budget.store.posting import Posting
from dsh_budget.store.sqlite.store import SqliteStore

COMMAND = [sys.executable, "-m", "dsh_budget"]
COMMANDS = (
    "--version",
    "spend",
    "log",
    "sessions",
    "show",
    "ab",
    "audit",
    "sweep",
    "tools",
    "skills",
    "limit",
    "rules",
    "doctor",
)
VIEWS = ("spend", "sessions", "session/{session}", "session/{session}/step/{row}", "tools", "ab", "budget")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
TIME_TO_DRAW = """async (place) => {
    const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const old = document.querySelector("main section");
    const began = performance.now();
    location.hash = place;
    while (old.isConnected || document.querySelector(".loading")) await frame();
    await frame();
    return performance.now() - began;
}"""
PEAK_OF_CHILD = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
TOOLS = ("ctx_budget", "ctx_budget_sweep", "ctx_budget_skills", "ctx_budget_tools")


def enlarge(home):
    """To 100,000 rows: 1,900 sessions of 50 steps, then one of 5,000."""
    store = SqliteStore(home, for_proxy=True)
    rows = list(store.ledger.rows(store.ledger.find_session(None)))
    first = datetime.now(UTC) - timedelta(seconds=100_000)  # all in the past, so that `spend` counts every row
    for number, steps in enumerate([50] * 1900 + [5000]):
        for step in range(steps):
            name, moment = f"copy-{number}", first + timedelta(seconds=number * 50 + step)
            where = {
                "session": name,
                "root_session": name,
                "time": moment,
                "turn": step // 20 + 1,
                "step": step % 20 + 1,
            }
            row = replace(rows[step % len(rows)], rules=("ab:full", "ab:lean")[number % 2], **where)
            store.budgets.settle(Posting(f"{name}-{step}", row, {}))
    store.close()


def timed(work, repeats=5):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - began))
    return median(times)


def command(*arguments):
    return lambda: subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, check=arguments[0] != "doctor")


async def agent_tools():
    server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=dict(os.environ))
    async with stdio_client(server) as pipes, ClientSession(*pipes) as client:
        await client.initialize()
        times = {}
        for name in TOOLS * 2:
            began = time.perf_counter()
            assert not (await client.call_tool(name)).isError
            times[name] = 1000 * (time.perf_counter() - began)
        return times


def page_views(home):
    """From a change of address in an open page to the frame that shows the view, with nothing of it kept."""
    store = SqliteStore(home)
    session = max(store.ledger.overviews(), key=lambda each: each.totals.steps).session
    places = [each.format(session=session, row=store.ledger.ids(session)[-1]) for each in VIEWS]
    store.close()
    server = subprocess.Popen([*COMMAND, "page", "--no-open"], stdout=subprocess.PIPE, text=True)
    try:
        url = server.stdout.readline().split()[1]
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()

            def drawn(place):
                page.goto(f"{url}#{'tools' if place == 'budget' else 'budget'}")
                page.reload()
                page.wait_for_selector("main section")
                page.wait_for_timeout(300)
                return page.evaluate(TIME_TO_DRAW, place)

            names = (each.replace("/{session}", "").replace("/{row}", "").rpartition("/")[2] for each in VIEWS)
            return {f"page: {name}": median(map(drawn, [place] * 5)) for name, place in zip(names, places, strict=True)}
    finally:
        server.terminate()


def interfaces(folder, name):
    proxy = Target(
        name,
        [*COMMAND, "serve", "--port", "{port}", "--upstream", f"http://127.0.0.1:{free_port()}"],
        folder,
        {"DSH_BUDGET_HOME": str(folder / "state")},
    )
    proxy.start()
    try:
        time.sleep(1)
        times = {f"`{each}`": timed(command(each, *["--port", proxy.port] * (each == "doctor"))) for each in COMMANDS}
        times |= page_views(folder / "state")
    finally:
        proxy.stop()
    return times | {f"`{name}`": each for name, each in asyncio.run(agent_tools()).items()}


def many_logs(data, folder, count):
    """Copies of the four logs in turn, each with its words altered so that no count can be reused."""
    logs = [log.read_text("utf-8") for log in sorted((data / "sessions").glob("*.jsonl"))]
    folder.mkdir()
    for number in range(count):
        header, _, rest = logs[number % 4].partition("\n")
        header = json.dumps(json.loads(header) | {"id": f"copy-{number}"})
        rest = re.sub(r'("text": ?"|\\n)(?=[\w<])', rf"\g<1>v{number}", rest).replace(f"v{number}<", "<")
        (folder / f"{number}.jsonl").write_text(f"{header}\n{rest}", "utf-8")
    return folder


def time_spend(data, folder):
    logs = []
    for path in sorted((data / "deepseek-sessions").glob("*.zstd")):
        header, _, rest = zstandard.open(path).read().partition(b"\n")
        logs.append((json.loads(header), zstandard.compress(rest)))
    folder.mkdir()
    for number in range(500):
        header, rest = logs[number % len(logs)]
        first = json.dumps(header | {"id": f"copy-{number}"}).encode() + b"\n"
        (folder / f"{number}.jsonl.zstd").write_bytes(zstandard.compress(first) + rest)
    for label, repeats in (("at first", 1), ("after that", 5)):
        seconds = timed(command("spend", folder, "--since", "all", "--by", "day"), repeats) / 1000
        print(f"| `spend`, totals of 500 logs, {label} | {seconds:.2f} |", flush=True)
    shutil.rmtree(folder)


def peak_megabytes(*arguments):
    """Started from a small process, since a child's peak begins at its parent's size."""
    return int(subprocess.check_output([sys.executable, "-c", PEAK_OF_CHILD, *COMMAND, *map(str, arguments)])) / 1024


def main(data):
    logging.disable()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ.update(DSH_BUDGET_HOME=str(folder / "state"), DSH_HOME=str(folder / "dsh"))
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        fill()
        small = interfaces(folder, "small")
        enlarge(folder / "state")
        large = interfaces(folder, "large")
        print("| Milliseconds | 400 rows | 100,000 rows |\n|---|--:|--:|")
        for label in small:
            print(f"| {label} | {small[label]:.0f} | {large[label]:.0f} |")
        longest = max((data / "sessions").glob("*.jsonl"), key=lambda log: log.stat().st_size)
        print("\n| From logs | Seconds |\n|---|--:|")
        for arguments in (["audit"], ["replay", "--rules", "lean"]):
            print(
                f"| `{' '.join(arguments)}`, 438 steps | {timed(command(*arguments, longest), 3) / 1000:.2f} |",
                flush=True,
            )
        time_spend(data, folder / "real-logs")
        for count in (100, 500):
            logs, began = many_logs(data, folder / f"logs-{count}", count), time.perf_counter()
            peak = peak_megabytes("sweep", logs)
            print(f"| `sweep`, {count} logs (largest process {peak:.0f} MB) | {time.perf_counter() - began:.1f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
