"""DSH's own words, as data. When a release rewords something, this is the file to change."""

import re

from dsh_budget.agents.agent import Author
from dsh_budget.wire.prompt import Mark, Part

USER_AGENT = "deepseek-harness/"
SESSION_HEADER = "x-deepseek-harness-session-id"
COMPACTION_HEADER = "x-deepseek-harness-compact"
ACCOUNT_HEADER = "x-dsh-auth-token"
DEEPSEEK_PROVIDERS = ("deepseek-official", "deepseek-account", "deepseek")
NEWEST_TESTED = (0, 2, 1)
VERSION = re.compile(re.escape(USER_AGENT) + r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})")
SESSION_LOG_FIELD = "dsh_session_log"

RUNTIME_CONTEXT = "Current runtime context."
TITLE_REQUEST = "Generate the session title"
COMPACTION_REQUEST = "You are now acting as a compaction engine"
SEARCH_REQUEST = "Perform a web search for the query: "
REVIEW_REQUEST = "ENVIRONMENT\n\n"
REVIEWED_CALL = "\n\nPENDING_ACTION\n\n"
CHECKPOINT_START = "<compacted-summary>"
CHECKPOINT_END = "</compacted-summary>"
REMINDER = "<system-reminder>\n"

# By any of these, a body that came without DSH's headers is known to be DSH's.
SIGNATURES = (b'"dsh_', *(b'"' + text.encode() for text in (RUNTIME_CONTEXT, TITLE_REQUEST, SEARCH_REQUEST)))

# Texts that DSH puts among the person's, by how they start.
INJECTIONS: dict[str, tuple[Part, Mark]] = {
    RUNTIME_CONTEXT: ("runtime", Mark.CONTEXT),
    "<goal_round>": ("runtime", Mark.GOAL),
    TITLE_REQUEST: ("other", Mark.TITLE_REQUEST),
    COMPACTION_REQUEST: ("other", Mark.COMPACTION_REQUEST),
}
NOTICES = (
    "Time sampled while preparing turn",
    "The working directory changed from",
    "You are repeating the exact same tool call",
    "Repeated tool call detected:",
    "background job ",
    "Attached image(s) from tool result:",
    "<skill_content",
    "<goal_complete>",
    "<goal_blocked>",
    "[SCHEDULE REMINDER]",
    "[model changed:",
    "The approval policy changed",
    "The user switched this session",
)
INSTRUCTIONS = re.compile(r"^(?:Additional i|Updated i|I)nstructions from: ", re.MULTILINE)
SKILL_CATALOG = re.compile(r"^<available_skills>$", re.MULTILINE)
SKILL_LISTING = re.compile(r"<available_skills>(.*?)(?:</available_skills>|\Z)", re.DOTALL)
SKILL_ENTRY = re.compile(r"^- `([^`\n]+)`.*(?:\n(?!- `).*)*\n?", re.MULTILINE)
CHILD_REPORT = re.compile(r"Background subagent \S+|Agent \S+ sent a message: |Team message from ")
PARENT = re.compile(r'Your parent agent id is "([\w.:-]{1,200})"')
# Older DSH joins a message's blocks, so there the marker follows the task's last word.
JOINED_PARENT = re.compile(PARENT.pattern + r"\. Before you finish")
CONTEXT_WORKSPACE = re.compile(r'Current working directory: "(.+)"\.')
SYSTEM_WORKSPACE = re.compile(r"Your working directory is (.+?)\.(?:$| [A-Z])", re.MULTILINE)

# By `source.kind` in the session log. Any other kind is DSH or a plugin speaking.
AUTHORS: dict[str, Author] = {"user": "person", "user-question-reply": "person", "goal": "goal"}

ERROR = "Error: "
PRUNED = "[... tool result middle pruned ...]"
EXIT_STATUS = re.compile(r"\[(?:exit code: |timed out after|still running after|killed by|status: )")
STDERR = "[stderr]"
SPILL_HINTS = ("full output: ", " result stored at: ")
SPILLS = (
    re.compile(r"(?:truncated|dropped)[^\n\]]{0,60}full output: ([^\n\](][^\n\]]{0,900})\]"),
    re.compile(r"Full \w+ result stored at: ([^\n]{1,500}?\.txt)\b"),
)
READ_HEADER = re.compile(r"<path>([^\n]*)</path>\n<type>file</type>\n<content>\n")
GREP_HEADER = "Found "
GREP_MATCH = re.compile(r"Line \d+: ")
