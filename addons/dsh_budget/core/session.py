"""One conversation: turns each request that DSH sends into the request to forward."""

from copy import copy
from dataclasses import replace

from dsh_budget.core import calls, turns
from dsh_budget.core.calls import Kind
from dsh_budget.core.dialects import DIALECTS, MESSAGES
from dsh_budget.core.gates import age, chain, toolset
from dsh_budget.core.gates.scene import Scene
from dsh_budget.core.model import Prompt
from dsh_budget.core.plan import Plan, Surroundings
from dsh_budget.core.request import Hints
from dsh_budget.core.state import Decision, State
from dsh_budget.core.toolbox import Toolbox
from dsh_budget.core.view import WHOLE, Conditions, Entry, View

_ANNOUNCEMENT = "+"  # starts the key of a decision that announces tools; the rest is the hash of the block before


class Session:
    def __init__(
        self, state: State, decisions: dict[str, Decision], inherited: dict[str, Decision] | None = None
    ) -> None:
        self.decisions = decisions
        self.unsaved: dict[str, Decision] = {}
        self._inherited = inherited or {}
        self._ageing = age.Ageing()
        self._announcements: dict[bytes, Decision] = {}
        self._view: View | None = None
        self._restart(state)

    def plan(self, prompt: Prompt, kind: Kind, hints: Hints, around: Surroundings) -> Plan:
        state, toolbox = self.state, self.toolbox
        plan = Plan(kind, prompt, prompt, first=not state.turn, earlier_state=copy(state))
        self._view, view = None, self._view  # a fault below must not leave half a view behind
        if kind == "step":
            turns.advance(state, prompt, hints)
        if not around.rules.enabled:
            self._release(plan)
            view = None
        elif prompt.tools and not state.tools_settled:
            if not around.can_store:
                state.leave_tools_alone()
            else:
                plan.notices += [("rules", text) for text in toolbox.settle(prompt, around.stock_mode)]
        loaded_before = state.loaded
        view = self._fold(view, plan, around)
        if kind == "step" and around.rules.enabled:
            plan.command = calls.command_in(prompt, hints, state)
            self._load(view, plan)
        self._compose(view, plan)
        if state.loaded != loaded_before and not self._loads_in_history(prompt):
            plan.changed_by = toolset.NAME
        if kind == "step" and state.gates.age.enabled and self._age(view, plan, around):
            view = self._fold(None, plan, around)
            self._compose(view, plan)
        self._view, self._inherited = view, {}
        return plan

    def undo(self, plan: Plan) -> None:
        """Take back a plan that could not be stored."""
        for key in plan.fresh:
            del self.decisions[key], self.unsaved[key]
        self.decisions |= plan.replaced
        self.unsaved |= plan.replaced
        self._restart(plan.earlier_state or self.state)

    def restore(self, entries: list[Entry], reason: str) -> None:
        """Send these whole from now on."""
        for entry in entries:
            self.decisions[entry.key] = self.unsaved[entry.key] = Decision(entry.decision.gate, reason)
        self.forget_view()

    def forget_view(self) -> None:
        self._view = None

    def _loads_in_history(self, prompt: Prompt) -> bool:
        """Whether a tool can be added without touching the prefix."""
        return prompt.dialect == MESSAGES.name and prompt.model in self.state.late_tool_models

    def _restart(self, state: State) -> None:
        self.state, self.toolbox = state, Toolbox(state)
        self._view = None
        announcing = {key: each for key, each in (self._inherited | self.decisions).items() if each.adds}
        self._announcements = {bytes.fromhex(key[1:]): each for key, each in announcing.items()}
        self.unsaved |= {key: each for key, each in announcing.items() if key not in self.decisions}
        self.decisions |= announcing

    def _record(self, plan: Plan, key: str, decision: Decision) -> None:
        if key in self.decisions and key not in plan.fresh:
            plan.replaced[key] = self.decisions[key]
        self.decisions[key] = self.unsaved[key] = plan.fresh[key] = decision

    def _release(self, plan: Plan) -> None:
        """`enabled: false`. The cache now holds the whole history, so that is what must be sent from here on."""
        self.state.leave_tools_alone()
        plan.changed_by = "enabled: false"
        for key, decision in (self._inherited | self.decisions).items():
            if decision.text is not None:
                self._record(plan, key, Decision(decision.gate, "restored: the rules said enabled: false"))

    def _scene(self, view: View, around: Surroundings) -> Scene:
        own, now = self.state.gates.tail, around.rules.tail
        tools, paths = own.exclude_tools + now.exclude_tools, own.exclude_paths + now.exclude_paths
        return Scene(self.state.gates, view, around.folder, self.state.workspace, tools, paths)

    def _fold(self, view: View | None, plan: Plan, around: Surroundings) -> View:
        prompt = plan.received
        hidden = self.toolbox.hidden(prompt) if self._loads_in_history(prompt) else ()
        conditions = Conditions(
            DIALECTS[prompt.dialect], self.toolbox.can_read_files(prompt), frozenset(tool.name for tool in hidden)
        )
        if view is None or not view.continues_in(prompt, conditions):
            view = View(conditions)
        scene = self._scene(view, around)

        def decide(entry: Entry) -> Decision:
            if entry.key not in self.decisions:
                if entry.key in self._inherited:
                    self.decisions[entry.key] = self.unsaved[entry.key] = self._inherited[entry.key]
                else:
                    self._record(plan, entry.key, self._decide(entry, scene, plan, around))
            return self.decisions[entry.key]

        view.fold(prompt, decide, self._announcements)
        return view

    def _decide(self, entry: Entry, scene: Scene, plan: Plan, around: Surroundings) -> Decision:
        met_midway = plan.first and entry.step > 0 and not self._inherited
        if not entry.newest or met_midway or plan.kind != "step" or not around.rules.enabled:
            return Decision(reason="sent before any gate saw it")
        try:
            return self.toolbox.answer(entry, plan.received) or _storable(chain.decide(entry, scene), around)
        except Exception as error:
            plan.notices.append(("fault", f"a gate failed ({type(error).__name__}); the block was left whole"))
            return Decision(reason="a gate failed")

    def _load(self, view: View, plan: Plan) -> None:
        prompt, state = plan.received, self.state
        if not self.toolbox.hidden(prompt):
            return
        called = {view.entries[key].tool for key in plan.fresh if key in view.entries and view.entries[key].newest}
        plan.hidden_calls = [name for name in self.toolbox.unloaded(prompt) if name in called]
        if state.loader and self._loads_in_history(prompt):
            self.toolbox.load(plan.hidden_calls)
        state.all_loaded |= plan.command == calls.BUDGET_FULL
        if not plan.command:
            self.toolbox.load_what_is_due(prompt)
        if (names := view.unannounced(state.loaded)) and (newest := prompt.newest_blocks):
            anchor = newest[-1].chain
            decision = Decision(toolset.NAME, adds=self._announcements.get(anchor, WHOLE).adds + names)
            self._record(plan, _ANNOUNCEMENT + anchor.hex(), decision)
            self._announcements[anchor] = decision
            view.announce(names)

    def _age(self, view: View, plan: Plan, around: Surroundings) -> bool:
        usable = around.rules.enabled and around.can_write_files and view.conditions.can_read_files
        if plan.command or not usable:
            return False
        try:
            market = around.market(plan.sent)
            batch = self._ageing.batch(self._scene(view, around), market) if market else {}
        except Exception as error:
            plan.notices.append(("fault", f"ageing failed ({type(error).__name__}); old results were left as they are"))
            return False
        for key, decision in batch.items():
            self._record(plan, key, decision)
            plan.changed_by = age.NAME
        return bool(batch)

    def _compose(self, view: View, plan: Plan) -> None:
        prompt = plan.received
        late = view.added_by_client | view.conditions.announceable.intersection(self.state.loaded)
        tools = self.toolbox.offered(prompt, late)
        plan.view, plan.hidden = view, len(self.toolbox.unloaded(prompt))
        if view.changed or view.announced or tools != prompt.tools:
            plan.sent = replace(prompt, tools=tools, messages=list(view.sent))


def _storable(decision: Decision, around: Surroundings) -> Decision:
    if (decision.text is not None and not around.can_store) or (decision.files and not around.can_write_files):
        return Decision(decision.gate, "the store could not be written")
    return decision
