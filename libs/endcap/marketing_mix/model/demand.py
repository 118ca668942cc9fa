"""Finding spend that follows demand. A channel with such spend is a *follower*, and `pauses` says how it is fitted.

Paid search costs more in a week when more people want the product. Sales rise in that week too, and the channel gets
the credit (Chen and others 2018, "Bias correction for paid search in media mix modeling"). The sign of it is an
elasticity within the same period that advertising does not have. For each channel, beside the baseline and the others:

    sales[t] = expected[t] * (elasticity * swing[t] + b1 * log(usual[t]) + b2 * on_air[t] + b3 * earlier_stock[t]) + ...

`swing` is the logarithm of the exposure over its `usual` level at that time. A channel is marked where the elasticity
is beyond belief, or where it is rare and the spend also moves with demand that is known from elsewhere.
"""

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.features import without_trend
from endcap.marketing_mix.model.pauses import PAUSE, usual_level
from endcap.marketing_mix.model.periods import DAYS_IN_WHOLE_WEEKS, periods_in
from endcap.marketing_mix.model.pilot import Pilot
from endcap.marketing_mix.model.posterior import past_contribution
from endcap.marketing_mix.model.regression import MixModel

UNBELIEVABLE_ELASTICITY = 0.4
"""1% more spend on one channel would bring 0.4% more sales at once."""
RARE_RETURN = 10.0
"""An elasticity is rare if a further unit of spend would bring this much money at once."""
RARE_ELASTICITIES = (0.08, 0.3)
"""Below the first, none is rare. Above the second, any is."""
SURE = 2.0
"""Standard errors that an elasticity must clear on its own."""
LIKELY = 1.3
"""The same beside the evidence of tracking."""
TRACKING = 3.3
"""Standard errors that the correlation of spend and known demand must clear. Chance does so once in 2,000 times."""
LEAST_ON_AIR = 12
"""Periods on air, without which a channel is not tested."""
LEAST_SWING = 1e-3
"""A channel whose log exposure has a smaller standard deviation is steady, and is not tested either."""
SMOOTHING_PERIODS = 9
"""The width of the running median that expected sales pass through."""
_LEAST_SURROUNDINGS = 0.01
"""Of usual sales. Keeps a time when the market was shut from dividing by 0."""
_MOST_CORRELATION = 0.999
"""Keeps Fisher's transformation finite."""


def follower_evidence(pilot: Pilot, channel: int, in_money: bool) -> float:
    """The evidence that a channel follows demand, over what it takes to mark one: 1 is enough.

    `in_money` says that the channel's return is money for money, so that its size can be judged.
    """
    model = pilot.model
    exposure = model.exposure[: model.end, channel]
    usual = usual_level(exposure, model)
    on_air = exposure > PAUSE * usual
    seen = on_air & model.observed
    if seen.sum() < LEAST_ON_AIR:
        return 0.0
    if np.log(exposure[seen]).std() < LEAST_SWING:
        return 0.0

    elasticity, error = _elasticity(pilot, channel, usual, on_air)
    log_exposure = np.log(np.where(seen, exposure, np.nan))
    tracking = max(
        _tracking(log_exposure, demand=pilot.season_index),
        _tracking(log_exposure, demand=_in_other_years(model)),
    )

    # Each ratio reaches 1 where its condition is met. So the least of them is "and", and the greatest is "or".
    surely_at_least = elasticity - SURE * error
    unbelievable = surely_at_least / UNBELIEVABLE_ELASTICITY
    rare_and_tracking = min(
        elasticity / _rare_elasticity(model, channel, in_money),
        elasticity / (LIKELY * error),
        tracking / TRACKING,
    )
    return max(unbelievable, rare_and_tracking)


def _rare_elasticity(model: MixModel, channel: int, in_money: bool) -> float:
    """An elasticity is the marginal return times the spend's share of sales, so a small channel's is sooner rare."""
    if not in_money:
        return float(np.mean(RARE_ELASTICITIES))
    return np.clip(RARE_RETURN * model.spend_share[channel], *RARE_ELASTICITIES)


