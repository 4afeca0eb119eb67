"""A trial's conclusion."""

from dsh_budget.phrases.phrase import Wording


class Conclusion(Wording):
    NO_PAIR = (
        "Cannot tell yet: no task has a finished run in both {arm} and {baseline}.",
        "尚无法判断：还没有任务在 {arm} 和 {baseline} 两组中都运行完。",
    )
    FEW_TASKS = (
        "Cannot tell yet from fewer than {tasks} tasks: {arm} passed {score}; {more}.",
        "任务少于 {tasks} 个，尚无法判断：{arm} {score}；{more}。",
    )
    NONE_PASSED = (
        "Cannot tell: neither {arm} nor {baseline} passed a run, so look at a run's check.txt.",
        "无法判断：{arm} 和 {baseline} 都没有通过任何一次，请查看某次运行的 check.txt。",
    )
    DOES_LESS = (
        "{arm} gets less done than {baseline}: it passed {score}, so keep {baseline}.",
        "{arm} 完成的任务比 {baseline} 少：{score}，请保留 {baseline}。",
    )
    DOES_MORE = (
        "{arm} gets more done than {baseline}: it passed {score}, and {cost}.",
        "{arm} 完成的任务比 {baseline} 多：{score}，{cost}。",
    )
    LOSS_RULED_OUT = (
        "Against {baseline}, {arm} {cost}, and a loss of over {loss:.0f} points in pass rate is ruled out.",
        "与 {baseline} 相比，{arm} {cost}，且可排除通过率下降超过 {loss:.0f} 个百分点。",
    )
    LOOKS_WORSE = (
        "Cannot tell yet, but {arm} looks worse: it passed {score}, and may lose up to {loss:.0f} points in pass "
        "rate; {more}.",
        "尚无法判断，但 {arm} 看起来更差：{score}，通过率最多可能下降 {loss:.0f} 个百分点；{more}。",
    )
    UNDECIDED = (
        "Cannot tell yet: {arm} passed {score} and {cost}, but may lose up to {loss:.0f} points in pass rate; {more}.",
        "尚无法判断：{arm} {score}，{cost}，但通过率最多可能下降 {loss:.0f} 个百分点；{more}。",
    )

    SCORE = (
        "{passed} of {runs} runs against {their_passed} of {their_runs}",
        "{runs} 次中通过 {passed} 次，基线 {their_runs} 次中通过 {their_passed} 次",
    )
    MORE_RUNS = "about {runs} more runs, on new tasks, would tell", "在新任务上再运行约 {runs} 次即可判断"
    COSTS_LESS = "costs {share:.0%} less a run", "每次运行便宜 {share:.0%}"
    COSTS_MORE = "costs {share:.0%} more a run", "每次运行贵 {share:.0%}"
    COSTS_ALIKE = "shows no clear difference in cost", "费用无明显差异"
