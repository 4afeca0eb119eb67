"""Answer requests under /context/. The router has already checked Host and Origin."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from mitmproxy import http

from dsh_budget import __version__
from dsh_budget.config.limits import changed_overrides
from dsh_budget.config.watching import WatchedRules
from dsh_budget.core import jsonio
from dsh_budget.errors import StoreError, UserError
from dsh_budget.formatting import json_line
from dsh_budget.launch.presence import Presence
from dsh_budget.proxy.routing import PAGE
from dsh_budget.reports import ab, audit, waste
from dsh_budget.reports.evidence import from_ledger
from dsh_budget.reports.sessions import families
from dsh_budget.store.ledger import Ledger
from dsh_budget.web import views

logger = logging.getLogger(__name__)

_STATIC = Path(__file__).with_name("static")
# Not `mimetypes`: on Windows it reads the registry, which often calls JavaScript plain text.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self' "
        "http://127.0.0.1:* http://localhost:*"
    ),
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
_MAX_FORM_BYTES = 10_000


class Site:
    def __init__(self, home: Path, rules: WatchedRules, upstream: str, simulated: bool) -> None:
        self._home, self._rules, self._upstream, self._simulated = home, rules, upstream, simulated
        # Threads and connections of its own, so that a slow query holds up no call to the model.
        self._workers = ThreadPoolExecutor(2, "dsh-budget-page")

    async def respond(self, request: http.Request, path: str) -> http.Response:
        return await asyncio.get_running_loop().run_in_executor(
            self._workers, self._respond, request, path.partition("?")[0]
        )

    def _respond(self, request: http.Request, path: str) -> http.Response:
        if path == PAGE:
            return http.Response.make(308, b"", {"location": f"{PAGE}/"})
        name = path.removeprefix(f"{PAGE}/") or "index.html"
        try:
            if name.startswith("api/"):
                with closing((ledger := Ledger(self._home)).database):
                    return self._api(request, name.removeprefix("api/"), ledger)
            files = {file.relative_to(_STATIC).as_posix(): file for file in _STATIC.rglob("*") if file.suffix in _TYPES}
            if name in files:
                return _response(200, files[name].read_bytes(), _TYPES[files[name].suffix])
            return _problem(404, "no such page")
        except UserError as error:
            return _problem(503 if isinstance(error, StoreError) else 400, str(error))
        except Exception as error:  # left to mitmproxy, the request would go on upstream
            logger.error("the page failed: %s", type(error).__name__)
            return _problem(500, f"a fault in dsh-budget: {type(error).__name__}")

    def _api(self, request: http.Request, name: str, ledger: Ledger) -> http.Response:
        book, query = self._rules.current(), request.query
        rules = book.rules

        def number(key: str) -> int:
            if not (text := query.get(key, "0")).isdecimal() or len(text) > 15:
                raise UserError(f"{key} must be a whole number")
            return int(text)

        routes: dict[str, Callable[[], object]] = {
            "status": lambda: Presence(
                "dsh-budget",
                __version__,
                str(self._home),
                self._upstream,
                self._rules.source,
                book.name,
                self._rules.problem,
                rules.currency,
                self._simulated,
                rules.budget,
                rules.enabled,
            ),
            "revision": ledger.revision,
            "sessions": lambda: views.sessions(ledger, rules, number("offset")),
            "session": lambda: views.session(ledger, rules, query.get("id", ""), number("offset")),
            "step": lambda: views.step(ledger, number("id")),
            "tools": lambda: views.tools(ledger),
            "skills": lambda: views.tools(ledger)["skills"],
            "ab": lambda: ab.compare(families(ledger.overviews())),
            "audit": lambda: next(
                map(audit.audit, from_ledger(ledger, ledger.find_session(query.get("id")), True)), None
            ),
            "sweep": lambda: waste.sweep(from_ledger(ledger)),
            "alerts": ledger.alerts,
            **dict.fromkeys(("budget", "overflow"), lambda: views.budget(ledger, rules)),
        }
        if name not in routes:
            return _problem(404, f"no such endpoint; there are {', '.join(routes)}")
        if request.method == "POST" and name in ("budget", "overflow"):
            form = _form(request)
            ledger.accounts.change_overrides(lambda old: changed_overrides(old, form, rules.budget, {rules.currency}))
        elif request.method != "GET":
            return _problem(405, f"{request.method} is not allowed here")
        return _response(200, json_line(routes[name]()).encode(), "application/json")


def _form(request: http.Request) -> object:
    content = request.raw_content or b""
    try:
        return jsonio.decode(content) if len(content) <= _MAX_FORM_BYTES else None
    except jsonio.Unparsable:
        return None


def _response(status: int, content: bytes, kind: str) -> http.Response:
    return http.Response.make(status, content, _HEADERS | {"content-type": f"{kind}; charset=utf-8"})


def _problem(status: int, text: str) -> http.Response:
    return _response(status, json_line({"error": text}).encode(), "application/json")
