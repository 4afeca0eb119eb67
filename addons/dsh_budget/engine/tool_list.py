"""The tools to send, from the client's list and the session's choice."""

from functools import lru_cache

from dsh_budget.gates.decision import OwnTool, ToolChoice
from dsh_budget.wire import jsonio
from dsh_budget.wire.dialect import Dialect
from dsh_budget.wire.prompt import Prompt, Tool


def offered(prompt: Prompt, choice: ToolChoice, announced: frozenset[str], dialect: Dialect) -> tuple[Tool, ...]:
    """In the client's order. Hidden tools that are `announced` in the history follow, deferred."""
    withheld = set(choice.hidden) - {prompt.options.forced_tool}
    if not prompt.tools or not (withheld or choice.added):
        return prompt.tools
    back_in_list = withheld.intersection(choice.loaded) - announced
    own = {
        tool.name: _defined(tool, tool.name in announced, dialect)
        for tool in choice.added
        if not (tool.stands_for_hidden and choice.all_loaded and back_in_list)
    }
    kept = [own.pop(tool.name, tool) for tool in prompt.tools if tool.name not in withheld or tool.name in back_in_list]
    deferred = [_deferred(tool, dialect) for tool in prompt.tools if tool.name in announced and tool.name in withheld]
    return (*kept, *own.values(), *deferred)


def can_call(tool: str, prompt: Prompt, choice: ToolChoice) -> bool:
    if prompt.options.tool_choice == "none":  # for this request only; what was sent before has to stand
        return True
    is_listed = any(each.name == tool for each in prompt.tools)
    return is_listed and (tool not in choice.hidden or tool in choice.loaded)


# Tools are compared by identity, so the same definition has to give the same Tool from step to step.
def _defined(tool: OwnTool, deferred: bool, dialect: Dialect) -> Tool:
    defined = _define(tool.name, tool.description, jsonio.encode(tool.schema), dialect)
    if deferred and tool.announced:
        return _deferred(defined, dialect)
    return defined


@lru_cache(maxsize=64)
def _define(name: str, description: str, schema: bytes, dialect: Dialect) -> Tool:
    return dialect.define(name, description, jsonio.decode(schema))


@lru_cache(maxsize=512)
def _deferred(tool: Tool, dialect: Dialect) -> Tool:
    return dialect.deferred(tool)
