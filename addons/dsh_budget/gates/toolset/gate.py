"""A session's tool list over time: each tool is decided when it first appears, and may be loaded later."""

from msgspec.structs import replace

from dsh_budget.config.rulebook import mode_for
from dsh_budget.config.schema import Gates
from dsh_budget.gates.decision import TOOL_LIST, Decision, ToolChoice
from dsh_budget.gates.gate import Context, Gate, Revision
from dsh_budget.gates.toolset import loader, modes
from dsh_budget.gates.toolset.arrivals import with_arrivals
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
        is_chosen_now = not tools.settled and not tools.mode  # a child has its parent's
        if is_chosen_now:
            tools = replace(tools, mode=mode_for(rules, context.workspace))
        mode = rules.modes.get(tools.mode)
        if mode is None:
            return tools
        if is_chosen_now:
            for complaint in modes.complaints(tools.mode, mode, context.prompt.tools, context.stock_mode):
                context.warn(complaint)
        return with_arrivals(tools, mode, context)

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
        return Revision(loads=tuple(loads), remark=self._remark(context, set(loads)))

    def _remark(self, context: Context, loading: set[str]) -> Decision | None:
        """Changing the loader's description would cost a miss, so later tools are named in the history."""
        tools = context.tools
        own = tools.added_by(self.name)
        if not (own and tools.unlisted):
            return None
        untold = set(tools.unlisted) - context.view.remarked - loading
        names = tuple(name for name in tools.unloaded if name in untold)
        if not names:
            return None
        return Decision(self.name, remark=loader.remark(own.name, names, context.agent), about=names)
