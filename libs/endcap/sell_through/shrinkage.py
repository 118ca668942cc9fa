"""Letting thin groups borrow from the rest: Poisson counts with normal effects on the log rate.

The posteriors are Gaussian variational approximations (Ormerod and Wand, 2012). Variances come from MacKay's (1992)
fixed point.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
LARGEST_VARIANCE = 6.0
"""Of a prior. It already lets rates lie ten times above or below the average."""
NEWTON_STEPS = 10


class Effects(NamedTuple):
    """Each group's effect on the log rate: its posterior, and the variance that it had before the data."""

    mean: Array
    variance: Array
    prior: Array

    @property
    def factor(self) -> Array:
        """The expected multiplier of the rate."""
        return np.exp(self.mean + self.variance / 2)


def shrink(events: Array, expected: Array, prior: Array | float) -> Effects:
    """The effects of groups that saw `events` where an average group would have seen `expected`."""
    prior = np.minimum(np.broadcast_to(prior, events.shape), LARGEST_VARIANCE)
    precision = 1 / prior
    mean, variance = np.log((events + precision) / (expected + precision)), 1 / (events + precision)
    for _ in range(NEWTON_STEPS):
        fitted = expected * np.exp(mean + variance / 2)
        variance = 1 / (fitted + precision)
        mean += (variance * (events - fitted - mean * precision)).clip(-1, 1)
    return Effects(mean, variance, prior)


def learn_variance(effects: Effects, current: Array | float, guess: Array | float, weight: float) -> Array:
    """One step towards the variance that the groups share. A `guess` counts as `weight` well-measured groups.

    `current` is the shared part of the groups' priors, which may each hold more.
    """
    share = current / effects.prior
    measured = (share * (1 - effects.variance / effects.prior)).sum(axis=0)
    return (((share * effects.mean) ** 2).sum(axis=0) + weight * guess) / (measured + weight)


def sum_by(group: NDArray[np.integer], values: NDArray, groups: int) -> Array:
    return np.bincount(group, values, groups).astype(float, copy=False)


def at_risk(start: NDArray[np.integer], stop: NDArray[np.integer], weight: Array, steps: int) -> Array:
    """For each step, the summed weight of the spells with start <= step < stop."""
    return (sum_by(start, weight, steps + 1) - sum_by(stop, weight, steps + 1)).cumsum()[:-1]
