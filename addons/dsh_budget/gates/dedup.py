"""G3: a result identical to a complete earlier one becomes a pointer to it."""

from dsh_budget.agents.actions import Role
from dsh_budget.config.schema import Gates
from dsh_budget.gates.decision import Decision
from dsh_budget.gates.gate import Context, Gate
from dsh_budget.gates.pointers import name_earlier, worth_it
from dsh_budget.gates.view import Entry
from dsh_budget.markers import OURS
from dsh_budget.phrases import Reason


class Dedup(Gate):
    name = "dedup"

    def is_on(self, settings: Gates) -> bool:
        return settings.dedup.enabled

    def on_block(self, entry: Entry, context: Context) -> Decision | None:
        if not is_covered(entry, context) or context.agent.has_failed(entry.block):
            return None
        copies = reversed(context.view.same_as(entry.block))
        target = next((each for each in copies if each.whole and each.files == entry.files), None)
        if target is None:
            return None
        text = (
            f"{OURS} identical to {name_earlier(target, context.view)}, which stands in full above. "
            "Use that copy, or repeat this call to get the text again.]"
        )
        if not worth_it(entry, text):
            return Decision(self.name, Reason.SHORT_REPEAT())
        return Decision(self.name, Reason.IDENTICAL(), text, needs=(target.key,))


def is_covered(entry: Entry, context: Context) -> bool:
    """A file printed through the shell counts as a call of the read tool."""
    tools = {tool.lower() for tool in context.settings.dedup.tools}  # one client's `read` is another's `Read`
    is_printed = entry.role is Role.SHELL and entry.is_read
    return entry.tool.lower() in tools or (is_printed and context.agent.read_tool.lower() in tools)
