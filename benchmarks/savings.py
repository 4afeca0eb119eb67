"""Simulated money and prompt tokens over the real DeepSeek sessions, as they were and with 95 MCP tools added.

python -m benchmarks.savings DATA
"""

import json
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from dsh_budget.agents.dsh.logs.recording import Recording
from dsh_budget.config.loading import load_pack
from dsh_budget.replay.comparison import replay_steps
from dsh_budget.reports.replays import CAVEAT, total_of
from dsh_budget.wire.endpoints import CHAT

PACKS = ("lean", "max")
PEAK = datetime(2027, 1, 4, 2, tzinfo=UTC)  # one price for every step


def real_logs(data):
    return [*sorted(data.glob("deepseek-sessions/*.zstd")), *sorted(data.glob("sessions/dsh-*.jsonl"))]


def mcp_tools(data):
    return tuple(
        CHAT.define(f"mcp__{file.stem}__{tool['name']}", tool["description"], tool["inputSchema"])
        for file in sorted((data / "mcp-tools").glob("*.json"))
        for tool in json.loads(file.read_text("utf-8"))
    )


def with_tools(step, extra):
    own = {tool.name for tool in step.tools}
    tools = (*step.tools, *(tool for tool in extra if tool.name not in own))
    return replace(step, time=PEAK, tools=tools)


def main(data):
    print("| Rules | Tools | Money | By session | Prompt tokens | Needed later |\n|---|---|--:|--:|--:|--:|")
    for label, extra in (("as recorded", ()), ("95 MCP tools added", mcp_tools(data))):
        records = []
        for log in real_logs(data):
            steps = (with_tools(step, extra) for step in Recording(log))
            records += replay_steps(steps, log.stem, [load_pack(pack) for pack in PACKS])
        for pack in PACKS:
            mine = [each for each in records if each.rules == pack]
            total = total_of(mine)
            before, after = total.cost_before, total.cost_after
            changes = [each.cost_after / each.cost_before - 1 for each in mine]
            print(
                f"| `{pack}` | {label} | {after / before - 1:+.1%} (${before:.2f} to ${after:.2f}) "
                f"| {min(changes):+.1%} to {max(changes):+.1%} | "
                f"{total.sent_tokens / total.received_tokens - 1:+.1%} | {total.needed_later} |"
            )
    print(f"\n{CAVEAT}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
