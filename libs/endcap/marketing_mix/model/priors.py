"""What is believed before a market's sales are seen.

A return's prior is a mixture of normals that are cut at 0, held as rows of (log weight, mean, standard deviation).
A shape's prior is standard normal, mixed with a narrower normal where other markets have shown one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

NOISE_FREEDOM = 5.0
"""Degrees of freedom of the noise. They are fixed, so that one odd day cannot change how the others are weighed."""
NOISE_SHAPE = 0.5
NOISE_RATE = 0.5 * 0.005**2
"""The inverse-gamma prior of the noise's variance."""
FEATURE_FREEDOM = 1.0
"""Makes a coefficient's prior Cauchy: most holidays and harmonics do little, and a few do a lot."""
YEARLY_DRIFT = 0.08
DRIFT_SPREAD = 1.0
"""The level's step is log-normal: the median of its size over a year, and the standard deviation of its logarithm."""
MEDIA_SHARE = 0.3
"""An ordinary return is one at which all channels together would bring this share of sales."""
MODEST_RETURN = 3.0
"""Where sales are money, returns of up to a few are common, however small the budget is beside the sales."""
UNLIKE = 0.2
"""The chance that a channel is unlike itself in the other markets. This part of the prior stays as it was."""

# The parts of the default prior, in their order: ordinary, modest, outstanding, next to nothing.
_EQUAL_WEIGHTS = np.full(4, 0.25)
_DOUBTED_WEIGHTS = np.array([0.15, 0.6, 0.05, 0.2])

# Three normals whose mixture is close to a log-normal. Places and the width are in its logarithm's standard deviations.
_LOG_NORMAL_WEIGHTS = np.array([0.5, 0.27, 0.23])
_LOG_NORMAL_PLACES = np.array([0, -1.1, 1.2])
_LOG_NORMAL_WIDTH = 0.55


def default_prior(ordinary: float, in_money: bool = True) -> np.ndarray:
    """A return is ordinary, modest, outstanding, or next to nothing. The first row sets the sampler's step."""
    modest = min(ordinary, MODEST_RETURN) if in_money else ordinary
    outstanding = 3 * ordinary
    next_to_nothing = modest / 50
    sds = np.array([ordinary, modest, outstanding, next_to_nothing])
    return mixture(_EQUAL_WEIGHTS, means=np.zeros(4), sds=sds)


def doubted(prior: np.ndarray) -> np.ndarray:
    """The prior of a channel that follows demand: much of it reaches people who would have bought anyway.

    Experiments bear that out (Blake, Nosko and Tadelis 2015, "Consumer heterogeneity and paid search effectiveness").
    The weights of `default_prior` move towards a modest return. A stated prior has one part, and so stays as it is.
    """
    reweighed = prior.copy()
    reweighed[:, 0] += np.log(_DOUBTED_WEIGHTS / _EQUAL_WEIGHTS)[: len(prior)]
    return reweighed


def stated_prior(mean: float, sd: float) -> np.ndarray:
    return mixture(np.ones(1), np.array([mean]), np.array([sd]))


def borrowed_prior(own: np.ndarray, log_mean: float, log_sd: float) -> np.ndarray:
    """A log-normal from the other markets, as three normals, mixed with the market's own prior."""
    means = np.exp(log_mean + log_sd * _LOG_NORMAL_PLACES)
    sds = _LOG_NORMAL_WIDTH * log_sd * means
    alike = mixture((1 - UNLIKE) * _LOG_NORMAL_WEIGHTS, means, sds)
    unlike = own.copy()
    unlike[:, 0] += np.log(UNLIKE)
    return np.vstack([alike, unlike])


def mixture(weights: np.ndarray, means: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """A prior (part, 3). Each weight is raised by what the cut at 0 takes from its normal."""
    return np.column_stack([np.log(weights) - log_ndtr(means / sds), means, sds])


def stacked(priors: list[np.ndarray]) -> np.ndarray:
    """The channels' priors as (channel, part, 3). Shorter ones are filled up with parts of no weight."""
    weightless = [-np.inf, 0.0, 1.0]
    most_parts = max(map(len, priors))
    together = np.tile(weightless, (len(priors), most_parts, 1))
    for rows, prior in zip(together, priors, strict=True):
        rows[: len(prior)] = prior
    return together


def prior_quantiles(prior: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """Of one channel's return, read off its distribution function on a grid."""
    has_weight = np.isfinite(prior[:, 0])
    log_weight, mean, sd = prior[has_weight].T
    most = (mean + 6 * sd).max()
    values = np.geomspace(most * 1e-6, most, 2000)  # Geometric, since the parts' scales lie far apart.
    below_by_part = ndtr((values[:, None] - mean) / sd) - ndtr(-mean / sd)
    below = below_by_part @ np.exp(log_weight)
    return np.interp(levels, below / below[-1], values)


def prior_median(prior: np.ndarray) -> float:
    return prior_quantiles(prior, (0.5,))[0]


@dataclass(frozen=True)
class ShapePrior:
    """What other markets have shown of each channel's shape. Both arrays are (channel, size)."""

    mean: np.ndarray
    sd: np.ndarray

    def with_channels(self, kept: list[int]) -> "ShapePrior":
        return ShapePrior(self.mean[kept], self.sd[kept])


def shape_log_prior(shapes: np.ndarray, borrowed: ShapePrior | None) -> np.ndarray:
    """The log density (channel, candidate) of shapes (channel, candidate, size), up to a constant."""
    standard = -(shapes**2).sum(axis=2) / 2
    if borrowed is None:
        return standard
    size = shapes.shape[2]
    mean = borrowed.mean[:, None, :size]
    sd = borrowed.sd[:, None, :size]
    distances = (shapes - mean) / sd
    alike = -(distances**2 / 2 + np.log(sd)).sum(axis=2)
    return np.logaddexp(np.log(1 - UNLIKE) + alike, np.log(UNLIKE) + standard)
