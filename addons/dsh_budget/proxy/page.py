"""Answer requests under /context/ from the Flask application."""

import asyncio
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mitmproxy import http

from dsh_budget.config.watching import WatchedRules
from dsh_budget.store.interface import Store

if TYPE_CHECKING:
    from flask import Flask


class Page:
    def __init__(
        self,
        open_store: Callable[[], AbstractContextManager[Store]],
        rules: WatchedRules,
        upstream: str,
        home: Path | None,
    ) -> None:
        self.token = secrets.token_urlsafe(18)
        self._site_fields = (open_store, rules, upstream, self.token, home)
        self._threads = ThreadPoolExecutor(2, "dsh-budget-page")  # its own, so that a slow query holds up no step

    async def respond(self, request: http.Request, path: str) -> http.Response:
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._respond, request, path)

    @cached_property
    def _app(self) -> "Flask":
        from dsh_budget.web.site import Site, create_app  # Flask is loaded at the first visit, not at start-up

        return create_app(Site(*self._site_fields))

    def _respond(self, request: http.Request, path: str) -> http.Response:
        answer = self._app.test_client(use_cookies=False).open(
            path,
            base_url=f"http://{request.host_header}",
            method=request.method,
            headers=[(name, value) for name, value in request.headers.items() if name.lower() != "transfer-encoding"],
            data=request.raw_content,
            buffered=True,
        )
        return http.Response.make(answer.status_code, answer.data, dict(answer.headers))
