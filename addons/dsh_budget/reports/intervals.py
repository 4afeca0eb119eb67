"""Student's t intervals for a mean, and Welch's for a difference of means."""

import math
from bisect import bisect_left
from functools import lru_cache
from itertools import accumulate

_GRID = 1500


def mean_interval(values: list[float], confidence: float) -> tuple[float, float]:
    mean, spread = _moments(values)
    reach = _critical(len(values) - 1, confidence) * math.sqrt(spread)
    return mean - reach, mean + reach


def difference_interval(values: list[float], baseline: list[float], confidence: float) -> tuple[float, float]:
    mean, spread = _moments(values)
    base_mean, base_spread = _moments(baseline)
    reach = 1e-9 * abs(base_mean)  # rounding must not turn two equal constants into a difference
    if weight := spread**2 / (len(values) - 1) + base_spread**2 / (len(baseline) - 1):
        freedom = int((spread + base_spread) ** 2 / weight + 1e-9)
        reach += _critical(freedom, confidence) * math.sqrt(spread + base_spread)
    return mean - base_mean - reach, mean - base_mean + reach


def _moments(values: list[float]) -> tuple[float, float]:
    """The mean, and the variance of that mean."""
    mean = math.fsum(values) / len(values)
    return mean, math.fsum((each - mean) ** 2 for each in values) / (len(values) - 1) / len(values)


@lru_cache(maxsize=512)
def _critical(freedom: int, confidence: float) -> float:
    # With t = sqrt(v) tan(a), the t density becomes cos(a)^(v-1) on a bounded range, which sums easily.
    step = min(math.pi / 2, 10 / math.sqrt(freedom)) / _GRID
    areas = [0, *accumulate(math.cos((at + 0.5) * step) ** (freedom - 1) for at in range(_GRID))]
    wanted = confidence * areas[-1]
    at = bisect_left(areas, wanted)
    return math.sqrt(freedom) * math.tan((at - (areas[at] - wanted) / (areas[at] - areas[at - 1])) * step)
