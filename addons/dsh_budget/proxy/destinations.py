"""The addresses that DSH itself has vouched for.

Our plugin names a provider's address by its hash, and writes the address in the state folder. So a request, which any
local user can send, never chooses where a call goes.
"""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from dsh_budget.config.addresses import Upstream
from dsh_budget.errors import UserError

_NAME = re.compile("[0-9a-f]{32}")


class Destinations:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._known: dict[str, Upstream] = {}

    def named(self, name: str) -> Upstream | None:
        if name not in self._known and _NAME.fullmatch(name):
            with suppress(OSError, UserError):
                origin = (self.folder / name).read_bytes()
                if hashlib.sha256(origin).hexdigest().startswith(name):  # else it is still being written
                    self._known[name] = Upstream.parse(origin.decode())
        return self._known.get(name)
