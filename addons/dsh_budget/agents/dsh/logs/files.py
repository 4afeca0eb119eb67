"""Find DSH's logs, and read one as a header and a stream of events."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

import zstandard
from msgspec import Raw, Struct

from dsh_budget.agents.dsh.home import dsh_home
from dsh_budget.errors import UserError
from dsh_budget.wire import jsonio

NEWEST_FORMAT = 4

_NAME = re.compile(r"(.*?)(?:\.v(\d+))?\.jsonl(\.zstd?)?", re.IGNORECASE)
_TYPE = re.compile(r'\{"type": ?"([\w/-]+)"')
# Streamed pieces are nine lines in ten, and the message that they add up to follows them.
_PIECES = frozenset({"reasoning-chunks", "text-chunks", "tool-call-chunks", "assistant/chunk"})
_MAX_LINE = 100_000_000


class Event(Struct, rename="camel"):
    """One line. The first is the header, which alone has the fields from `version` on."""

    type: str
    seq: int = -1
    time: float = 0
    data: Raw = Raw(b"{}")
    surface_op: Any = None
    version: Any = None
    id: Any = ""
    cwd: str = ""
    created_at: float = 0
    parent_session: str | None = None
    origin: str | None = None
    seed_length: int | None = None
    is_seeded: bool = False

    @property
    def is_newer(self) -> bool:
        """Of a header. In such a log, an event that we cannot read is passed over."""
        return bool(self.version > NEWEST_FORMAT)

    def complaint(self, error: Exception) -> str:
        return f"event {self.seq} ({self.type[:40]}) is not as DSH writes it: {type(error).__name__}"


def find_logs(paths: list[Path]) -> list[Path]:
    """The logs at these paths, or in DSH's home, with one copy of each session."""
    copies: defaultdict[object, list[Path]] = defaultdict(list)
    for file in log_files(paths):
        copies[_identity(file, named=file in paths)].append(file)
    return list(map(_most_complete, copies.values()))


def log_files(paths: list[Path]) -> list[Path]:
    """Every one of them, unopened."""
    found: dict[str, Path] = {}
    for path in [each.expanduser() for each in paths] or [dsh_home() / "sessions"]:
        if not path.exists():
            hint = "; give the path of a DSH log, or set DSH_HOME" * (not paths)
            raise UserError(f"{path} does not exist{hint}")
        real = path.resolve()
        for file in _logs_in(path):
            found.setdefault(str(real) + str(file).removeprefix(str(path)), file)
    return list(found.values())


def logs_changed_since(moment: float) -> list[Path]:
    """In DSH's home, newest first. Of a session's copies, only the one that DSH still writes to."""
    changed = []
    for file in (dsh_home() / "sessions").glob("*/*/*"):
        with suppress(OSError):
            if _NAME.fullmatch(file.name) and (modified := file.stat().st_mtime) >= moment:
                changed.append((modified, file))
    newest = {file.parent: file for _, file in sorted(changed)}
    return [file for _, file in sorted(changed, reverse=True) if newest[file.parent] == file]


def _logs_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.rglob("*") if _NAME.fullmatch(file.name) and file.is_file())
    if not files:
        raise UserError(f"{path} holds no DSH log (*.jsonl or *.jsonl.zstd)")
    return files


def _identity(file: Path, named: bool) -> object:
    """Files that the user names one by one are kept apart, unless only their format or compression differs."""
    try:
        header = next(read_events(file))
    except UserError:
        return file
    if not named:
        return str(header.id), header.created_at
    return str(header.id), header.created_at, file.parent, _NAME.sub(r"\1", file.name)


def _most_complete(copies: list[Path]) -> Path:
    if len(copies) == 1:
        return copies[0]
    return max(copies, key=_completeness)


def _completeness(file: Path) -> tuple[int, int]:
    """DSH leaves the old file behind when it migrates a log, and a copy may predate the session's end."""
    try:
        events = read_events(file)
        return next(events).version, sum(1 for _ in events)
    except UserError:
        return -1, 0


def read_events(path: Path, wanted: Callable[[str], bool] = bool) -> Iterator[Event]:
    """The header, then the events of the wanted types. A last line that a live writer has not finished is left out."""
    try:
        with path.open("rb") as file:
            events = _events(_text(file), wanted)
            header = next(events, None)
            if header is None or header.type != "session":
                raise UserError("not a DSH session log: it does not start with a session header")
            if type(header.version) is not int or header.version < 0:
                raise UserError(f"unknown log format {header.version!r}")
            yield header
            yield from events
    except (OSError, zstandard.ZstdError) as error:
        raise UserError(f"cannot be read: {getattr(error, 'strerror', error)}") from None


def session_id(path: Path) -> str:
    try:
        return str(next(read_events(path)).id)
    except UserError:
        return ""


def _text(file: io.BufferedReader) -> IO[str]:
    if file.peek(4).startswith(zstandard.FRAME_HEADER):
        file = io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace")


def _events(text: IO[str], wanted: Callable[[str], bool]) -> Iterator[Event]:
    for number in count(1):
        line = text.readline(_MAX_LINE)
        if not line:
            return
        if len(line) == _MAX_LINE:
            raise UserError(f"line {number} is over the limit of 100 MB")
        if not (line.isspace() or (number > 1 and _can_skip(line, wanted))):
            try:
                yield jsonio.decode(line.encode(), Event)
            except jsonio.Unparsable:
                if number == 1:
                    return
                if line.endswith("}\n") or text.read(1000).strip():
                    raise UserError(f"line {number} is not a DSH event") from None


def _can_skip(line: str, wanted: Callable[[str], bool]) -> bool:
    start = _TYPE.match(line)
    if start is None:
        return False
    if start[1] in _PIECES:
        return '"usage"' not in line[:200]
    return not wanted(start[1])


def newer_format_notice(path: Path, version: int) -> str:
    if version <= NEWEST_FORMAT:
        return ""
    return f"{path} is in log format {version}, newer than we know; what we recognise in it is counted"
