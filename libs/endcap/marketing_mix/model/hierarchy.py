"""One channel across markets: a normal hierarchical model, solved in closed form.

A channel's *parameters* in a market are the logarithm of its return, followed by its shape:

    parameters[market] = common + slopes * log(intensity[market]) + spread * Normal(0, 1)

Intensity is spend per unit of sales, so this is where markets are scaled by their size. A market that spends more for
its size may return less for each unit, and be further up the same curve; the two slopes say how far.

Each market's sales enter as a normal likelihood of its parameters. `common` and `slopes` are integrated out, and
`spread` is averaged over a grid. Gelman and others (2013), "Bayesian data analysis", sections 5.4 and 13.8.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from endcap.marketing_mix.model.response import HALF_SATURATION, HALF_SATURATION_SPREAD

RETURN_SPREADS = np.array([0.12, 0.18, 0.27, 0.4, 0.6, 0.9, 1.35])
SHAPE_SPREADS = np.array([0.2, 0.45, 0.8])
"""The standard deviations between markets that are tried: of the return's logarithm, and of a shape's coordinates."""
USUAL_RETURN_SPREAD = 0.4
"""The median of a log-normal prior over `RETURN_SPREADS`. The shapes' spreads are equally likely."""
COMMON_RETURN_SDS = np.array([0.4, 1.2])
"""Of the prior of the common logarithm of the return. The channel is as likely to be near the others as far off."""
SLOPE_MEANS = np.array([-0.25, -0.5 / HALF_SATURATION_SPREAD])
SLOPE_SDS = np.array([0.35, 0.5 / HALF_SATURATION_SPREAD])
"""For the return and for half saturation: between a curve that follows the market's spend, and one that follows its
sales."""
MOST_LOG_INTENSITY = 3
"""The slopes are followed no further than this from the markets' mean: a factor of about 20."""

# A channel's parameters in a market: the logarithm of its return, and from there on its shape.
LOG_RETURN = 0
SHAPE_START = 1

_SLOPE_COUNT = len(SLOPE_MEANS)
_GRID = np.array(list(product(RETURN_SPREADS, SHAPE_SPREADS, COMMON_RETURN_SDS)))
"""(point, 3): every combination of the three."""
_RETURN_SPREAD, _SHAPE_SPREAD, _COMMON_RETURN_SD = _GRID.T
_RETURN_SPREAD_LOG_SD = 0.6
_FROM_USUAL_SPREAD = np.log(_RETURN_SPREAD / USUAL_RETURN_SPREAD) / _RETURN_SPREAD_LOG_SD
_GRID_LOG_PRIOR = -(_FROM_USUAL_SPREAD**2) / 2
"""(point), up to a constant."""


class Normal(NamedTuple):
    """A belief about one channel's parameters in one market."""

    mean: np.ndarray
    covariance: np.ndarray


class _LogDensity(NamedTuple):
    """`constant + shift @ x - x @ precision @ x / 2`, where x is the common parameters followed by the slopes.

    Each array's first axis is the point of the grid. Such densities are multiplied by adding their terms.
    """

    precision: np.ndarray
    shift: np.ndarray
    constant: np.ndarray


