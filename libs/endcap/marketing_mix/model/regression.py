"""One market's model, on plain arrays. Sales and spend are in units of a usual period's sales.

    index[t] = level[t] + features[t] @ coefficients
    sales[t] = baseline(index[t]) + sum over c of return[c] * lift[t, c] + noise * noise_scale[t] * StudentT(5)

`lift` is a channel's effect, scaled so that it sums to the channel's spend over the fitted period. Its coefficient is
therefore the channel's return, which is what priors and diagnostics are about (Zhang and others 2024, "Media mix model
calibration with Bayesian priors").
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from endcap.marketing_mix.model.form import SHARES, Form, multiply
from endcap.marketing_mix.model.priors import YEARLY_DRIFT, ShapePrior
from endcap.marketing_mix.model.response import Response

TREND_FEATURES = 5
"""The columns of `trend_families`: the line, two of curvature, and two for the start."""
TWIN_CORRELATION = 0.8
"""Two channels whose exposures have a higher correlation are twins."""


@dataclass(frozen=True)
class LiftTest:
    """An experiment: the channel brought `extra_sales` more at the exposure `treated` than at `control`."""

    channel: int
    treated: np.ndarray
    control: np.ndarray
    """(past period), both."""
    extra_spend: float
    extra_sales: float
    standard_error: float
    name: str = ""
    """What a message calls it."""

    def is_over_before(self, period: int) -> bool:
        return np.array_equal(self.treated[period:], self.control[period:])


@dataclass(frozen=True)
class MixModel:
    """`sales` and `fitted` end with the last observed period. The other arrays by period go on through the plan."""

    sales: np.ndarray
    """NaN where unobserved."""
    fitted: np.ndarray
    """1 in the periods over which returns are counted, else 0."""
    exposure: np.ndarray
    """(period, channel): spend or impressions, where 1 is a usual period on air."""
    spend: np.ndarray
    """Each channel's, over the fitted period. A channel that costs nothing has a nominal one."""
    total_sales: float
    """Over the fitted period. Media cannot bring more, which keeps the baseline from going negative."""
    prior: np.ndarray
    """(channel, part, 3): see `priors`."""
    features: np.ndarray
    """(period, feature). The first `TREND_FEATURES` are those of `trend_families`."""
    family: np.ndarray
    """Each feature's family: its members' coefficients share a variance."""
    family_scale: np.ndarray
    """(family): the scale of its coefficients' prior."""
    form: Form
    response: Response = field(default_factory=Response)
    tests: tuple[LiftTest, ...] = ()
    shape_prior: ShapePrior | None = None
    """None where nothing is borrowed from other markets."""

    @property
    def end(self) -> int:
        """The period after the last observed one."""
        return len(self.sales)

    @property
    def channel_count(self) -> int:
        return len(self.spend)

    @property
    def shape_size(self) -> int:
        """How many numbers a channel's shape has: its curve's and, where the parts multiply, the two shares."""
        return self.response.size + SHARES * self.form.multiplies

    @property
    def usual_drift(self) -> float:
        """The prior's median of the level's step in one period."""
        return YEARLY_DRIFT * np.sqrt(self.response.period_days / 365)

    @cached_property
    def observed(self) -> np.ndarray:
        return ~np.isnan(self.sales)

    @cached_property
    def slope(self) -> np.ndarray:
        """Sales per unit of the index, in the past periods."""
        return self.form.slope[: self.end]

    @cached_property
    def working_sales(self) -> np.ndarray:
        """Sales on the scale of the index, where the model is linear; 0 where unobserved."""
        return np.nan_to_num((self.sales - self.form.offset[: self.end]) / self.slope)

    @cached_property
    def working_noise_scale(self) -> np.ndarray:
        """The noise's relative size on the scale of the index, in the past periods."""
        return self.form.noise_scale[: self.end] / self.slope

    @cached_property
    def twins(self) -> np.ndarray:
        """Pairs of channels that are bought so much alike that each could pass for the other."""
        past = self.exposure[: self.end]
        centred = past - past.mean(axis=0)
        unit_length = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
        correlation = unit_length.T @ unit_length
        return np.argwhere(np.triu(correlation, 1) > TWIN_CORRELATION)

    def effect(self, exposure: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """See `Response.effect`. This one also scales with the season and the size, if the form says so."""
        effects = self.response.effect(exposure, shapes)
        if self.form.multiplies:
            multiply(effects, shapes, self.form.season, self.form.size)
        return effects

    def lifts(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For shapes (channel, candidate, size): past effects (period, column), and what scales each into a lift."""
        candidates = shapes.shape[1]
        shape_by_column = shapes.reshape(-1, shapes.shape[2])
        effects = self.effect(self.exposure[: self.end], shape_by_column)
        totals = (self.fitted.astype(np.float32) @ effects).astype(float)
        scaling = self.spend.repeat(candidates) / np.maximum(totals, 1e-30)
        return effects, scaling

    def extra_effect(self, test: LiftTest, shapes: np.ndarray) -> np.ndarray:
        """What a test's treatment adds to its channel's summed effect, under each of the shapes (draw, size)."""
        treated = self.effect(test.treated[:, None], shapes)
        control = self.effect(test.control[:, None], shapes)
        return (treated - control).sum(axis=0, dtype=float)

    def with_channels(self, kept: list[int]) -> "MixModel":
        """The model without the other channels and their tests. The kept ones are numbered anew."""
        kept_tests = [test for test in self.tests if test.channel in kept]
        tests = tuple(replace(test, channel=kept.index(test.channel)) for test in kept_tests)
        return replace(
            self,
            exposure=self.exposure[:, kept],
            spend=self.spend[kept],
            prior=self.prior[kept],
            tests=tests,
            shape_prior=self.shape_prior and self.shape_prior.with_channels(kept),
        )
