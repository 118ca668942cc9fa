"""One market's model, on plain arrays. Sales and spend are in units of a usual period's sales.

    sales[t] = level[t] + features[t] @ coefficients + sum over c of return[c] * lift[t, c] + noise * StudentT(5)

`lift` is a channel's saturated adstock, scaled so that it sums to the channel's spend over the fitted period. Its
coefficient is therefore the channel's return, which is the quantity that priors and diagnostics are about.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr

from endcap.marketing_mix.response import Response

NOISE_FREEDOM = 5.0
"""Degrees of freedom of the noise. They are fixed, so that one odd day cannot change how the others are weighed."""
FEATURE_FREEDOM = 1.0
"""Makes a coefficient's prior Cauchy: most holidays and harmonics do little, and a few do a lot."""
NOISE_SHAPE, NOISE_RATE = 0.5, 0.5 * 0.005**2
"""The inverse-gamma prior of the noise's variance."""
YEARLY_DRIFT, DRIFT_SPREAD = 0.08, 1.0
"""The level's step is log-normal: the median of its size over a year, and the standard deviation of its logarithm."""
MEDIA_SHARE = 0.3
"""The default prior's scale is the return at which all channels together would bring this share of sales."""
TWIN_CORRELATION = 0.8


def default_prior(scale: float) -> np.ndarray:
    """A return is ordinary, or outstanding, or next to nothing. The first row sets the sampler's step."""
    return np.array([[np.log(0.5), 0, scale], [np.log(0.25), 0, 3 * scale], [np.log(0.25), 0, scale / 50]])


def stated_prior(mean: float, sd: float) -> np.ndarray:
    """A normal, cut at 0, in as many rows as the default has."""
    return np.array([[-np.log(3) - log_ndtr(mean / sd), mean, sd]] * 3)


@dataclass(frozen=True)
class LiftTest:
    """An experiment: the channel brought `extra_sales` more at pressure `treated` than at `control`."""

    channel: int
    treated: np.ndarray
    control: np.ndarray
    extra_sales: float
    standard_error: float


@dataclass(frozen=True)
class Model:
    """Arrays have a row per period up to the run's day."""

    sales: np.ndarray
    """NaN where unobserved."""
    fitted: np.ndarray
    """1 in the periods over which returns are counted, else 0."""
    pressure: np.ndarray
    """(period, channel): spend or impressions, where 1 is a usual period on air."""
    spend: np.ndarray
    """Each channel's, over the fitted period."""
    total_sales: float
    """Over the fitted period. Media cannot bring more, which keeps the baseline from going negative."""
    prior: np.ndarray
    """(channel, part, 3): see `returns`."""
    features: np.ndarray
    family: np.ndarray
    """Each feature's family: its members' coefficients share a variance."""
    family_scale: np.ndarray
    response: Response = field(default_factory=Response)
    tests: tuple[LiftTest, ...] = ()

    @property
    def usual_drift(self) -> float:
        return YEARLY_DRIFT * np.sqrt(self.response.period_days / 365)

    @cached_property
    def observed(self) -> np.ndarray:
        return ~np.isnan(self.sales)

    @cached_property
    def twins(self) -> np.ndarray:
        """Pairs of channels that are bought so much alike that each could pass for the other."""
        centred = self.pressure - self.pressure.mean(axis=0)
        unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
        return np.argwhere(np.triu(unit.T @ unit, 1) > TWIN_CORRELATION)

    def lifts(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For shapes (channel, candidate, size): the effects (period, column), and what scales each into a lift."""
        candidates = shapes.shape[1]
        effects = self.response.effect(self.pressure.repeat(candidates, axis=1), shapes.reshape(-1, shapes.shape[2]))
        return effects, self.spend.repeat(candidates) / np.maximum(self.fitted @ effects, 1e-100)

    def total_effect(self, pressure: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """The summed effect of one channel's pressure (period), under each of the shapes (draw, size)."""
        return self.response.effect(pressure[:, None].repeat(len(shapes), axis=1), shapes).sum(axis=0)

    def with_channels(self, kept: list[int]) -> "Model":
        tests = tuple(replace(test, channel=kept.index(test.channel)) for test in self.tests if test.channel in kept)
        pressure = np.ascontiguousarray(self.pressure[:, kept])
        return replace(self, pressure=pressure, spend=self.spend[kept], prior=self.prior[kept], tests=tests)
