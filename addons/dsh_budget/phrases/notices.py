"""Rows' notes, refusals and alerts."""

from dsh_budget.phrases.phrase import Wording


class Notice(Wording):
    VERBATIM = "{text}", "{text}"

    CLIENT_LEFT = "the client hung up", "客户端断开了连接"
    UPSTREAM_LEFT = "the upstream hung up", "上游断开了连接"
    UNREACHABLE = "the upstream could not be reached", "无法连接上游"
    STOPPED = "the proxy was stopped", "代理已停止"
    DIED = "the proxy stopped before this call ended", "调用结束前代理已退出"
    BAD_REPLY = "the reply was incomplete or held an error", "回复不完整或含有错误"
    OVERSIZED = "the request was over the size limit of {megabytes} MB", "请求超过了 {megabytes} MB 的大小上限"
    CANNOT_REACH = (
        "dsh-budget could not reach {address} ({reason}). Check the network and --upstream.",
        "dsh-budget 无法连接 {address}（{reason}）。请检查网络和 --upstream。",
    )
    CANNOT_TRUST = (
        "dsh-budget could not reach {address} ({reason}). If your network has a CA of its own, pass it with --ca.",
        "dsh-budget 无法连接 {address}（{reason}）。如果你的网络有自己的 CA，请用 --ca 指定。",
    )

    FAULT = "fault in dsh-budget ({place}); {effect}", "dsh-budget 出错（{place}）；{effect}"
    UNPARSABLE = "the request could not be parsed ({problem}); {effect}", "无法解析请求（{problem}）；{effect}"
    STORE_UNREADABLE = "cannot read the store ({problem}); {effect}", "无法读取存储（{problem}）；{effect}"
    FORWARDED_AS_IS = "the request was forwarded as it came", "请求已原样转发"
    NOT_COUNTED = "the prompt was not counted", "未能统计提示词"
    NOT_ANSWERED = "the command was not answered", "未能回答该命令"
    NOT_CHECKED = "the limits could not be checked", "未能检查上限"
    NOT_READ = "the reply was not read", "未能读取回复"
    GATE_SKIPPED = "the {gate} gate changed nothing at this step", "{gate} 闸门在这一步未做改动"
    STORE_UNWRITABLE = (
        "cannot write ({problem}); new results are sent whole, earlier decisions hold",
        "无法写入（{problem}）；新的结果将完整发送，之前的决定不变",
    )

    # DSH sorts errors by their wording. These stay clear of its phrases for a spent quota and a full context, which
    # would hide our message or start a compaction.
    DENIED = (
        "dsh-budget stopped this step: {balance}. {renewal}To raise the limit, run `dsh-budget limit {key}=N`"
        "{otherwise}. No restart is needed.",
        "dsh-budget 拦下了这一步：{balance}。{renewal}要提高上限，请运行 `dsh-budget limit {key}=N`"
        "{otherwise}。无需重启。",
    )
    PAUSED = (
        "paused: {balance}. {renewal}The agent waits, and goes on once you run `dsh-budget limit {key}=N`.",
        "已暂停：{balance}。{renewal}智能体正在等待，运行 `dsh-budget limit {key}=N` 后即会继续。",
    )
    RESUMED = "the wait is over, and the agent goes on", "等待结束，智能体继续运行"
    LEFT_WHILE_HELD = "the agent stopped waiting, so its step was not made", "智能体已停止等待，这一步未执行"
    AND = "{first}. Also, {second}", "{first}。此外，{second}"
    NEARLY = "{share:.0%} of {key} is used: {spent} of {limit}", "{key} 已用 {share:.0%}：{spent} / {limit}"
    LOOP = (
        "the agent is in a loop: the same calls ({tools}) gave the same results {times} times running",
        "智能体陷入循环：相同的调用（{tools}）连续 {times} 次得到相同的结果",
    )
    DENIED_LOOP = (
        "dsh-budget stopped this step: {loop}. Your next message clears it; `dsh-budget limit loopSteps=0` turns the "
        "check off.",
        "dsh-budget 拦下了这一步：{loop}。你的下一条消息会解除它；`dsh-budget limit loopSteps=0` 可关闭此检查。",
    )
    PAUSED_LOOP = (
        "paused: {loop}. Stop the turn and write to it, or let it go on with a higher `dsh-budget limit loopSteps=N`.",
        "已暂停：{loop}。请停止本轮并给它发消息，或用更大的 `dsh-budget limit loopSteps=N` 让它继续。",
    )
    PAUSED_AT_PEAK = "paused for DeepSeek's peak hours; going on at {time}", "高峰时段暂停，将于 {time} 继续"
    DENIED_AT_PEAK = (
        "dsh-budget stopped this step: --off-peak is set, and this client cannot wait. Peak hours end at {time}.",
        "dsh-budget 拦下了这一步：设置了 --off-peak，而此客户端无法等待。高峰时段于 {time} 结束。",
    )
    RENEWED_NEXT_MONTH = "It starts afresh on the 1st. ", "下月 1 日重新计算。"
    RENEWED_BY_MESSAGE = "Your next message starts a new allowance. ", "你的下一条消息会开始新的额度。"
    RENEWED_AT = "The next day starts at {time}. ", "下一天从 {time} 开始。"
    OR_EDIT_RULES = ", or set budget.{key} in the rules file", "，或在规则文件中设置 budget.{key}"
    DENIED_BY_CAP = (
        "dsh-budget stopped this step: {balance}. To go on, run the command again with a higher --max-cost.",
        "dsh-budget 拦下了这一步：{balance}。要继续，请用更大的 --max-cost 重新运行。",
    )
    BALANCE = (
        "{key} is {limit}; {spent} used so far{reserved}, and this step needs {asked} more{condition}",
        "{key} 为 {limit}；已用 {spent}{reserved}，这一步还需要 {asked}{condition}",
    )
    RESERVED = ", {amount} reserved by calls under way", "，进行中的调用预留了 {amount}"
    IF_UNCACHED = " if the cache misses", "（若未命中缓存）"
    DENIED_UNPRICED = (
        "dsh-budget stopped this step: a money limit is set, but {model!r} has no {currency} price. Add one under "
        "`models:` in the rules file, or set the money limits to 0 with `dsh-budget limit`. No restart is needed.",
        "dsh-budget 拦下了这一步：设置了金额上限，但 {model!r} 没有 {currency} 价格。请在规则文件的 `models:` 下添加，"
        "或用 `dsh-budget limit` 把金额上限设为 0。无需重启。",
    )
    IF_NOT_BILLED = (
        "{text} If {provider} is a flat-rate plan or a local model, keep it out of money limits: in the rules file, "
        "write `providers: {{{provider}: {{billed: false}}}}`.",
        "{text} 如果 {provider} 是包月套餐或本地模型，可以让它不计入金额上限：在规则文件中写 "
        "`providers: {{{provider}: {{billed: false}}}}`。",
    )
    DENIED_BLIND = (
        "dsh-budget stopped this step: it cannot read its limits or the spending so far, so it cannot tell whether "
        "the step fits. `dsh-budget doctor` says why.",
        "dsh-budget 拦下了这一步：无法读取上限或已用金额，因此无法判断是否超出。`dsh-budget doctor` 会说明原因。",
    )
    OVER_BUDGET = "over budget: {balance}", "已超出预算：{balance}"

    CONTEXT = (
        "context passed {level:.0%} of its room: {tokens:,} of {room:,} tokens. DSH compacts about there, or "
        "later on Chinese text that gates have shortened. /compact at a good moment, or start a new session.",
        "上下文已超过可用空间的 {level:.0%}：{tokens:,} / {room:,} token。DSH 大约在用满时压缩；"
        "若中文内容被闸门缩短，则会更晚。"
        "可以择机 /compact，或新开会话。",
    )
    HIDDEN_CALL = "the model called {tool}, which was hidden; it still ran", "模型调用了已隐藏的 {tool}；它仍被执行"
    DRIFT = (
        "counted {counted:,} prompt tokens but {billed:,} were billed; savings are unverified",
        "统计到 {counted:,} 个提示词 token，但计费为 {billed:,}；节省未经核实",
    )
    NO_PRICE = (
        "{model} has no {currency} price; add one under `models:` in the rules",
        "{model} 没有 {currency} 价格；请在规则的 `models:` 下添加",
    )
    CACHE_FELL = "cache hit rate fell to {rate}: {miss}", "缓存命中率降至 {rate}：{miss}"
    MISS_BY_PROVIDER = (
        "nothing in the prompt changed, so the provider dropped its cache; {tokens} tokens missed the cache{cost}",
        "提示词没有变化，是服务商丢弃了缓存；{tokens} token 未命中缓存{cost}",
    )
    MISS_BY_CHANGE = (
        "{who} changed the prompt ({where}); {tokens} tokens missed the cache{cost}",
        "{who} 改动了提示词（{where}）；{tokens} token 未命中缓存{cost}",
    )
    COSTING = ", costing {amount} more", "，多花 {amount}"
    MARKER_WRITTEN = (
        "the model put a dsh-budget marker in a {tool} call; check that no file holds it in place of content",
        "模型在 {tool} 调用中写入了 dsh-budget 的标记；请检查是否有文件把它当成了内容",
    )
    UNTESTED_VERSION = (
        "DSH {version} is newer than any that this dsh-budget was tested with ({tested}); going on",
        "DSH {version} 比本版 dsh-budget 测试过的版本（{tested}）都新；继续运行",
    )
    PTC_MODE = (
        "DSH is in PTC mode, with its tools in the system prompt, so no gate can act. Metering and limits still work.",
        "DSH 处于 PTC 模式，工具写在系统提示词里，闸门无法起作用。计量和上限照常生效。",
    )
    MINIMAL_PROFILE = (
        "DSH's minimal profile has no tool to hide and none to follow a pointer, so no gate can act. Metering and "
        "limits still work.",
        "DSH 的 minimal 配置没有可隐藏的工具，也没有能读取指针的工具，闸门无法起作用。计量和上限照常生效。",
    )
    NO_LOG = (
        "There is no DSH log of this session, so this shows only what dsh-budget holds: sizes, and the results that "
        "it changed.",
        "没有这个会话的 DSH 日志，因此只显示 dsh-budget 保存的内容：大小，以及被它改动过的结果。",
    )
    NOT_IN_LOG = (
        "DSH's log does not hold this step, or not yet, so this shows only what dsh-budget holds.",
        "DSH 的日志里（还）没有这一步，因此只显示 dsh-budget 保存的内容。",
    )
    LOG_UNREADABLE = (
        "DSH's log cannot be used ({problem}), so this shows only what dsh-budget holds.",
        "无法使用 DSH 的日志（{problem}），因此只显示 dsh-budget 保存的内容。",
    )
    NO_TEXT_OF_SIDE_CALL = (
        "Text is shown only for steps. If DSH's log is there, the step after a compaction shows its summary.",
        "只有步骤才显示文本。如果 DSH 的日志还在，压缩得到的摘要显示在它之后的那一步。",
    )
    REPLY_BROKE_OFF = "The reply broke off, and what came of it is not shown.", "回复中途断开，已收到的部分不在此显示。"
    NO_TOOL_MATCHES = "toolset mode {mode}: no tool matches {names}", "工具集模式 {mode}：没有工具匹配 {names}"
    NO_TOOL_LEFT = (
        "toolset mode {mode} would leave no tool, so it is skipped",
        "工具集模式 {mode} 不会留下任何工具，因此已跳过",
    )
