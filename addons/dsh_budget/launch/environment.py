"""The variables that point one command at our proxy."""

import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from dsh_budget.agents.dsh.settings import layers
from dsh_budget.agents.dsh.settings.layers import CHAT, SEARCH
from dsh_budget.config.addresses import OFFICIAL, SEARCH_PREFIX, is_loopback, outgoing_proxy
from dsh_budget.proxy.server import Launch, Running

_LOOPBACK = "127.0.0.1,localhost"


def pointing_at(proxy: Running, launch: Launch, has_plugin: bool, tell: Callable[[str], None]) -> dict[str, str]:
    variables = {CHAT.variable: proxy.url, SEARCH.variable: f"{proxy.url}/v1"}
    if launch.routes.search_upstream:
        variables[SEARCH.variable] = f"{proxy.url}/{SEARCH_PREFIX}/v1"
    if launch.ca_folder:
        # Unset or https, these are intercepted. A plain http or loopback address would pass an HTTPS proxy by.
        direct = {
            name: url for name, url in variables.items() if not is_interceptable(os.environ.get(name) or OFFICIAL)
        }
        return direct | _intercepting(proxy, launch.routes.intercepted, launch.ca_folder)
    if layers.is_signed_in() and not os.environ.get(CHAT.variable):
        variables = {}
        if not has_plugin:
            tell(
                f"warning: DSH is signed in, and {CHAT.variable} would break that, so it is not set and "
                "calls pass us by. Use --intercept."
            )
    return variables | no_proxy_for_loopback()


def no_proxy_for_loopback() -> dict[str, str]:
    if not outgoing_proxy("http"):
        return {}
    return direct_to_loopback()


def direct_to_loopback() -> dict[str, str]:
    """Past a company's proxy."""
    return dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join([*_no_proxy(), _LOOPBACK]))


def is_interceptable(url: str) -> bool:
    return url.startswith("https://") and not is_loopback(urlsplit(url).hostname or "")


def _intercepting(proxy: Running, hosts: frozenset[str], ca_folder: Path) -> dict[str, str]:
    for secret in ca_folder.glob("mitmproxy-ca.*"):  # the key is in memory now, and must not outlive a kill
        secret.unlink()
    trusted = [ca_folder / "mitmproxy-ca-cert.pem", Path(os.environ.get("NODE_EXTRA_CA_CERTS", ""))]
    bundle = ca_folder / "trusted.pem"
    bundle.write_bytes(b"\n".join(file.read_bytes() for file in trusted if file.is_file()))
    # The child must not skip us for DeepSeek; our own call onward still honours NO_PROXY.
    skipped = [entry for entry in _no_proxy() if not any(_covers(entry, host) for host in hosts)]
    return (
        {"NODE_EXTRA_CA_CERTS": str(bundle)}
        | dict.fromkeys(("HTTPS_PROXY", "https_proxy"), proxy.tunnel_url)
        | dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(skipped))
    )


def _covers(entry: str, host: str) -> bool:
    return entry == "*" or f".{host}".endswith("." + entry.lstrip("*.").partition(":")[0])


def _no_proxy() -> list[str]:
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    return list(filter(None, map(str.strip, listed.split(","))))