@dataclass(frozen=True)
class Hierarchy:
    """What each market's sales say of one channel's parameters."""

    markets: list[str]
    """The names of those that have the channel."""
    precisions: np.ndarray
    """(market, parameter, parameter)"""
    shifts: np.ndarray
    """(market, parameter). A market's log likelihood is `shift @ p - p @ precision @ p / 2`."""
    log_intensities: np.ndarray
    """(market): the logarithm of the channel's spend per unit of sales."""
    usual_log_return: float
    """The mean of the prior of the common logarithm of the return."""
    independence: float = 1.0
    """What each market's evidence counts for. It is below 1 where their errors go together."""

    def predict(self, market: str, log_intensity: float) -> Normal:
        """The parameters in a market, as all the other markets have them."""
        # The posterior of the common parameters and slopes at each point of the grid, and each point's chance.
        precision, shift, constant = self._posterior_without(market)
        covariance = np.linalg.inv(precision)
        mean = np.einsum("gij,gj->gi", covariance, shift)
        _, log_determinant = np.linalg.slogdet(precision)
        quadratic = (mean * shift).sum(axis=1)
        log_evidence = constant + (quadratic - log_determinant) / 2
        chance = softmax(log_evidence + _GRID_LOG_PRIOR)

        # Each point gives a normal for this market.
        design = self._design(log_intensity)
        means = mean @ design.T
        covariances = design @ covariance @ design.T + self._spread_variances
        return _mixed(chance, means, covariances)

    def _posterior_without(self, market: str) -> _LogDensity:
        """The prior times the evidence of all markets but this one."""
        others = np.array([name != market for name in self.markets])
        terms = []
        for from_prior, by_market in zip(self._prior, self._evidence, strict=True):
            from_others = by_market[:, others].sum(axis=1)
            terms.append(from_prior + self.independence * from_others)
        return _LogDensity(*terms)

    @property
    def _parameter_count(self) -> int:
        """Of the channel in one market."""
        return self.shifts.shape[1]

    def _design(self, log_intensity: float) -> np.ndarray:
        """(parameter, common parameters and slopes): what turns those into the mean of a market's parameters."""
        from_mean = log_intensity - self.log_intensities.mean()
        from_mean = np.clip(from_mean, -MOST_LOG_INTENSITY, MOST_LOG_INTENSITY)
        for_common = np.eye(self._parameter_count)
        for_slopes = np.zeros((self._parameter_count, _SLOPE_COUNT))
        for_slopes[LOG_RETURN, 0] = from_mean
        for_slopes[SHAPE_START + HALF_SATURATION, 1] = from_mean
        return np.hstack([for_common, for_slopes])

    @cached_property
    def _spread_variances(self) -> np.ndarray:
        """(point, parameter, parameter): the covariance between markets, which is diagonal."""
        shape_size = self._parameter_count - SHAPE_START
        of_shape = [_SHAPE_SPREAD] * shape_size
        spreads = np.column_stack([_RETURN_SPREAD, *of_shape])
        return spreads[:, :, None] ** 2 * np.eye(self._parameter_count)

    @cached_property
    def _prior(self) -> _LogDensity:
        """By point of the grid. A shape's common part and its spread together have the usual variance of 1."""
        count = self._parameter_count + _SLOPE_COUNT
        shape = slice(SHAPE_START, self._parameter_count)
        slopes = slice(self._parameter_count, None)

        mean = np.zeros(count)
        mean[LOG_RETURN] = self.usual_log_return
        mean[slopes] = SLOPE_MEANS
        variances = np.empty((len(_GRID), count))
        variances[:, LOG_RETURN] = _COMMON_RETURN_SD**2
        variances[:, shape] = 1 - _SHAPE_SPREAD[:, None] ** 2
        variances[:, slopes] = SLOPE_SDS**2

        deviances = mean**2 / variances + np.log(variances)
        return _LogDensity(
            precision=np.eye(count) / variances[:, :, None],
            shift=mean / variances,
            constant=-deviances.sum(axis=1) / 2,
        )

    @cached_property
    def _evidence(self) -> _LogDensity:
        """By point of the grid and market: the market's likelihood with its own parameters integrated out."""
        spread = self._spread_variances[:, None]
        # However exact a market's own sales are, the spread between markets limits what they say of the common part.
        identity = np.eye(self._parameter_count)
        shrinkage = np.linalg.inv(identity + self.precisions @ spread)
        precision = shrinkage @ self.precisions
        shift = shrinkage @ self.shifts[..., None]
        quadratic = (self.shifts[:, None] @ spread @ shift)[..., 0, 0]
        _, log_determinant = np.linalg.slogdet(shrinkage)

        # Those terms are in the market's mean parameters. The design takes them to the common parameters and slopes.
        design = np.array([self._design(value) for value in self.log_intensities])
        transposed = design.transpose(0, 2, 1)
        return _LogDensity(
            precision=transposed @ precision @ design,
            shift=(transposed @ shift)[..., 0],
            constant=(quadratic + log_determinant) / 2,
        )


def _mixed(chance: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> Normal:
    """The normal with the mean and covariance of a mixture of normals. Each array's first axis is the point."""
    mean = chance @ means
    deviations = means - mean
    between = np.einsum("g,gi,gj->ij", chance, deviations, deviations)
    within = np.einsum("g,gij->ij", chance, covariances)
    return Normal(mean, within + between)
