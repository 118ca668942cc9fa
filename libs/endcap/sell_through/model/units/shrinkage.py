"""Letting thin groups borrow from the rest.

    events ~ Poisson(expected x exp(effect)),  effect ~ Normal(0, prior variance)

The posteriors are Gaussian variational approximations (Ormerod and Wand, 2012). Variances come from MacKay's (1992)
fixed point.
"""

from typing import NamedTuple

import numpy as np

from endcap.sell_through.model.common import Array, Numbers, sum_by

LARGEST_VARIANCE = 6.0
"""Of a prior. It already lets rates lie ten times above or below the average."""
NEWTON_STEPS = 10


class Effects(NamedTuple):
    """By group, its effect on the log rate: the posterior, and the variance that it had before the data."""

    mean: Array
    variance: Array
    prior: Array

    @property
    def factor(self) -> Array:
        """The expected multiplier of the rate."""
        return np.exp(self.mean + self.variance / 2)


def shrink(events: Array, expected: Array, prior: Array | float) -> Effects:
    """The effects of groups that saw `events` where an average group would have seen `expected`.

    `prior` is the variance of an effect before the data: one for all groups, or one for each.
    """
    prior = np.minimum(np.broadcast_to(prior, events.shape), LARGEST_VARIANCE)
    precision = 1 / prior

    # Start from the answer under a gamma prior, which has a closed form.
    mean = np.log((events + precision) / (expected + precision))
    variance = 1 / (events + precision)
    for _ in range(NEWTON_STEPS):
        fitted = expected * np.exp(mean + variance / 2)
        variance = 1 / (fitted + precision)
        slope = events - fitted - mean * precision
        mean += (variance * slope).clip(-1, 1)  # Far from the optimum a full step overshoots.
    return Effects(mean, variance, prior)


def learn_variance(effects: Effects, current: Array | float, guess: Array | float, weight: float) -> Array:
    """One step towards the variance that the groups share. A `guess` counts as `weight` well-measured groups.

    `current` is the shared part of the groups' priors, which may each hold more.
    """
    # MacKay's update: the squared effects, over how many groups the data have measured well.
    share = current / effects.prior
    shared_effects = share * effects.mean
    squares = (shared_effects**2).sum(axis=0)
    narrowing = 1 - effects.variance / effects.prior
    well_measured = (share * narrowing).sum(axis=0)
    return (squares + weight * guess) / (well_measured + weight)


def at_risk(start: Numbers, stop: Numbers, weight: Array, steps: int) -> Array:
    """For each step, the summed weight of the spells with start <= step < stop."""
    entering = sum_by(start, weight, steps + 1)
    leaving = sum_by(stop, weight, steps + 1)
    return (entering - leaving).cumsum()[:-1]
