"""What a recorded agent went on to use although a gate had taken it out of sight, and what getting it back costs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from dsh_budget.counting.prices import Price
from dsh_budget.engine.measure import Measure
from dsh_budget.engine.step import Step
from dsh_budget.gates.decision import TOOL_LIST
from dsh_budget.gates.toolset.modes import group_of
from dsh_budget.gates.view import Entry
from dsh_budget.wire.prompt import Prompt, arguments
from dsh_budget.wire.reply import Reply

_ASKING_TOKENS = 150  # the output of a step that only asks: a line of reasoning and one call
_WORD = re.compile(r"[A-Za-z_]\w{3,80}|\d{5,20}", re.ASCII)
_COINED = re.compile(r"[a-z][A-Z]|[^\W_]_[^\W_]|[A-Za-z]\d|\d{5}")
_CHINESE = re.compile("[\u4e00-\u9fff]{5,}")
_CHINESE_RUN = 5
_SOON = 5  # steps
_MANY = 3
_LONG = 14  # characters
_MIN_LINE = 24  # characters: a shorter line turns up anywhere


def marks_in(text: str) -> set[str]:
    """Pieces that one would seldom write without having seen them: identifiers, long numbers, runs of Chinese."""
    marks = {word for word in set(_WORD.findall(text)) if _COINED.search(word)}
    for run in _CHINESE.findall(text):
        marks.update(run[at : at + _CHINESE_RUN] for at in range(len(run) - _CHINESE_RUN + 1))
    return marks


def is_telling(shared: set[str], steps_later: int) -> bool:
    """Given long enough, a model writes `startsWith` or `base64` of its own accord."""
    return bool(shared) and (steps_later < _SOON or len(shared) >= _MANY or max(map(len, shared)) >= _LONG)


def marks_written(reply: Reply) -> set[str]:
    return marks_in(_written(reply))


@dataclass(frozen=True)
class Need:
    gate: str
    cost: float  # of asking, and of what comes back at the uncached price


class Needs:
    """For one session. Once needed, a cut is taken as brought back, and is carried from then on."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._read: dict[bytes, str] = {}  # the text of each block that has been sent
        self._withheld: dict[str, set[str]] = {}  # by the key of a cut: the marks that only its removed part held
        self._brought_back: set[str] = set()
        self._loaded: set[str] = set()

    def found(self, step: Step, measure: Measure, reply: Reply, price: Price) -> Iterator[Need]:
        if not (step.sent and step.session.fold and step.changed):
            return
        asking = measure.sent.total * price.hit + _ASKING_TOKENS * price.output
        for tokens in self._groups_called(step, measure, reply):
            rebuilt = measure.sent.total * (not step.can_announce)
            yield Need(TOOL_LIST, asking + tokens * price.miss + rebuilt * (price.miss - price.hit))
        cuts = [each for each in step.session.fold.view.changed if _is_lossy(each)]
        for entry in self._cuts_used(cuts, step.sent, reply):
            yield Need(entry.decision.gate, asking + measure.received.size(entry.block) * price.miss)

    def carried(self, step: Step, measure: Measure) -> Iterator[tuple[str, int]]:
        """By gate, the tokens that earlier needs would have added to this prompt."""
        if not (step.session.fold and step.changed):
            return
        for group in self._loaded:
            yield TOOL_LIST, _hidden_tokens(group, step, measure)
        entries = step.session.fold.view.entries
        for key in self._brought_back & entries.keys():
            yield entries[key].decision.gate, measure.received.size(entries[key].block)

    def _groups_called(self, step: Step, measure: Measure, reply: Reply) -> list[int]:
        hidden = step.session.state.tools.unloaded
        groups = {group_of(call.name, step.call.agent) for call in reply.calls.values() if call.name in hidden}
        groups -= self._loaded
        self._loaded |= groups
        return [_hidden_tokens(group, step, measure) for group in groups]

    def _cuts_used(self, cuts: list[Entry], sent: Prompt, reply: Reply) -> list[Entry]:
        cuts = [each for each in cuts if each.key not in self._brought_back]
        if not cuts:
            return []
        self._read_prompt(sent)
        fresh = marks_written(reply) - self._seen
        lines = {line for line in map(str.strip, _written(reply).split("\n")) if len(line) >= _MIN_LINE}
        used = []
        for entry in reversed(cuts):
            if entry.key not in self._withheld:
                text = entry.block.text
                self._withheld[entry.key] = marks_in(text) | set(_lines_of(entry))
            held = self._withheld[entry.key]
            quoted = [line for line in lines & held if not any(line in text for text in self._read.values())]
            if quoted or is_telling(fresh & held, sent.answers - entry.step):
                used.append(entry)
                self._brought_back.add(entry.key)
                self._seen |= held
                fresh -= held
                lines -= held
        return used

    def _read_prompt(self, sent: Prompt) -> None:
        if not self._read:
            self._seen |= marks_in("\n".join([sent.system, *(tool.line for tool in sent.tools)]))
        for block in sent.blocks:
            if block.digest not in self._read:
                text = block.text
                if block.kind == "call":
                    text = _plain(text)
                self._read[block.digest] = text
                self._seen |= marks_in(text)


def _is_lossy(entry: Entry) -> bool:
    """A repeat's pointer loses nothing, and neither does our answer to a call of ours."""
    return not (entry.decision.needs or entry.decision.fetch)


def _lines_of(entry: Entry) -> Iterator[str]:
    listing = entry.agent.listing(entry.block.text)
    lines = entry.block.text.split("\n")
    if listing:
        lines = listing.texts
    return (line for line in map(str.strip, lines) if len(line) >= _MIN_LINE)


def _written(reply: Reply) -> str:
    return "\n".join([*reply.texts, *(_plain(call.arguments) for call in reply.calls.values())])


def _plain(call_arguments: str) -> str:
    return "\n".join(map(str, (arguments(call_arguments) or {}).values()))


def _hidden_tokens(group: str, step: Step, measure: Measure) -> int:
    sizes = measure.inventory.tools.catalog
    hidden = step.session.state.tools.unloaded
    return sum(sizes.get(name, 0) for name in hidden if group_of(name, step.call.agent) == group)
