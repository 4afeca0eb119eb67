"""The flows that may be billed. The engine's work runs on threads, so that no stream waits for it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from mitmproxy import http

from dsh_budget.engine.attempt import Answer, Forward, Hold, Incoming, Outcome, Ticket
from dsh_budget.engine.engine import Engine
from dsh_budget.engine.step import Caution
from dsh_budget.phrases import SILENCE, Notice, Phrase
from dsh_budget.proxy import internals, memory
from dsh_budget.proxy.relay import Relay, relay_for
from dsh_budget.proxy.routes import Route
from dsh_budget.wire.api import Api
from dsh_budget.wire.dialect import Expansion
from dsh_budget.wire.endpoints import api_at

T = TypeVar("T")

_COUNT_AFTER_SECONDS = 0.25  # by then the request has left, and the model has not answered
_THREADS = 4


@dataclass
class _Exchange:
    api: Api
    ticket: Ticket
    expansion: Expansion | None
    client: str
    timer: asyncio.TimerHandle
    relay: Relay | None = None
    forwarded: bool = False

    def outcome(self, problem: Phrase, status: int | None) -> Outcome:
        if self.relay:
            return self.relay.outcome(problem)
        return Outcome(status, problem=problem, forwarded=self.forwarded)


class Exchanges:
    def __init__(self, engine: Engine) -> None:
        self.sessions: set[str] | None = None  # set by `run`, which sums up the sessions that it saw
        memory.share_one_heap()
        self._engine = engine
        self._threads = ThreadPoolExecutor(_THREADS, "dsh-budget")
        self._open: dict[str, _Exchange] = {}
        self._finishing: dict[str, asyncio.Future[Any]] = {}

    async def begin(self, flow: http.HTTPFlow, api: Api, route: Route) -> Hold | None:
        """If the call is to be held, the flow is left as it was."""
        request = flow.request
        incoming = Incoming(api, request.raw_content or b"", _headers(request), route.book, provider=route.provider)
        incoming = replace(incoming, cap=route.cap, off_peak=route.off_peak)
        if route.lane:  # a run that waited would meet its time limit, and count as failed
            incoming = replace(incoming, learned=route.lane.learned, may_wait=False)
        if self._finishing:  # a client can be back before its last call is on the books
            await asyncio.wait(self._finishing.values())
        result = await self.in_thread(self._engine.begin, incoming)
        if isinstance(result, Hold):
            return result
        if isinstance(result, Answer):
            self._note(result.session, route)
            flow.response = http.Response.make(result.status, result.content, {"content-type": result.content_type})
            return None
        self._note(result.ticket.session, route)
        loop = asyncio.get_running_loop()
        timer = loop.call_later(_COUNT_AFTER_SECONDS, self.in_thread, self._engine.checkpoint, result.ticket)
        self._open[flow.id] = _Exchange(api, result.ticket, result.expansion, flow.client_conn.id, timer)
        _rewrite(request, result)
        return None

    def tell_end_of(self, hold: Hold, text: Phrase) -> None:
        caution = Caution("resume", text, occasion=f"{text.code} {hold.occasion}")
        self.in_thread(self._engine.alerts.tell, hold.session, caution)

    async def settled(self, sessions: set[str]) -> None:
        """Returns once the calls of these sessions, whose client has ended, have their rows."""
        for exchange in list(self._open.values()):
            if exchange.ticket.session in sessions:
                await self.abandon(exchange.client)
        if self._finishing:
            await asyncio.wait(self._finishing.values())

    def note_forwarded(self, flow: http.HTTPFlow) -> None:
        if exchange := self._open.get(flow.id):
            exchange.forwarded = True

    def relay(self, flow: http.HTTPFlow) -> None:
        response = flow.response
        if response is None or response.raw_content is not None:  # an answer of our own
            return
        response.stream = True
        if exchange := self._open.get(flow.id):
            flow.request.raw_content = b""  # it has been sent, and a flow outlives its use until a full collection
            on_end = partial(asyncio.get_running_loop().call_soon, self._finish, flow.id)
            exchange.relay = relay_for(response, exchange.api, on_end, exchange.expansion)
            response.stream = exchange.relay

    async def end(self, flow_id: str, problem: Phrase = SILENCE) -> None:
        self._finish(flow_id, problem)
        if flow_id in self._finishing:
            await asyncio.wait([self._finishing[flow_id]])

    async def fail(self, flow: http.HTTPFlow) -> None:
        if internals.was_oversized(flow) and (api := api_at(flow.request.method, flow.request.path)):
            await self.in_thread(self._engine.begin, Incoming(api, None, _headers(flow.request)))
        elif internals.client_left(flow):
            await self.end(flow.id, Notice.CLIENT_LEFT())
        else:
            await self.end(flow.id, Notice.UPSTREAM_LEFT())

    async def abandon(self, client: str) -> None:
        for flow_id in [flow_id for flow_id, exchange in self._open.items() if exchange.client == client]:
            await self.end(flow_id, Notice.CLIENT_LEFT())

    def explain_failure(self, flow: http.HTTPFlow, reason: str) -> http.Response | None:
        exchange = self._open.get(flow.id)
        if exchange is None:
            return None
        wording = Notice.CANNOT_REACH
        if "ertificate" in reason:
            wording = Notice.CANNOT_TRUST
        message = wording(address=f"{flow.request.host}:{flow.request.port}", reason=reason[:200])
        self.in_thread(self._engine.alerts.tell, exchange.ticket.session, Caution("upstream", message))
        problem = Notice.UNREACHABLE()
        if exchange.forwarded:
            problem = Notice.UPSTREAM_LEFT()
        self._finish(flow.id, problem, 502)
        return http.Response.make(502, exchange.api.error(str(message), 502), {"content-type": "application/json"})

    def in_thread(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    def close(self) -> None:
        for flow_id in list(self._open):
            self._finish(flow_id, Notice.STOPPED())
        self._threads.shutdown()
        self._engine.notifier.close()

    def _note(self, session: str, route: Route) -> None:
        if route.lane:
            route.lane.sessions.add(session)
        if self.sessions is not None:
            self.sessions.add(session)

    def _finish(self, flow_id: str, problem: Phrase = SILENCE, status: int | None = None) -> None:
        exchange = self._open.pop(flow_id, None)
        if exchange is None:
            return
        exchange.timer.cancel()
        done = self.in_thread(self._engine.finish, exchange.ticket, exchange.outcome(problem, status))
        self._finishing[flow_id] = done
        done.add_done_callback(lambda _: self._finishing.pop(flow_id))


def _headers(request: http.Request) -> dict[str, str]:
    return {name.decode("latin-1").lower(): value.decode(errors="replace") for name, value in request.headers.fields}


def _rewrite(request: http.Request, forward: Forward) -> None:
    if forward.content is not None:
        request.headers.pop("content-encoding", None)
        request.content = forward.content
    request.headers.update(forward.headers)
    if forward.expansion:
        request.headers["accept-encoding"] = "identity"
