"""Our own words in a conversation, by which any part of the code can know them again."""

OURS = "[dsh-budget:"
LOCAL_ANSWER = "**dsh-budget** (no model call was made)\n\n"
SHOW_BUDGET = "/budget"
RESTORE_TOOLS = "/budget-full"
