"""`page`: the page over the state folder and DSH's logs, whether or not a proxy is running."""

import secrets
import signal
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from dsh_budget.config.loading import load_pack
from dsh_budget.config.schema import Rules
from dsh_budget.config.watching import WatchedRules
from dsh_budget.errors import UserError
from dsh_budget.launch.presence import running_proxies
from dsh_budget.paths import state_home
from dsh_budget.reports.period import Period
from dsh_budget.spending.books import REPLAYS_UNASKED, Books, Sources
from dsh_budget.store.sqlite.history import History
from dsh_budget.store.sqlite.store import SqliteStore, open_for_reports
from dsh_budget.web.server import serving
from dsh_budget.web.site import Site
from dsh_budget.web.status import Status, status_of

_LOOK_EVERY_SECONDS = 2


def show_page(port: int, rules: Callable[[], str], opens: bool, simulated: bool = False) -> None:
    """Until it is stopped. `rules` names those that give prices and currency, and the limits while no proxy runs."""
    home = state_home()
    standing = _Standing(home, rules, simulated)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    site = Site(home, standing.rules, standing.status, secrets.token_urlsafe(18))
    with suppress(KeyboardInterrupt), serving(site, port) as addresses:
        print(f"Page: {addresses.lasting}\nCtrl+C ends it.", flush=True)
        if opens:  # on a thread, since a text browser does not return
            threading.Thread(target=webbrowser.open, args=[addresses.once], daemon=True).start()
        threading.Thread(target=_price_trimming, args=[site], daemon=True).start()
        while True:
            time.sleep(_LOOK_EVERY_SECONDS)
            standing.look_again()


class _Standing:
    """Proxies come and go while the page is open. They are asked apart from its requests, since one may hang."""

    def __init__(self, home: Path, source: Callable[[], str], simulated: bool) -> None:
        self._home = home
        self._source = source
        self._simulated = simulated
        self._proxy: Status | None = None
        self._watched: WatchedRules | None = None
        self.look_again()
        if not (self._watched or self._proxy):
            self._watched = WatchedRules(source())  # to say what is wrong with them

    def look_again(self) -> None:
        self._proxy = next(iter(running_proxies(self._home)), None)
        source = self._source()
        if not (self._watched and self._watched.source == source):
            with suppress(UserError):  # the last good rules stay
                self._watched = WatchedRules(source)
        open_for_reports(self._home).close()  # records the calls of a proxy that died

    def rules(self) -> Rules:
        """If a proxy's file has been broken all along, the prices that we ship, in its currency."""
        if self._watched:
            return self._watched.current().rules
        return replace(load_pack("observe").rules, currency=self.status().currency)

    def status(self) -> Status:
        status = self._proxy or status_of(self._watched or WatchedRules("observe"), str(self._home), "")
        return replace(status, is_proxy=False, simulated=self._simulated)


def _price_trimming(site: Site) -> None:
    """As `spend` does unasked. The page finds the results in the history."""
    with suppress(UserError), closing(SqliteStore(site.home)) as store, closing(History(site.home)) as history:
        books = Books(Sources(store.ledger, history, site.rules(), site.status().rules, lambda _: None), [])
        books.levers(Period.asked("30d", "", date.today()), REPLAYS_UNASKED)
