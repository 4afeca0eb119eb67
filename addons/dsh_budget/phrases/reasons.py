"""Why a block was changed, or left whole."""

from dsh_budget.phrases.phrase import Wording


class Reason(Wording):
    NO_GATE = "no gate applies", "没有适用的闸门"
    NEVER_EDITED = "never edited", "从不改动"
    SENT_BEFORE = "sent before any gate saw it", "在闸门介入前已发送"
    GATE_FAILED = "a gate failed", "闸门出错"
    NOT_STORED = "the store could not be written", "无法写入存储"

    TARGET_GONE = "restored: what its pointer named has left the prompt", "已恢复：指针所指的内容已不在提示词中"
    READER_GONE = "restored: the request has no read tool to follow its pointer", "已恢复：请求中没有可读取指针的工具"
    FILE_GONE = "restored: its file is gone and cannot be made again", "已恢复：文件已丢失且无法重建"
    DISABLED = "restored: the rules said enabled: false", "已恢复：规则写了 enabled: false"

    NOT_TEXT = "holds an image or other content that is not text", "含有图片或其他非文本内容"
    NO_CALL = "its call is not in the request", "请求中没有对应的调用"
    PRUNED = "DSH has pruned it", "DSH 已将其裁剪"
    SKILL = "a skill", "技能"
    ANSWER = "the person's answer", "用户的回答"
    PLAN = "a plan", "计划"
    REPORT = "a subagent's report", "子智能体的报告"
    INSTRUCTIONS = "an instruction file", "指令文件"
    EXCLUDED = "excluded by the rules", "已被规则排除"

    FETCHES_FILE = "fetches an offloaded result", "取回已转存的结果"
    ASKED_AGAIN = "asked for again after a pointer", "收到指针后再次请求"
    FETCHES_LINES = "asks for lines that a pointer stood in for", "请求的正是指针代替的行"

    HIDDEN_BY_MODE = "hidden by the toolset mode {mode}", "被工具集模式 {mode} 隐藏"
    CALLED_HERE = "called in this workspace's recent sessions", "本工作区最近的会话调用过"
    CALLED_ELSEWHERE = "called in recent sessions; this workspace has none yet", "最近的会话调用过；本工作区还没有会话"
    SMALLER_THAN_LOADER = "telling the model how to load it would take more room", "告诉模型如何加载反而更占篇幅"
    LOADS_TOOLS = "answers load_tools: {count} loaded", "应答 load_tools：已加载 {count} 个"
    BAD_READ_MANY = "explains a bad read_many call", "说明 read_many 调用错在哪里"

    LONG = "{length:,} characters, threshold {threshold:,}", "{length:,} 个字符，阈值为 {threshold:,}"
    A_READ = "a read: the agent asked for this text", "这是读取：智能体明确要这段文本"
    NO_READER = "the request has no read tool to follow a pointer", "请求中没有可读取指针的工具"
    EXCERPT_AS_LONG = "an excerpt would be about as long", "摘录并不会更短"

    IDENTICAL = "identical to an earlier result", "与之前的结果完全相同"
    SHORT_REPEAT = "a repeat, but no longer than a pointer", "虽然重复，但不比指针长"
    LINES_REPEATED = "{count} of {total} lines stand in earlier results", "{total} 行中有 {count} 行已在之前的结果里"
    LITTLE_REPEATED = "too little of it stands earlier", "与前文重复的部分太少"

    # No gate gives these any more, but stored rows and decisions hold them.
    SPILLED = "DSH has already moved it to a file", "DSH 已将其转存到文件"
    INJECTED_AGAIN = "repeats the latest of its kind", "与最近一份同类内容相同"
    NOISE = "colour codes, overwritten progress or repeated lines", "颜色代码、被覆盖的进度或重复的行"
    NOISY_FILE = (
        "noisy, but it may be a file's content, which an edit has to match",
        "有噪声，但可能是文件内容，编辑时必须逐字匹配",
    )
    LONG_READ = "a read of {count} lines without offset or limit", "未指定 offset 或 limit，读取了 {count} 行"
    LINES_CHOSEN = "the agent chose these lines", "智能体指定了这些行"
    OLD = "over {steps} steps old", "已超过 {steps} 步"
