"""Where DSH keeps its settings and logs."""

import os
from contextlib import suppress
from pathlib import Path

_PROXY_VARIABLES = {"HTTPS_PROXY", "ALL_PROXY", "HTTP_PROXY", "NO_PROXY"}


def dsh_home() -> Path:
    return Path(os.environ.get("DSH_HOME", "").strip() or "~/.dsh").expanduser().absolute()


def adopt_proxy_variables() -> None:
    """DSH also takes its company proxy from a file in its home. The environment comes first."""
    from dotenv import dotenv_values

    already = {name.upper() for name in os.environ}
    with suppress(OSError, UnicodeDecodeError):
        for name, value in dotenv_values(dsh_home() / ".env", interpolate=False, encoding="utf-8-sig").items():
            if value and name.upper() in _PROXY_VARIABLES - already:
                os.environ[name] = value
