"""An attempt's way through the proxy: admit, measure, finish. These block, so the addon runs them on worker threads."""

import logging
import threading
from contextlib import suppress
from copy import copy
from functools import partial
from pathlib import Path

from dsh_budget.config.limits import limits_in_force
from dsh_budget.config.prices import price_at, web_tool_fee
from dsh_budget.config.schema import Model
from dsh_budget.config.watching import WatchedRules
from dsh_budget.core import calls, jsonio
from dsh_budget.core.account import Carryover, Measured, unreported
from dsh_budget.core.budget import UNREADABLE, Scope, context_room
from dsh_budget.core.compression import TooLarge, decompress
from dsh_budget.core.dialects import WEB_TOOL, Dialect
from dsh_budget.core.dialects.other import glance_at
from dsh_budget.core.gates import read_many
from dsh_budget.core.plan import Plan
from dsh_budget.core.reply import Reply
from dsh_budget.core.request import Body
from dsh_budget.core.row import Row, Status
from dsh_budget.core.template import IMAGE_ESTIMATE, output_framing, template_for
from dsh_budget.errors import StoreError
from dsh_budget.proxy import commands
from dsh_budget.proxy.admission import Admission, final, provisional
from dsh_budget.proxy.alerts import Alerts
from dsh_budget.proxy.attempt import Answer, Attempt, Incoming, Outcome
from dsh_budget.proxy.identity import Identity
from dsh_budget.proxy.planning import Planner
from dsh_budget.proxy.registry import Live, Registry
from dsh_budget.reports.rows import step_line
from dsh_budget.store.accounts import LastProxy
from dsh_budget.store.decisions import DecisionStore
from dsh_budget.store.recorder import Recorder
from dsh_budget.vocabulary import token_counter

logger = logging.getLogger(__name__)

# DSH inlines up to 20 MB of images (27 MB as base64) and 8 MB of log beside a prompt of a few MB.
MAX_BODY_MB = 96
MAX_BODY_BYTES = MAX_BODY_MB << 20
_MAX_ROUGH_CHARS = 8_000_000  # more than any model takes


