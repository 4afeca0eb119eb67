"""G3 on injected text: instructions, a skill catalog or runtime context identical to the latest of its kind."""

from dsh_budget.config.schema import Gates
from dsh_budget.gates.decision import Decision
from dsh_budget.gates.gate import Context, Gate
from dsh_budget.gates.pointers import worth_it
from dsh_budget.gates.view import Entry
from dsh_budget.markers import OURS
from dsh_budget.phrases import Reason

_KINDS = {"agents": "workspace instructions", "skills": "skill catalog", "runtime": "runtime context"}


class Injections(Gate):
    name = "injections"

    def is_on(self, settings: Gates) -> bool:
        return settings.dedup.enabled and settings.dedup.injections

    def on_block(self, entry: Entry, context: Context) -> Decision | None:
        kind = _KINDS.get(entry.block.part)
        earlier = context.view.about(entry.subject)
        if not (kind and earlier) or earlier[-1].block.digest != entry.block.digest:
            return None
        text = f"{OURS} the {kind} sent here repeated the latest above word for word. It still applies.]"
        if not worth_it(entry, text):
            return None
        latest = earlier[-1]
        return Decision(self.name, Reason.INJECTED_AGAIN(), text, needs=latest.decision.needs or (latest.key,))
