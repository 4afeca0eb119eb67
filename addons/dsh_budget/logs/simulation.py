"""Run a recording through the real gates and accounting, writing nothing."""

from dataclasses import dataclass, replace
from functools import partial

from dsh_budget.config.prices import Price, price_at
from dsh_budget.config.rulebook import Rulebook
from dsh_budget.core import lineage
from dsh_budget.core.account import Account, Measured
from dsh_budget.core.plan import Plan, Surroundings
from dsh_budget.core.reply import Usage
from dsh_budget.core.row import Row
from dsh_budget.core.session import Session
from dsh_budget.core.template import template_for
from dsh_budget.logs.recording import Step
from dsh_budget.paths import state_home
from dsh_budget.store.offload import offload_folder
from dsh_budget.vocabulary import token_counter


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    measured: Measured
    price: Price | None


class Simulation:
    """With `model_cache`, each row's usage is what the cache model predicts; without, what the log recorded."""

    def __init__(self, book: Rulebook, model_cache: bool) -> None:
        self.account = Account()
        self._book, self._model_cache = book, model_cache
        self._count = token_counter(book.rules.tokenizer)
        # Pointers name the real folder, so that they are as long as they would be.
        self._folder = str(offload_folder(state_home(), book.rules.tail))
        self._session: Session | None = None

    def run(self, step: Step) -> Outcome:
        rules, prompt, hints = self._book.rules, step.prompt, step.hints
        if self._session is None:
            name = hints.origin.id if hints.origin else ""
            self._session = Session(lineage.begin(name, prompt, hints, self._book, rules, None), {})
        price, template = price_at(rules, prompt.model, step.time.timestamp()), template_for(rules, prompt.model)
        market = partial(self.account.market, rules, rules.currency, step.time.timestamp(), token_counter)
        plan = self._session.plan(prompt, step.kind, hints, Surroundings(rules, self._folder, market=market))
        self._session.unsaved.clear()
        row = Row(
            time=step.time,
            session=self._session.state.id,
            kind=step.kind,
            status="ok",
            model=prompt.model,
            currency=rules.currency,
        )
        row.belongs_to(self._session.state)
        measured = self.account.measure(plan, row, template, self._count)
        reply = replace(step.reply, figures=self._modelled(step, measured)) if self._model_cache else step.reply
        self.account.settle(measured, reply, price)
        return Outcome(plan, measured, price)

    def _modelled(self, step: Step, measured: Measured) -> Usage:
        row, billed = measured.row, step.reply.usage
        if billed and not measured.earlier_tokens:
            # Another session had warmed the cache with this system prompt and tool table, as it would have with ours.
            measured.received_hit = min(billed.cache_read, row.received_tokens)
            measured.sent_hit = max(0, measured.received_hit - (row.received_tokens - row.sent_tokens))
        written = [*step.reply.texts, *(call.arguments for call in step.reply.calls.values())]
        output = billed.output if billed else sum(map(self._count, written))
        return Usage(row.sent_tokens - measured.sent_hit, measured.sent_hit, 0, output)
