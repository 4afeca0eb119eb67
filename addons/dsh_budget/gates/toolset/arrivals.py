"""Decide the tools that a request is the first to hold."""

from msgspec.structs import replace

from dsh_budget.config.schema import Mode
from dsh_budget.gates.decision import TOOL_LIST, OwnTool, ToolChoice
from dsh_budget.gates.gate import Context
from dsh_budget.gates.toolset import loader, modes
from dsh_budget.phrases import Reason
from dsh_budget.wire import jsonio
from dsh_budget.wire.prompt import Tool

_DEFINITION_CHARS = 50  # around a tool's name, description and schema


def with_arrivals(tools: ToolChoice, mode: Mode, context: Context) -> ToolChoice:
    offered = [tool.name for tool in context.prompt.tools]
    hidden = set(tools.hidden)
    shown = tools.shown or ()
    if tools.settled and tools.shown is None:  # begun under 0.1.0, which worked this out afresh at every step
        hidden = {tool.name for tool in modes.unwanted(mode, context.prompt.tools, context.agent) if not tool.deferred}
        shown = tuple(name for name in offered if name not in hidden)
    arrived = set(offered).difference(shown, hidden)
    if arrived:
        hiding = _to_hide(arrived, tools, mode, context)
        tools, hiding = _made_loadable(tools, hiding, context)
        if hiding:
            context.explain(_names(hiding), Reason.HIDDEN_BY_MODE(mode=tools.mode))
        hidden.update(_names(hiding))
        shown += tuple(name for name in offered if name in arrived and name not in hidden)
    return replace(tools, shown=shown, hidden=tuple(name for name in offered if name in hidden))


def _to_hide(arrived: set[str], tools: ToolChoice, mode: Mode, context: Context) -> list[Tool]:
    if tools.settled and (tools.all_loaded or not context.can_store):
        return []
    # The client names a deferred tool in the history. That can be left out only while it has not been sent.
    removable = {block.name for block in context.prompt.newest_blocks if block.kind == "addition"}
    found = [
        tool
        for tool in modes.unwanted(mode, context.prompt.tools, context.agent)
        if tool.name in arrived and (not tool.deferred or (context.can_announce and tool.name in removable))
    ]
    own_rules = modes.as_the_user_wrote(mode, context.stock_mode)
    in_use = [
        tool
        for tool in found
        if modes.group_of(tool.name, context.agent) in tools.learned.groups and modes.keeps(own_rules, tool.name)
    ]
    if in_use and tools.learned.in_workspace:
        context.explain(_names(in_use), Reason.CALLED_HERE())
    elif in_use:
        context.explain(_names(in_use), Reason.CALLED_ELSEWHERE())
    return [tool for tool in found if tool not in in_use]


def _made_loadable(tools: ToolChoice, hiding: list[Tool], context: Context) -> tuple[ToolChoice, list[Tool]]:
    """Returns the choice with a way to load these, and those of them that are worth the words it takes."""
    is_taken = any(tool.name == modes.LOADER for tool in context.prompt.tools)
    if not hiding or not context.settings.toolset.load_tools or is_taken:
        return tools, hiding
    names = _names(hiding)
    if own := tools.added_by(TOOL_LIST):
        chars = len(loader.remark(own.name, names, context.agent))
        loadable = replace(tools, unlisted=tools.unlisted + names)
    else:
        own = _loader(tools, hiding, context)
        chars = len(own.name + own.description + jsonio.as_rendered(own.schema)) + _DEFINITION_CHARS
        loadable = replace(tools, added=(*tools.added, own))
    if chars >= sum(len(tool.line) for tool in hiding):
        context.explain(names, Reason.SMALLER_THAN_LOADER())
        return tools, []
    return loadable, hiding


def _loader(tools: ToolChoice, hiding: list[Tool], context: Context) -> OwnTool:
    # Where the client itself lists the tool, through our MCP server, that one takes our description.
    served = modes.served_by_us(context.prompt.tools, context.agent).get(modes.LOADER)
    is_late = tools.settled or any(tool.deferred for tool in hiding)
    announced = is_late and context.can_announce
    name = modes.LOADER
    if served and not announced:
        name = served
    description = loader.description(_names(hiding), context.agent)
    return OwnTool(TOOL_LIST, name, description, loader.SCHEMA, stands_for_hidden=True, announced=announced)


def _names(tools: list[Tool]) -> tuple[str, ...]:
    return tuple(tool.name for tool in tools)