def _elasticity(pilot: Pilot, channel: int, usual: np.ndarray, on_air: np.ndarray) -> tuple[float, float]:
    """The elasticity in the regression above, and its standard error.

    The other channels may bring more or less here than the pilot found.
    """
    model = pilot.model
    own = _own_terms(pilot, channel, usual, on_air)
    others = []
    for other in range(model.channel_count):
        if other != channel:
            others.append(past_contribution(model, pilot.draws, other))
    columns = np.column_stack([own, *others])
    column_count = columns.shape[1]
    likelihood = pilot.collapsed.of_columns(columns, scaling=np.ones(column_count))

    # Every coefficient's prior has a standard deviation of 1. The other channels' are centred on the pilot's answer.
    prior_mean = np.ones(column_count)
    prior_mean[: own.shape[1]] = 0
    covariance = np.linalg.inv(likelihood.gram + np.eye(column_count))
    mean = covariance @ (likelihood.shift + prior_mean)
    standard_error = np.sqrt(covariance[0, 0])
    return float(mean[0]), float(standard_error)


def _own_terms(pilot: Pilot, channel: int, usual: np.ndarray, on_air: np.ndarray) -> np.ndarray:
    """(past period, 4): the columns of the regression above, in its order."""
    model = pilot.model
    exposure = model.exposure[: model.end, channel]
    swing = np.log(np.where(on_air, exposure / usual, 1))
    log_usual = on_air * np.log(usual)
    a_period_later = np.concatenate([[0], exposure[:-1]])
    median_shape = np.zeros((1, model.response.size))
    earlier_stock = model.response.effect(a_period_later[:, None], median_shape)
    terms = np.column_stack([swing, log_usual, on_air, earlier_stock])

    # Expected sales are smoothed, since the channel under test may have made them a copy of the actual ones.
    window = pd.Series(pilot.expected).rolling(SMOOTHING_PERIODS, center=True, min_periods=1)
    expected = window.median().to_numpy()
    return expected[:, None] * terms


def _in_other_years(model: MixModel) -> np.ndarray:
    """(past period): how far above their surroundings sales lay at the same time of the other years, or NaN."""
    year = periods_in(DAYS_IN_WHOLE_WEEKS, model.response.period_days)
    sales = pd.Series(model.sales)
    year_around = sales.rolling(year + 1, center=True, min_periods=1)
    surroundings = year_around.median().clip(_LEAST_SURROUNDINGS)
    relative = sales / surroundings

    time_of_year = np.arange(model.end) % year
    same_time = relative.groupby(time_of_year)
    others_count = same_time.transform("count") - 1
    others_sum = same_time.transform("sum") - relative
    others_mean = others_sum / others_count.where(others_count > 0)
    return others_mean.to_numpy()


def _tracking(log_exposure: np.ndarray, demand: np.ndarray) -> float:
    """The correlation of the two without their trends, over its standard error. Periods with a NaN are left out.

    Smooth series agree by chance more often, which Bartlett's (1935) formula for the error allows for.
    """
    both = np.column_stack([log_exposure, demand])
    has_gap = np.isnan(both).any(axis=1)
    both = both[~has_gap]
    count = len(both)
    if count < LEAST_ON_AIR:
        return 0.0

    # At a length of 1, inner products are correlations.
    detrended = without_trend(both)
    lengths = np.linalg.norm(detrended, axis=0)
    unit_length = detrended / np.maximum(lengths, 1e-12)
    spend, demand = unit_length.T

    spend_autocorrelation = np.correlate(spend, spend, "full")
    demand_autocorrelation = np.correlate(demand, demand, "full")
    variance = spend_autocorrelation @ demand_autocorrelation / count
    error = np.sqrt(max(variance, 1 / count))  # Never less than that of independent periods.
    correlation = np.clip(spend @ demand, -_MOST_CORRELATION, _MOST_CORRELATION)
    return float(np.arctanh(correlation) / error)
