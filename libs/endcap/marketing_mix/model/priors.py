"""What is believed before a market's sales are seen.

    density(return) = sum over parts of weight * Normal(return; mean, sd),  for return > 0
    density(shape) = UNLIKE * Normal(shape; 0, 1) + (1 - UNLIKE) * Normal(shape; borrowed mean, borrowed sd)

A return's prior is held as an array (part, 3), whose rows are a log weight, a mean and a standard deviation. Where
nothing is borrowed from other markets, a shape's prior is the standard normal alone.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

# The columns of a return's prior.
LOG_WEIGHT = 0
MEAN = 1
SD = 2

NOISE_FREEDOM = 5.0
"""Degrees of freedom of the noise. They are fixed, so that one odd day cannot change how the others are weighed."""
NOISE_SHAPE = 0.5
NOISE_RATE = 0.5 * 0.005**2
"""The inverse-gamma prior of the noise's variance: worth one period, which missed by 0.5% of usual sales."""
FEATURE_FREEDOM = 1.0
"""Makes a coefficient's prior Cauchy: most holidays and harmonics do little, and a few do a lot."""
YEARLY_DRIFT = 0.08
"""The median of how far the level moves in a year, as a share of usual sales."""
DRIFT_SPREAD = 1.0
"""The standard deviation of that distance's logarithm."""
MEDIA_SHARE = 0.3
"""An ordinary return is one at which all channels together would bring this share of sales."""
MODEST_RETURN = 3.0
"""Where sales are money, returns of up to a few are common, however small the budget is beside the sales."""
UNLIKE = 0.2
"""The chance that a channel is unlike itself in the other markets. This part of the prior stays as it was."""

# The parts of the default prior, in their order: ordinary, modest, outstanding, next to nothing.
_EQUAL_WEIGHTS = np.full(4, 0.25)
_FOLLOWER_WEIGHTS = np.array([0.15, 0.6, 0.05, 0.2])

# Three normals whose mixture is close to a log-normal. Places and the width are in its logarithm's standard deviations.
_LOG_NORMAL_WEIGHTS = np.array([0.5, 0.27, 0.23])
_LOG_NORMAL_PLACES = np.array([0, -1.1, 1.2])
_LOG_NORMAL_WIDTH = 0.55

# The grid that quantiles are read off. It ends so many standard deviations out, and starts at this share of its end.
_GRID_POINTS = 2000
_GRID_SDS = 6
_GRID_START = 1e-6


def default_prior(ordinary: float, in_money: bool = True) -> np.ndarray:
    """A return is ordinary, modest, outstanding, or next to nothing. The first row sets the sampler's step."""
    modest = min(ordinary, MODEST_RETURN) if in_money else ordinary
    outstanding = 3 * ordinary
    next_to_nothing = modest / 50
    sds = np.array([ordinary, modest, outstanding, next_to_nothing])
    return mixture(_EQUAL_WEIGHTS, means=np.zeros(4), sds=sds)


def follower_prior(prior: np.ndarray) -> np.ndarray:
    """The prior of a channel that follows demand: much of it reaches people who would have bought anyway.

    Experiments bear that out (Blake, Nosko and Tadelis 2015, "Consumer heterogeneity and paid search effectiveness").
    The weights of `default_prior` move towards a modest return. A stated prior has one part, and so stays as it is.
    """
    log_ratios = np.log(_FOLLOWER_WEIGHTS / _EQUAL_WEIGHTS)
    reweighed = prior.copy()
    reweighed[:, LOG_WEIGHT] += log_ratios[: len(prior)]
    return reweighed


def stated_prior(mean: float, sd: float) -> np.ndarray:
    """The single normal of the setting `priors`."""
    return mixture(
        weights=np.ones(1),
        means=np.array([mean]),
        sds=np.array([sd]),
    )


def borrowed_prior(own: np.ndarray, log_mean: float, log_sd: float) -> np.ndarray:
    """A log-normal from the other markets, as three normals, mixed with the market's own prior."""
    weights = (1 - UNLIKE) * _LOG_NORMAL_WEIGHTS
    means = np.exp(log_mean + log_sd * _LOG_NORMAL_PLACES)
    sds = _LOG_NORMAL_WIDTH * log_sd * means
    alike = mixture(weights, means, sds)

    unlike = own.copy()
    unlike[:, LOG_WEIGHT] += np.log(UNLIKE)
    return np.vstack([alike, unlike])


def mixture(weights: np.ndarray, means: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """A prior (part, 3). Each weight is raised by what the cut at 0 takes from its normal."""
    log_share_above_zero = log_ndtr(means / sds)
    log_weights = np.log(weights) - log_share_above_zero
    return np.column_stack([log_weights, means, sds])


def stacked(priors: list[np.ndarray]) -> np.ndarray:
    """The channels' priors as (channel, part, 3). Shorter ones are filled up with parts of no weight."""
    weightless = [-np.inf, 0.0, 1.0]
    most_parts = max(map(len, priors))
    together = np.tile(weightless, (len(priors), most_parts, 1))
    for channel, prior in enumerate(priors):
        together[channel, : len(prior)] = prior
    return together


def prior_quantiles(prior: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """Of one channel's return, read off its distribution function on a grid."""
    has_weight = np.isfinite(prior[:, LOG_WEIGHT])
    log_weight, mean, sd = prior[has_weight].T
    most = (mean + _GRID_SDS * sd).max()
    values = np.geomspace(most * _GRID_START, most, _GRID_POINTS)  # Geometric, since the parts' scales lie far apart.

    # (value, part): the mass of the part's normal between 0 and the value.
    distances = (values[:, None] - mean) / sd
    below_by_part = ndtr(distances) - ndtr(-mean / sd)
    below = below_by_part @ np.exp(log_weight)
    return np.interp(levels, below / below[-1], values)


def prior_median(prior: np.ndarray) -> float:
    return prior_quantiles(prior, (0.5,))[0]


def noise_log_density(residuals: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Of the Student-t noise at each residual, up to a constant."""
    squares = (residuals / scale) ** 2
    exponent = (NOISE_FREEDOM + 1) / 2
    return -np.log(scale) - exponent * np.log1p(squares / NOISE_FREEDOM)


@dataclass(frozen=True)
class ShapePrior:
    """What other markets have shown of each channel's shape. Both arrays are (channel, coordinate)."""

    mean: np.ndarray
    sd: np.ndarray

    def with_channels(self, kept: list[int]) -> "ShapePrior":
        return ShapePrior(self.mean[kept], self.sd[kept])


def shape_log_prior(shapes: np.ndarray, borrowed: ShapePrior | None) -> np.ndarray:
    """The log density (channel, candidate) of shapes (channel, candidate, coordinate), up to a constant."""
    standard = -(shapes**2).sum(axis=2) / 2
    if borrowed is None:
        return standard

    # What is borrowed always has the multiplicative form's coordinates, which an additive model's shapes lack.
    shape_size = shapes.shape[2]
    mean = borrowed.mean[:, None, :shape_size]
    sd = borrowed.sd[:, None, :shape_size]
    distances = (shapes - mean) / sd
    narrow = -(distances**2 / 2 + np.log(sd)).sum(axis=2)

    alike = np.log(1 - UNLIKE) + narrow
    unlike = np.log(UNLIKE) + standard
    return np.logaddexp(alike, unlike)
