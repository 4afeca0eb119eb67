"""From a session and its client's request to the request that we forward. Nothing given to `plan` is changed."""

from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass
from dataclasses import replace as with_fields
from typing import TypeVar

from msgspec.structs import replace

from dsh_budget.agents.agent import Hints
from dsh_budget.config.schema import Mode, Model, Rules
from dsh_budget.engine import tool_list, turns
from dsh_budget.engine.faults import caution_for
from dsh_budget.engine.fold import Fold, Terms, key_after
from dsh_budget.engine.step import Call, Caution, Session, Step
from dsh_budget.gates import chain, protection
from dsh_budget.gates.decision import CLIENTS_TOOLS, Decision
from dsh_budget.gates.gate import Context, Gate, Revision
from dsh_budget.gates.view import Entry, View
from dsh_budget.phrases import Notice, Phrase, Reason
from dsh_budget.store.state import State
from dsh_budget.wire.dialect import Expansion
from dsh_budget.wire.request import Request

T = TypeVar("T")

DISABLED = "enabled: false"


@dataclass(frozen=True)
class Circumstances:
    rules: Rules  # in force now; the session's gates are its own
    stock_mode: Mode
    folder: str
    takes_commands: bool = True
    can_write_files: bool = True
    can_store: bool = True  # if not, nothing new may be left out: only "whole" is safe to forget
    lost: frozenset[str] = frozenset()  # the keys of blocks whose file cannot be made again


def plan(session: Session, call: Call, request: Request, hints: Hints, given: Circumstances) -> Step:
    draft = _Draft(session, call, request, hints, given)
    try:
        return draft.step()
    finally:
        draft.close()


