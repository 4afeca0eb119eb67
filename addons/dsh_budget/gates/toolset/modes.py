"""Which tools a mode of the rules hides."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from msgspec.structs import replace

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


def unwanted(mode: Mode, tools: tuple[Tool, ...], agent: Agent) -> list[Tool]:
    """Server tools and our own are never hidden."""
    ours = set(served_by_us(tools, agent).values())
    optional = {tool for tool in tools if not (tool.server or tool.name in ours)}
    found = [tool for tool in tools if tool in optional and not keeps(mode, tool.name)]
    # The API also refuses a list in which every tool is deferred.
    counted = [tool for tool in tools if not tool.deferred and (tool in optional or not mode.tools)]
    if set(found).issuperset(counted):
        return []
    return found


def as_the_user_wrote(mode: Mode, stock: Mode) -> Mode:
    """Without the lists that it only inherits from us. What was learned outranks those, and nothing else."""
    if mode.deny == stock.deny:
        mode = replace(mode, deny=())
    if mode.deny_prefixes == stock.deny_prefixes:
        mode = replace(mode, deny_prefixes=())
    return mode


def group_of(tool: str, agent: Agent) -> str:
    return agent.server_of(tool)[0] or tool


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
