"""What stops a step apart from the limits: a loop, and the peak hours."""

from datetime import datetime

from dsh_budget.config.schema import Budget, Peak
from dsh_budget.counting.prices import end_of_peak, is_peak_at
from dsh_budget.engine.admission import Verdict
from dsh_budget.engine.loops import looping_tools
from dsh_budget.engine.step import Caution, Step
from dsh_budget.phrases import SILENCE, Notice


def loop_in(step: Step, budget: Budget) -> Verdict:
    if not (step.received and step.call.kind == "step"):
        return Verdict()
    state = step.session.state
    tools = looping_tools(step.received, step.call.agent, state.position.step - 1, budget.loop_steps)
    if not tools:
        return Verdict()
    loop = Notice.LOOP(tools=", ".join(tools), times=budget.loop_steps)
    occasion = f"loop {state.id} {state.position.turn}"
    if budget.mode == "warn":
        return Verdict(warnings=(Caution("loop", loop, occasion=occasion),))
    if_held = SILENCE
    if budget.mode == "pause":
        if_held = Notice.PAUSED_LOOP(loop=loop)
    refusal = Caution("loop", Notice.DENIED_LOOP(loop=loop), occasion=occasion)
    return Verdict(refusal, if_held=if_held, needs={"loopSteps": budget.loop_steps + 1})


def peak_in_the_way(step: Step, peak: Peak) -> Verdict:
    call = step.call
    moment = call.time.timestamp()
    if not (call.kind in ("step", "compaction") and call.provider.is_deepseek and is_peak_at(peak, moment)):
        return Verdict()
    until = f"{datetime.fromtimestamp(end_of_peak(peak, moment)):%Y-%m-%d %H:%M}"
    refusal = Caution("deny", Notice.DENIED_AT_PEAK(time=until), occasion=f"peak {until}")
    return Verdict(refusal, if_held=Notice.PAUSED_AT_PEAK(time=until))