class Pipeline:
    def __init__(self, home: Path, rules: WatchedRules) -> None:
        self.rules = rules
        self.recorder = Recorder(home)
        self.store = DecisionStore(home, "each running session pays one cache miss and goes on with its history whole")
        self.registry = Registry(self.store)
        self._identity = Identity(self.registry, self.store)
        self.planner = Planner(home, self.store)
        self.alerts = Alerts(self.recorder)
        self._admission = Admission(self.recorder, self.alerts)
        self._sessionless = threading.RLock()
        self.limited = False

    def start(self) -> None:
        with suppress(StoreError):
            self.recorder.ledger.accounts.note_proxy(LastProxy(self.rules.source, self.rules.current().rules.currency))
        self.recorder.catch_up()
        self.recorder.keep_standby()

    def admit(self, incoming: Incoming) -> Attempt:
        attempt = self._attempt(incoming)
        row = attempt.row
        self.limited = bool(attempt.in_force.limits) or attempt.in_force.unknown
        try:
            attempt.unread = decompress(incoming.content, incoming.encoding, MAX_BODY_BYTES)
        except TooLarge:
            return self.refuse_oversized(incoming)
        plan = self._read(attempt, incoming)
        self._place(attempt, incoming)
        if self.limited or (plan and plan.command):
            self.measure(attempt)
        if plan and plan.command:
            self._answer_command(attempt, plan)
        if not attempt.answer and (refusal := self._refusal(attempt)):
            row.status, row.note = "denied", refusal
            attempt.answer = Answer(400, attempt.api.error(refusal, "invalid_request_error"))
        if attempt.answer:
            self.finish(attempt, Outcome(attempt.answer.status, forwarded=False))
        return attempt

    def measure(self, attempt: Attempt) -> None:
        """Count the prompt. Nothing waits for this unless a budget needs it: it runs while the model thinks."""
        live = attempt.live or Live(attempt.row.session)
        with live.lock:
            plan, attempt.plan, row = attempt.plan, None, attempt.row
            unread, attempt.unread = attempt.unread, b""
            if plan and plan.view:  # also ends a reference cycle, which would keep a dropped session in memory
                live.measure_last = None
            try:
                if plan:
                    template, count = template_for(attempt.rules, row.model), token_counter(attempt.rules.tokenizer)
                    attempt.measured = attempt.account.measure(plan, row, template, count)
                    attempt.prompt_tokens = row.sent_tokens
                    self.alerts.about_prompt(row, live, attempt.in_force.budget)
            except Exception as error:
                self.alerts.fault(row, error, "the prompt was not counted")
            if unread and not attempt.measured:  # a body that we cannot count must not slip past a limit for nothing
                glance = glance_at(unread)
                attempt.prompt_tokens = _rough_count(glance.text, attempt) + glance.images * IMAGE_ESTIMATE

    def checkpoint(self, attempt: Attempt) -> None:
        """Put a long call's counts on record, in case the proxy does not live to see it end."""
        with attempt.live.lock if attempt.live else self._sessionless:
            self.measure(attempt)
            if not attempt.finished:
                self.recorder.reserve(provisional(attempt), {})

    def finish(self, attempt: Attempt, outcome: Outcome) -> None:
        row, live = attempt.row, attempt.live or Live(attempt.row.session)
        with attempt.live.lock if attempt.live else self._sessionless:
            self.measure(attempt)
            attempt.finished, attempt.content = True, None
            row.http_status, row.forwarded = outcome.http_status, outcome.forwarded
            posting = None
            if not attempt.answer:
                try:
                    self._settle(attempt, live, outcome)
                except Exception as error:
                    self.alerts.fault(row, error, "the reply was not read")
                    posting = None if row.usage or row.estimated_usage else provisional(attempt)
            posting = posting or final(attempt)
            posting.catalogs, attempt.account.inventory.catalogs = attempt.account.inventory.catalogs, {}
            self.recorder.settle(posting)
        if attempt.live:
            self.registry.release(attempt.live)
        logger.info("%s", step_line(row, with_session=True))

    def refuse_oversized(self, incoming: Incoming) -> Attempt:
        attempt = self._attempt(incoming)
        row = attempt.row
        self._place(attempt, incoming)
        row.status, row.note = "error", f"the request was over the size limit of {MAX_BODY_MB} MB"
        self.alerts.say(row.session, "size", row.note)
        attempt.answer = Answer(413, attempt.api.error(f"dsh-budget: {row.note}", "request_too_large"))
        self.finish(attempt, Outcome(413, forwarded=False))
        return attempt

    def tick(self) -> None:
        self.recorder.catch_up()
        self.recorder.keep_standby()
        self.rules.current()  # so that a broken edit is reported when it is made

    def keep_house(self) -> None:
        with suppress(StoreError, OSError):
            self.planner.offloads.expire(self.rules.current().rules.tail)

    def close(self) -> None:
        self.recorder.close()
        self.store.database.close()

    def _attempt(self, incoming: Incoming) -> Attempt:
        book, now = self.rules.current(), incoming.time
        day = self.recorder.day(now).name
        session = incoming.session or f"other-{day:%Y%m%d}"
        gates_from = incoming.book or book
        row = Row(time=now, session=session, rules=gates_from.name, currency=book.rules.currency)
        row.kind = "compaction" if incoming.compacting else "other"
        in_force = limits_in_force(book.rules, self.recorder.overrides())
        return Attempt(incoming.api, gates_from, book.rules, in_force, row, Scope(session, "", day, session))

    def _read(self, attempt: Attempt, incoming: Incoming) -> Plan | None:
        row = attempt.row
        try:
            if isinstance(incoming.api, Dialect):
                return self._plan(attempt, incoming, incoming.api)
        except jsonio.Unparsable as error:
            row.note = f"the request could not be parsed ({error}) and was forwarded as it came"
            self.alerts.say(row.session, "fault", row.note)
        except StoreError as error:
            row.note = f"cannot read earlier decisions ({error}); the request was forwarded as it came"
            self.alerts.say(row.session, "store", row.note)
        except Exception as error:
            self.alerts.fault(row, error, "the request was forwarded as it came")
        glance = glance_at(attempt.unread)
        if incoming.api is WEB_TOOL:
            row.kind = "search"
            row.session = incoming.session or self._identity.asker_of(glance.asked)
        else:
            row.model = row.model or glance.model
        return None

    def _answer_command(self, attempt: Attempt, plan: Plan) -> None:
        attempt.row.status, attempt.row.note = "local", plan.command
        try:
            attempt.answer = commands.answer(attempt, plan, self.recorder.ledger, self._admission.balances(attempt))
        except Exception as error:
            self.alerts.fault(attempt.row, error, f"{plan.command} was not answered")
            attempt.answer = Answer(400, attempt.api.error(attempt.row.note, "invalid_request_error"))

    def _refusal(self, attempt: Attempt) -> str:
        try:
            return self._admission.refusal(attempt)
        except Exception as error:
            self.alerts.fault(attempt.row, error, "the limits could not be checked")
            return UNREADABLE if attempt.in_force.denies else ""

    def _plan(self, attempt: Attempt, incoming: Incoming, dialect: Dialect) -> Plan:
        row, rules = attempt.row, attempt.rules
        body = Body(dialect, attempt.unread)
        attempt.stream = body.stream
        row.session, history = (incoming.session, None) if incoming.session else self._identity.recognise(body)
        live = attempt.live = self.registry.acquire(row.session)
        with live.lock:
            if live.measure_last:
                live.measure_last()
            self.registry.refresh(live)
            has_tools = bool(live.session and live.session.state.tools_settled)
            history = history or copy(live.history)
            prompt, hints = body.prompt(history), body.hints()
            hints.compacting = incoming.compacting
            row.kind, row.model = calls.kind_of(prompt, hints, has_tools), prompt.model
            plan = Plan(row.kind, prompt, prompt)
            if row.kind in ("step", "compaction"):
                live.history, live.request_bytes = history, len(attempt.unread)
                session = live.session = live.session or self._identity.begin(
                    live.id, prompt, hints, attempt.book, rules
                )
                plan = self.planner.plan(live, session, prompt, row.kind, hints, rules, row.time.timestamp())
                attempt.account, state = live.account, session.state
                row.room = context_room(state.window or (rules.model(prompt.model) or Model()).window, body.max_tokens)
                if state.read_many and row.kind == "step":
                    attempt.expansion = partial(read_many.expand, state.gates.read_many)
                live.measure_last = partial(self.measure, attempt)
            attempt.plan = plan
            if plan.changed:
                attempt.content, attempt.adds_tools = body.carrying(plan.sent), bool(plan.view and plan.view.announced)
        for kind, text in plan.notices:
            self.alerts.say(row.session, kind, text, text)
        return plan

    def _place(self, attempt: Attempt, incoming: Incoming) -> None:
        """Say who made the attempt and when, and whose budget it draws on."""
        row = attempt.row
        row.root_session, row.turn, row.step = row.session, 1, 1
        turn = f"{row.session} 0"
        try:
            if state := self.registry.state(row.session):
                row.belongs_to(state)
                leading = self.registry.state(state.lead)
                turn = f"{state.lead} {leading.allowance_name if leading else 0}"
        except StoreError:
            attempt.placed = False
        family = row.root_session if incoming.session else "anonymous"
        attempt.scope = Scope(row.root_session, turn, attempt.scope.day, family)

    def _settle(self, attempt: Attempt, live: Live, outcome: Outcome) -> None:
        row = attempt.row
        accepted = outcome.http_status is not None and 200 <= outcome.http_status < 300
        reply = attempt.api.read_reply(outcome.content) if accepted else Reply()
        row.status = _status(outcome, accepted, reply)
        if not row.model and price_at(attempt.rules, reply.model, row.time.timestamp()):
            row.model = reply.model
        if row.status != "ok":
            row.note = row.note or outcome.problem or ("the reply was incomplete or held an error" if accepted else "")
        if attempt.api is WEB_TOOL:
            row.cost = web_tool_fee(attempt.rules, row.currency) if row.billed else None
            return
        # Only a refusal by the provider shows that a request which left was not billed.
        if accepted or (outcome.forwarded and not outcome.answered):
            output = 0 if reply.output_is_final else _rough_count(reply.written, attempt) + output_framing(reply)
            row.estimated_output = None if reply.output_is_final else output
            row.estimated_usage = unreported(reply, attempt.prompt_tokens, output)
        measured = attempt.measured or Measured(row, Carryover(), 0, 0, 0)
        attempt.account.settle(measured, reply, attempt.price)
        self._identity.expect_calls(row.session, reply)
        self.alerts.about_reply(row, live, reply)
        if row.kind == "step" and row.billed:
            with suppress(StoreError):  # it only sharpens the next row's figures, and it is still in memory
                self.store.save_carryover(row.session, attempt.account.carryover)


def _rough_count(text: str, attempt: Attempt) -> int:
    """Never fails, since a limit hangs on it. No token is shorter than a byte."""
    with suppress(Exception):
        if len(text) <= _MAX_ROUGH_CHARS:
            return token_counter(attempt.rules.tokenizer)(text)
    return len(text.encode())


def _status(outcome: Outcome, accepted: bool, reply: Reply) -> Status:
    if outcome.http_status is not None and (not accepted or reply.failed):
        return "error"
    if reply.complete:
        return "ok"
    return "aborted" if outcome.streamed or outcome.problem else "error"
