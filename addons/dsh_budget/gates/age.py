"""G4: old results leave the prompt for pointers, in rare batches.

A batch costs a cache miss on everything after its first result: that is the price of buying. Carrying stale results
costs their cached price at every step: that is the rent. A batch is made once the rent paid is near the price, and
only out of what this session's gates have already saved. So a session never costs more than it would have without.
"""

from weakref import WeakKeyDictionary

from dsh_budget.config.schema import Gates
from dsh_budget.counting.cache import BLOCK_TOKENS
from dsh_budget.gates import offloads
from dsh_budget.gates.decision import Decision
from dsh_budget.gates.gate import CacheOutlook, Context, Gate, Revision
from dsh_budget.gates.protection import standing_reason
from dsh_budget.gates.view import Entry
from dsh_budget.markers import OURS
from dsh_budget.phrases import Reason

_MIN_BATCH_TOKENS = 2000
# The price is an upper bound, and with the session's length unknown it pays on average to buy a little early.
_RENT_SHARE = 2 / 3


class Age(Gate):
    name = "age"
    plans_its_misses = True

    def __init__(self) -> None:
        # So that a step weighs old results without reading them again.
        self._pointers: WeakKeyDictionary[Entry, tuple[object, Decision | None]] = WeakKeyDictionary()

    def is_on(self, settings: Gates) -> bool:
        return settings.age.enabled

    def on_history(self, context: Context) -> Revision | None:
        if context.command or not (context.can_write_files and context.can_read_files):
            return None
        outlook = context.cache_outlook()
        # The history of a fork, or of a session met midway, is cached but not on our record.
        if outlook is None or not outlook.cached.marks:
            return None
        return Revision(self._batch(context, outlook))

    def _batch(self, context: Context, outlook: CacheOutlook) -> dict[str, Decision]:
        counted = outlook.counted
        price = outlook.price
        stale_from = context.view.steps - context.settings.age.keep_steps
        shared = outlook.cached.shared(counted, context.prompt.model)
        # The most that the cache could serve without a batch; with one, only the least is counted on.
        cached = max([outlook.cached.hit(counted, shared), *counted.ends[:shared][-1:]])
        batch: dict[str, Decision] = {}
        pinned: set[str] = set()
        chosen = gained = gained_cached = rent = 0
        for entry in reversed(context.view.entries.values()):
            pointer = entry.step <= stale_from and entry.key not in pinned and self._pointer(entry, context)
            if not pointer:
                pinned.update(entry.decision.needs)  # a pointer that stays keeps its target
                continue
            batch[entry.key] = pointer
            gain = counted.size(entry.sent) - outlook.count(f"<tool_result>{pointer.text}</tool_result>")
            gained += gain
            rent += gain * (stale_from - entry.step)
            lost = 0
            if counted.places[entry.sent] < shared:
                gained_cached += gain
                lost = cached - outlook.cached.hit(counted, counted.places[entry.sent]) + 2 * BLOCK_TOKENS
            cost = (lost - gained_cached) * price.miss - lost * price.hit
            if gained >= _MIN_BATCH_TOKENS and cost <= min(rent * price.hit / _RENT_SHARE, max(outlook.savings, 0)):
                chosen = len(batch)
        return dict(list(batch.items())[:chosen])

    def _pointer(self, entry: Entry, context: Context) -> Decision | None:
        depends_on = (context.exclude_tools, context.exclude_paths, context.folder)
        if entry not in self._pointers or self._pointers[entry][0] != depends_on:
            self._pointers[entry] = depends_on, self._new_pointer(entry, context)
        return self._pointers[entry][1]

    def _new_pointer(self, entry: Entry, context: Context) -> Decision | None:
        rules = context.settings.age
        text = entry.block.text
        if entry.decision.gate == self.name or entry.decision.fetch:
            return None
        # A repeat's pointer is short, but it has to go when its target does.
        if len(entry.sent.text) < rules.min_chars and not entry.decision.needs:
            return None
        if standing_reason(entry, context) or context.agent.is_spilled(text):
            return None
        files = offloads.files_for(entry.block, context.folder)
        pointer = f"{OURS} old result; read it in {files[0]} ]"
        last_line = text[-200:].rpartition("\n")[2]
        if context.agent.is_exit_status(last_line):
            pointer += "\n" + last_line
        if len(pointer) >= len(text):
            return None
        return Decision(self.name, Reason.OLD(steps=rules.keep_steps), pointer, files=files)
