"""Finding spend that follows demand, and fitting such a channel on its pauses alone.

Paid search costs more in a week when more people want the product. Sales rise in that week too, and the channel gets
the credit (Chen and others 2018, "Bias correction for paid search in media mix modeling"). The sign of it is an
elasticity within the same period that advertising does not have. For each channel, beside the baseline and the others:

    sales[t] = expected[t] * (elasticity * swing[t] + b1 * log(usual[t]) + b2 * on_air[t] + b3 * earlier_stock[t]) + ...

`swing` is the logarithm of the exposure over its `usual` level at that time. A channel is marked where the elasticity
is beyond belief, or where it is rare and the spend also moves with demand that is known from elsewhere.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.features import without_trend
from endcap.marketing_mix.model.periods import periods_in
from endcap.marketing_mix.model.pilot import Pilot
from endcap.marketing_mix.model.posterior import past_contribution
from endcap.marketing_mix.model.priors import doubted
from endcap.marketing_mix.model.regression import LiftTest, MixModel

UNBELIEVABLE_ELASTICITY = 0.4
"""1% more spend on one channel would bring 0.4% more sales at once."""
RARE_RETURN = 10.0
"""An elasticity is rare if a further unit of spend would bring this much money at once."""
RARE_ELASTICITIES = (0.08, 0.3)
"""Below the first, none is rare. Above the second, any is."""
SURE = 2.0
LIKELY = 1.3
"""Standard errors that an elasticity must clear on its own, and beside the evidence of tracking."""
TRACKING = 3.3
"""Standard errors that the correlation of spend and known demand must clear. Chance does so once in 2,000 times."""
PAUSE = 0.25
"""A period is a pause where the exposure is below this share of its usual level."""
LEAST_ON_AIR = 12
"""Periods on air, without which a channel is not tested."""
LEAST_SWING = 1e-3
"""A channel whose log exposure has a smaller standard deviation is steady, and is not tested either."""
SMOOTHING_PERIODS = 9
"""The width of the running median that expected sales pass through."""


class DemandEvidence(NamedTuple):
    """What the sales say on whether one channel follows demand."""

    elasticity: float
    """Of sales to the channel's swings, within the same period."""
    standard_error: float
    tracking: float
    """How closely the spend moves with known demand, in standard errors."""
    strength: float
    """The evidence over what it takes to mark a channel."""


def weigh_channel(pilot: Pilot, channel: int, in_money: bool) -> DemandEvidence:
    """The evidence that a channel follows demand.

    `in_money` says that the channel's return is money for money, so that its size can be judged.
    """
    model = pilot.model
    exposure = model.exposure[: model.end, channel]
    usual = _usual_level(exposure, model)
    on_air = exposure > PAUSE * usual
    seen = on_air & model.observed
    if seen.sum() < LEAST_ON_AIR or np.log(exposure[seen]).std() < LEAST_SWING:
        return DemandEvidence(elasticity=0.0, standard_error=np.inf, tracking=0.0, strength=0.0)

    elasticity, error = _elasticity(pilot, channel, usual, on_air)
    log_exposure = np.log(np.where(seen, exposure, np.nan))
    known_demands = (pilot.season_index, _in_other_years(model))
    tracking = max(_tracking(log_exposure, demand) for demand in known_demands)

    spend_share = model.spend[channel] / model.total_sales
    rare = np.clip(RARE_RETURN * spend_share, *RARE_ELASTICITIES) if in_money else np.mean(RARE_ELASTICITIES)
    # Each ratio reaches 1 where its condition is met. So the least of them is "and", and the greatest is "or".
    unbelievable = (elasticity - SURE * error) / UNBELIEVABLE_ELASTICITY
    rare_and_tracking = min(
        elasticity / rare,
        elasticity / (LIKELY * error),
        tracking / TRACKING,
    )
    return DemandEvidence(elasticity, error, tracking, max(unbelievable, rare_and_tracking))


