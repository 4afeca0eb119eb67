"""A YAML file that a person wrote: read strictly, with each complaint placed on its line."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from dsh_budget.config.checking import Place, SettingError
from dsh_budget.errors import UserError

MAX_FILE_BYTES = 1_000_000


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen: set[str] = set()
        for key, value in node.value:
            if key.value and str(key.value).isdigit() and value.value == "":
                problem = "inside { }, a comma ends the number; put it in quotes, or write 200k"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            if str(key.value) in seen:  # YAML would silently keep the last, dropping a limit set further up
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# Numbers stay as typed, for `checking` to read: YAML 1.1 takes 0100 for octal and 1:30 for ninety.
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def read_yaml(path: Path) -> object:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError("the file may hold 1 MB at most")
    return yaml.load(path.read_bytes(), _Loader)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the file and line in front of whatever goes wrong."""
    try:
        yield
    except SettingError as error:
        raise UserError(f"{path}, line {_line_of(path, error.place)}: {error}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{path}, line {line}: {error.problem}{_yaml_hint(path, line, str(error))}") from None
    except yaml.reader.ReaderError as error:
        raise UserError(f"{path}: {error.reason} at byte {error.position}; save the file as UTF-8") from None
    except (OSError, ValueError, UserError) as error:
        raise UserError(f"{path}: {error}") from None


def _yaml_hint(path: Path, line: int, problem: str) -> str:
    nearby = "".join(path.read_text("utf-8", "replace").splitlines()[max(0, line - 3) : line])
    if "double-quoted" in problem or "quoted scalar" in problem:
        return "; put a Windows path in 'single quotes'"
    if "```" in nearby:
        return "; remove the ``` lines"
    if "\t" in nearby:
        return "; indent with spaces, not tabs"
    return "; use the ASCII ':' and ',' and plain spaces" if set(nearby) & set("：，\u3000\xa0") else ""


def _line_of(path: Path, place: Place) -> int:
    node, line = yaml.compose(path.read_bytes(), _Loader), 0
    for step in place:
        if isinstance(node, yaml.MappingNode):
            children = {key.value: (key, value) for key, value in node.value}
        else:
            items = node.value if isinstance(node, yaml.SequenceNode) else []
            children = {str(index): (item, item) for index, item in enumerate(items)}
        if str(step) not in children:
            break
        label, node = children[str(step)]
        line = label.start_mark.line
    return line + 1
