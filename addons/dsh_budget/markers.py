"""Our own words in a conversation, by which any part of the code can know them again."""

OURS = "[dsh-budget:"
LOCAL_ANSWER = "**dsh-budget** (no model call was made)\n\n"
SHOW_BUDGET = "/budget"
RESTORE_TOOLS = "/budget-full"

# Our DSH plugin sets these. They go no further than the proxy.
SESSION_HEADER = "x-dsh-budget-session"
PROVIDER_HEADER = "x-dsh-budget-provider"
