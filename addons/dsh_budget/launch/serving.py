"""`serve`: a proxy that runs until it is stopped."""

import asyncio
import logging
import signal
from collections.abc import Callable
from pathlib import Path

from dsh_budget.agents.dsh.home import adopt_proxy_variables
from dsh_budget.agents.dsh.settings.layers import CHAT, SEARCH, displaced_urls
from dsh_budget.config.addresses import OFFICIAL, Upstream, port_option
from dsh_budget.errors import UserError
from dsh_budget.launch.presence import announced
from dsh_budget.paths import state_home
from dsh_budget.proxy.console import console
from dsh_budget.proxy.routes import Routes
from dsh_budget.proxy.server import Launch, Running, running_proxy
from dsh_budget.reports.rows import HEADING


def serve(port: int, upstream: str | None, rules: str, ca: Path | None) -> None:
    adopt_proxy_variables()
    launch = Launch(routes_to(upstream), port, rules, ca)

    def banner(proxy: Running) -> list[str]:
        return [
            f"dsh-budget is listening on {proxy.url} (rules {rules}, upstream {launch.routes.upstream})",
            f"Page: {proxy.page_url}",
            f"Point DSH here for good with `dsh-budget connect{port_option(proxy.url)}`, or for one shell with",
            f"  {CHAT.variable}={proxy.url} {SEARCH.variable}={proxy.url}/v1",
            proxy.addon.limits_notice(),
            "",
            f"session  {HEADING}",
        ]

    asyncio.run(_serve(launch, banner))


def routes_to(upstream: str | None) -> Routes:
    if upstream:
        return Routes(Upstream.parse(upstream), replaces_deepseek=True)
    # If an earlier release's `connect` replaced a gateway's address, calls and their key must still go to that gateway.
    chat, search = displaced_urls()
    if any(url and not url.startswith("http") for url in (chat, search)):
        raise UserError("before `connect`, DSH computed its base URL with !!js; give that address as --upstream")
    return Routes(Upstream.parse(chat or OFFICIAL), Upstream.parse(search or OFFICIAL))


async def _serve(launch: Launch, banner: Callable[[Running], list[str]]) -> None:
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    with console(logging.INFO):
        async with running_proxy(launch) as proxy:
            with announced(state_home(), proxy.url, proxy.addon.housekeeping.chores):
                print("\n".join(banner(proxy)), flush=True)
                await stop.wait()
