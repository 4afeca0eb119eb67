"""What one client's text means. Nothing outside this folder knows a client's headers, wording or tool names."""

from collections.abc import Mapping

from dsh_budget.agents.agent import Agent
from dsh_budget.agents.claude_code import ClaudeCode
from dsh_budget.agents.dsh.agent import Dsh
from dsh_budget.agents.opencode import Opencode

DSH = Dsh()
GENERIC = Agent()
AGENTS: tuple[Agent, ...] = (DSH, ClaudeCode(), Opencode(), GENERIC)


def agent_named(name: str) -> Agent:
    return next((agent for agent in AGENTS if agent.name == name), GENERIC)


def agent_sending(headers: Mapping[str, str], content: bytes) -> Agent:
    """Headers decide. The body is asked only if none of them tells, since a prompt can quote any client's wording."""
    for agent in AGENTS:
        if agent.is_named_in(headers):
            return agent
    return next((agent for agent in AGENTS if agent.wrote(content)), GENERIC)
