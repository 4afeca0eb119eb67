"""Where state and shipped files live, and how our own files are written."""

import os
import sys
import tempfile
from pathlib import Path

import platformdirs

DEFAULT_PORT = 8787


def state_home() -> Path:
    if chosen := os.environ.get("DSH_BUDGET_HOME"):
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_data_path("dsh-budget", False)


def shipped(name: str) -> Path:
    """A file that a wheel carries inside the package and a checkout keeps at its top."""
    package = Path(__file__).parent
    if (package / "shipped").is_dir():
        return package / "shipped" / name
    return package.parents[1] / name


def private_folder(folder: Path) -> Path:
    if not folder.is_dir():
        private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def as_others_see(folder: Path) -> Path:
    """Microsoft Store Python redirects what it makes in %LOCALAPPDATA%, and shows where only once the folder exists."""
    if sys.platform == "win32":
        private_folder(folder)
    return Path(os.path.realpath(folder))


def write_private(path: Path, content: bytes) -> None:
    """Write a whole owner-only file, or leave the old one as it was."""
    descriptor, draft = tempfile.mkstemp(dir=private_folder(path.parent), suffix=".part")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
