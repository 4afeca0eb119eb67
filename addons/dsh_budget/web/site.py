"""The page and its API as a Flask application. Whoever serves it has already checked Host and Origin."""

import hmac
import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from flask import Blueprint, Flask, Response, request, send_from_directory
from werkzeug.exceptions import HTTPException

from dsh_budget import __version__
from dsh_budget.config.addresses import PAGE
from dsh_budget.config.limits import changed_overrides
from dsh_budget.config.watching import WatchedRules
from dsh_budget.errors import StoreError, UserError
from dsh_budget.formatting import json_line
from dsh_budget.phrases import Language
from dsh_budget.spending.books import Sources
from dsh_budget.store.interface import Store
from dsh_budget.store.sqlite.history import History
from dsh_budget.web import views
from dsh_budget.web.status import Status
from dsh_budget.wire import jsonio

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
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}
_MAX_FORM_BYTES = 10_000


@dataclass(frozen=True)
class Site:
    open_store: Callable[[], AbstractContextManager[Store]]  # for one request, so that a slow query holds up no step
    rules: WatchedRules
    upstream: str
    token: str  # for titles and other text: any user of the machine can reach loopback
    home: Path | None  # None for the demo

    @property
    def simulated(self) -> bool:
        return self.home is None


def create_app(site: Site) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _MAX_FORM_BYTES
    app.register_blueprint(_api(site), url_prefix=f"{PAGE}/api")
    app.add_url_rule(f"{PAGE}/", view_func=_static_file)
    app.add_url_rule(f"{PAGE}/<path:name>", view_func=_static_file)
    app.register_error_handler(Exception, _problem)
    app.after_request(_with_headers)
    return app


def _api(site: Site) -> Blueprint:
    api = Blueprint("api", __name__)

    @contextmanager
    def asked() -> Iterator[views.Query]:
        rules = site.rules.current().rules
        with site.open_store() as store, closing(History(site.home)) as history:
            sources = Sources(store.ledger, history, rules, site.rules.source, lambda _: None, not site.simulated)
            yield views.Query(store, rules, request.args, sources, _has_token(site))

    def serve(name: str, view: Callable[[views.Query], object]) -> None:
        def respond() -> Response:
            with asked() as query:
                return _json(view(query))

        api.add_url_rule(f"/{name}", name, respond)

    for name, view in views.VIEWS.items():
        serve(name, view)

    @api.get("/status")
    def status() -> Response:
        with asked() as query:
            return _json(_status(site, query.store))

    @api.post("/<any(budget, overflow):_name>")
    def change_budget(_name: str) -> Response:
        form = _form()
        with asked() as query:
            rules = query.rules
            query.store.budgets.change_overrides(
                lambda old: changed_overrides(old, form, rules.budget, {rules.currency})
            )
            return _json(views.budget(query))

    return api


def _has_token(site: Site) -> bool:
    given = request.headers.get("authorization", "").removeprefix("Bearer ") or request.args.get("token", "")
    return hmac.compare_digest(given.encode(), site.token.encode())


def _status(site: Site, store: Store) -> Status:
    book = site.rules.current()
    return Status(
        product="dsh-budget",
        version=__version__,
        home=store.place,
        upstream=site.upstream,
        rules=site.rules.source,
        rules_name=book.name,
        rules_problem=site.rules.problem,
        currency=book.rules.currency,
        simulated=site.simulated,
        budget=book.rules.budget,
        enabled=book.rules.enabled,
    )


def _static_file(name: str = "index.html") -> Response:
    return send_from_directory(_STATIC, name, mimetype=_TYPES.get(Path(name).suffix, "text/plain"), conditional=False)


def _form() -> object:
    try:
        return jsonio.decode(request.get_data())
    except jsonio.Unparsable:
        return None


def _json(value: object, status: int = 200) -> Response:
    language: Language = "en"
    if request.args.get("lang") == "zh":
        language = "zh"
    return Response(json_line(value, language), status, content_type="application/json; charset=utf-8")


def _problem(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": f"{error.name}. The API has status, {', '.join(views.VIEWS)}"}, error.code or 400)
    if isinstance(error, StoreError):
        return _json({"error": str(error)}, 503)
    if isinstance(error, UserError):
        return _json({"error": str(error)}, 400)
    logger.error("the page failed: %s", type(error).__name__)
    return _json({"error": f"a fault in dsh-budget: {type(error).__name__}"}, 500)


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
