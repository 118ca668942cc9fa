"""Fitting a channel that follows demand on its pauses alone.

    exposure[t] = exposure[t] / usual[t]  in a pause or a lift test,  and 1 otherwise

Its ups and downs then earn it nothing. Only its pauses and its lift tests, which demand did not cause, still count.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.periods import periods_in, periods_in_year
from endcap.marketing_mix.model.priors import follower_prior
from endcap.marketing_mix.model.regression import MixModel

PAUSE = 0.25
"""A period is a pause where the exposure is below this share of its usual level."""
_WINDOW_DAYS = 91
_LEAST_WINDOW_PERIODS = 5
"""The usual level is that of a quarter. Three months are too few for a median."""


def on_pauses_alone(model: MixModel, channel: int) -> MixModel:
    """The model with the channel at one level whenever it is on air, and with a follower's prior."""
    past = model.exposure[: model.end, channel]
    in_test = _in_test(model, channel)
    outside_tests = np.where(in_test, 0, past)
    usual = usual_level(outside_tests, model)

    def levelled(exposure: np.ndarray) -> np.ndarray:
        """The formula above, for an exposure by past period."""
        relative = exposure / usual
        is_evidence = in_test | (relative < PAUSE)
        return np.where(is_evidence, relative, 1.0)

    tests = []
    for test in model.tests:
        if test.channel == channel:
            treated = levelled(test.treated)
            control = levelled(test.control)
            tests.append(replace(test, treated=treated, control=control))
        else:
            tests.append(test)

    exposure = model.exposure.copy()
    exposure[: model.end, channel] = levelled(past)
    exposure[model.end :, channel] = _levelled_plan(model, channel, usual)
    prior = model.prior.copy()
    prior[channel] = follower_prior(prior[channel])
    return replace(
        model,
        exposure=exposure,
        prior=prior,
        tests=tuple(tests),
    )


def usual_level(exposure: np.ndarray, model: MixModel) -> np.ndarray:
    """(past period): a channel's median exposure on air in the quarter around it, or in the nearest one with any."""
    quarter = periods_in(_WINDOW_DAYS, model.response.period_days)
    window = max(quarter, _LEAST_WINDOW_PERIODS)
    on_air = pd.Series(exposure).where(exposure > 0)
    medians = on_air.rolling(window, center=True, min_periods=1).median()
    return medians.ffill().bfill().fillna(1.0).to_numpy()


def _in_test(model: MixModel, channel: int) -> np.ndarray:
    """(past period): whether a lift test changed the channel's exposure."""
    in_test = np.zeros(model.end, bool)
    for test in model.tests:
        if test.channel == channel:
            in_test |= test.treated != test.control
    return in_test


def _levelled_plan(model: MixModel, channel: int, usual: np.ndarray) -> np.ndarray:
    """(period of the plan): one level on air, which keeps the plan's height as a multiple of the last year's."""
    year = periods_in_year(model.response.period_days)
    last_years_level = usual[-year:].mean()
    plan = model.exposure[model.end :, channel] / last_years_level
    on_air = plan > 0
    if on_air.any():
        plan[on_air] = plan[on_air].mean()
    return plan
