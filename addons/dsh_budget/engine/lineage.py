"""A new session: its own, or carried on from the session that it was spawned or forked from."""

from msgspec.structs import replace

from dsh_budget.agents.agent import Agent, Hints
from dsh_budget.config.rulebook import Rulebook
from dsh_budget.config.schema import Rules
from dsh_budget.engine.step import Session
from dsh_budget.gates.decision import Learned, ToolChoice
from dsh_budget.store.state import Position, State
from dsh_budget.wire.prompt import Prompt


def unknown_session(name: str, agent: Agent, book: Rulebook, rules: Rules) -> Session:
    """For a call that starts no conversation. `book` picks the gates; `rules` are those in force."""
    return Session(State(id=name, agent=agent.name, rules=book.name, currency=rules.currency, root=name, lead=name))


def new_session(
    blank: State, prompt: Prompt, hints: Hints, agent: Agent, book: Rulebook, rules: Rules, source: Session | None
) -> Session:
    """`hints.parent` is as good as known. `source` is that parent or, failing one, a session with the same history."""
    name = blank.id
    parent = hints.parent
    is_fork = bool(prompt.frontier)
    if source:
        state = replace(source.state, id=name, position=Position())
    else:
        label, gates = book.gates_for(parent or name)
        state = replace(blank, rules=label, gates=gates, late_tool_models=rules.late_tool_models)
        state = replace(state, root=parent or name, lead=parent or name)
    if not parent:
        state = replace(state, root=name)
    # A fork that the person made has turns of its own. Any other child works within its parent's turn.
    if not parent or (is_fork and not hints.subagent):
        state = replace(state, lead=name)
    workspace = hints.workspace or agent.workspace_named_in(prompt)
    state = replace(state, parent=parent, subagent=hints.subagent, workspace=workspace)
    if source and is_fork:
        return Session(state, source.decisions)
    # A spawned child may have been given other tools.
    had = state.tools
    tools = ToolChoice(mode=had.mode, learned=had.learned, loaded=had.loaded, all_loaded=had.all_loaded)
    return Session(replace(state, tools=tools))


def having_learned(session: Session, learned: Learned) -> Session:
    tools = replace(session.state.tools, learned=learned)
    return Session(replace(session.state, tools=tools), session.decisions)
