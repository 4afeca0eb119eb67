"""What the service runs. Our own record of it is the same on every system."""

from pathlib import Path

import msgspec
import platformdirs

NAME = "dsh-budget"


class Service(msgspec.Struct, frozen=True):
    command: list[str]
    environment: dict[str, str]
    port: int
    log: str

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


def record_path() -> Path:
    """Not in DSH_BUDGET_HOME: a user has one service, whichever home the present shell names."""
    return platformdirs.user_config_path(NAME, False) / "service.json"


def read_record(path: Path) -> Service | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Service)
    except (OSError, msgspec.DecodeError):
        return None
