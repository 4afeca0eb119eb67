"""The outline of a structured result, for G2's excerpt: a search's files and counts, or the shape of JSON."""

import re
from collections import Counter

from dsh_budget.agents.agent import Agent
from dsh_budget.wire import jsonio

_GREP_MATCH = re.compile(
    r"((?:[A-Za-z]:)?[^\s:]{0,200}[./\\][^\s:]{1,200}):\d+:(?!\d+:| (?:error|warning|note))"
)  # not a compiler
_MAX_KEYS = 25
_MAX_DEPTH = 4
_MAX_LINES = 60


def shape_of(text: str, agent: Agent) -> list[str]:
    return _json_shape(text) or _search_shape(text, agent)


def _search_shape(text: str, agent: Agent) -> list[str]:
    lines = text.split("\n")
    files = Counter(agent.matches_by_file(text))
    if not files and any(map(_GREP_MATCH.match, lines[:5])):
        files.update(match[1] for match in map(_GREP_MATCH.match, lines) if match)
    if files.total() * 3 < len(lines):
        return []
    title = f"Matches by file in the whole result ({files.total()} in {len(files)} files, most first):"
    return [title, *(f"{name[-200:]}: {count}" for name, count in files.most_common())]


def _json_shape(text: str) -> list[str]:
    if text.lstrip()[:1] not in ("{", "["):
        return []
    try:
        value = jsonio.decode(text.encode())
    except jsonio.Unparsable:
        return []
    lines = ["Shape of the whole JSON value:"]
    pending: list[tuple[str, object, int]] = [("$", value, 0)]
    for path, item, depth in pending:  # breadth first, so that a cut drops detail and not the top level
        inner: list[tuple[str, object]] = []
        if isinstance(item, dict):
            lines.append(f"{path}: {{{_fields(item)}}}"[:600])
            inner = [(f"{path}.{key[:40]}", item[key]) for key in list(item)[:_MAX_KEYS]]
        elif isinstance(item, list):
            inner = [(f"{path}[0]", first) for first in item[:1]]
            if path == "$":
                lines.append(f"{path}: {_kind(item)}")
        if len(lines) >= _MAX_LINES:
            break
        pending += [(at, each, depth + 1) for at, each in inner if depth < _MAX_DEPTH and isinstance(each, dict | list)]
    return lines


def _fields(item: dict[str, object]) -> str:
    fields = [f"{key[:40]}: {_kind(item[key])}" for key in list(item)[:_MAX_KEYS]]
    if len(item) > _MAX_KEYS:
        fields.append(f"… {len(item) - _MAX_KEYS} more")
    return ", ".join(fields)


def _kind(value: object) -> str:
    if isinstance(value, list):
        return f"array of {len(value)}"
    return {dict: "object", str: "string", bool: "boolean", type(None): "null"}.get(type(value), "number")
