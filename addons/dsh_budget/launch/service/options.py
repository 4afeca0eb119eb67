"""Turn `serve`'s options, and this shell's settings, into a Service that needs neither this folder nor this shell."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from ssl import create_default_context

from dsh_budget.agents.dsh.home import dsh_home
from dsh_budget.agents.dsh.settings.layers import CHAT, SEARCH
from dsh_budget.config.addresses import Upstream, is_loopback
from dsh_budget.config.loading import load_rules
from dsh_budget.config.rulebook import BUILT_IN_RULES
from dsh_budget.errors import UserError
from dsh_budget.launch.service.definition import Service
from dsh_budget.paths import state_home

_PROXY_VARIABLES = ("HTTPS_PROXY", "ALL_PROXY", "HTTP_PROXY", "NO_PROXY")
_CA_VARIABLES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")


def service_for(port: int, upstream: str | None, rules: str, ca: Path | None, tell: Callable[[str], None]) -> Service:
    """Mistakes are refused now, since a service would fail on them unseen."""
    if not port:
        raise UserError("a service needs a fixed --port")
    # -P keeps the folder that the service starts in off the import path.
    command = [sys.executable, "-P", "-m", "dsh_budget", "serve", "--port", str(port), "--rules", _rules(rules)]
    environment = {"DSH_BUDGET_HOME": str(state_home()), "DSH_HOME": str(dsh_home())} | _network(tell)
    if upstream:
        command += ["--upstream", _upstream(upstream, port)]
    else:
        environment |= _base_urls()
    if ca:
        command += ["--ca", _certificate(ca)]
    return Service(command, environment, port, str(state_home() / "service.log"))


def _rules(source: str) -> str:
    load_rules(source)
    if source in BUILT_IN_RULES:
        return source
    return str(Path(source).expanduser().absolute())


def _upstream(url: str, port: int) -> str:
    upstream = Upstream.parse(url)
    if is_loopback(upstream.host) and upstream.port == port:
        raise UserError(f"the upstream, {upstream}, is this proxy itself")
    return str(upstream)


def _certificate(ca: Path) -> str:
    try:
        create_default_context(cafile=ca)
    except OSError as error:
        raise UserError(f"--ca {ca}: not a readable PEM certificate ({error.strerror})") from None
    return str(ca.absolute())


def _base_urls() -> dict[str, str]:
    """Without them, a gateway's key would be sent to DeepSeek. Parsing refuses an address that holds a password."""
    names = (CHAT.variable, SEARCH.variable)
    return {name: str(Upstream.parse(url)) for name in names if (url := os.environ.get(name))}


def _network(tell: Callable[[str], None]) -> dict[str, str]:
    carried = {name: str(Path(file).absolute()) for name in _CA_VARIABLES if (file := os.environ.get(name))}
    for name, value in os.environ.items():
        if name.upper() not in _PROXY_VARIABLES:
            continue
        if "@" in value:
            tell(f"warning: {name} holds a password, so it is not saved; set it in the environment of your login")
        else:
            carried[name] = value
    return carried
