"""Channels that are bought for the season, year after year.

Shrinking the baseline's season would hand part of it to such a channel. So the channel's own yearly pattern becomes a
feature, which is hardly shrunk. Hahn, Carvalho, Puelz and He (2018), "Regularization and confounding in linear
regression for treatment effect estimation".
"""

import numpy as np

from endcap.marketing_mix.model.features import HARMONICS, Family, orders, wave
from endcap.marketing_mix.model.periods import Periods

REPEATING_SHARE = 0.2
"""A channel is bought for the season if the other years foretell this share of its swings."""


def planned_seasons(exposure: np.ndarray, periods: Periods) -> list[Family]:
    """From the past exposure (period, channel). It takes two years to see a season repeat."""
    end = len(exposure)
    if end * periods.length < 2 * 364:
        return []
    line = np.column_stack([np.ones(end), np.arange(end)])
    saturated = exposure / (1 + exposure)
    swings = saturated - line @ np.linalg.lstsq(line, saturated)[0]
    waves = periods.mean(np.hstack([wave(periods.days, order) for order in orders(periods, HARMONICS)]))
    year = np.arange(end) * periods.length // 365.25

    repeats = _foretold(swings, waves[:end], year) > REPEATING_SHARE
    patterns = waves @ np.linalg.lstsq(waves[:end], swings[:, repeats], rcond=1e-3)[0]
    return [Family("season", "season", pattern[:, None] / pattern.std(), 0.1) for pattern in patterns.T]


def _foretold(swings: np.ndarray, waves: np.ndarray, year: np.ndarray) -> np.ndarray:
    """For each channel, the share of its swings that waves fitted to the other years explain."""
    missed = np.zeros(swings.shape[1])
    for left_out in np.unique(year):
        others = year != left_out
        coefficients = np.linalg.lstsq(waves[others], swings[others], rcond=1e-3)[0]
        missed += ((swings[~others] - waves[~others] @ coefficients) ** 2).sum(axis=0)
    total = (swings**2).sum(axis=0)
    return (total - missed) / (total + 1e-9)
