"""What all markets feel at once and no input explains, such as the news or a rival's campaign.

    shock[t] = mean over the other markets of residual[t, market] / sd(residual[market])

Each market gets this as one more feature (after Pesaran 2006, "Estimation and inference in large heterogeneous panels
with a multifactor error structure"). Its own residuals are left out, lest they explain themselves.
"""

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.features import Family
from endcap.marketing_mix.model.market import SHARED, Market

LEAST_CORRELATION = 0.15
"""Residuals that agree less than this are not worth sharing."""
SAME_FLIGHTS = 0.9
"""Where a channel's exposure agrees this well between markets, a shared residual could not be told from its effect."""
LEAST_COMMON_PERIODS = 12
"""Two markets with fewer periods in common have no known correlation."""
LARGEST_RESIDUAL = 4
"""In standard deviations. Larger ones are cut, so that one market's outlier is no shock to the others."""


def agreement(series: pd.DataFrame) -> float:
    """The mean correlation between two of the columns, which are markets; 0 if it is negative or unknown."""
    matrix = series.corr(min_periods=LEAST_COMMON_PERIODS).to_numpy()
    each_pair = np.triu_indices(len(matrix), 1)
    correlations = matrix[each_pair]
    known = correlations[~np.isnan(correlations)]
    if not len(known):
        return 0.0
    return max(float(known.mean()), 0.0)


def shared_family(market: Market, residuals: pd.DataFrame) -> Family:
    """The market's shock, from `residuals` (date, market). It is 0 where they say nothing."""
    others = residuals.drop(columns=market.name, errors="ignore")
    standardised = others / others.std()
    shock = (
        standardised.clip(-LARGEST_RESIDUAL, LARGEST_RESIDUAL)
        .mean(axis=1)
        .reindex(market.periods.starts)
        .fillna(0.0)
        .to_numpy()
    )
    return Family(
        kind=SHARED,
        name=SHARED,
        columns=shock[:, None],
        scale=0.02,
    )
