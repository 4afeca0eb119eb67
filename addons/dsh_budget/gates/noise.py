"""Terminal noise in shell output: colour codes, overwritten progress lines and runs of identical lines."""

import re
from itertools import groupby

from dsh_budget.agents.actions import Role
from dsh_budget.config.schema import Gates
from dsh_budget.gates.decision import Decision
from dsh_budget.gates.gate import Context, Gate
from dsh_budget.gates.pointers import worth_it
from dsh_budget.gates.view import Entry
from dsh_budget.markers import OURS
from dsh_budget.phrases import Reason

ESCAPES = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")

_MIN_RUN = 4
_NOTE_CHARS = 55
_PROGRESS = re.compile(r"\d ?%|\d ?/ ?\d|\d ?[kKMG]i?B|[⠀-⣿█#=]")
_TROUBLE = re.compile(r"error|warn|fail|错误|警告|失败", re.IGNORECASE)
# Anything that may print a file's content, wherever in the command it stands.
_SHOWS_FILES = re.compile(
    r"(?<![\w.-])(?:z?cat|bat|head|tail|sed|g?awk|nl|less|more|tac|type|gc|get-content|select-string|sls|findstr|[efz]?grep"
    r"|rg|ag|diff|show|blame|jq|yq|cut|sort|uniq|paste|tr|strings|xxd|od|dd|iconv|base64|perl|curl|wget|unzip|tee|log|read)"
    r"(?![\w-])|open\(|read_?(?:text|file|all|lines)|<",
    re.IGNORECASE,
)
_TRIMS_OUTPUT = re.compile(r"\|\s*(?:head|tail)(?:\s+-n)?(?:\s+-?\d+)?\s*(?=$|[|;&])")


class Noise(Gate):
    name = "noise"

    def is_on(self, settings: Gates) -> bool:
        return settings.noise.enabled

    def on_block(self, entry: Entry, context: Context) -> Decision | None:
        if entry.role is not Role.SHELL:
            return None
        cleaned = _cleaned(entry.block.text)
        if not worth_it(entry, cleaned):
            return None
        command = entry.action.command
        if not command or _SHOWS_FILES.search(_TRIMS_OUTPUT.sub("", command)):
            return Decision(self.name, Reason.NOISY_FILE())
        return Decision(self.name, Reason.NOISE(), cleaned)


def _cleaned(text: str) -> str:
    lines = []
    for line, run in groupby(map(_as_displayed, ESCAPES.sub("", text).split("\n"))):
        count = len(list(run))
        if count >= _MIN_RUN and (count - 1) * len(line) > _NOTE_CHARS:
            lines += [line, f"{OURS} the line above appears {count} times in a row]"]
        else:
            lines += [line] * count
    return "\n".join(lines)


def _as_displayed(line: str) -> str:
    """Drop the progress frames that a carriage return wrote over. Other text before one is kept."""
    if "\r" not in line[:-1]:
        return line
    *frames, last = line.rstrip("\r").split("\r")
    return "\r".join(
        [*(each for each in frames if each.strip() and (_TROUBLE.search(each) or not _PROGRESS.search(each))), last]
    )
