"""Where a held call waits.

A hook cannot write to a client, so the call is sent to this small server instead. It answers 200 and keeps the stream
open with comments. Meanwhile it puts the call to the proxy again and again, and passes on the reply once there is one.
So the client sees one slow answer, and uses none of its retries.
"""

import asyncio
import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from mitmproxy import http

from dsh_budget.config.addresses import Upstream
from dsh_budget.engine.attempt import Hold
from dsh_budget.proxy import internals
from dsh_budget.proxy.routes import Route, send_to
from dsh_budget.wire import sse
from dsh_budget.wire.api import Api

STILL_HELD = 425

_PREFIX = "/_held/"
_POLL_SECONDS = 1
_KEEP_ALIVE_SECONDS = 5
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\nconnection: close\r\n\r\n"
_COMMENT = b": held by dsh-budget\n\n"
# The 200 has gone, so the client is made to ask again, and then gets the real status.
_ASK_AGAIN = sse.frame({"type": "error", "error": {"type": "overloaded_error", "message": "overloaded"}}, "error")


@dataclass(frozen=True)
class Held:
    request: http.Request  # as routed
    api: Api
    route: Route
    hold: Hold


class WaitingRoom:
    def __init__(self, on_leaving: Callable[[Hold], None]) -> None:
        self._on_leaving = on_leaving
        self._held: dict[str, Held] = {}  # by a path that only this process knows
        self._server: asyncio.Future[asyncio.Server] | None = None

    async def take(self, flow: http.HTTPFlow, held: Held) -> None:
        self._server = self._server or asyncio.ensure_future(asyncio.start_server(self._serve, "127.0.0.1", 0))
        port = (await self._server).sockets[0].getsockname()[1]
        if internals.client_left(flow):
            flow.response = http.Response.make(STILL_HELD)
            return
        path = _PREFIX + secrets.token_hex(16)
        self._held[path] = held
        flow.request.headers = http.Headers(host="127.0.0.1")
        flow.request.content = b""
        send_to(flow, Upstream("http", "127.0.0.1", port, ""), path)

    def put_again(self, flow: http.HTTPFlow) -> Held | None:
        """If this is our own request for a held call, it becomes that call."""
        held = self._held.get(flow.request.path)
        if held is None:
            return None
        original = held.request
        request = flow.request
        request.headers = original.headers.copy()
        request.headers.pop("transfer-encoding", None)
        request.headers["host"] = original.host
        request.headers["accept-encoding"] = "identity"
        request.headers["content-length"] = str(len(original.raw_content or b""))
        request.raw_content = original.raw_content
        send_to(flow, Upstream(original.scheme, original.host, original.port, ""), original.path)
        return held

    def close(self) -> None:
        if self._server and self._server.done():
            self._server.result().close()
        self._server = None

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        path = ""
        tasks: list[asyncio.Future[object]] = []
        try:
            with suppress(OSError, EOFError, IndexError, asyncio.LimitOverrunError, asyncio.CancelledError):
                path = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split()[1]
                if path in self._held:
                    stream = _Stream(writer)
                    tasks = [asyncio.ensure_future(stream.answer(path)), asyncio.ensure_future(reader.read())]
                    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)  # answered, or the client left
                    if stream.is_waiting and self._server:
                        self._on_leaving(self._held[path].hold)
        finally:
            for task in tasks:
                task.cancel()
            self._held.pop(path, None)
            writer.close()


class _Stream:
    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self.is_waiting = True
        self._writer = writer

    async def answer(self, path: str) -> None:
        import httpx  # most proxies never hold a call

        logging.getLogger("httpx").setLevel(logging.WARNING)  # it would log each of our requests
        self._writer.write(_HEAD)
        keeping_alive = asyncio.create_task(self._keep_alive())
        url = f"http://127.0.0.1:{internals.listening_addresses()[0][1]}{path}"
        try:
            # It speaks plain HTTP to ourselves, so no certificates are loaded.
            async with httpx.AsyncClient(trust_env=False, timeout=None, verify=False) as client:
                while True:
                    await asyncio.sleep(_POLL_SECONDS)
                    async with client.stream("POST", url) as response:
                        if response.status_code == STILL_HELD:
                            await response.aread()
                            continue
                        self.is_waiting = False
                        keeping_alive.cancel()
                        if response.is_success:
                            async for chunk in response.aiter_bytes():
                                self._write(chunk)
                        else:
                            self._write(_ASK_AGAIN)
                        break
            self._writer.write(b"0\r\n\r\n")
        except httpx.HTTPError:  # the client sees a cut stream, as it would have without a hold
            pass
        finally:
            keeping_alive.cancel()

    async def _keep_alive(self) -> None:
        while True:
            self._write(_COMMENT)
            await asyncio.sleep(_KEEP_ALIVE_SECONDS)

    def _write(self, chunk: bytes) -> None:
        self._writer.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
