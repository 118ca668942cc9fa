"""The normal distribution, cut to an interval that may lie far out in a tail. SciPy's cannot be called from numba."""

import math

import numpy as np

from endcap.running.compiled import kernel

_FAR_OUT = 30
"""Standard deviations. Not far beyond, the tail's mass underflows."""
_FURTHEST_DRAW = 9
"""Standard deviations. No double is near enough to 1 for its quantile to lie further out."""
_HALVINGS = 32
"""Of the interval in which a quantile is sought. They leave about ten digits."""


@kernel
def log_tail(x: float) -> float:
    """log P(Z > x) of a standard normal, also where that underflows."""
    if x < _FAR_OUT:
        tail = math.erfc(x / math.sqrt(2)) / 2
        return math.log(tail)
    # The first terms of the asymptotic series of Mills's ratio.
    exponent = -x * x / 2
    divisor = x * math.sqrt(2 * math.pi)
    correction = 1 / (x * x)
    return exponent - math.log(divisor) - correction


@kernel
def log_mass(low: float, high: float) -> float:
    """log P(low < Z < high), computed in whichever tail keeps its digits."""
    in_lower_tail = low + high < 0
    near = -high if in_lower_tail else low
    far = -low if in_lower_tail else high
    log_beyond_near = log_tail(near)
    log_share_beyond_far = log_tail(far) - log_beyond_near
    share_inside = -math.expm1(log_share_beyond_far)
    return log_beyond_near + np.log(share_inside)


@kernel
def log_mass_up_to(most: float, mean: float, sd: float) -> float:
    """log P(0 < X < most) of a normal with this mean and standard deviation."""
    return log_mass(-mean / sd, (most - mean) / sd)


@kernel
def cut_normal(mean: float, sd: float, most: float, uniform: float) -> float:
    """The `uniform` quantile of a normal that is cut to (0, most), by bisection."""
    wanted = np.log(uniform) + log_mass_up_to(most, mean, sd)
    furthest = max(mean, 0.0) + _FURTHEST_DRAW * sd
    low = 0.0
    high = min(most, furthest)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if log_mass_up_to(middle, mean, sd) < wanted:
            low = middle
        else:
            high = middle
    return (low + high) / 2
