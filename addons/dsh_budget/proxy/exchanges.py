"""The flows that are calls to the model. The pipeline's work runs on threads, so that no stream waits for it."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, TypeVar

from mitmproxy import http

from dsh_budget.config.rulebook import Rulebook
from dsh_budget.core.dialects import Api, Dialect, api_at
from dsh_budget.core.dialects.messages import TOOL_CHANGES_BETA
from dsh_budget.errors import UserError
from dsh_budget.proxy import memory
from dsh_budget.proxy.attempt import Attempt, Incoming, Outcome
from dsh_budget.proxy.pipeline import Pipeline
from dsh_budget.proxy.relay import ExpandingRelay, Relay
from dsh_budget.vocabulary import token_counter

logger = logging.getLogger(__name__)
T = TypeVar("T")

_COUNT_AFTER_SECONDS = 0.25  # by then the request has left, and the model has not answered
_HOUSEKEEPING_SECONDS = 600
_WORKERS = 4


@dataclass
class _Exchange:
    attempt: Attempt
    client: str
    timer: asyncio.TimerHandle
    relay: Relay | None = None
    forwarded: bool = False


class Exchanges:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.sessions: set[str] | None = None  # set by `run`, which sums up the sessions that it saw
        memory.share_one_heap()
        self._workers = ThreadPoolExecutor(_WORKERS, "dsh-budget")
        self._open: dict[str, _Exchange] = {}
        self._finishing: dict[str, tuple[str, asyncio.Future[None]]] = {}

    async def begin(self, flow: http.HTTPFlow, api: Api, book: Rulebook | None) -> None:
        request = flow.request
        incoming = _incoming(request, api, book, request.raw_content or b"")
        # A client can be back before its last call is on the books.
        everyone = self.pipeline.limited or not incoming.session
        if earlier := [done for session, done in self._finishing.values() if everyone or session == incoming.session]:
            await asyncio.wait(earlier)
        attempt = await self._work(self.pipeline.admit, incoming)
        if self.sessions is not None:
            self.sessions.add(attempt.row.session)
        if answer := attempt.answer:
            flow.response = http.Response.make(answer.status, answer.content, {"content-type": answer.content_type})
            return
        timer = asyncio.get_running_loop().call_later(
            _COUNT_AFTER_SECONDS, self._work, self.pipeline.checkpoint, attempt
        )
        self._open[flow.id] = _Exchange(attempt, flow.client_conn.id, timer)
        if attempt.content is not None:
            request.headers.pop("content-encoding", None)
            request.content, attempt.content = attempt.content, None
        betas = request.headers.get("anthropic-beta", "")
        if attempt.adds_tools and TOOL_CHANGES_BETA not in betas:
            request.headers["anthropic-beta"] = f"{betas},{TOOL_CHANGES_BETA}".lstrip(",")
        if attempt.expansion:
            request.headers["accept-encoding"] = "identity"

    def note_forwarded(self, flow: http.HTTPFlow) -> None:
        if exchange := self._open.get(flow.id):
            exchange.forwarded = True

    def relay(self, flow: http.HTTPFlow) -> None:
        response, exchange = flow.response, self._open.get(flow.id)
        if response is None or response.raw_content is not None:  # an answer of our own
            return
        response.stream = True
        if exchange:
            flow.request.raw_content = b""  # it has been sent, and a flow outlives its use until a full collection
            attempt, on_end = exchange.attempt, partial(asyncio.get_running_loop().call_soon, self._finish, flow.id)
            if attempt.expansion and isinstance(attempt.api, Dialect) and ExpandingRelay.can_expand(response):
                response.stream = exchange.relay = ExpandingRelay(response, on_end, attempt.api, attempt.expansion)
            else:
                response.stream = exchange.relay = Relay(response, on_end)

    async def end(self, flow_id: str, problem: str = "") -> None:
        self._finish(flow_id, problem)
        if flow_id in self._finishing:
            await asyncio.wait([self._finishing[flow_id][1]])

    async def fail(self, flow: http.HTTPFlow) -> None:
        problem = flow.error.msg if flow.error else ""
        if "body_size_limit" in problem and (api := api_at(flow.request.method, flow.request.path)):
            await self._work(self.pipeline.refuse_oversized, _incoming(flow.request, api, None, b""))
        by_client = "client" in problem.lower() or not flow.client_conn.connected
        await self.end(flow.id, f"the {'client' if by_client else 'upstream'} hung up")

    async def abandon(self, client: str) -> None:
        for flow_id in [flow_id for flow_id, exchange in self._open.items() if exchange.client == client]:
            await self.end(flow_id, "the client hung up")

    def explain_failure(self, flow: http.HTTPFlow, reason: str) -> http.Response | None:
        exchange = self._open.get(flow.id)
        if exchange is None:
            return None
        advice = (
            "If your network has a CA of its own, pass it with --ca."
            if "ertificate" in reason
            else "Check the network and --upstream."
        )
        message = f"dsh-budget could not reach {flow.request.host}:{flow.request.port} ({reason[:200]}). {advice}"
        self._work(self.pipeline.alerts.say, exchange.attempt.row.session, "upstream", message)
        self._finish(
            flow.id, "the upstream hung up" if exchange.forwarded else "the upstream could not be reached", 502
        )
        return http.Response.make(
            502, exchange.attempt.api.error(message, "api_error"), {"content-type": "application/json"}
        )

    async def keep_house(self) -> None:
        try:
            await self._work(token_counter, self.pipeline.rules.current().rules.tokenizer)
        except (UserError, OSError) as error:
            logger.error("%s. Prompts cannot be counted.", error)
        for second in count():
            if second % _HOUSEKEEPING_SECONDS == 0:
                await self._work(self.pipeline.keep_house)
            await asyncio.sleep(1)
            await self._work(self.pipeline.tick)
            await self._work(memory.release)

    def close(self) -> None:
        for flow_id in list(self._open):
            self._finish(flow_id, "the proxy was stopped")
        self._workers.shutdown()
        self.pipeline.close()

    def _work(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._workers, function, *arguments)

    def _finish(self, flow_id: str, problem: str = "", status: int | None = None) -> None:
        if exchange := self._open.pop(flow_id, None):
            exchange.timer.cancel()
            done = self._work(self._settle, exchange, problem, status)
            self._finishing[flow_id] = exchange.attempt.row.session, done
            done.add_done_callback(lambda _: self._finishing.pop(flow_id))

    def _settle(self, exchange: _Exchange, problem: str, status: int | None) -> None:
        relay = exchange.relay
        outcome = (
            Outcome(relay.status, relay.content(), relay.streamed, problem)
            if relay
            else Outcome(status, problem=problem, forwarded=exchange.forwarded, answered=False)
        )
        self.pipeline.finish(exchange.attempt, outcome)


def _incoming(request: http.Request, api: Api, book: Rulebook | None, content: bytes) -> Incoming:
    session = request.headers.get("x-deepseek-harness-session-id", "")[:200].encode(errors="replace").decode()
    compacting = request.headers.get("x-deepseek-harness-compact") == "1"
    return Incoming(api, content, session, compacting, book, encoding=request.headers.get("content-encoding", ""))
