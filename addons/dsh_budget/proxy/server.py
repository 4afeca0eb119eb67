"""Run mitmproxy with our addon and only the addons that it cannot do without."""

import asyncio
import gc
import logging
import os
import socket
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from ssl import SSLError, create_default_context

import certifi
from mitmproxy import master, options

from dsh_budget.config import addresses
from dsh_budget.config.loading import load_rules
from dsh_budget.errors import UserError
from dsh_budget.proxy import internals
from dsh_budget.proxy.addon import ContextBudget
from dsh_budget.proxy.routes import Routes


@dataclass(frozen=True)
class Launch:
    routes: Routes
    port: int
    rules: str
    ca: Path | None = None  # a company's, to trust
    ca_folder: Path | None = None  # where to make our own, which only interception needs


@dataclass(frozen=True)
class Running:
    addon: ContextBudget
    url: str
    tunnel_url: str  # for HTTPS_PROXY, when intercepting

    @property
    def page_url(self) -> str:
        return f"{self.url}{addresses.PAGE}/?token={self.addon.page.token}"


class _Started:
    def __init__(self) -> None:
        self.event = asyncio.Event()

    def running(self) -> None:
        self.event.set()


@asynccontextmanager
async def running_proxy(launch: Launch) -> AsyncIterator[Running]:
    _check(launch)
    addon = ContextBudget(launch.routes)
    started = _Started()
    with tempfile.TemporaryDirectory(prefix="dsh-budget-") as scratch:
        settings = options.Options(mode=_modes(launch), confdir=str(launch.ca_folder or scratch), upstream_cert=False)
        settings.update(ssl_verify_upstream_trusted_ca=_trusted_roots(launch.ca, Path(scratch)))
        proxy = master.Master(settings)
        internals.add_essentials(proxy, launch.routes.intercepted)
        proxy.addons.add(addon, started)
        settings.update(budget_rules=launch.rules)
        logging.getLogger("mitmproxy").setLevel(logging.CRITICAL)  # a failure to listen is put better below
        task = asyncio.create_task(proxy.run())
        try:
            await asyncio.wait([task, asyncio.create_task(started.event.wait())], return_when=asyncio.FIRST_COMPLETED)
            logging.getLogger("mitmproxy").setLevel(logging.ERROR)
            _check_listening(launch.port)
            # Counting holds the interpreter lock; a short turn keeps other sessions' streams moving meanwhile.
            sys.setswitchinterval(0.001)
            gc.freeze()
            urls = [f"http://127.0.0.1:{port}" for _, port in internals.listening_addresses()]
            yield Running(addon, urls[0], urls[-1])
        finally:
            proxy.shutdown()
            await task
            # Python 3.11 reports each client connection that is still open at exit as an error.
            asyncio.get_running_loop().set_exception_handler(lambda *_: None)


def _check(launch: Launch) -> None:
    """What is better reported now than at the first request."""
    upstream = launch.routes.upstream
    if warning := load_rules(launch.rules).warning:
        logging.getLogger(__name__).warning("%s", warning)
    if addresses.is_loopback(upstream.host) and upstream.port == launch.port:
        raise UserError(f"the upstream, {upstream}, is this proxy itself")


def _modes(launch: Launch) -> list[str]:
    # Each flow gets its own address and scheme. Given an https one here, mitmproxy would also need the UDP port.
    modes = [f"reverse:{replace(launch.routes.upstream, scheme='http').origin}@127.0.0.1:{launch.port}"]
    if not launch.ca_folder:
        return modes
    onward = "regular"
    if company := addresses.outgoing_proxy("https"):
        onward = f"upstream:{company.scheme}://{company.netloc.rpartition('@')[2]}"
    with socket.create_server(("127.0.0.1", 0)) as spare:  # mitmproxy takes two listeners on port 0 for a clash
        return [*modes, f"{onward}@127.0.0.1:{spare.getsockname()[1]}"]


def _check_listening(port: int) -> None:
    failure = internals.listening_failure()
    if failure is None:
        return
    reason = str(failure)
    if isinstance(failure, OSError) and failure.errno:
        reason = os.strerror(failure.errno)
    raise UserError(f"cannot listen on 127.0.0.1:{port}: {reason}. If the port is in use, choose another with --port.")


def _trusted_roots(extra: Path | None, folder: Path) -> str | None:
    """The default roots and, added to them, any company CA: ours, or one that DSH would have trusted."""
    named = [os.environ.get(name, "") for name in ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")]
    files = [Path(each) for each in dict.fromkeys(named) if each and Path(each).is_file()]
    if extra:
        try:
            create_default_context(cafile=extra)
        except (OSError, SSLError) as error:
            raise UserError(f"--ca {extra}: not a readable PEM certificate ({error.strerror})") from None
        files.append(extra)
    if not files:
        return None
    bundle = folder / "roots.pem"
    bundle.write_bytes(b"\n".join(file.read_bytes() for file in [Path(certifi.where()), *files]))
    return str(bundle)
