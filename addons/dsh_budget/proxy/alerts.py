"""Warnings for the person: to the console and the alert history, never into a prompt."""

import logging
import time
import traceback
from pathlib import Path

from dsh_budget import formatting
from dsh_budget.config.schema import Budget
from dsh_budget.core import markers, tooling
from dsh_budget.core.budget import context_level
from dsh_budget.core.gate_names import GateName
from dsh_budget.core.reply import Reply
from dsh_budget.core.row import Row
from dsh_budget.proxy.registry import Live
from dsh_budget.reports.rows import describe_miss
from dsh_budget.store.recorder import Recorder

logger = logging.getLogger(__name__)

_REPEAT_SECONDS = 60
_NOTABLE_MISS = 0.2  # of the prompt


class Alerts:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._last: dict[str, float] = {}

    def say(self, session: str, kind: str, text: str, scope: str = "") -> None:
        """At most once a minute for one session, kind and scope."""
        now, key = time.monotonic(), f"{session} {kind} {scope}"
        if now - self._last.get(key, -_REPEAT_SECONDS) < _REPEAT_SECONDS:
            return
        self._last = {each: at for each, at in list(self._last.items()) if now - at < _REPEAT_SECONDS} | {key: now}
        logger.warning("%s %s", formatting.short_id(session), formatting.printable(text))
        self._recorder.alert(session, kind, text)

    def fault(self, row: Row, error: BaseException, consequence: str) -> None:
        # The exception's own text could quote a prompt or a header, so only its type and place are told.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        row.note = (
            f"fault in dsh-budget ({type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}); {consequence}"
        )
        self.say(row.session, "fault", row.note)

    def about_prompt(self, row: Row, live: Live, budget: Budget) -> None:
        if row.kind != "step":
            return
        level = context_level(row.received_tokens, row.room, budget)
        if level > live.context_level:
            text = (
                f"context passed {level:.0%} of its room: {row.received_tokens:,} of {row.room:,} tokens. "
                "DSH compacts at the end of it, whatever the gates save; /compact at a good "
                "moment, or start a new session."
            )
            self.say(row.session, "context", text, f"context {level}")
        live.context_level = level
        for name in row.hidden_calls:
            self.say(
                row.session, "tools", f"the model called {name}, which G1 had hidden; DSH ran it", f"called {name}"
            )

    def about_reply(self, row: Row, live: Live, reply: Reply) -> None:
        if row.verified is False and row.usage:
            text = (
                f"counted {row.sent_tokens:,} prompt tokens but {row.usage.prompt:,} were "
                "billed; savings are unverified"
            )
            self.say(row.session, "drift", text)
        if row.billed and row.model and row.price is None:
            self.say(
                row.session, "price", f"{row.model} has no {row.currency} price; add one under `models:` in the rules"
            )
        if row.kind == "step" and row.usage:
            miss = row.cache_miss
            cold = miss is not None and miss.by != GateName.AGE and miss.tokens >= _NOTABLE_MISS * row.sent_tokens
            if miss and cold and not live.cache_is_cold:
                rate = formatting.percent(formatting.share(row.usage.cache_read, row.usage.prompt))
                self.say(row.session, "cache", f"cache hit rate fell to {rate}: {describe_miss(miss, row.currency)}")
            live.cache_is_cold = cold
        for call in reply.calls.values():
            if call.name in tooling.WRITERS | tooling.SHELLS and markers.OURS in call.arguments:
                text = (
                    f"the model put a dsh-budget marker in a {call.name} call; check that no file "
                    "holds it in place of content"
                )
                self.say(row.session, "marker", text)
