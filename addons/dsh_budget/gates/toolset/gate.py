"""A session's tool list over time: chosen at its start, then only ever loaded into."""

from msgspec.structs import replace

from dsh_budget.config.rulebook import mode_for
from dsh_budget.config.schema import FULL_MODE, Gates
from dsh_budget.gates.decision import TOOL_LIST, Decision, OwnTool, ToolChoice
from dsh_budget.gates.gate import Context, Gate, Revision
from dsh_budget.gates.toolset import loader, modes
from dsh_budget.gates.view import Entry
from dsh_budget.markers import RESTORE_TOOLS
from dsh_budget.phrases import Reason
from dsh_budget.wire.prompt import Mark


class Toolset(Gate):
    name = TOOL_LIST
    needs_to_know_tools = False

    def is_on(self, settings: Gates) -> bool:
        return settings.toolset.enabled

    def on_tools(self, context: Context) -> ToolChoice:
        rules = context.settings.toolset
        tools = context.tools
        if not tools.settled and not tools.mode:  # a child has its parent's
            tools = replace(tools, mode=mode_for(rules, context.workspace))
        mode = rules.modes.get(tools.mode)
        if mode is None:
            return tools
        tools = replace(tools, hidden=modes.hidden_by(mode, context.prompt.tools, context.agent))
        if tools.settled:
            return tools
        if not context.tools.mode:
            for complaint in modes.complaints(tools.mode, mode, context.prompt.tools, context.stock_mode):
                context.warn(complaint)
        if not rules.load_tools:
            return tools
        if not tools.hidden:  # with no load_tools on offer, a tool hidden later would be lost
            return replace(tools, mode=FULL_MODE)
        return replace(tools, added=(*tools.added, *self._loader(tools.hidden, context)))

    def on_own_call(self, entry: Entry, context: Context) -> Decision | None:
        own = context.tools.added_by(self.name)
        if own is None or entry.tool not in (own.name, modes.LOADER):
            return None
        offered = {tool.name for tool in context.prompt.tools}
        text, loads = loader.answer(entry.arguments, offered, context.tools.hidden, context.agent)
        return Decision(self.name, Reason.LOADS_TOOLS(count=len(loads)), text, succeeds=True, fetch=True, loads=loads)

    def on_history(self, context: Context) -> Revision | None:
        tools = context.tools
        if not tools.hidden:
            return None
        loads = []
        if context.can_announce and tools.added_by(self.name):
            loads += context.hidden_calls
        if context.command:
            return Revision(loads=tuple(loads), load_all=context.command == RESTORE_TOOLS)
        if tools.all_loaded:
            loads += tools.unloaded
        elif any(block.mark is Mark.GOAL for block in context.prompt.newest_blocks):
            loads += [name for name in tools.unloaded if name in context.agent.goal_tools]
        return Revision(loads=tuple(loads))

    def _loader(self, hidden: tuple[str, ...], context: Context) -> list[OwnTool]:
        if any(tool.name == modes.LOADER for tool in context.prompt.tools):
            return []
        # Where the client itself knows the tool, through our MCP server, a call to it does not show as failed.
        name = modes.served_by_us(context.prompt.tools, context.agent).get(modes.LOADER, modes.LOADER)
        description = loader.description(hidden, context.agent)
        return [OwnTool(self.name, name, description, loader.SCHEMA, stands_for_hidden=True)]
