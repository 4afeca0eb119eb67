"""A rough reading of shell commands, POSIX or PowerShell. It informs only choices that err on the safe side."""

import re
from pathlib import PurePosixPath

_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s'"<>;|&()]+)""")
_DISCARDED = re.compile(r"\d?>&\d|\d?> ?/dev/null")
_WRITES = re.compile(r"<<|(?<![\d&])>(?! ?/dev/null)")
_FILE_PRINTERS = frozenset(
    {"cat", "bat", "head", "tail", "sed", "awk", "nl", "less", "more", "tac", "type", "get-content", "gc"}
)
_MAX_PATH = 260


def words(command: str) -> list[str]:
    return [match[1] or match[2] or match[3] or "" for match in _WORD.finditer(command)]


def file_read_by(command: str) -> str:
    """The file that a command prints, if that is what it does. A guess, which may be any part of the command."""
    if _WRITES.search(command):
        return ""
    for pipeline in re.split(r"&&|\|\||[;\n]", _DISCARDED.sub(" ", command)):
        stage = words(pipeline.partition("|")[0])
        if not stage or _program(stage) not in _FILE_PRINTERS or {"-i", "-e", "-v"} & set(stage):
            continue
        operands = [word for word in stage[1:] if not word.startswith("-") and not word.isdecimal()]
        if _program(stage) in ("sed", "awk"):
            operands = operands[1:]
        if operands and len(operands[-1]) < _MAX_PATH:
            return operands[-1]
    return ""


def _program(stage: list[str]) -> str:
    return PurePosixPath(stage[0].replace("\\", "/")).name.lower().removesuffix(".exe")
