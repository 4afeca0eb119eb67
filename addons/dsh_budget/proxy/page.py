"""Answer requests under /context/ from the Flask application."""

import asyncio
import secrets
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from mitmproxy import http

from dsh_budget.config.watching import WatchedRules
from dsh_budget.web.status import status_of

if TYPE_CHECKING:
    from flask import Flask

_THREADS = 4


class Page:
    def __init__(self, home: Path, rules: WatchedRules, upstream: str) -> None:
        self.token = secrets.token_urlsafe(18)
        self._home = home
        self._rules = rules
        self._status = partial(status_of, rules, str(home), upstream)
        self._threads = ThreadPoolExecutor(_THREADS, "dsh-budget-page")  # its own: a slow query holds up no step

    async def respond(self, request: http.Request, path: str) -> http.Response:
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._respond, request, path)

    @cached_property
    def _app(self) -> "Flask":
        from dsh_budget.web.site import Site, create_app  # Flask is loaded at the first visit, not at start-up

        return create_app(Site(self._home, lambda: self._rules.current().rules, self._status, self.token))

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
