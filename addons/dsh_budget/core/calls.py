"""What kind of call a request is, where it stands in its session, and whether the person typed a command."""

from typing import Literal

from dsh_budget.core import markers
from dsh_budget.core.model import Prompt
from dsh_budget.core.request import Hints
from dsh_budget.core.state import State

Kind = Literal["step", "title", "compaction", "search", "other"]

BUDGET = "/budget"
BUDGET_FULL = "/budget-full"


def kind_of(prompt: Prompt, hints: Hints, session_has_tools: bool) -> Kind:
    texts = [block.text for block in prompt.newest_blocks if block.kind == "text"]
    if hints.compacting or (texts and texts[-1].startswith(markers.COMPACTION_REQUEST)):
        return "compaction"
    if prompt.tools:
        return "search" if prompt.is_search else "step"
    if len(prompt.messages) == 1 and texts and texts[0].startswith(markers.TITLE_REQUEST):
        return "title"
    # Plugins make side calls under their session's id.
    return "other" if session_has_tools else "step"


def command_in(prompt: Prompt, hints: Hints, state: State) -> str:
    """The command that is the person's newest message. A subagent's messages come from an agent, not a person."""
    texts = [block for block in prompt.newest_blocks if block.kind == "text"]
    # DSH's log knows who wrote what. Without it, a plugin's unmarked text cannot be told from the person's.
    typed = [each.text.strip() for each in texts if (each.text in hints.typed if hints.typed else each.part == "user")]
    return typed[-1] if typed and typed[-1] in (BUDGET, BUDGET_FULL) and not state.subagent else ""
