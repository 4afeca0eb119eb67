"""A DSH settings file: read, compared and written with its comments, tags and line endings kept."""

import difflib
import io
import re
import shutil
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from dsh_budget.errors import UserError
from dsh_budget.paths import write_private

_BOM = "\ufeff"
_SECRET = re.compile(r"(?i)((?:key|token|secret|password|authorization)['\"]?\s*:\s*)[^,}\n]+|(://)[^/\s]+(?=@)")


def read(path: Path) -> str:
    try:
        return path.read_bytes().decode()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except (UnicodeDecodeError, OSError):
        raise UserError(f"{path}: cannot be read as UTF-8 YAML") from None


def parse(path: Path, text: str) -> Any:
    try:
        return _yaml(text).load(_plain(text))
    except YAMLError as error:
        # The error's own text quotes the line, which may hold a key.
        place = str(path)
        if mark := getattr(error, "problem_mark", None):
            place += f", line {mark.line + 1}"
        problem = str(getattr(error, "problem", None) or "cannot be read as YAML").partition(" with value")[0]
        raise UserError(f"{place}: {problem}") from None


def parse_rows(path: Path, text: str) -> Any:
    rows = parse(path, text)
    if rows is not None and not isinstance(rows, list):
        raise UserError(f"{path} is not a list of patch entries; nothing was changed")
    return rows or []


def rows_in(path: Path) -> Any:
    return parse_rows(path, read(path))


def with_inserted(rows: list[Any]) -> list[Any]:
    """The entries, each followed by the rows that it inserts."""
    found = []
    for row in rows:
        found.append(row)
        if isinstance(row, dict) and isinstance(row.get("insert"), list):
            found += row["insert"]
    return found


def row_named(rows: Any, name: str) -> Any:
    """The entry that decides this row's config; empty if there is none."""
    named = [row for row in rows if isinstance(row, dict) and row.get("id") == name]
    configured = [row for row in named if "config" in row]
    return (configured or named or [{}])[-1]


def config_of(row: Any) -> Any:
    if isinstance(row.get("config"), dict):
        return row["config"]
    return {}


def content_of(value: Any) -> str:
    """For comparing by content alone."""
    if isinstance(value, dict):
        return repr(sorted((str(key), content_of(each)) for key, each in value.items()))
    if isinstance(value, list):
        return repr(list(map(content_of, value)))
    return repr(str(value))


def comments_in(text: str) -> list[str]:
    return re.findall(r"(?:^|\s)(#[^\r\n]*)", text.lstrip(_BOM))


def dump(rows: Any, like: str) -> str:
    """In the manner of the text that it replaces. Comments that the library drops are put back."""
    written = io.StringIO()
    _yaml(like).dump(rows or [], written)
    kept = comments_in(written.getvalue())
    opening = comments_in(re.split(r"(?m)^ *[^#\s]", _plain(like))[0])
    lost = [comment for comment in comments_in(like) if comment not in kept]
    lines = [each for each in lost if each in opening]
    lines.append(written.getvalue().rstrip("\n"))
    lines += [each for each in lost if each not in opening]
    text = "\n".join(lines) + "\n"
    if "\r\n" in like:
        text = text.replace("\n", "\r\n")
    if like.startswith(_BOM):
        text = _BOM + text
    return text


def write(path: Path, text: str) -> None:
    real = path.resolve()  # a patch kept in a dotfiles folder stays a link
    draft = real.with_name(real.name + ".new")
    write_private(draft, text.encode())
    if real.exists():
        shutil.copymode(real, draft)
    draft.replace(real)


def describe_change(path: Path, before: str, after: str, dry_run: bool) -> str:
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=2, lineterm=""))[2:]
    shown = [_SECRET.sub(lambda match: f"{match[1] or match[2]}***", line) for line in lines]
    verb = "Changed"
    if dry_run:
        verb = "Would change"
    return "\n".join([f"{verb} {path}:", *shown])


def _plain(text: str) -> str:
    return text.lstrip(_BOM).replace("\r\n", "\n")


def _yaml(text: str) -> YAML:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 1_000_000
    if re.search(r"^ +- ", text, re.MULTILINE) and re.search(r"^  - id:", text, re.MULTILINE):
        yaml.indent(sequence=4, offset=2)
    return yaml
