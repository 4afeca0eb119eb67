"""The page and its API as a Flask application. Whoever serves it has already checked Host and Origin."""

import hmac
import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from flask import Blueprint, Flask, Response, request, send_from_directory
from werkzeug.exceptions import HTTPException

from dsh_budget.config.addresses import PAGE
from dsh_budget.config.limits import changed_overrides
from dsh_budget.config.schema import Budget, Rules
from dsh_budget.errors import StoreError, UserError
from dsh_budget.formatting import json_line
from dsh_budget.phrases import Language
from dsh_budget.spending.books import Sources
from dsh_budget.store.sqlite.history import History
from dsh_budget.store.sqlite.store import SqliteStore
from dsh_budget.web.query import NoToken, Query
from dsh_budget.web.replayed import Replays
from dsh_budget.web.status import Status
from dsh_budget.web.views import VIEWS, limits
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
    home: Path
    rules: Callable[[], Rules]
    status: Callable[[], Status]
    token: str  # for titles and other text: any user of the machine can reach loopback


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
    replays = Replays()

    @contextmanager
    def asked() -> Iterator[Query]:
        """Each request has connections of its own, so that a slow one holds up no step."""
        status = site.status()
        problems: list[str] = []
        with closing(SqliteStore(site.home)) as store, closing(History(site.home)) as history:
            sources = Sources(store.ledger, history, site.rules(), status.rules, problems.append)
            yield Query(store, status, request.args, sources, replays, _has_token(site), problems)

    def serve(name: str, view: Callable[[Query], object]) -> None:
        def respond() -> Response:
            with asked() as query:
                return _json(view(query))

        api.add_url_rule(f"/{name}", name, respond)

    for name, view in VIEWS.items():
        serve(name, view)

    @api.post("/<any(budget, overflow):_name>")
    def change_budget(_name: str) -> Response:
        form = _form()
        with asked() as query:
            from_rules = query.status.budget or Budget()
            currencies = {query.status.currency}
            query.store.budgets.change_overrides(lambda old: changed_overrides(old, form, from_rules, currencies))
            return _json(limits.budget(query))

    return api


def _has_token(site: Site) -> bool:
    given = request.headers.get("authorization", "").removeprefix("Bearer ") or request.args.get("token", "")
    return hmac.compare_digest(given.encode(), site.token.encode())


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
        return _json({"error": f"{error.name}. The API has {', '.join(VIEWS)}"}, error.code or 400)
    if isinstance(error, StoreError):
        return _json({"error": str(error)}, 503)
    if isinstance(error, NoToken):
        return _json({"error": error.args[0]}, 401)
    if isinstance(error, UserError):
        return _json({"error": error.args[0]}, 400)
    logger.error("the page failed: %s", type(error).__name__)
    return _json({"error": f"a fault in dsh-budget: {type(error).__name__}"}, 500)


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
