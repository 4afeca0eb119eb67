"""One call as far as money goes, whether a ledger row or a client's log told of it."""

from msgspec import Struct

from dsh_budget.wire.reply import Usage

_SLACK_SECONDS = 1


class AsBilled(Struct, frozen=True, array_like=True):
    """The prices that the proxy applied, per million tokens."""

    currency: str
    hit: float
    output: float
    at_list_price: bool


class PaidCall(Struct, array_like=True):
    began: float
    ended: float
    model: str
    provider: str
    is_deepseek: bool
    effort: str
    usage: Usage
    step: str = ""  # the same for each attempt at one step; empty for any other call
    reasoning: int = 0  # reported, or else worked out
    change: str = ""  # what changed early in the prompt, if anything did
    estimated: Usage | None = None
    billed: AsBilled | None = None
    cost: float = 0
    estimated_cost: float = 0


def not_among(logged: list[PaidCall], metered: list[PaidCall], unnamed: list[PaidCall]) -> list[PaidCall]:
    """The logged calls that the proxy did not see. `metered` are of the same session, `unnamed` of none."""
    by_usage: dict[tuple[int, int], list[int]] = {}
    for at, call in enumerate(metered):
        by_usage.setdefault(_figures(call), []).append(at)
    taken = set()
    unequal = []
    for call in logged:
        if by_usage.get(_figures(call)):
            taken.add(by_usage[_figures(call)].pop(0))
        else:
            unequal.append(call)
    # A stream that was cut leaves the two with different figures.
    spare = [call for at, call in enumerate(metered) if at not in taken and call.step]
    missing = []
    for call in unequal:
        alike = [each for each in unnamed if _figures(each) == _figures(call)]
        twin = next((each for each in spare + alike if _is_during(each, call)), None)
        if twin is None:
            missing.append(call)
        elif twin in spare:
            spare.remove(twin)
    return missing


def _figures(call: PaidCall) -> tuple[int, int]:
    return call.usage.prompt, call.usage.output


def _is_during(metered: PaidCall, logged: PaidCall) -> bool:
    return logged.began - _SLACK_SECONDS <= metered.began <= logged.ended + _SLACK_SECONDS
