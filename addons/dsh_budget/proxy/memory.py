"""Hand freed memory back to the system."""

import ctypes
import platform

_GLIBC = platform.libc_ver()[0] == "glibc" and ctypes.CDLL(None)
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """glibc gives each thread a heap, and each heap stays as large as the largest request that it has seen."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def release() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
