"""What a proxy does once a second, between steps."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from dsh_budget.config.limits import MONEY_LIMITS
from dsh_budget.config.rulebook import BUILT_IN_RULES
from dsh_budget.config.watching import WatchedRules
from dsh_budget.engine.counters import token_counter
from dsh_budget.errors import StoreError, UserError
from dsh_budget.proxy import memory
from dsh_budget.store.interface import Store
from dsh_budget.store.posting import LastProxy

logger = logging.getLogger(__name__)


class Housekeeping:
    def __init__(self, store: Store, rules: WatchedRules) -> None:
        self.chores: list[Callable[[], None]] = [memory.release]
        self._store = store
        self._rules = rules
        self._noted: LastProxy | None = None

    async def run(self, in_thread: Callable[[Callable[[], None]], Awaitable[None]]) -> None:
        await in_thread(self._load_tokenizer)
        while True:
            await asyncio.sleep(1)
            try:
                await in_thread(self.tick)
            except Exception as error:  # the next tick may do better, and the journal depends on there being one
                logger.error("housekeeping failed: %s", type(error).__name__)

    def tick(self) -> None:
        rules = self._rules.current().rules  # also has a broken edit reported when it is made
        with suppress(StoreError):
            self._note_proxy(LastProxy(self._rules.source, rules.currency))
        self._store.keep_house(rules.tail)
        for chore in self.chores:
            chore()

    def _note_proxy(self, proxy: LastProxy) -> None:
        budgets = self._store.budgets
        last = budgets.last_proxy()
        unbound = any(key in MONEY_LIMITS and not each.currency for key, each in budgets.overrides().items())
        if last and proxy == self._noted and not unbound:
            return
        rules_file = proxy.rules
        if proxy.rules in BUILT_IN_RULES:
            rules_file = (last or proxy).rules_file
        budgets.note_proxy(LastProxy(proxy.rules, proxy.currency, rules_file))
        self._noted = proxy

    def _load_tokenizer(self) -> None:
        try:
            token_counter(self._rules.current().rules.tokenizer)
        except (UserError, OSError) as error:
            logger.error("%s. Prompts cannot be counted.", error)
