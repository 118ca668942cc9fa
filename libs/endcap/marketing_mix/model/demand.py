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

from endcap.marketing_mix.model.pilot import Pilot
from endcap.marketing_mix.model.posterior import contributions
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


class DemandEvidence(NamedTuple):
    elasticity: float
    standard_error: float
    tracking: float
    """How closely the spend moves with known demand, in standard errors."""
    strength: float
    """The evidence over what it takes to mark a channel."""


def weigh_channel(pilot: Pilot, channel: int, in_money: bool) -> DemandEvidence:
    """`in_money` says that the channel's return is money for money, so that its size can be judged."""
    model = pilot.model
    exposure = model.exposure[: model.end, channel]
    usual = _usual_level(exposure, model)
    on_air = exposure > PAUSE * usual
    seen = on_air & model.observed
    if seen.sum() < LEAST_ON_AIR or np.log(exposure[seen]).std() < 1e-3:
        return DemandEvidence(0.0, np.inf, 0.0, 0.0)

    elasticity, error = _elasticity(pilot, channel, usual, on_air)
    log_exposure = np.log(np.where(seen, exposure, np.nan))
    tracking = max(_tracking(log_exposure, demand) for demand in (pilot.season_index, _in_other_years(model)))

    spend_share = model.spend[channel] / model.total_sales
    rare = np.clip(RARE_RETURN * spend_share, *RARE_ELASTICITIES) if in_money else np.mean(RARE_ELASTICITIES)
    unbelievable = (elasticity - SURE * error) / UNBELIEVABLE_ELASTICITY
    rare_and_tracking = min(elasticity / rare, elasticity / (LIKELY * error), tracking / TRACKING)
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
        relative = exposure / usual
        return np.where(in_test | (relative < PAUSE), relative, 1.0)

    def levelled_test(test: LiftTest) -> LiftTest:
        if test.channel != channel:
            return test
        return replace(test, treated=levelled(test.treated), control=levelled(test.control))

    # A plan keeps its overall height, as a multiple of the last year's.
    periods_in_year = round(365 / model.response.period_days)
    plan = model.exposure[model.end :, channel] / usual[-periods_in_year:].mean()
    if plan.any():
        plan[plan > 0] = plan[plan > 0].mean()

    exposure = model.exposure.copy()
    exposure[:, channel] = np.concatenate([levelled(past), plan])
    prior = model.prior.copy()
    prior[channel] = doubted(prior[channel])
    return replace(model, exposure=exposure, prior=prior, tests=tuple(map(levelled_test, model.tests)))


def _usual_level(exposure: np.ndarray, model: MixModel) -> np.ndarray:
    """The median exposure on air in the quarter around each period."""
    window = max(round(91 / model.response.period_days), 5)
    on_air = pd.Series(exposure).where(exposure > 0)
    medians = on_air.rolling(window, center=True, min_periods=1).median()
    return medians.ffill().bfill().fillna(1.0).to_numpy()


def _elasticity(pilot: Pilot, channel: int, usual: np.ndarray, on_air: np.ndarray) -> tuple[float, float]:
    """The regression above, in which the other channels may bring more or less than the pilot found."""
    model = pilot.model
    exposure = model.exposure[: model.end, channel]
    swing = np.log(np.where(on_air, exposure / usual, 1))
    a_period_later = np.concatenate([[0], exposure[:-1]])
    earlier_stock = model.response.effect(a_period_later[:, None], np.zeros((1, model.response.size)))
    # Expected sales are smoothed, since the channel under test may have made them a copy of the actual ones.
    expected = pd.Series(pilot.expected).rolling(9, center=True, min_periods=1).median().to_numpy()
    own = expected[:, None] * np.column_stack([swing, on_air * np.log(usual), on_air, earlier_stock])

    other_channels = [c for c in range(model.channel_count) if c != channel]
    others = [contributions(model, pilot.draws, c)[: model.end].mean(axis=1) for c in other_channels]
    columns = np.column_stack([own, *others])
    gram, fit, _ = pilot.collapsed.of_columns(columns, np.ones(columns.shape[1]))

    # Every coefficient's prior has a standard deviation of 1.
    prior_mean = np.concatenate([np.zeros(own.shape[1]), np.ones(len(others))])
    covariance = np.linalg.inv(gram + np.eye(len(fit)))
    mean = covariance @ (fit + prior_mean)
    return float(mean[0]), float(np.sqrt(covariance[0, 0]))


def _in_other_years(model: MixModel) -> np.ndarray:
    """For each period, how far above their surroundings sales lay at the same time of the other years."""
    year = round(364 / model.response.period_days)
    sales = pd.Series(model.sales)
    surroundings = sales.rolling(year + 1, center=True, min_periods=1).median().clip(0.01)
    relative = sales / surroundings
    same_time = relative.groupby(np.arange(model.end) % year)
    other_years = same_time.transform("count") - 1
    return ((same_time.transform("sum") - relative) / other_years.where(other_years > 0)).to_numpy()


def _tracking(log_exposure: np.ndarray, demand: np.ndarray) -> float:
    """The correlation of the two without their trends, over its standard error. Periods with a NaN are left out.

    Smooth series agree by chance more often, which Bartlett's (1935) formula for the error allows for.
    """
    both = np.column_stack([log_exposure, demand])
    both = both[~np.isnan(both).any(axis=1)]
    count = len(both)
    if count < LEAST_ON_AIR:
        return 0.0
    line = np.column_stack([np.ones(count), np.arange(count)])
    both -= line @ np.linalg.lstsq(line, both)[0]
    spend, demand = (both / np.maximum(np.linalg.norm(both, axis=0), 1e-12)).T
    variance = np.correlate(spend, spend, "full") @ np.correlate(demand, demand, "full") / count
    correlation = np.clip(spend @ demand, -0.999, 0.999)
    return float(np.arctanh(correlation) / np.sqrt(max(variance, 1 / count)))
