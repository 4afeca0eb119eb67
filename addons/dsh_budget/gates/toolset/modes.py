"""Which tools a mode of the rules hides."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from dsh_budget.agents.agent import Agent
from dsh_budget.config.schema import Mode
from dsh_budget.phrases import Notice, Phrase
from dsh_budget.wire.prompt import Tool

LOADER = "load_tools"
_REPORTS = "ctx_budget"


def keeps(mode: Mode, name: str) -> bool:
    if mode.tools and not any(fnmatchcase(name, pattern) for pattern in mode.tools):
        return False
    return not name.startswith(mode.deny_prefixes) and not any(fnmatchcase(name, each) for each in mode.deny)


def served_by_us(tools: tuple[Tool, ...], agent: Agent) -> dict[str, str]:
    """The tools of `dsh-budget mcp`, under whatever name the server was mounted: full names by short name."""
    named = [(*agent.server_of(tool.name), tool.name) for tool in tools]
    ours = {server for server, short, _ in named if short.startswith(_REPORTS)}
    return {short: name for server, short, name in named if server in ours and short.startswith((_REPORTS, LOADER))}


@lru_cache(maxsize=32)
def hidden_by(mode: Mode, tools: tuple[Tool, ...], agent: Agent) -> tuple[str, ...]:
    """Server tools and our own are never hidden, nor is one that the client added in the history, which names it."""
    ours = set(served_by_us(tools, agent).values())
    optional = [tool.name for tool in tools if not (tool.server or tool.deferred or tool.name in ours)]
    hidden = tuple(name for name in optional if not keeps(mode, name))
    if len(hidden) == len(optional) and (mode.tools or len(hidden) == len(tools)):
        return ()
    return hidden


def complaints(name: str, mode: Mode, tools: tuple[Tool, ...], stock: Mode) -> Iterator[Phrase]:
    """What looks like a mistake in a mode. Its stock entries are excused: they cover many versions of a client."""
    names = [tool.name for tool in tools]
    written = [*mode.tools, *(each for each in mode.deny if each not in stock.deny)]
    written += [prefix + "*" for prefix in mode.deny_prefixes if prefix not in stock.deny_prefixes]
    unmatched = [pattern for pattern in written if not any(fnmatchcase(each, pattern) for each in names)]
    if unmatched:
        yield Notice.NO_TOOL_MATCHES(mode=name, names=", ".join(unmatched))
    if not any(keeps(mode, each) for each in names):
        yield Notice.NO_TOOL_LEFT(mode=name)
