"""The one owner of a session. It alone changes the session's state and caches, one attempt at a time.

Each stage of an attempt runs inside `_boundary`, with the value to fall back on already in hand. So whatever fails,
the attempt still meets the limits, and still ends in a row.
"""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from dsh_budget.agents import agent_named
from dsh_budget.agents.agent import Agent, Hints
from dsh_budget.config.limits import limits_in_force
from dsh_budget.config.loading import load_pack
from dsh_budget.config.rulebook import Rulebook
from dsh_budget.config.schema import Rules
from dsh_budget.counting.template import template_for
from dsh_budget.engine import alerts, commands, lineage, obstacles, standing, turns
from dsh_budget.engine.admission import BLIND, Claim, Verdict, admit
from dsh_budget.engine.attempt import MAX_BODY_MB, Answer, Forward, Hold, Incoming, Outcome, Ticket
from dsh_budget.engine.budget import Scope
from dsh_budget.engine.counters import rough_counter, token_counter
from dsh_budget.engine.faults import caution_for
from dsh_budget.engine.identity import Held, Identity
from dsh_budget.engine.learning import learn
from dsh_budget.engine.measure import Measure, estimate, measure
from dsh_budget.engine.plan import Circumstances, plan
from dsh_budget.engine.pointed_files import PointedFiles
from dsh_budget.engine.settle import carried_over, provisional, settle, unsettled
from dsh_budget.engine.step import Call, Caution, Session, Step
from dsh_budget.errors import StoreError
from dsh_budget.gates.decision import Decision
from dsh_budget.phrases import SILENCE, Notice, Phrase
from dsh_budget.reports.rows import step_line
from dsh_budget.store.interface import Store
from dsh_budget.store.row import Row
from dsh_budget.store.state import Carryover
from dsh_budget.store.stops import Stop
from dsh_budget.wire.compression import decompress
from dsh_budget.wire.dialect import Dialect
from dsh_budget.wire.other import glance_at
from dsh_budget.wire.prompt import Prompt
from dsh_budget.wire.reply import Reply
from dsh_budget.wire.request import Request, read_request

logger = logging.getLogger(__name__)

_MAX_REPLY_BYTES = 256_000_000  # the longest output, streamed a token an event, is under half of this


@dataclass(frozen=True)
class Shared:
    """What all workers use."""

    store: Store
    identity: Identity
    alerts: alerts.Alerts
    replaying: bool


@dataclass
class _Attempt:
    """One attempt's progress. Nothing outside the worker sees it."""

    step: Step
    claim: Claim
    content: bytes  # until it is measured
    carryover: Carryover  # as it stood when the attempt came
    request: Request | None = None
    measure: Measure | None = None
    faults: list[Phrase] = field(default_factory=list)


