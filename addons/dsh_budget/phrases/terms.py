"""The names in a cache miss, which a row stores in English."""

from dsh_budget.phrases.phrase import Phrase, Wording


class Term(Wording):
    IN_BLOCK = "{section}, block {block}", "{section}，第 {block} 块"

    THE_CLIENT = "the client", "客户端"
    A_TOOL_LOAD = "a tool load", "加载工具"
    RESTORED_CONTENT = "restored content", "恢复的内容"

    MODEL = "model", "模型"
    EFFORT = "effort", "推理强度"
    HIDDEN_TOOLS = "hidden tools", "隐藏的工具"
    HISTORY_CUT_SHORT = "history cut short", "历史被截短"
    PRUNED_RESULT = "pruned result", "被裁剪的结果"
    COMPACTION = "compaction", "压缩"

    SYSTEM = "system", "系统提示词"
    TOOLS = "tools", "工具表"
    AGENTS = "agents", "项目指令"
    SKILLS = "skills", "技能目录"
    RUNTIME = "runtime", "运行时上下文"
    TEAM = "team", "子智能体"
    USER = "user", "你的消息"
    ASSISTANT = "assistant", "回答"
    REASONING = "reasoning", "推理"
    TOOL_CALLS = "tool_calls", "工具调用"
    TOOL_RESULTS = "tool_results", "工具结果"
    OTHER = "other", "其他"

    @classmethod
    def written(cls, english: str) -> Phrase | str:
        """A name that has no translation, such as a client's, stays as it is."""
        return next((term() for term in cls if term.templates["en"] == english), english)
