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
"""The standard deviations between markets that are tried: of the return's logarithm, and of each number of a shape."""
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

_GRID = np.array(list(product(RETURN_SPREADS, SHAPE_SPREADS, COMMON_RETURN_SDS)))
"""(point, 3): every combination of the three."""
_RETURN_SPREAD, _SHAPE_SPREAD, _COMMON_RETURN_SD = _GRID.T
_RETURN_SPREAD_LOG_SD = 0.6
_GRID_LOG_PRIOR = -((np.log(_RETURN_SPREAD / USUAL_RETURN_SPREAD) / _RETURN_SPREAD_LOG_SD) ** 2) / 2


class Normal(NamedTuple):
    mean: np.ndarray
    covariance: np.ndarray


class _Terms(NamedTuple):
    """Log densities of the common parameters and slopes x, as `constant + shift @ x - x @ precision @ x / 2`."""

    precision: np.ndarray
    shift: np.ndarray
    constant: np.ndarray


@dataclass(frozen=True)
class Hierarchy:
    """What each market's sales say of one channel's parameters."""

    markets: list[str]
    precisions: np.ndarray
    """(market, parameter, parameter)"""
    shifts: np.ndarray
    """(market, parameter). A market's log likelihood is `shift @ p - p @ precision @ p / 2`."""
    log_intensities: np.ndarray
    """(market)"""
    usual_log_return: float
    """The mean of the prior of the common logarithm of the return."""
    independence: float = 1.0
    """What each market's evidence counts for. It is below 1 where their errors go together."""

    def predict(self, market: str, log_intensity: float) -> Normal:
        """The parameters in a market, as all the other markets have them."""
        others = np.array([name != market for name in self.markets])
        precision, shift, constant = (
            from_prior + self.independence * from_markets[:, others].sum(axis=1)
            for from_prior, from_markets in zip(self._prior, self._evidence, strict=True)
        )
        # From here on, the first axis is the point of the grid.
        covariance = np.linalg.inv(precision)
        mean = np.einsum("gij,gj->gi", covariance, shift)
        _, log_determinant = np.linalg.slogdet(precision)
        log_evidence = constant + ((mean * shift).sum(axis=1) - log_determinant) / 2
        chance = softmax(log_evidence + _GRID_LOG_PRIOR)

        # Each point gives a normal for this market. The result has the mean and covariance of their mixture.
        design = self._design(log_intensity)
        means = mean @ design.T
        covariances = design @ covariance @ design.T + self._spread_variances
        overall = chance @ means
        deviations = means - overall
        between = np.einsum("g,gi,gj->ij", chance, deviations, deviations)
        within = np.einsum("g,gij->ij", chance, covariances)
        return Normal(overall, within + between)

    @property
    def _size(self) -> int:
        """How many parameters the channel has in a market."""
        return self.shifts.shape[1]

    def _design(self, log_intensity: float) -> np.ndarray:
        """(parameter, common parameters and slopes): what turns those into the mean of a market's parameters."""
        from_mean = log_intensity - self.log_intensities.mean()
        from_mean = np.clip(from_mean, -MOST_LOG_INTENSITY, MOST_LOG_INTENSITY)
        slopes = np.zeros((self._size, 2))
        slopes[0, 0] = from_mean  # The return.
        slopes[1 + HALF_SATURATION, 1] = from_mean
        return np.hstack([np.eye(self._size), slopes])

    @cached_property
    def _spread_variances(self) -> np.ndarray:
        """(grid, parameter, parameter)"""
        of_shape = [_SHAPE_SPREAD] * (self._size - 1)
        spreads = np.column_stack([_RETURN_SPREAD, *of_shape])
        return spreads[:, :, None] ** 2 * np.eye(self._size)

    @cached_property
    def _prior(self) -> _Terms:
        """By point of the grid. A shape's common part and its spread together have the usual variance of 1."""
        variances = np.empty((len(_GRID), self._size + 2))
        variances[:, 0] = _COMMON_RETURN_SD**2
        variances[:, 1:-2] = 1 - _SHAPE_SPREAD[:, None] ** 2
        variances[:, -2:] = SLOPE_SDS**2
        mean = np.concatenate([[self.usual_log_return], np.zeros(self._size - 1), SLOPE_MEANS])
        constant = -(mean**2 / variances + np.log(variances)).sum(axis=1) / 2
        precision = np.eye(len(mean)) / variances[:, :, None]
        return _Terms(precision, mean / variances, constant)

    @cached_property
    def _evidence(self) -> _Terms:
        """By point of the grid and market: the market's likelihood with its own parameters integrated out."""
        spread = self._spread_variances[:, None]
        # However exact a market's own sales are, the spread between markets limits what they say of the common part.
        shrinkage = np.linalg.inv(np.eye(self._size) + self.precisions @ spread)
        precision = shrinkage @ self.precisions
        shift = shrinkage @ self.shifts[..., None]
        quadratic = (self.shifts[:, None] @ spread @ shift)[..., 0, 0]
        _, log_determinant = np.linalg.slogdet(shrinkage)
        constant = (quadratic + log_determinant) / 2

        # Those terms are in the market's mean parameters. The design takes them to the common parameters and slopes.
        design = np.array([self._design(value) for value in self.log_intensities])
        transposed = design.transpose(0, 2, 1)
        return _Terms(transposed @ precision @ design, (transposed @ shift)[..., 0], constant)
