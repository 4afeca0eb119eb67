"""The page on a server of its own, with no proxy behind it."""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from flask import Response, redirect, request
from werkzeug.serving import make_server
from werkzeug.wrappers import Response as AnyResponse

from dsh_budget.config.addresses import ONLY_LOCAL, PAGE, is_local_caller, is_page
from dsh_budget.web.site import Site, create_app


@dataclass(frozen=True)
class Addresses:
    lasting: str
    once: str  # for a browser's command line, which other users of the machine can read


@contextmanager
def serving(site: Site, port: int) -> Iterator[Addresses]:
    app = create_app(site)
    ticket = secrets.token_urlsafe(18)
    unused = {ticket: site.token}

    @app.before_request
    def admit() -> AnyResponse | None:
        if not is_local_caller(request.headers.get("host", ""), request.headers.get("origin")):
            return Response(ONLY_LOCAL, 403, content_type="text/plain")
        if request.path == "/":
            return redirect(f"{PAGE}/")
        if not is_page(request.path):
            return Response("This is only the page. `dsh-budget serve` runs a proxy.\n", 403, content_type="text/plain")
        if token := unused.pop(request.args.get("token", ""), None):
            return redirect(f"{PAGE}/?token={token}")
        return None

    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)  # it would print each address, token and all
    server = make_server("127.0.0.1", port, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}{PAGE}/?token="
    try:
        yield Addresses(url + site.token, url + ticket)
    finally:
        server.shutdown()
