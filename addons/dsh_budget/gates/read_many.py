"""`read_many`: one call that the response turns into parallel reads. We open no file; the client does."""

from functools import partial

from msgspec.structs import replace

from dsh_budget.agents.agent import Agent
from dsh_budget.config import schema
from dsh_budget.gates.decision import Decision, OwnTool, ToolChoice
from dsh_budget.gates.gate import Context, Gate
from dsh_budget.gates.view import Entry
from dsh_budget.phrases import Reason
from dsh_budget.wire.dialect import Expansion
from dsh_budget.wire.jsonio import Json
from dsh_budget.wire.prompt import arguments

TOOL = "read_many"

_WINDOW = {"file_path": {"type": "string"}, "offset": {"type": "integer"}, "limit": {"type": "integer"}}
_FILES = {"type": "array", "items": {"type": "object", "properties": _WINDOW, "required": ["file_path"]}}
_SCHEMA = {"type": "object", "properties": {"files": _FILES}, "required": ["files"]}


class BadArguments(ValueError):
    pass


class ReadMany(Gate):
    name = "readMany"

    def is_on(self, settings: schema.Gates) -> bool:
        return settings.read_many.enabled

    def on_tools(self, context: Context) -> ToolChoice:
        tools = context.tools
        listed = {tool.name for tool in context.prompt.tools if not tool.deferred}
        if tools.settled or not context.can_read_files or TOOL in listed or context.agent.read_tool not in listed:
            return tools
        if not context.can_expand:
            return tools
        rules = context.settings.read_many
        description = (
            f"Read up to {rules.max_files} files or line ranges in one step, up to {rules.max_lines} lines each. "
            f"It runs, and shows afterwards, as parallel {context.agent.read_tool} calls."
        )
        return replace(tools, added=(*tools.added, OwnTool(self.name, TOOL, description, _SCHEMA)))

    def on_own_call(self, entry: Entry, context: Context) -> Decision | None:
        """Only a bad call gets this far. The client failed it as an unknown tool, and this says what was wrong."""
        if entry.tool != TOOL:
            return None
        try:
            _reads(context.agent, context.settings.read_many, entry.arguments)
            problem = f"the call could not be run; use {context.agent.read_tool}"
        except BadArguments as error:
            problem = str(error)
        return Decision(self.name, Reason.BAD_READ_MANY(), f"Error: {TOOL}: {problem}.")

    def on_response(self, context: Context) -> Expansion | None:
        if not (context.can_expand and context.tools.added_by(self.name)):
            return None
        return expansion(context.agent, context.settings.read_many)


def expansion(agent: Agent, rules: schema.ReadMany) -> Expansion:
    return Expansion(TOOL, partial(_expand, agent, rules))


def _expand(agent: Agent, rules: schema.ReadMany, given: str) -> list[tuple[str, Json]] | None:
    try:
        return [(agent.read_tool, read) for read in _reads(agent, rules, arguments(given) or {})]
    except BadArguments:
        return None


def _reads(agent: Agent, rules: schema.ReadMany, given: Json) -> list[Json]:
    files = given.get("files")
    if not isinstance(files, list) or not 1 <= len(files) <= rules.max_files:
        raise BadArguments(f"files must be an array of 1 to {rules.max_files} objects")
    reads = []
    for at, file in enumerate(files):
        if not isinstance(file, dict) or not isinstance(file.get("file_path"), str) or not file["file_path"].strip():
            raise BadArguments(f"files[{at}] needs a file_path")
        offset = _line_count(file, "offset", at)
        limit = _line_count(file, "limit", at)
        if limit and limit > rules.max_lines:
            raise BadArguments(f"files[{at}].limit must be {rules.max_lines} or less")
        if limit is None and rules.max_lines < schema.ReadMany().max_lines:  # the default is the client's own limit
            limit = rules.max_lines
        reads.append(agent.read_call(file["file_path"], offset, limit))
    return reads


def _line_count(file: Json, key: str, at: int) -> int | None:
    value = file.get(key)
    if value is None:
        return None
    if type(value) not in (int, float) or value < 1 or value % 1:
        raise BadArguments(f"files[{at}].{key} must be a whole number of 1 or more")
    return int(value)
