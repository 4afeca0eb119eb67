"""A rough reading of shell commands, POSIX or PowerShell. It informs only choices that err on the safe side."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import PurePosixPath

_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s'"<>;|&()]+)""")
_DISCARDED = re.compile(r"[\d*]?>&\d|[\d*]?> ?(?:/dev/null|\$null|nul\b)")
_HEREDOC = re.compile(r"<<-? ?['\"]?(\w+).*?(?:\n\s*\1\b|\Z)", re.DOTALL)
_STAGE = re.compile(r"""(?:'[^']*'|"[^"]*"|[^;&|\n(){}])+|\|(?!\|)|\|\||[;&\n]""")
_QUOTED = re.compile("'[^']*'|\"[^\"]*\"")
_DOTNET_READ = re.compile(r"""::ReadAll(?:Text|Lines)\(['"]([^'"]{1,260})""")
_FILE_PRINTERS = frozenset(
    {"cat", "bat", "head", "tail", "sed", "awk", "nl", "less", "more", "tac", "type", "get-content", "gc"}
)
_CHANGE_FOLDER = ("cd", "pushd", "set-location")
_KEYWORDS = ("do", "then", "else", "sudo", "time", "=")
_TAKE_A_VALUE = ("-encoding", "-totalcount", "-tail", "-head", "-first", "-last", "-readcount", "-delimiter")
_MAX_PATH = 260
_MAX_COMMAND = 20_000


def words(command: str) -> list[str]:
    return [match[1] or match[2] or match[3] or "" for match in _WORD.finditer(command)]


def files_read_by(command: str) -> list[tuple[str, ...]]:
    """The files that a command prints, each after the folders that it moved to first. A guess."""
    found: list[tuple[str, ...]] = [(file,) for file in _DOTNET_READ.findall(command[:_MAX_COMMAND])]
    moves: tuple[str, ...] = ()
    command = _DISCARDED.sub(" ", _HEREDOC.sub(">", command[:_MAX_COMMAND]))
    for stage, pipeline in _stages(command):
        while stage and (stage[0] in _KEYWORDS or stage[0].startswith("$")):
            del stage[0]
        if stage and _program(stage) in _CHANGE_FOLDER:
            moves += tuple(stage[1:][-1:])
        elif stage and ">" not in _QUOTED.sub("", pipeline):
            found += [(*moves, file) for file in _printed_by(stage) if len(file) < _MAX_PATH]
    return found


def _stages(command: str) -> Iterator[tuple[list[str], str]]:
    """The words of each stage, with the text of the pipeline that it is in."""
    pieces = _STAGE.findall(command)
    for is_break, run in groupby(pieces, lambda piece: piece in (";", "&", "\n", "||")):
        stages = [piece for piece in run if piece.strip()]
        if not is_break:
            pipeline = "".join(stages)
            yield from ((words(stage), pipeline) for stage in stages)


def _printed_by(stage: list[str]) -> list[str]:
    program = _program(stage)
    if program == "git" and "show" in stage:
        return [word for word in stage[stage.index("show") :] if ":" in word and not word.startswith("-")]
    if program in ("grep", "rg") and stage[-2:-1] in ([""], ["^"], ["."]):  # a way to number every line
        return stage[-1:]
    if program not in _FILE_PRINTERS or (program == "sed" and any(word.startswith("-i") for word in stage)):
        return []
    operands = [
        word
        for before, word in pairwise(stage)
        if not (word.startswith(("-", "+")) or word.isdecimal() or before.lower() in _TAKE_A_VALUE)
    ]
    if program in ("sed", "awk"):
        return operands[1:]
    return operands


def _program(stage: list[str]) -> str:
    return PurePosixPath(stage[0].replace("\\", "/")).name.lower().removesuffix(".exe")
