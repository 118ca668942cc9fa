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
    """(past period): the exposure with the test's change in spend."""
    control: np.ndarray
    """(past period): the exposure without it."""
    extra_spend: float
    """Negative where spend was cut."""
    extra_sales: float
    """Carry-over included."""
    standard_error: float
    """Of `extra_sales`."""
    name: str = ""
    """What a message calls it."""

    def is_over_before(self, period: int) -> bool:
        """Whether its result was known before that period."""
        return np.array_equal(self.treated[period:], self.control[period:])


@dataclass(frozen=True)
class MixModel:
    """`sales` and `fitted` end with the last observed period. The other arrays by period go on through the plan."""

    sales: np.ndarray
    """(past period): NaN where unobserved."""
    fitted: np.ndarray
    """(past period): 1 in those over which returns are counted, else 0."""
    exposure: np.ndarray
    """(period, channel): spend or impressions, where 1 is a usual period on air."""
    spend: np.ndarray
    """(channel): over the fitted period. A channel that costs nothing has a nominal one."""
    total_sales: float
    """Over the fitted period. Media cannot bring more, which keeps the baseline from going negative."""
    prior: np.ndarray
    """(channel, part, 3): see `priors`."""
    features: np.ndarray
    """(period, feature). The first `TREND_FEATURES` are those of `trend_families`."""
    family: np.ndarray
    """(feature): the number of its family, whose coefficients share a variance."""
    family_scale: np.ndarray
    """(family): the scale of its coefficients' prior."""
    form: Form
    """The function `baseline` above, and `noise_scale`."""
    response: Response = field(default_factory=Response)
    """What turns exposure into an effect."""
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
        """How many coordinates a channel's shape has: its curve's and, where the parts multiply, the two shares."""
        return self.response.size + SHARES * self.form.multiplies

    @property
    def usual_drift(self) -> float:
        """The prior's median of the level's step in one period."""
        years = self.response.period_days / 365
        return YEARLY_DRIFT * np.sqrt(years)  # A random walk strays with the root of time.

    @cached_property
    def spend_share(self) -> np.ndarray:
        """(channel): its spend over all sales, which is the share of sales that a return of 1 stands for."""
        return self.spend / self.total_sales

    @cached_property
    def observed(self) -> np.ndarray:
        """(past period): whether it has sales."""
        return ~np.isnan(self.sales)

    @cached_property
    def slope(self) -> np.ndarray:
        """(past period): sales per unit of the index."""
        return self.form.slope[: self.end]

    @cached_property
    def working_sales(self) -> np.ndarray:
        """(past period): sales on the scale of the index, where the model is linear; 0 where unobserved."""
        above_offset = self.sales - self.form.offset[: self.end]
        return np.nan_to_num(above_offset / self.slope)

    @cached_property
    def working_noise_scale(self) -> np.ndarray:
        """(past period): the noise's relative size on the scale of the index."""
        return self.form.noise_scale[: self.end] / self.slope

    @cached_property
    def twins(self) -> np.ndarray:
        """(pair, 2): channels that are bought so much alike that each could pass for the other."""
        past = self.exposure[: self.end]
        centred = past - past.mean(axis=0)
        lengths = np.linalg.norm(centred, axis=0)
        unit_length = centred / np.maximum(lengths, 1e-12)  # A steady channel has no length, and no twin.
        correlation = unit_length.T @ unit_length
        each_pair_once = np.triu(correlation, 1)
        return np.argwhere(each_pair_once > TWIN_CORRELATION)

    def sales_at(self, index: np.ndarray) -> np.ndarray:
        """The reverse of `working_sales`: what values on the scale of the index (past period) are as sales."""
        return self.form.offset[: self.end] + self.slope * index

    def effect(self, exposure: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """See `Response.effect`. This one also scales with the season and the size, if the form says so."""
        effects = self.response.effect(exposure, shapes)
        if self.form.multiplies:
            multiply(effects, shapes, self.form.season, self.form.size)
        return effects

    def lifts(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The effects (past period, column) of shapes (channel, candidate, coordinate), and their scaling (column).

        There is a column for each channel and candidate. An effect times its scaling is a lift.
        """
        _, candidate_count, shape_size = shapes.shape
        shape_by_column = shapes.reshape(-1, shape_size)
        effects = self.effect(self.exposure[: self.end], shape_by_column)
        fitted = self.fitted.astype(np.float32)  # Or else all the effects would be copied to double precision.
        totals = (fitted @ effects).astype(float)
        spend_by_column = self.spend.repeat(candidate_count)
        scaling = spend_by_column / np.maximum(totals, 1e-30)  # An extreme shape may have no effect at all.
        return effects, scaling

    def extra_effect(self, test: LiftTest, shapes: np.ndarray) -> np.ndarray:
        """(draw): what a test's treatment adds to its channel's summed effect, under shapes (draw, coordinate)."""
        treated = self.effect(test.treated[:, None], shapes)
        control = self.effect(test.control[:, None], shapes)
        return (treated - control).sum(axis=0, dtype=float)

    def with_channels(self, kept: list[int]) -> "MixModel":
        """The model without the other channels and their tests. The kept ones are numbered anew."""
        tests = []
        for test in self.tests:
            if test.channel in kept:
                new_number = kept.index(test.channel)
                tests.append(replace(test, channel=new_number))
        return replace(
            self,
            exposure=self.exposure[:, kept],
            spend=self.spend[kept],
            prior=self.prior[kept],
            tests=tuple(tests),
            shape_prior=self.shape_prior and self.shape_prior.with_channels(kept),
        )
