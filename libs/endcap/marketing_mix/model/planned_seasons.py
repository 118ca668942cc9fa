"""Channels that are bought for the season, year after year.

    pattern[t] = the yearly harmonics' least-squares fit to the channel's saturated exposure

Shrinking the baseline's season would hand part of it to such a channel. So the channel's own yearly pattern becomes a
feature, which is hardly shrunk. Hahn, Carvalho, Puelz and He (2018), "Regularization and confounding in linear
regression for treatment effect estimation".
"""

import numpy as np

from endcap.marketing_mix.model.features import HARMONICS, Family, orders, wave, without_trend
from endcap.marketing_mix.model.periods import DAYS_IN_WHOLE_WEEKS, DAYS_IN_YEAR, Periods

REPEATING_SHARE = 0.2
"""A channel is bought for the season if the other years predict this share of its swings."""
LEAST_DAYS = 2 * DAYS_IN_WHOLE_WEEKS
"""It takes two years to see a season repeat."""


def planned_seasons(exposure: np.ndarray, periods: Periods) -> list[Family]:
    """A feature for each channel whose past exposure (period, channel) repeats from year to year."""
    end = len(exposure)
    if end * periods.length < LEAST_DAYS:
        return []
    saturated = exposure / (1 + exposure)  # As a typical response curve would have it.
    swings = without_trend(saturated)

    # The waves (period, wave) go on through the plan, and so do the patterns (period, repeating channel).
    daily_waves = [wave(periods.days, order) for order in orders(periods, HARMONICS)]
    waves = periods.mean(np.hstack(daily_waves))
    past_waves = waves[:end]
    year = np.arange(end) * periods.length // DAYS_IN_YEAR
    repeats = _share_from_other_years(swings, past_waves, year) > REPEATING_SHARE
    patterns = waves @ _least_squares(past_waves, swings[:, repeats])

    families = []
    for pattern in patterns.T:
        standardised = pattern / pattern.std()
        families.append(Family("season", "season", standardised[:, None], scale=0.1))
    return families


def _least_squares(waves: np.ndarray, swings: np.ndarray) -> np.ndarray:
    """Coefficients (wave, channel). Waves that coarse periods can hardly tell apart are left out."""
    return np.linalg.lstsq(waves, swings, rcond=1e-3)[0]


def _share_from_other_years(swings: np.ndarray, waves: np.ndarray, year: np.ndarray) -> np.ndarray:
    """(channel): the share of its swings that waves explain, when each year is predicted by a fit to the others."""
    missed = np.zeros(swings.shape[1])
    for left_out in np.unique(year):
        others = year != left_out
        coefficients = _least_squares(waves[others], swings[others])
        predicted = waves[~others] @ coefficients
        errors = swings[~others] - predicted
        missed += (errors**2).sum(axis=0)
    total = (swings**2).sum(axis=0)
    return (total - missed) / (total + 1e-9)  # A steady channel has no swings at all.
