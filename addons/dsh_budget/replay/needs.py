"""The places where a recorded agent used something that a gate would have taken out of its sight."""

from collections.abc import Iterator

from dsh_budget.agents import shell
from dsh_budget.agents.actions import Action
from dsh_budget.engine.step import Step
from dsh_budget.gates.decision import TOOL_LIST
from dsh_budget.wire.prompt import arguments
from dsh_budget.wire.reply import Reply

_DISTINCTIVE = 16  # characters: shorter text turns up anywhere


def needs(step: Step, reply: Reply) -> Iterator[str]:
    """A gate's name for each call that used a hidden tool, or quoted text that only a removed part held."""
    if not (step.changed and step.sent and step.session.fold):
        return
    hidden = step.session.state.tools.unloaded
    cut = [each for each in step.session.fold.view.changed if not each.decision.needs]  # a repeat loses nothing
    for call in reply.calls.values():
        if call.name in hidden:
            yield TOOL_LIST
            continue
        for quote in _quotes(step.call.agent.action(call.name, arguments(call.arguments) or {})):
            holder = next((entry for entry in reversed(cut) if quote in entry.block.text), None)
            if holder and not any(quote in block.text for block in step.sent.blocks):
                yield holder.decision.gate
                break


def _quotes(action: Action) -> list[str]:
    pieces = [*map(str.strip, action.quoted.split("\n")), action.file, *shell.words(action.subject)]
    # A quote with these would be spelt differently in the call arguments that may also hold it.
    plain = [piece for piece in pieces if len(piece) >= _DISTINCTIVE and not set(piece) & set('"\\\t')]
    return sorted(plain, key=len, reverse=True)[:3]
