"""Where DSH keeps its settings and logs."""

import os
from pathlib import Path


def dsh_home() -> Path:
    return Path(os.environ.get("DSH_HOME", "").strip() or "~/.dsh").expanduser().absolute()
