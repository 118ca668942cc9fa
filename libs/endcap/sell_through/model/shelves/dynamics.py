"""Following a level that drifts from week to week, and now and then jumps.

    purchases ~ Poisson(level x exposure),  level ~ Gamma

The filter follows both a steady level and one that has jumped, and merges them after every week (a multi-process
dynamic model; West and Harrison, 1997, chapters 12 and 14). How much levels drift and how often they jump is learned
from how well each week is forecast.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from endcap.running.compiled import kernel
from endcap.sell_through.model.common import TINY, Array

JUMP_SHAPE = 0.7
"""Of the gamma distribution of a level after a jump: it may land anywhere from nothing to several times the usual."""
JUMP_VARIANCE = 0.7
"""The relative variance that a jump counts for in an interval. Much of its true variance lies in the tails."""
LEAST_SHAPE = 0.2
"""The doubt about a level grows no further than to a gamma distribution of this shape."""


class Dynamics(NamedTuple):
    """How a level moves."""

    spread: float
    """The relative variance of a level before its first week."""
    drift: float
    """The relative variance that a week adds."""
    jump: float
    """The chance of a jump in a week."""

    @property
    def weekly_variance(self) -> float:
        """What a week adds to the doubt about a level."""
        return self.drift + JUMP_VARIANCE * self.jump


# Where the chain's search starts. A category's starts from the chain's result.
PRODUCT_GUESS = Dynamics(spread=1.0, drift=0.003, jump=0.004)
SHELF_GUESS = Dynamics(spread=0.15, drift=0.001, jump=0.002)
# The bounds of the search.
_LEAST = Dynamics(spread=0.005, drift=0.00003, jump=0.0003)
_MOST = Dynamics(spread=2.0, drift=0.3, jump=0.15)
_SEARCH_FACTOR = 2.5
_SEARCH_COST = 1.0
"""Moving a value by that factor must gain this much log likelihood."""


class Filtered(NamedTuple):
    """What is known after the last week."""

    level: Array
    """By series."""
    variance: Array
    """By series, relative to the level's square."""
    log_likelihood: float
    """Of all series and weeks."""


@dataclass(frozen=True)
class LevelSeries:
    """The products, or the shelves, whose levels are followed."""

    purchases: Array
    """[series, week]."""
    exposure: Array
    """[series, week]: the purchases that a level of 1 would give."""
    usual: Array
    """By series, its mean level. A low level that jumps is expected to come back to this."""
    start: Array
    """By series, the level expected before its first week."""

    def follow(self, dynamics: Dynamics) -> Filtered:
        """Filter every series from its first week to its last."""
        level, variance, log_likelihood = _filter(
            self.purchases,
            self.exposure,
            self.usual,
            self.start,
            dynamics.spread,
            dynamics.drift,
            dynamics.jump,
        )
        return Filtered(level, variance, log_likelihood)

    def learn(self, dynamics: Dynamics, *names: str) -> Dynamics:
        """The likeliest dynamics near those given: each named value in turn is moved for as long as that pays."""
        best = self.follow(dynamics).log_likelihood
        for name in names:
            before = dynamics
            dynamics, best = self._climb(dynamics, best, name, _SEARCH_FACTOR)
            if dynamics == before:
                dynamics, best = self._climb(dynamics, best, name, 1 / _SEARCH_FACTOR)
        return dynamics

    def _climb(self, dynamics: Dynamics, best: float, name: str, factor: float) -> tuple[Dynamics, float]:
        """Multiply one value by the factor while the log likelihood gains enough on `best`, and return both."""
        least = getattr(_LEAST, name)
        most = getattr(_MOST, name)
        while True:
            value = getattr(dynamics, name) * factor
            if not least <= value <= most:
                return dynamics, best
            trial = dynamics._replace(**{name: value})
            log_likelihood = self.follow(trial).log_likelihood
            if log_likelihood < best + _SEARCH_COST:
                return dynamics, best
            dynamics = trial
            best = log_likelihood


@kernel
def _filter(
    purchases: Array, exposure: Array, usual: Array, start: Array, spread: float, drift: float, jump: float
) -> tuple[Array, Array, float]:
    """The fields of `Filtered`. A level does not drift before its first week on offer."""
    levels = start.copy()
    variances = np.full(len(start), spread)
    likelihood = 0.0
    for series in range(len(start)):
        level = start[series]
        variance = spread
        has_begun = False
        for week in range(purchases.shape[1]):
            seen = purchases[series, week]
            offered = exposure[series, week]
            if has_begun:
                variance = min(variance + drift, 1 / LEAST_SHAPE)
            if offered <= 0:
                continue
            has_begun = True

            # Weigh the two cases by how well each foretold the week.
            log_steady, steady_level, steady_variance = _update(level, 1 / variance, seen, offered)
            after_jump = max(level, usual[series])
            log_jumped, jumped_level, jumped_variance = _update(after_jump, JUMP_SHAPE, seen, offered)
            top = max(log_steady, log_jumped)  # Taken out of both, so that they do not underflow.
            steady = (1 - jump) * math.exp(log_steady - top)
            jumped = jump * math.exp(log_jumped - top)
            likelihood += top + math.log(steady + jumped)

            # The one gamma distribution with the mean and the variance of the two together.
            p_jumped = jumped / (steady + jumped)
            gap = jumped_level - steady_level
            level = max(steady_level + p_jumped * gap, TINY)
            within = steady_variance + p_jumped * (jumped_variance - steady_variance)
            between = p_jumped * (1 - p_jumped) * gap**2
            variance = max((within + between) / level**2, TINY)
        levels[series] = level
        variances[series] = min(variance, 1 / LEAST_SHAPE)
    return levels, variances, likelihood


@kernel
def _update(level: float, shape: float, seen: float, offered: float) -> tuple[float, float, float]:
    """For a gamma prior and a Poisson count: the count's log chance up to a constant, and the new mean and variance."""
    rate = shape / level
    new_shape = shape + seen
    new_rate = rate + offered
    # The count is negative binomial.
    log_chance = -shape * math.log1p(offered / rate)
    if seen > 0:
        log_chance += math.lgamma(new_shape) - math.lgamma(shape) - seen * math.log(new_rate)
    mean = new_shape / new_rate
    variance = mean / new_rate
    return log_chance, mean, variance