class Worker:
    def __init__(self, name: str, shared: Shared) -> None:
        self.held = Held()  # replaced whole, so others may read it
        self._name = name
        self._shared = shared
        self._store = shared.store
        self._in_turn = threading.Lock()
        self._open: dict[str, _Attempt] = {}
        self._files = PointedFiles(shared.store.files)
        self._unsaved: dict[str, Decision] | None = None  # set while the store lacks some of the session
        self._carryover = Carryover()
        self._changed_by = ""  # kept until a step is billed: the miss may fall on a retry
        self._last_measure = Measure(0)
        self._last_row: Row | None = None

    def begin(self, incoming: Incoming, agent: Agent, book: Rulebook) -> Answer | Forward | Hold:
        """`incoming` is decompressed. `book` holds the rules in force."""
        with self._in_turn:
            attempt = self._attempt(incoming, agent, book)
            if incoming.content is None:
                problem = Notice.OVERSIZED(megabytes=MAX_BODY_MB)
                return self._refuse(attempt, Caution("size", problem), Outcome(413, verdict="error"))
            forward = Forward(Ticket(self._name, attempt.claim.attempt))
            with self._boundary(attempt, Notice.FORWARDED_AS_IS()):
                forward = self._prepare(attempt, incoming, book, forward.ticket)
            if attempt.step.received is None:
                with self._boundary(attempt, Notice.NOT_COUNTED()):
                    self._glance(attempt)
            self._place(attempt, named=bool(agent.session_id(incoming.headers)))
            if attempt.step.command:
                return self._answer_command(attempt)
            can_wait = _can_wait(attempt, incoming)
            verdict = self._obstacle(attempt, incoming) or self._admit(attempt, can_wait)
            if verdict.refusal and verdict.if_held and can_wait:
                self._tell(Caution("pause", verdict.if_held, occasion=verdict.refusal.occasion))
                self._store.budgets.note_stop(Stop(incoming.time, self._name, True, verdict.if_held, verdict.needs))
                return Hold(self._name, verdict.refusal.occasion)
            if verdict.refusal:
                self._store.budgets.note_stop(
                    Stop(incoming.time, self._name, False, verdict.refusal.text, verdict.needs)
                )
                return self._refuse(attempt, verdict.refusal, Outcome(400, verdict="denied"))
            self._open[attempt.claim.attempt] = attempt
            return forward

    def checkpoint(self, ticket: Ticket) -> tuple[Step, Measure] | None:
        """Count a call while the model thinks, and put that on record in case the proxy does not live to its end."""
        with self._in_turn:
            attempt = self._open.get(ticket.attempt)
            if attempt is None:
                return None
            if attempt.measure is None:
                row = provisional(attempt.step, self._measure(attempt), attempt.claim.rules)
                self._store.budgets.reserve(attempt.claim.posting(row), {})
            return attempt.step, self._measure(attempt)

    def finish(self, ticket: Ticket, outcome: Outcome) -> Row:
        with self._in_turn:
            return self._finish(self._open.pop(ticket.attempt), outcome)

    def let_go(self) -> bool:
        """Drop the caches. Returns whether the worker may go too: not while the store lacks its session."""
        with self._in_turn:
            session = self.held.session and replace(self.held.session, fold=None)
            self.held = Held(session, self.held.revision)
            self._last_measure = Measure(0)
            return session is None or self._unsaved is None

    @contextmanager
    def _boundary(self, attempt: _Attempt, effect: Phrase) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            caution = caution_for(error, effect)
            attempt.faults.append(caution.text)
            self._tell(caution)

    def _tell(self, *cautions: Caution) -> None:
        for caution in cautions:
            self._shared.alerts.tell(self._name, caution)

    # Before the request leaves

    def _attempt(self, incoming: Incoming, agent: Agent, book: Rulebook) -> _Attempt:
        """An attempt that needs nothing read from its body or its session."""
        budgets = self._store.budgets
        known = self.held.session or lineage.unknown_session(self._name, agent, incoming.book or book, book.rules)
        step = Step(Call(incoming.time, incoming.api, agent, incoming.provider), Session(known.state))
        scope = Scope(self._name, "", budgets.open_day(incoming.time).name, self._name, certain=False)
        in_force = limits_in_force(book.rules, budgets.overrides_if_known())
        if incoming.cap:
            scope = replace(scope, command=incoming.cap.name)
            in_force = in_force.with_cap(incoming.cap)
        if not book.rules.is_billed(incoming.provider.name):
            in_force = in_force.without_money()
        claim = Claim(secrets.token_hex(12), scope, book.rules, in_force)
        return _Attempt(step, claim, incoming.content or b"", self._carryover)

    def _prepare(self, attempt: _Attempt, incoming: Incoming, book: Rulebook, ticket: Ticket) -> Forward:
        session = self._load(attempt)
        call = attempt.step.call
        if not isinstance(call.api, Dialect):
            return Forward(ticket)
        request = read_request(call.api, attempt.content, call.agent.label, self.held.request)
        prompt = request.prompt
        hints = call.agent.hints(incoming.headers, request.fields)
        kind = turns.kind_of(prompt, hints, call.agent, bool(session and session.state.tools.settled))
        call = replace(call, kind=kind).of_model(prompt.model, book.rules)
        if hints.notice:
            self._tell(Caution("version", hints.notice, hints.notice.code, once=True))
        attempt.request = request
        attempt.step = Step(call, attempt.step.session, prompt, prompt)
        if kind not in ("step", "compaction"):
            return Forward(ticket)
        session = session or self._start(attempt.step, prompt, hints, incoming, book)
        step = self._plan_and_store(session, call, request, hints, book.rules)
        attempt.step = step
        self._tell(*step.cautions)
        return _forward(ticket, step, request, incoming)

    def _load(self, attempt: _Attempt) -> Session | None:
        """The session, read again if we do not hold it or another proxy has served it since we did."""
        try:
            self._refresh()
        except StoreError:
            if self.held.session is None:
                raise
        session = self.held.session
        attempt.carryover = self._carryover
        attempt.claim = replace(attempt.claim, scope=replace(attempt.claim.scope, certain=True))
        if session:
            call = replace(attempt.step.call, agent=agent_named(session.state.agent))
            attempt.step = Step(call, Session(session.state))
        return session

    def _refresh(self) -> None:
        sessions = self._store.sessions
        revision = sessions.revision(self._name)
        if not revision and self.held.session:  # the store was lost under us, or never took the session
            self._unsaved = dict(self.held.session.decisions)
        stored = revision not in ("", self.held.revision) and sessions.session(self._name)
        if stored:
            decisions = dict(sessions.decisions(self._name)) | (self._unsaved or {})
            self._carryover = sessions.carryover(self._name) or Carryover()
            self.held = Held(Session(stored.state, decisions), stored.revision, self.held.request)

    def _start(self, step: Step, prompt: Prompt, hints: Hints, incoming: Incoming, book: Rulebook) -> Session:
        identity = self._shared.identity
        agent = step.call.agent
        hints = identity.with_parent(hints, self._name, prompt, agent)
        source = identity.source_of(hints.parent, prompt)
        chosen = incoming.book or book
        session = lineage.new_session(step.session.state, prompt, hints, agent, chosen, book.rules, source)
        self._unsaved = dict(session.decisions)
        state = session.state
        if state.gates.toolset.enabled and source is None:
            with suppress(StoreError):  # a tool that is hidden for want of the ledger can still be loaded
                learned = incoming.learned or learn(self._store.ledger, state.workspace, agent, step.call.time)
                return lineage.having_learned(session, learned)
        return session

    def _plan_and_store(self, session: Session, call: Call, request: Request, hints: Hints, rules: Rules) -> Step:
        """A plan that cannot be stored is dropped, for one that asks less of the store."""
        given = Circumstances(
            rules=rules,
            stock_mode=load_pack("lean").rules.toolset.modes["lean"],
            folder=self._store.files.folder(rules.tail),
            takes_commands=not self._shared.replaying,
        )
        step = plan(session, call, request, hints, given)
        if lost := self._files.restore(step):
            given = replace(given, lost=lost)
            step = plan(session, call, request, hints, given)
        try:
            try:
                self._files.add(step, rules.tail)
            except OSError as error:
                self._tell(Caution("store", Notice.STORE_UNWRITABLE(problem=str(error))))
                step = plan(session, call, request, hints, replace(given, can_write_files=False))
            revision = self._store.sessions.save(step.session.state, (self._unsaved or {}) | step.decided)
            self._unsaved = None
        except StoreError as error:
            self._tell(Caution("store", Notice.STORE_UNWRITABLE(problem=str(error))))
            step = plan(session, call, request, hints, replace(given, can_write_files=False, can_store=False))
            revision = self.held.revision
            self._unsaved = (self._unsaved or {}) | step.decided
        self.held = Held(step.session, revision, request)
        self._changed_by = step.changed_by or self._changed_by
        return replace(step, changed_by=self._changed_by)

    def _glance(self, attempt: _Attempt) -> None:
        call = attempt.step.call
        if call.api.billed_by_the_call:
            call = replace(call, kind="search")
        else:
            call = call.of_model(glance_at(attempt.content, call.agent.side_fields).model, attempt.claim.rules)
        attempt.step = replace(attempt.step, call=call)

    def _place(self, attempt: _Attempt, named: bool) -> None:
        """Say whose budget the attempt draws on."""
        state = attempt.step.session.state
        scope = replace(attempt.claim.scope, root=state.root, family="anonymous")
        scope = replace(scope, by_the_call=attempt.step.call.api.billed_by_the_call)
        if named:
            scope = replace(scope, family=state.root)
        try:
            scope = replace(scope, turn=f"{state.lead} {self._shared.identity.allowance_of(state)}")
        except StoreError:
            scope = replace(scope, certain=False)
        attempt.claim = replace(attempt.claim, scope=scope)

    def _obstacle(self, attempt: _Attempt, incoming: Incoming) -> Verdict | None:
        rules = attempt.claim.rules
        found = []
        with self._boundary(attempt, Notice.NOT_CHECKED()):
            if incoming.off_peak:
                found.append(obstacles.peak_in_the_way(attempt.step, rules.peak))
            if rules.enabled:
                found.append(obstacles.loop_in(attempt.step, attempt.claim.in_force.budget))
        for verdict in found:
            self._tell(*verdict.warnings)
        return next((verdict for verdict in found if verdict.refusal), None)

    def _admit(self, attempt: _Attempt, can_wait: bool) -> Verdict:
        claim = attempt.claim
        verdict = Verdict()
        if claim.in_force.denies:
            verdict = Verdict(BLIND)
        with self._boundary(attempt, Notice.NOT_CHECKED()):
            counted = Measure(0)
            if claim.in_force.any:  # without a limit, nothing has to wait for the count
                counted = self._measure(attempt)
            row = provisional(attempt.step, counted, claim.rules)
            verdict = admit(self._store.budgets, claim, row, counted.sent_hit, can_wait)
        if verdict.exemption:
            attempt.claim = replace(claim, exemption=verdict.exemption)
        self._tell(*verdict.warnings)
        return verdict

    def _measure(self, attempt: _Attempt) -> Measure:
        if attempt.measure:
            return attempt.measure
        step = attempt.step
        rules = attempt.claim.rules
        if step.received:
            with self._boundary(attempt, Notice.NOT_COUNTED()):
                template = template_for(rules, step.call.known.priced_as)
                count = token_counter(rules.tokenizer)
                if step.session.fold:
                    attempt.measure = measure(step, attempt.carryover, template, count, self._last_measure)
                    self._last_measure = attempt.measure
                else:  # a side call shares no prefix with the session's steps
                    attempt.measure = measure(step, Carryover(), template, count, Measure(0))
        if attempt.measure is None:  # a body that we cannot count must not slip past a limit for nothing
            glance = glance_at(attempt.content, step.call.agent.side_fields)
            attempt.measure = estimate(glance, rough_counter(rules.tokenizer))
        attempt.content = b""
        return attempt.measure

    def _answer_command(self, attempt: _Attempt) -> Answer:
        step = attempt.step
        answer = None
        with self._boundary(attempt, Notice.NOT_ANSWERED()):
            row = provisional(step, self._measure(attempt), attempt.claim.rules)
            if attempt.request:
                answer = commands.answer(step, attempt.request, row, attempt.claim, self._store)
        if answer is None:
            return self._refuse(attempt, Caution("fault", attempt.faults[-1]), Outcome(400, verdict="local"))
        note = Notice.VERBATIM(text=step.command)
        self._finish(attempt, Outcome(answer.status, problem=note, forwarded=False, verdict="local"))
        return answer

    def _refuse(self, attempt: _Attempt, refusal: Caution, outcome: Outcome) -> Answer:
        self._tell(refusal)
        self._finish(attempt, replace(outcome, problem=refusal.text, forwarded=False))
        status = outcome.http_status or 400
        return Answer(self._name, status, attempt.step.call.api.error(str(refusal.text), status))

    # After it has ended

    def _finish(self, attempt: _Attempt, outcome: Outcome) -> Row:
        step = attempt.step
        rules = attempt.claim.rules
        counted = self._measure(attempt)
        reply = Reply()
        with self._boundary(attempt, Notice.NOT_READ()):
            reply = _read_reply(step, outcome)
        row = None
        with self._boundary(attempt, Notice.NOT_READ()):
            row = settle(step, counted, outcome, reply, rules, rough_counter(rules.tokenizer))
        row = row or unsettled(step, counted, outcome, rules)
        if attempt.faults and not outcome.verdict:
            row.note = attempt.faults[0]
        posting = attempt.claim.posting(row)
        posting.catalogs = counted.inventory.catalogs
        warnings = {}
        with self._boundary(attempt, SILENCE):
            warnings = standing.nearly_used(self._store.budgets, attempt.claim, posting.charge)
        posting.charge |= dict.fromkeys(warnings, 1)
        self._store.budgets.settle(posting)
        self._tell(*warnings.values())
        with self._boundary(attempt, SILENCE):
            self._learn(attempt, counted, row, reply)
        return row

    def _learn(self, attempt: _Attempt, counted: Measure, row: Row, reply: Reply) -> None:
        step = attempt.step
        self._shared.identity.note_asks(self._name, reply, step.call.agent)
        is_billed = attempt.claim.rules.is_billed(row.provider)
        self._tell(*alerts.about_row(row, self._last_row, attempt.claim.in_force.budget, is_billed))
        self._tell(*alerts.about_reply(step, reply))
        if not self._shared.replaying and logger.isEnabledFor(logging.INFO):
            logger.info("%s", step_line(row, with_session=True))
        if row.kind == "step" and row.billed:
            self._last_row = row
            self._changed_by = ""
            self._carryover = carried_over(self._carryover, counted, row)
            with suppress(StoreError):  # it only sharpens the next row's figures, and it is still in memory
                self._store.sessions.save_carryover(self._name, self._carryover)


def _can_wait(attempt: _Attempt, incoming: Incoming) -> bool:
    call = attempt.step.call
    is_streamed = bool(attempt.request and attempt.request.settings.stream)
    is_patient = is_streamed and call.agent.waits_on_comments(incoming.headers)
    return incoming.may_wait and is_patient and call.kind in ("step", "compaction")


def _forward(ticket: Ticket, step: Step, request: Request, incoming: Incoming) -> Forward:
    if not (step.changed and step.sent and step.session.fold):
        return Forward(ticket, expansion=step.expansion)
    headers = {}
    if step.session.fold.announced:
        headers = request.dialect.announcing_headers(incoming.headers)
    return Forward(ticket, request.carrying(step.sent), headers, step.expansion)


def _read_reply(step: Step, outcome: Outcome) -> Reply:
    if not outcome.accepted:
        return Reply()
    return outcome.recorded or step.call.api.read_reply(decompress(outcome.content, outcome.encoding, _MAX_REPLY_BYTES))
