"""`load_tools`: the one small tool that stands in for all that G1 hides."""

import re
from collections import Counter

from dsh_budget.agents.agent import Agent
from dsh_budget.markers import OURS
from dsh_budget.wire.jsonio import Json

SCHEMA = {"type": "object", "properties": {"names": {"type": "array", "items": {"type": "string"}}}}
VERBS = frozenset({"get", "set", "list", "create", "update", "delete", "add", "reset", "read", "write", "to", "or"})

_NAMED_GROUP = 6  # a group this small lists its tools by name
_TOPICS = 16
_MAX_ASKED = 200

_Groups = dict[str, dict[str, str]]  # full names by short name, by MCP server


def description(hidden: tuple[str, ...], agent: Agent) -> str:
    return f"Load hidden tools by name, group or group:word ([] lists all).\n{_overview(hidden, agent)}"


def remark(tool: str, hidden: tuple[str, ...], agent: Agent) -> str:
    return f"{OURS} more tools are now available through {tool}. Nothing needs doing.\n{_overview(hidden, agent)}]"


def _overview(hidden: tuple[str, ...], agent: Agent) -> str:
    lines = []
    for group, members in _groups(hidden, agent).items():
        if group:
            lines.append(f"{group}: {_topics(members)}")
        else:
            lines.append(" ".join(members))
    return "\n".join(lines)


def answer(given: Json, offered: set[str], hidden: tuple[str, ...], agent: Agent) -> tuple[str, tuple[str, ...]]:
    """The result that replaces the client's, and the tools that the call loads."""
    groups = _groups(hidden, agent)
    found = {name: _resolve(name, groups, agent) for name in _asked(given)[:_MAX_ASKED]}
    wanted = {name for names in found.values() for name in names}
    loading = [name for name in hidden if name in wanted]
    present = [name for name, each in found.items() if not each and name in offered]
    unknown = [name[:80] for name, each in found.items() if not each and name not in offered]
    lines = []
    if loading or present:
        lines.append(f"Ready to call: {', '.join(loading + present)}.")
    if unknown:
        lines.append(f"Nothing matches: {', '.join(unknown)}.")
    if unknown or not found:
        lines.append("Hidden tools:")
        lines += [f"{group or 'other'}: {' '.join(members)}" for group, members in groups.items()]
    return "\n".join(lines), tuple(loading)


def _asked(given: Json) -> list[str]:
    names = given.get("names")
    if isinstance(names, str):
        return [names]
    if isinstance(names, list):
        return list(map(str, names))
    return []


def _groups(names: tuple[str, ...], agent: Agent) -> _Groups:
    groups: _Groups = {}
    for name in names:
        server, short = agent.server_of(name)
        groups.setdefault(server, {})[short] = name
    return groups


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _topics(members: dict[str, str]) -> str:
    if len(members) <= _NAMED_GROUP:
        return " ".join(members)
    words = Counter(_singular(word) for name in members for word in _words(name) if word not in VERBS)
    return " ".join(word for word, _ in words.most_common(_TOPICS)) + f" … ({len(members)} tools)"


def _singular(word: str) -> str:
    if len(word) > 4 and word[-2] not in "esu":
        return word.removesuffix("s")
    return word


def _resolve(asked: str, groups: _Groups, agent: Agent) -> list[str]:
    asked = asked.strip().lower()
    tools = [(group.lower(), short.lower(), name) for group, each in groups.items() for short, name in each.items()]
    if exact := [name for _, short, name in tools if asked in (short, name.lower())]:
        return exact
    asked = asked.rstrip("*_")
    server, topic = agent.server_of(asked)
    if not server:
        server, topic = re.split(r"__|[: ]", asked + ":", maxsplit=1)
    members = [(short, name) for group, short, name in tools if (group or "other") == server]
    if topic in ("", asked):
        return [name for _, name in members]
    words = _words(topic)
    named = [name for short, name in members if short == topic.rstrip(":")]
    return named or [name for short, name in members if words and all(word in short for word in words)]
