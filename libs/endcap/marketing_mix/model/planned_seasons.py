"""Channels that are bought for the season, year after year.

Shrinking the baseline's season would hand part of it to such a channel. So the channel's own yearly pattern becomes a
feature, which is hardly shrunk. Hahn, Carvalho, Puelz and He (2018), "Regularization and confounding in linear
regression for treatment effect estimation".
"""

import numpy as np

from endcap.marketing_mix.model.features import HARMONICS, Family, orders, wave, without_trend
from endcap.marketing_mix.model.periods import DAYS_IN_YEAR, Periods

REPEATING_SHARE = 0.2
"""A channel is bought for the season if the other years foretell this share of its swings."""


def planned_seasons(exposure: np.ndarray, periods: Periods) -> list[Family]:
    """From the past exposure (period, channel). It takes two years to see a season repeat."""
    end = len(exposure)
    if end * periods.length < 2 * 364:
        return []
    saturated = exposure / (1 + exposure)  # As a typical response curve would have it.
    swings = without_trend(saturated)
    daily_waves = np.hstack([wave(periods.days, order) for order in orders(periods, HARMONICS)])
    waves = periods.mean(daily_waves)  # (period, wave), through the plan
    year = np.arange(end) * periods.length // DAYS_IN_YEAR

    repeats = _foretold(swings, waves[:end], year) > REPEATING_SHARE
    patterns = waves @ _least_squares(waves[:end], swings[:, repeats])
    standardised = [pattern / pattern.std() for pattern in patterns.T]
    return [Family("season", "season", pattern[:, None], scale=0.1) for pattern in standardised]


def _least_squares(waves: np.ndarray, swings: np.ndarray) -> np.ndarray:
    """Coefficients (wave, channel). Waves that coarse periods can hardly tell apart are left out."""
    return np.linalg.lstsq(waves, swings, rcond=1e-3)[0]


def _foretold(swings: np.ndarray, waves: np.ndarray, year: np.ndarray) -> np.ndarray:
    """For each channel, the share of its swings that waves fitted to the other years explain."""
    missed = np.zeros(swings.shape[1])
    for left_out in np.unique(year):
        others = year != left_out
        coefficients = _least_squares(waves[others], swings[others])
        errors = swings[~others] - waves[~others] @ coefficients
        missed += (errors**2).sum(axis=0)
    total = (swings**2).sum(axis=0)
    return (total - missed) / (total + 1e-9)
