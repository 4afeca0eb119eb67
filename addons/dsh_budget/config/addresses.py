"""Addresses: the upstream, a company's proxy, and our own."""

import ipaddress
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import SplitResult, urlsplit

from dsh_budget.errors import UserError
from dsh_budget.paths import DEFAULT_PORT

OFFICIAL_HOST = "api.deepseek.com"
OFFICIAL = f"https://{OFFICIAL_HOST}"
DEFAULT_PORTS = {"https": 443, "http": 80}
PAGE = "/context"
ONLY_LOCAL = "dsh-budget answers only to 127.0.0.1, and to no other site.\n"
DESTINATION_PREFIX = "_to"  # for the calls that our DSH plugin sends us
SEARCH_PREFIX = "_search"  # for `run`, when the user's searches already went somewhere of their own


@dataclass(frozen=True)
class Upstream:
    scheme: str
    host: str
    port: int
    path: str

    @classmethod
    def parse(cls, url: str) -> "Upstream":
        try:
            parts = urlsplit(url.strip())
            port = parts.port or DEFAULT_PORTS.get(parts.scheme, 0)
        except ValueError:
            parts = urlsplit("")
            port = 0
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.query:
            # The address is not repeated: it may hold a password.
            raise UserError(f"the upstream must be like {OFFICIAL}: http or https, with no password and no query")
        path = parts.path.rstrip("/")
        if parts.hostname == OFFICIAL_HOST and path in ("/anthropic", "/anthropic/v1", "/v1"):
            path = ""
        return cls(parts.scheme, parts.hostname, port, path)

    @property
    def origin(self) -> str:
        host = self.host
        if ":" in host:
            host = f"[{host}]"
        if self.port == DEFAULT_PORTS[self.scheme]:
            return f"{self.scheme}://{host}"
        return f"{self.scheme}://{host}:{self.port}"

    def __str__(self) -> str:
        return self.origin + self.path

    def target(self, path: str) -> str:
        if self.host == OFFICIAL_HOST and not self.path and path.startswith(("/v1/messages", "/v1/files")):
            return "/anthropic" + path
        if path.startswith("/v1/"):  # as clients do, a base that ends in /v1 does not get a second one
            return self.path.removesuffix("/v1") + path
        return self.path + path

    @cached_property
    def via(self) -> SplitResult | None:
        """The company proxy that the environment chooses for this upstream."""
        if is_loopback(self.host) or urllib.request.proxy_bypass(f"{self.host}:{self.port}"):
            return None
        return outgoing_proxy(self.scheme)


def outgoing_proxy(scheme: str) -> SplitResult | None:
    """Chosen as DSH chooses it. Like DSH, we go direct if that is a SOCKS address."""
    named = urllib.request.getproxies_environment()
    order = {"https": ("https", "all", "http"), "http": ("http", "all")}[scheme]
    address = next((named[each] for each in order if named.get(each)), "")
    if "://" not in address:
        address = f"http://{address}"
    with suppress(ValueError):
        proxy = urlsplit(address)
        if proxy.scheme in ("http", "https") and proxy.hostname:
            return proxy
    return None


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_local_caller(host_header: str, origin: str | None) -> bool:
    """A web page can reach loopback through the browser, but cannot choose these two headers."""
    try:
        named = urlsplit(f"//{host_header}")
        if not is_loopback(named.hostname or "") or "@" in host_header:
            return False
        caller = urlsplit(origin or "")
        return origin is None or (
            caller.scheme == "http" and is_loopback(caller.hostname or "") and caller.port == named.port
        )
    except ValueError:
        return False


def is_page(path: str) -> bool:
    return ("/" + path.partition("?")[0].lstrip("/") + "/").startswith(PAGE + "/")


def port_option(url: str) -> str:
    """What a command needs in order to mean the proxy at this address."""
    port = urlsplit(url).port
    if port == DEFAULT_PORT:
        return ""
    return f" --port {port}"
