"""The names and contents of offloaded files. Both follow from the text alone, so a lost file can be made again."""

import re
from pathlib import PurePath

from dsh_budget.gates.view import Entry
from dsh_budget.wire.prompt import Block

FILE_NAME = re.compile(r"ctx-[0-9a-f]{16}(?:\.wrapped)?\.txt")
MENTION = re.compile(r"ctx-[0-9a-f]{6,}")

_WRAPPED = ".wrapped.txt"
# Agents' read tools cut a line at 2,000 UTF-16 units, and a character takes two at most.
_READ_LINE_UNITS = 2000
_WRAP_AT = 1000


def files_for(block: Block, folder: str) -> tuple[str, ...]:
    """The file to read and, if that one had to be made readable, the exact text beside it."""
    stem = str(PurePath(folder) / f"ctx-{block.digest.hex()[:16]}")
    if "\0" in block.text or any(map(_too_long, block.text.split("\n"))):
        return stem + _WRAPPED, stem + ".txt"
    return (stem + ".txt",)


def content_of(file: str, text: str) -> str:
    if not file.endswith(_WRAPPED):
        return text
    return "\n".join(map(_wrapped, text.replace("\0", "␀").split("\n")))  # a NUL would make it a binary file


def contents_behind(entry: Entry) -> dict[str, bytes]:
    return {file: content_of(file, entry.block.text).encode() for file in entry.decision.files}


def _wrapped(line: str) -> str:
    if not _too_long(line):
        return line
    return "\n".join(line[at : at + _WRAP_AT] for at in range(0, len(line), _WRAP_AT))


def _too_long(line: str) -> bool:
    return len(line) > _WRAP_AT and len(line.encode("utf-16-le")) > 2 * _READ_LINE_UNITS
