"""Which results G2 takes."""

from dsh_budget.config.schema import Gates
from dsh_budget.gates import offloads
from dsh_budget.gates.decision import Decision
from dsh_budget.gates.gate import Context, Gate
from dsh_budget.gates.pointers import worth_it
from dsh_budget.gates.tail.excerpt import excerpt
from dsh_budget.gates.view import Entry
from dsh_budget.phrases import Reason


class Tail(Gate):
    name = "tail"

    def is_on(self, settings: Gates) -> bool:
        return settings.tail.enabled

    def on_block(self, entry: Entry, context: Context) -> Decision | None:
        rules = context.settings.tail
        text = entry.block.text
        if entry.block.kind != "result" or len(text) < rules.threshold_chars:
            return None
        if entry.is_read and not rules.reads:
            return Decision(self.name, Reason.A_READ())
        if not context.can_read_files:
            return Decision(self.name, Reason.NO_READER())
        files = offloads.files_for(entry.block, context.folder)
        shortened = excerpt(text, files, rules, context.agent)
        if shortened is None or len(shortened) >= rules.max_chars or not worth_it(entry, shortened):
            return Decision(self.name, Reason.EXCERPT_AS_LONG())
        reason = Reason.LONG(length=len(text), threshold=rules.threshold_chars)
        return Decision(self.name, reason, shortened, files=files)
