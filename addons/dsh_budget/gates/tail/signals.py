"""The lines of a long result that look like errors, warnings or a run's summary."""

import re
from dataclasses import dataclass
from itertools import islice

from dsh_budget.agents.agent import Agent

_ERROR = re.compile(
    r"error|\berr!|fatal|fail(?:ed|ure|s|ing)?\b|exception|traceback|panic|assert|segmentation fault|critical"
    r"|denied|refused|not found|no such file|cannot|can't|unable to|undefined reference|timed out|not ok"
    r"|[✗✘✖✕❌●]|错误|失败|异常|无法|找不到|拒绝|超时|致命|出错|报错|錯誤|失敗"
)
_WARNING = re.compile(r"\bwarn|warning|deprecat|⚠|警告|告警")
# Counts of nothing, and passing tests with an alarming name, would crowd out the real thing.
_HARMLESS = re.compile(
    r"\b(?:0|no) (?:errors?|fail\w*|warnings?)\b|^(?:pass|ok)\b.*|^.*(?:\bpassed$|\.\.\. ok$|[✓✔]).*"
)
_WORD = re.compile(r"[\w./\\-]+", re.ASCII)
_FILE_OR_IDENTIFIER = re.compile(r"[/\\_]|\.[a-z]{1,4}$")
_SUMMARY = re.compile(
    r"\b\d+ (?:\w+ )?(?:passed|passing|failed|failing|failures?|examples?|tests?|errors?|problems?)\b"
    r"|^\W*(?:tests? (?:run|result|suites?|files)|tests|pass|fail)\b:? *(?:\d|ok|$)"
    r"|^\W*(?:\w+\] )?build (?:success|fail)|^ok(?: \(.*\))?$|通过 ?\d|\d ?个?(?:测试)?通过"
)
_MAX_SUMMARY = 6
_BEFORE_ERRORS = 3


@dataclass(frozen=True, order=True)
class Signal:
    doubtful: bool  # the alarming word is only part of a name, or the line reports a success
    repeated: bool
    is_warning: bool
    index: int
    column: int


def signals_in(lines: list[str]) -> list[Signal]:
    """The most telling first."""
    found = []
    seen = set()
    for index, line in enumerate(map(str.lower, lines)):
        if match := _ERROR.search(line) or _WARNING.search(line):
            prose = _WORD.sub(_unless_a_name, _HARMLESS.sub("", line))
            error = _ERROR.search(prose)
            gist = re.sub(r"\d+", "", line)
            found.append(Signal(not (error or _WARNING.search(prose)), gist in seen, not error, index, match.start()))
            seen.add(gist)
    return sorted(found)


def summary_in(lines: list[str], agent: Agent) -> list[int]:
    """The last totals, and how standard output ended if an error stream follows it. The last line first."""
    totals = (index for index in reversed(range(len(lines))) if _SUMMARY.search(lines[index][:200].lower()))
    found = list(islice(totals, _MAX_SUMMARY))
    start = next((index for index, line in enumerate(lines) if agent.starts_errors(line)), None)
    if start is None:
        return found
    ending = (index for index in range(start, -1, -1) if lines[index].strip())
    return [*islice(ending, _BEFORE_ERRORS + 1), *found]


def _unless_a_name(word: re.Match[str]) -> str:
    if _FILE_OR_IDENTIFIER.search(word[0]):
        return ""
    return word[0]