def on_pauses_alone(model: MixModel, channel: int) -> MixModel:
    """The model with the channel at one level whenever it is on air.

    Its ups and downs then earn it nothing. Only its pauses and its lift tests, which demand did not cause, still count.
    """
    past = model.exposure[: model.end, channel]
    in_test = np.zeros(model.end, bool)
    for test in model.tests:
        if test.channel == channel:
            in_test |= test.treated != test.control
    usual = _usual_level(np.where(in_test, 0, past), model)

    def levelled(exposure: np.ndarray) -> np.ndarray:
        """1 on air. Pauses and tests keep their exposure, relative to the usual one."""
        relative = exposure / usual
        return np.where(in_test | (relative < PAUSE), relative, 1.0)

    def levelled_test(test: LiftTest) -> LiftTest:
        if test.channel != channel:
            return test
        return replace(test, treated=levelled(test.treated), control=levelled(test.control))

    # A plan keeps its overall height, as a multiple of the last year's.
    periods_in_year = periods_in(365, model.response.period_days)
    last_years_level = usual[-periods_in_year:].mean()
    plan = model.exposure[model.end :, channel] / last_years_level
    if plan.any():
        plan[plan > 0] = plan[plan > 0].mean()

    exposure = model.exposure.copy()
    exposure[:, channel] = np.concatenate([levelled(past), plan])
    prior = model.prior.copy()
    prior[channel] = doubted(prior[channel])
    return replace(model, exposure=exposure, prior=prior, tests=tuple(map(levelled_test, model.tests)))


def _usual_level(exposure: np.ndarray, model: MixModel) -> np.ndarray:
    """The median exposure on air in the quarter around each period."""
    window = max(periods_in(91, model.response.period_days), 5)  # Three months are too few for a median.
    on_air = pd.Series(exposure).where(exposure > 0)
    medians = on_air.rolling(window, center=True, min_periods=1).median()
    return medians.ffill().bfill().fillna(1.0).to_numpy()


def _elasticity(pilot: Pilot, channel: int, usual: np.ndarray, on_air: np.ndarray) -> tuple[float, float]:
    """The regression above, in which the other channels may bring more or less than the pilot found."""
    model = pilot.model
    exposure = model.exposure[: model.end, channel]
    swing = np.log(np.where(on_air, exposure / usual, 1))
    a_period_later = np.concatenate([[0], exposure[:-1]])
    median_shape = np.zeros((1, model.response.size))
    earlier_stock = model.response.effect(a_period_later[:, None], median_shape)
    terms = np.column_stack([swing, on_air * np.log(usual), on_air, earlier_stock])
    # Expected sales are smoothed, since the channel under test may have made them a copy of the actual ones.
    window = pd.Series(pilot.expected).rolling(SMOOTHING_PERIODS, center=True, min_periods=1)
    own = window.median().to_numpy()[:, None] * terms

    other_channels = [c for c in range(model.channel_count) if c != channel]
    others = [past_contribution(model, pilot.draws, c) for c in other_channels]
    columns = np.column_stack([own, *others])
    gram, shift, _ = pilot.collapsed.of_columns(columns, np.ones(columns.shape[1]))

    # Every coefficient's prior has a standard deviation of 1. The other channels' are centred on the pilot's answer.
    prior_mean = np.concatenate([np.zeros(own.shape[1]), np.ones(len(others))])
    covariance = np.linalg.inv(gram + np.eye(len(shift)))
    mean = covariance @ (shift + prior_mean)
    return float(mean[0]), float(np.sqrt(covariance[0, 0]))


def _in_other_years(model: MixModel) -> np.ndarray:
    """For each period, how far above their surroundings sales lay at the same time of the other years."""
    year = periods_in(364, model.response.period_days)  # Whole weeks, so that weekdays keep their places.
    sales = pd.Series(model.sales)
    surroundings = sales.rolling(year + 1, center=True, min_periods=1).median().clip(0.01)
    relative = sales / surroundings
    same_time = relative.groupby(np.arange(model.end) % year)
    other_years = same_time.transform("count") - 1
    in_other_years = same_time.transform("sum") - relative
    return (in_other_years / other_years.where(other_years > 0)).to_numpy()


def _tracking(log_exposure: np.ndarray, demand: np.ndarray) -> float:
    """The correlation of the two without their trends, over its standard error. Periods with a NaN are left out.

    Smooth series agree by chance more often, which Bartlett's (1935) formula for the error allows for.
    """
    both = np.column_stack([log_exposure, demand])
    both = both[~np.isnan(both).any(axis=1)]
    count = len(both)
    if count < LEAST_ON_AIR:
        return 0.0
    detrended = without_trend(both)
    lengths = np.maximum(np.linalg.norm(detrended, axis=0), 1e-12)
    spend, demand = (detrended / lengths).T

    spend_autocorrelation = np.correlate(spend, spend, "full")
    demand_autocorrelation = np.correlate(demand, demand, "full")
    variance = spend_autocorrelation @ demand_autocorrelation / count
    error = np.sqrt(max(variance, 1 / count))  # Never less than that of independent periods.
    correlation = np.clip(spend @ demand, -0.999, 0.999)  # Keeps Fisher's transformation finite.
    return float(np.arctanh(correlation) / error)