class _Draft:
    """The working state of one call of `plan`."""

    def __init__(self, session: Session, call: Call, request: Request, hints: Hints, given: Circumstances) -> None:
        self._session = session
        self._call = call
        self._request = request
        self._hints = hints
        self._given = given
        self._prompt = request.prompt
        self._state = session.state
        if not (session.state.workspace or session.state.tools.settled):  # a side call may have opened the session
            workspace = hints.workspace or call.agent.workspace_named_in(self._prompt)
            self._state = replace(session.state, workspace=workspace)
        self._is_first = not session.state.position.turn
        self._is_gated_step = call.kind == "step" and given.rules.enabled
        # A gateway may not pass an announcement on.
        takes_late_tools = call.provider.is_deepseek and call.model in session.state.late_tool_models
        self._can_announce = request.dialect.announces_tools and takes_late_tools
        self._gates = [gate for gate in chain.GATES if self._runs(gate)]
        self._beyond_gates = call.agent.beyond_gates([tool.name for tool in self._prompt.tools], self._prompt.answers)
        self._tools = session.state.tools
        self._view = View()
        self._decided: dict[str, Decision] = {}
        self._decisions = ChainMap(self._decided, session.decisions)  # type: ignore[arg-type]
        self._command = ""
        self._hidden_calls: list[str] = []
        self._tool_reasons: list[tuple[tuple[str, ...], Phrase]] = []
        self._changed_by = ""
        self._cautions: list[Caution] = []
        self._sent = request.prompt
        self._made_context: Context | None = None

    def step(self) -> Step:
        if self._is_gated_step and self._given.takes_commands and not self._state.subagent:
            self._command = turns.command_in(self._prompt, self._hints)
        self._restore()
        self._choose_tools()
        if self._gates and self._beyond_gates:
            self._cautions.append(Caution("mode", self._beyond_gates, self._beyond_gates.code, once=True))
        fold = self._fold(self._session.fold)
        if self._is_gated_step:
            fold = self._revise(fold)
        return Step(
            call=self._call,
            session=Session(self._new_state(), {**self._session.decisions, **self._decided}, fold),
            received=self._prompt,
            sent=self._sent,
            decided=self._decided,
            revised=frozenset(key for key in self._decided if key in self._session.decisions),
            first=self._is_first,
            command=self._command,
            hidden_calls=tuple(self._hidden_calls),
            tool_reasons=tuple(self._tool_reasons),
            changed_by=self._changed_by,
            can_announce=self._can_announce,
            room=self._room(),
            expansion=self._expansion(),
            cautions=tuple(self._cautions),
        )

    def close(self) -> None:
        """The context refers back to the draft, and such a cycle would hold megabytes until a full collection."""
        self._made_context = None

    def _runs(self, gate: Gate) -> bool:
        understands = self._call.agent.knows_tools or not gate.needs_to_know_tools
        return self._given.rules.enabled and understands and gate.is_on(self._state.gates)

    def _restore(self) -> None:
        """Decide that some blocks go whole from now on, because that is what the cache is about to hold."""
        earlier = self._session.decisions
        for key in self._given.lost:
            self._decided[key] = Decision(earlier[key].gate, Reason.FILE_GONE())
        if self._given.rules.enabled:
            return
        self._tools = CLIENTS_TOOLS
        self._changed_by = DISABLED
        for key, decision in earlier.items():
            if decision.text is not None:
                self._decided[key] = Decision(decision.gate, Reason.DISABLED())

    def _choose_tools(self) -> None:
        if not self._prompt.tools:
            return
        # A session met midway has its client's list in the cache already.
        is_midway = self._is_first and self._prompt.frontier
        if not self._tools.settled and (is_midway or not self._given.can_store):
            self._tools = CLIENTS_TOOLS
        for gate in self._gates:
            chosen = self._ask(gate, gate.on_tools)
            if chosen:
                self._tools = chosen
            elif not self._tools.settled:
                self._tools = CLIENTS_TOOLS
        self._tools = replace(self._tools, settled=True)

    def _fold(self, earlier: Fold | None) -> Fold:
        terms = Terms(
            dialect=self._request.dialect,
            agent=self._call.agent,
            workspace=self._state.workspace,
            can_read_files=self._can_read_files(),
            adds_messages=bool(self._tools.hidden or self._tools.added),
            withheld=frozenset(self._tools.hidden),
            announceable=frozenset((self._tools.hidden + self._tools.own_announced) * self._can_announce),
        )
        if earlier and not self._decided and earlier.leads_to(self._prompt, terms):
            fold = earlier.copy()
        else:
            fold = Fold(terms)
        self._view = fold.view
        fold.extend(self._prompt, self._decision_for, self._decisions)
        self._compose(fold)
        return fold

    def _decision_for(self, entry: Entry) -> Decision:
        if entry.key not in self._decisions:
            decision = self._decide(entry)
            self._decided[entry.key] = decision
            self._load(decision.loads, decision.gate)
        return self._decisions[entry.key]

    def _decide(self, entry: Entry) -> Decision:
        is_newest = entry.step == self._prompt.answers
        met_midway = self._is_first and entry.step > 0 and not self._session.decisions
        if not is_newest and self._call.agent.is_pruned(entry.block.text):
            return Decision(reason=Reason.PRUNED())
        if met_midway or not (is_newest and self._is_gated_step):
            return Decision(reason=Reason.SENT_BEFORE())
        try:
            return self._own_answer(entry) or self._storable(self._first_change(entry))
        except Exception as error:
            self._cautions.append(caution_for(error, Reason.GATE_FAILED()))
            return Decision(reason=Reason.GATE_FAILED())

    def _own_answer(self, entry: Entry) -> Decision | None:
        owners = (gate for gate in self._gates if self._tools.added_by(gate.name))
        return next(filter(None, (gate.on_own_call(entry, self._context()) for gate in owners)), None)

    def _first_change(self, entry: Entry) -> Decision:
        context = self._context()
        is_result = entry.block.kind == "result"
        if is_result and (fetched := protection.fetch_back(entry, context)):
            return fetched
        left = Decision(reason=Reason.NO_GATE())
        if self._beyond_gates:
            return left
        for gate in self._gates:
            decision = gate.on_block(entry, context) or left
            if decision.text is None:
                left = decision
            elif is_result and (reason := protection.standing_reason(entry, context)):
                return Decision(decision.gate, reason)
            else:
                return decision
        return left

    def _storable(self, decision: Decision) -> Decision:
        unstored = decision.text is not None and not self._given.can_store
        if unstored or (decision.files and not self._given.can_write_files):
            return Decision(decision.gate, Reason.NOT_STORED())
        return decision

    def _revise(self, fold: Fold) -> Fold:
        if self._tools.hidden:
            called = {entry.tool for entry in fold.view.since(fold.view.steps) if entry.key in self._decided}
            self._hidden_calls += [name for name in self._tools.unloaded if name in called]
        for gate in self._gates:
            if revision := self._ask(gate, gate.on_history):
                fold = self._apply(revision, gate, fold)
        return fold

    def _apply(self, revision: Revision, gate: Gate, fold: Fold) -> Fold:
        self._load(revision.loads, gate.name)
        if revision.load_all:
            self._tools = replace(self._tools, all_loaded=True)
        if revision.remark and self._add_remark(revision.remark):
            fold = self._fold(None)
        names = fold.unannounced(self._tools.own_announced + self._tools.loaded)
        if names and self._prompt.newest_blocks:
            key = key_after(self._prompt.newest_blocks[-1], self._decisions)
            earlier = self._decisions.get(key, Decision(gate.name))
            self._decided[key] = replace(earlier, adds=earlier.adds + names)
            fold.announce(names)
        if names or revision.loads or revision.load_all:
            self._compose(fold)
        return fold

    def _add_remark(self, remark: Decision) -> bool:
        """After the newest block on the user's side. If something of ours is there already, it waits a step."""
        newest = self._prompt.messages[self._prompt.frontier :]
        blocks = [block for message in newest if message.role == "user" for block in message.blocks]
        if not blocks or not self._given.can_store or key_after(blocks[-1], self._decisions) in self._decisions:
            return False
        self._decided[key_after(blocks[-1], self._decisions)] = remark
        return True

    def _load(self, names: tuple[str, ...], gate: str) -> None:
        loaded = tuple(dict.fromkeys(self._tools.loaded + names))
        if loaded == self._tools.loaded:
            return
        self._tools = replace(self._tools, loaded=loaded)
        if not self._can_announce:
            self._changed_by = gate

    def _compose(self, fold: Fold) -> None:
        announced = fold.added_by_client | fold.terms.announceable.intersection(
            self._tools.own_announced + self._tools.loaded
        )
        tools = tool_list.offered(self._prompt, self._tools, announced, self._request.dialect)
        self._sent = self._prompt
        if fold.alters_history or tools != self._prompt.tools:
            self._sent = with_fields(self._prompt, tools=tools, messages=fold.sent.copy())

    def _expansion(self) -> Expansion | None:
        if not self._is_gated_step:
            return None
        return next(filter(None, (self._ask(gate, gate.on_response) for gate in self._gates)), None)

    def _new_state(self) -> State:
        state = replace(self._state, tools=self._tools, window=self._hints.window or self._state.window)
        if self._call.kind != "step":
            return state
        return replace(state, position=turns.advance(state.position, self._prompt, self._hints, self._call.agent))

    def _room(self) -> int:
        listed = self._given.rules.model(self._call.known.priced_as) or Model()
        window = self._hints.window or self._state.window or listed.window
        return self._call.agent.context_room(window, self._request.settings.max_tokens)

    def _ask(self, gate: Gate, hook: Callable[[Context], T]) -> T | None:
        try:
            return hook(self._context())
        except Exception as error:
            self._cautions.append(caution_for(error, Notice.GATE_SKIPPED(gate=gate.name)))
            return None

    def _can_read_files(self) -> bool:
        return tool_list.can_call(self._call.agent.read_tool, self._prompt, self._tools)

    def _warn(self, text: Phrase) -> None:
        self._cautions.append(Caution("rules", text, str(text)))

    def _context(self) -> Context:
        """Made again only when something in it has changed: a step asks each gate several times."""
        made = self._made_context
        if made is None or made.tools is not self._tools or made.view is not self._view:
            made = self._new_context()
            self._made_context = made
        return made

    def _new_context(self) -> Context:
        own = self._state.gates.tail
        now = self._given.rules.tail
        return Context(
            settings=self._state.gates,
            stock_mode=self._given.stock_mode,
            agent=self._call.agent,
            prompt=self._prompt,
            view=self._view,
            tools=self._tools,
            workspace=self._state.workspace,
            folder=self._given.folder,
            exclude_tools=own.exclude_tools + now.exclude_tools,
            exclude_paths=own.exclude_paths + now.exclude_paths,
            can_read_files=self._can_read_files(),
            can_write_files=self._given.can_write_files,
            can_store=self._given.can_store,
            can_expand=self._request.dialect.expands_calls,
            can_announce=self._can_announce,
            command=self._command,
            hidden_calls=self._hidden_calls,
            warn=self._warn,
            explain=lambda names, reason: self._tool_reasons.append((names, reason)),
        )
