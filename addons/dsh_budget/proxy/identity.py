"""Which session a request belongs to when it does not say, and which session a new one descends from."""

import secrets
import threading
import time
from collections import OrderedDict
from contextlib import suppress
from copy import copy
from itertools import dropwhile

from dsh_budget.config.rulebook import Rulebook
from dsh_budget.config.schema import Rules
from dsh_budget.core import lineage, markers
from dsh_budget.core.model import Message, Prompt, arguments
from dsh_budget.core.reply import Reply
from dsh_budget.core.request import Body, Hints, History, Origin
from dsh_budget.core.session import Session
from dsh_budget.errors import StoreError
from dsh_budget.proxy.registry import Registry
from dsh_budget.store.decisions import DecisionStore

ANONYMOUS = "anon-"

_RETRY_SECONDS = 600
_MAX_ASKERS = 500


class Identity:
    def __init__(self, registry: Registry, store: DecisionStore) -> None:
        self._registry, self._store = registry, store
        self._lock = threading.Lock()
        self._askers: OrderedDict[int, str] = OrderedDict()

    def recognise(self, body: Body) -> tuple[str, History]:
        """For a client that sends no session id: the conversation that this request continues, or a new one."""
        anonymous = (each for each in self._registry.newest_first() if each.id.startswith(ANONYMOUS))
        warm = next((each for each in anonymous if each.history.leads_to(body.array)), None)
        history = copy(warm.history) if warm else History()
        prompt = body.prompt(history)
        if prompt.is_search:
            return self._searcher(prompt), history
        earlier = warm.id if warm and prompt.frontier else ""
        with suppress(StoreError):
            earlier = self._continued(_past_the_opening(prompt)) or earlier or self._continued(prompt.messages)
            earlier = earlier if prompt.frontier or self._never_answered(earlier) else ""
        if earlier.startswith(ANONYMOUS):
            return earlier, history
        return ANONYMOUS + secrets.token_hex(6), history

    def begin(self, session_id: str, prompt: Prompt, hints: Hints, book: Rulebook, rules: Rules) -> Session:
        """A child or a fork carries on with its elder's settings, and a fork with its decisions too."""
        askers = (self._askers.get(hash(each.text.strip())) for each in prompt.newest_blocks if each.part == "user")
        parent = lineage.parent_of(session_id, prompt, hints)
        if not (hints.origin or parent) and (asker := next(filter(None, askers), None)):
            hints.origin = Origin(session_id, parent_session=asker, origin="subagent")
            parent = lineage.parent_of(session_id, prompt, hints)
        elder_id = parent or self._continued(_past_the_opening(prompt))
        elder = self._registry.state(elder_id) if elder_id else None
        inherited = self._registry.decisions(elder_id) if elder and prompt.frontier else {}
        return Session(lineage.begin(session_id, prompt, hints, book, rules, elder), {}, inherited)

    def expect_calls(self, session_id: str, reply: Reply) -> None:
        """Searches, and older DSH's forks, do not name the session that asked. Their text leads back to it."""
        for call in reply.calls.values():
            given = (
                (arguments(call.arguments) or {})
                if call.name.startswith(("web_search", "web_fetch", "subagent"))
                else {}
            )
            asked = given.get("queries") or [given.get("query") or given.get("url") or given.get("prompt")]
            with self._lock:
                for text in filter(None, asked if isinstance(asked, list) else [asked]):
                    self._askers[hash(str(text).strip())] = session_id
                while len(self._askers) > _MAX_ASKERS:
                    self._askers.popitem(last=False)

    def _searcher(self, prompt: Prompt) -> str:
        query = "".join(block.text for block in prompt.newest_blocks).removeprefix(markers.SEARCH_REQUEST)
        return self.asker_of(query)

    def asker_of(self, query: str) -> str:
        return self._askers.get(hash(query.strip())) or time.strftime("search-%Y%m%d")

    def _never_answered(self, session_id: str) -> bool:
        """Whether the same opening, sent again, is a retry rather than another run."""
        stored = self._store.session(session_id)
        return bool(stored and stored.active > time.time() - _RETRY_SECONDS and not self._store.carryover(session_id))

    def _continued(self, messages: list[Message]) -> str:
        chains = [block.chain for message in messages if message.role != "assistant" for block in message.blocks]
        return self._store.session_ending_on(chains)


def _past_the_opening(prompt: Prompt) -> list[Message]:
    """Unrelated sessions often open alike. Only a history shared past the first answer proves kinship."""
    return list(dropwhile(lambda message: message.role != "assistant", prompt.messages))
