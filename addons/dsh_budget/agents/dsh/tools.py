"""DSH's tools, as data."""

from dsh_budget.agents.actions import Role

READ = "read"
RUN_CODE = "run_code"  # the one tool of PTC mode
MINIMAL = frozenset({"bash", "pwsh", "str_replace_editor"})

ROLES = {
    READ: Role.READ,
    "str_replace_editor": Role.EDITOR,
    "write": Role.WRITE,
    "edit": Role.WRITE,
    "bash": Role.SHELL,
    "pwsh": Role.SHELL,
    "grep": Role.SEARCH,
    "glob": Role.SEARCH,
    "job_output": Role.JOB,
    "web_search": Role.WEB_SEARCH,
    "web_fetch": Role.WEB_FETCH,
    "skill": Role.SKILL,
    "ask_user*": Role.QUESTION,
    "exit_plan_mode": Role.PLAN,
    "todo_*": Role.PLAN,
    "*_goal": Role.PLAN,
    "subagent*": Role.DELEGATE,
    "*_agent": Role.DELEGATE,
    "send_message": Role.DELEGATE,
    "spawn_teammate": Role.DELEGATE,
    "workflow": Role.DELEGATE,
    "ralph": Role.DELEGATE,
}
GOAL_TOOLS = ("get_goal", "update_goal")

# An agent cannot work, or a DSH mode cannot end, without these.
ESSENTIAL = frozenset({
    READ, "bash", "pwsh", "edit", "write", "job_output", "ask_user_question", "exit_plan_mode", "send_message", "skill",
    *GOAL_TOOLS,
})  # fmt: skip
BUILT_IN = ESSENTIAL | {
    RUN_CODE, "str_replace_editor", "read_image", "glob", "grep", "todo_write", "web_fetch", "web_search",
    "subagent", "subagent_fork", "list_agents", "interrupt_agent", "wait_agent", "spawn_teammate",
    "list_subagent_models", "create_goal", "workflow", "ralph", "working_directory", "create_worktree", "present",
    "load_workspace_dependencies", "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource",
}  # fmt: skip
BUILT_IN_FAMILIES = ("job_", "schedule_", "session_", "terminal_", "team_task_", "cordis_", "plugin_")

# The names of arguments, by what they hold.
FILE = ("file_path", "path")
SUBJECT = ("command", "pattern", "url")
WINDOW = ("offset", "limit")
QUOTED = ("old_string", "old_str", "oldText")
ASKS = ("queries", "query", "url", "prompt")
REMARKS = ("description",)
