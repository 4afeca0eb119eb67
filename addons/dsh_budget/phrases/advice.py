"""The levers, in words."""

from dsh_budget.phrases.phrase import Wording


class Advice(Wording):
    CHEAPER_MODEL = "Use {model}", "改用 {model}"
    SET_MODEL = (
        "Choose {choice} in DSH's model picker, between sessions. Or put this in $DSH_HOME/cordis.patch.yml: "
        "`- {{id: agent-default-model, config: {setting}}}`",
        "在会话之间，于 DSH 的模型选择器中选 {choice}；或在 $DSH_HOME/cordis.patch.yml 中加入："
        "`- {{id: agent-default-model, config: {setting}}}`",
    )
    OFF_PEAK = "Work outside peak hours", "避开高峰时段"
    AVOID_HOURS = (
        "Leave unattended work for outside {hours} o'clock, Beijing time, on working days.",
        "把无人值守的任务安排在北京时间工作日 {hours} 点以外。",
    )
    FEWER_MISSES = "Avoid cache misses", "避免缓存未命中"
    KEEP_MODEL = (
        "Most came from switching model within a session. Start a new session to switch.",
        "多数源于会话中途切换模型。要切换请新开会话。",
    )
    KEEP_EFFORT = (
        "Most came from changing effort within a session. Start a new session to change it.",
        "多数源于会话中途改变推理强度。要改请新开会话。",
    )
    KEEP_SYSTEM = (
        "Most came from a changed system prompt. Change presets and plugins between sessions.",
        "多数源于系统提示词变化。请在会话之间更换预设和插件。",
    )
    KEEP_TOOLS = (
        "Most came from a changed tool list. Add MCP servers and plugins between sessions, not during one.",
        "多数源于工具列表变化。请在会话之间添加 MCP 服务器和插件，不要中途添加。",
    )
    KEEP_HISTORY = (
        "Most came from earlier messages changing. `dsh-budget audit` names each one.",
        "多数源于较早的消息被改动。`dsh-budget audit` 会逐条列出。",
    )
    AFTER_IDLE = (
        "Most came after a pause of over an hour. Run /compact before a long break, or start a new session after it.",
        "多数发生在超过一小时的停顿之后。长时间休息前先 /compact，或之后新开会话。",
    )
    PROVIDERS_MISSES = (
        "In most, nothing in the prompt had changed: the provider lost its cache. No setting helps; compare "
        "providers with `dsh-budget spend --by provider`.",
        "多数情况下提示词并未变化，是服务商丢失了缓存。只有更换服务商才可能改善。",
    )
    COMPACT_AT = "Compact at {tokens:,} tokens", "在 {tokens:,} token 时压缩"
    SET_COMPACTION = (
        "In `dsh web`, type /compact when the context gets that long. For headless runs, put this in "
        "$DSH_HOME/cordis.patch.yml: `- {{id: compaction-basic, config: {setting}}}`",
        "在 `dsh web` 中，上下文达到该长度时输入 /compact。headless 运行可在 $DSH_HOME/cordis.patch.yml 中加入："
        "`- {{id: compaction-basic, config: {setting}}}`",
    )
    LOWER_EFFORT = (
        "Lower effort from {level} to {lower} (reasoning, with its resending, is {share:.0%} of the cost)",
        "把推理强度从 {level} 降到 {lower}（推理连同其重发占费用的 {share:.0%}）",
    )
    UNUSED_TOOLS = "Leave out unused tools and skills", "去掉不用的工具和技能"
    SHORTEN_RESULTS = "Shorten long and repeated results", "缩短过长和重复的结果"
    RUN_LEAN = "Run `dsh-budget run --rules lean -- dsh web`.", "运行 `dsh-budget run --rules lean -- dsh web`。"
    EXTEND_LEAN = "Write `extends: lean` in {file}.", "在 {file} 中写 `extends: lean`。"
    LEAN_IN_RULES = (
        "Start the proxy with `--rules lean`, or write `extends: lean` in its rules file.",
        "用 `--rules lean` 启动代理，或在其规则文件中写 `extends: lean`。",
    )
    DROP_SKILLS = (
        "Put `disable-model-invocation: true` in the front matter of each SKILL.md that `dsh-budget skills` flags. "
        "{before}",
        "在 `dsh-budget skills` 标出的每个 SKILL.md 的 front matter 中加上 `disable-model-invocation: true`。{before}",
    )
    TRY_ARM = (
        "Run `dsh-budget trial` on your own tasks, with an arm `{{{arm}}}` beside one as you work now.",
        "在你自己的任务上运行 `dsh-budget trial`，在现有设置之外加一个 `{{{arm}}}` 组。",
    )
    TRY_PATCH = (
        "Save that line as early.yml, and run `dsh-budget trial` on long tasks with an arm `{{patch: early.yml}}`.",
        "把那一行存为 early.yml，在长任务上运行 `dsh-budget trial`，并加一个 `{{patch: early.yml}}` 组。",
    )
    SEE_SPEND = (
        "The work does not change. See the effect in `dsh-budget spend --levers --since 7d`.",
        "工作结果不变。可在 `dsh-budget spend --levers --since 7d` 中查看效果。",
    )
