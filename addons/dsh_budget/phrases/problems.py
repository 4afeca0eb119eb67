"""Refusals that the page can meet."""

from dsh_budget.phrases.phrase import Wording


class Problem(Wording):
    AT_KEY = "{key}: {problem}", "{key}：{problem}"
    NOT_A_NUMBER = (
        "expected a number of 0 or more, such as {example}; got {typed}",
        "应为不小于 0 的数，例如 {example}；收到的是 {typed}",
    )
    DECIMAL_COMMA = (
        "{typed} holds a comma that does not separate thousands; write a fraction with a point, as in 0.5",
        "{typed} 中的逗号不是千位分隔符；小数请用小数点，例如 0.5",
    )
    NOT_WHOLE = "expected a whole number, got {typed}", "应为整数，收到的是 {typed}"
    NOT_ABOVE = "must be above {bound}, got {typed}", "必须大于 {bound}，收到的是 {typed}"
    TOO_SMALL = "must be at least {bound}, got {typed}", "不能小于 {bound}，收到的是 {typed}"
    TOO_LARGE = "must be at most {bound:g}, got {typed}", "不能大于 {bound:g}，收到的是 {typed}"
    NOT_A_MONEY_LIMIT = "{typed} is money; the money limits are {keys}", "{typed} 是金额；金额上限是 {keys}"
    OTHER_CURRENCY = (
        "write an amount in USD or CNY, such as 2USD or 10CNY; got {typed}",
        "金额请用美元或人民币，例如 2USD 或 10元；收到的是 {typed}",
    )
    LOOP_OF_ONE = "loopSteps must be 2 or more, or 0 for none", "loopSteps 至少为 2，写 0 表示关闭"
    THRESHOLDS_CROSSED = (
        "warnThreshold ({warn}) is above alertThreshold ({alert})",
        "warnThreshold（{warn}）高于 alertThreshold（{alert}）",
    )
    NO_PERIOD = (
        "{option}: write a number of days, such as 7d, or a date, such as 2027-01-31; got {typed}",
        "{option}：请写天数（如 7d）或日期（如 2027-01-31）；收到的是 {typed}",
    )
    PERIOD_REVERSED = "--since {first} is after the last day, {last}", "起始日 {first} 晚于结束日 {last}"
    NO_SESSION = (
        "no session {name}; `dsh-budget sessions` lists them",
        "没有会话 {name}；`dsh-budget sessions` 可列出全部会话",
    )
    NO_CALL_YET = "the first call of this session has not ended yet", "这个会话的第一次调用还没有结束"
    NO_ROW = "no row {number}", "没有第 {number} 行记录"
    NEEDS_TOKEN = (
        "text is shown only with the token in the page's printed address; `dsh-budget page` opens one",
        "只有带令牌的页面地址才能查看文本；运行 `dsh-budget page` 即可打开",
    )
