"""`serve` and `demo`: a proxy that runs until it is stopped."""

import asyncio
import logging
import os
import signal
import socket
import tempfile
from pathlib import Path

from dsh_budget.dsh.settings import displaced_urls
from dsh_budget.errors import UserError
from dsh_budget.launch.presence import announced
from dsh_budget.paths import state_home
from dsh_budget.proxy.console import console
from dsh_budget.proxy.router import Router
from dsh_budget.proxy.routing import OFFICIAL, PAGE, Upstream
from dsh_budget.proxy.server import running_proxy
from dsh_budget.reports.rows import HEADING

_SERVING = """\
dsh-budget is listening on {url} (rules {rules}, upstream {upstream})
Page: {url}{page}/
Point DSH here for good with `dsh-budget connect{port}`, or for one shell with
  DEEPSEEK_BASE_URL={url} DEEPSEEK_SEARCH_BASE_URL={url}/v1
{limits}

session  {heading}"""
_DEMO = "Simulated sessions, run through the real gates into a throwaway home. Ctrl+C ends it.\nPage: {url}{page}/"


def serve(port: int, upstream: str | None, rules: str, ca: Path | None) -> None:
    # If `connect` replaced a gateway's address, calls and their key must still go to that gateway.
    chat, search = (None, None) if upstream else displaced_urls()
    if any(url and not url.startswith("http") for url in (chat, search)):
        raise UserError("before `connect`, DSH computed its base URL with !!js; give that address as --upstream")
    router = Router(Upstream.parse(upstream or chat or OFFICIAL), Upstream.parse(search) if search else None)
    asyncio.run(_serve(router, port, rules, ca, _SERVING))


def demo(port: int) -> None:
    from dsh_budget.demo import fill

    with (
        tempfile.TemporaryDirectory(prefix="dsh-budget-demo-", ignore_cleanup_errors=True) as home,
        socket.socket() as nowhere,
    ):
        nowhere.bind(("127.0.0.1", 0))  # mitmproxy needs an upstream; this one never answers
        router = Router(Upstream.parse(f"http://127.0.0.1:{nowhere.getsockname()[1]}"), page_only=True)
        os.environ["DSH_BUDGET_HOME"] = home
        logging.disable()
        fill(Path(home))
        logging.disable(logging.NOTSET)
        asyncio.run(_serve(router, port, "lean", None, _DEMO))


async def _serve(router: Router, port: int, rules: str, ca: Path | None, banner: str) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    with console(steps=True):
        async with running_proxy(router, port, rules, ca) as proxy:
            with announced(state_home(), proxy.url):
                option = "" if proxy.url.endswith(":8787") else f" --port {proxy.url.rpartition(':')[2]}"
                print(
                    banner.format(
                        url=proxy.url,
                        page=PAGE,
                        rules=rules,
                        upstream=router.upstream,
                        heading=HEADING,
                        port=option,
                        limits=proxy.addon.limits_notice(),
                    ),
                    flush=True,
                )
                await stop.wait()
