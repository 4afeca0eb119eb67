"""Start a .cmd or .bat file so that its arguments arrive as typed, though cmd.exe reads them first."""

import re
import shutil
from pathlib import Path

from dsh_budget.errors import UserError

_NPM_CALL = re.compile(r'(?P<node>"%_prog%"(?P<options>(?: +-[\w=.-]+)*) +)?"%dp0%\\(?P<target>[^"%]+)" +%\*')
_NPM_VARIABLES = {"dp0", "_prog", "PATHEXT"}
_ASSIGNED = re.compile(r'\bSET "?(\w+)=', re.IGNORECASE)
_NEEDS_NO_QUOTES = re.compile(r"[\w@+./:\\-]+", re.ASCII)
# Quotes do not protect these. The last two are lost only by some scripts, but we cannot tell which.
_REWRITTEN = {"\n": "a line break", "\r": "a line break", '"': "a double quote", "%": "a %", "!": "a !", "^": "a ^"}
_LONGEST_LINE = 8000  # cmd.exe takes 8,191 characters, its own name included
_WAY_OUT = "Run the program that this script starts, or pass the text in a file."


def is_batch(program: str) -> bool:
    return program.rstrip(". ").lower().endswith((".cmd", ".bat"))  # Windows ignores trailing dots and spaces


def behind_npm_shim(shim: Path) -> list[str] | None:
    """The command that a shim written by npm would run. None for any other script, or a shim that sets variables."""
    text = shim.read_text("utf-8", "replace")
    call = _NPM_CALL.search(text)
    if not call or ":find_dp0" not in text or set(_ASSIGNED.findall(text)) - _NPM_VARIABLES:
        return None
    target = str(shim.absolute().parent.joinpath(*call["target"].split("\\")))
    if not call["node"]:
        if target.lower().endswith(".exe"):
            return [target]
        return None
    node = shutil.which(str(shim.absolute().with_name("node.exe"))) or shutil.which("node.exe")
    if not node or '"_prog=node"' not in text:
        return None
    return [node, *call["options"].split(), target]


def command_line(command: list[str]) -> str:
    """The line for cmd.exe. Raises if there is none that would deliver every word unchanged."""
    line = " ".join(_quoted(word, position) for position, word in enumerate(command))
    if len(line.encode("utf-16-le", "surrogatepass")) > 2 * _LONGEST_LINE:
        raise UserError(f"cmd.exe runs it, and takes only about {_LONGEST_LINE:,} characters. {_WAY_OUT}")
    return line


def _quoted(word: str, position: int) -> str:
    if _NEEDS_NO_QUOTES.fullmatch(word):
        return word
    problems = [name for character, name in _REWRITTEN.items() if character in word]
    if word.endswith("\\"):  # a program would take it to escape the closing quote, and a script would not
        problems.append("a final backslash")
    if not problems:
        return f'"{word}"'
    place = "its path"
    if position:
        place = f"argument {position}"
    raise UserError(f"{place} holds {problems[0]}, which cmd.exe would not pass on as typed. {_WAY_OUT}")
