"""Simulated money, net of needs, over the real DeepSeek sessions in time order: as recorded, and with more tools.

python -m benchmarks.savings DATA [PACK_OR_FILE...]
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from msgspec.structs import replace as with_rules

from dsh_budget.agents import DSH
from dsh_budget.agents.dsh.logs.recording import Recording
from dsh_budget.config.loading import load_rules
from dsh_budget.config.schema import Peak
from dsh_budget.replay.comparison import replay_steps
from dsh_budget.replay.earlier import calls_in
from dsh_budget.reports.replays import CAVEAT, total_of
from dsh_budget.wire.endpoints import CHAT

ADDED = {"as recorded": (), "GitHub and Blender from step 2": ("github", "blender")}


def real_logs(data):
    return [*sorted(data.glob("deepseek-sessions/*.zstd")), *sorted(data.glob("sessions/dsh-*.jsonl"))]


def at_todays_peak(source):
    """The same rules, with one price at every hour."""
    book = load_rules(source)
    return replace(book, rules=with_rules(book.rules, peak=Peak()))


def mcp_tools(data, servers):
    return tuple(
        CHAT.define(f"mcp__{server}__{tool['name']}", tool["description"], tool["inputSchema"])
        for server in servers
        for file in data.glob(f"mcp-tools/{server}*.json")
        for tool in json.loads(file.read_text("utf-8"))
    )


def with_tools(log, extra):
    first, *later = Recording(log)
    return [first, *(replace(step, tools=step.tools + extra) for step in later)]


def without_unused_servers(steps):
    """What someone who knew the session beforehand would have unmounted."""
    used = {"", *(DSH.server_of(call.name)[0] for step in steps for call in step.reply.calls.values())}
    return [replace(s, tools=tuple(tool for tool in s.tools if DSH.server_of(tool.name)[0] in used)) for s in steps]


def main(data, sources):
    logs, books = real_logs(data), [at_todays_peak(each) for each in sources]
    earlier = calls_in(logs)
    gate_lines = []
    print("| Tools | Rules | Money, net | By session | Sessions short of a tool |\n|---|---|--:|--:|--:|")
    for label, servers in ADDED.items():
        records, ideal = [], []
        for log in logs:
            steps, name = with_tools(log, mcp_tools(data, servers)), Recording(log).session
            records += replay_steps(steps, name, books, earlier)
            ideal += replay_steps(without_unused_servers(steps), name, [at_todays_peak("observe")])
        for book in books:
            mine = [each for each in records if each.rules == book.name]
            total = total_of(mine)
            before, after = total.cost_before, total.cost_after
            changes = [each.cost_after / each.cost_before - 1 for each in mine]
            short = sum("toolset" in each.needed_later_by_gate for each in mine)
            print(
                f"| {label} | `{book.name}` | {after / before - 1:+.1%} (${before:.2f} to ${after:.2f}) "
                f"| {min(changes):+.1%} to {max(changes):+.1%} | {short} of {len(mine)} |"
            )
            gate_lines += [
                f"| {label} | `{book.name}` | `{gate}` | {saved / before:.2%} | {total.cuts.get(gate, 0)} "
                f"| {total.needed_later_by_gate.get(gate, 0)} |"
                for gate, saved in total.saved_cost.items()
            ]
        print(f"| {label} | unused servers left out | {total_of(ideal).cost_after / before - 1:+.1%} | | |")
    print(
        "\n| Tools | Rules | Gate | Net saving | Cuts | Needed later |\n|---|---|---|--:|--:|--:|",
        *gate_lines,
        sep="\n",
    )
    print(f"\n{CAVEAT}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["lean"])
