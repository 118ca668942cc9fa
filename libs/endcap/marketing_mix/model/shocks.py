"""What all markets feel at once and no input explains, such as the news or a rival's campaign.

Each market gets the mean of the other markets' residuals as one more feature (after Pesaran 2006, "Estimation and
inference in large heterogeneous panels with a multifactor error structure"). Its own are left out, lest they explain
themselves.
"""

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.features import Family
from endcap.marketing_mix.model.market import Market

SHARED = "shared"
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
    correlations = matrix[np.triu_indices(len(matrix), 1)]
    known = correlations[~np.isnan(correlations)]
    return max(float(known.mean()), 0.0) if len(known) else 0.0


def shared_family(market: Market, residuals: pd.DataFrame) -> Family:
    """`residuals` has a row per date and a column per market. The feature is 0 where they say nothing."""
    others = residuals.drop(columns=market.name, errors="ignore")
    standardised = (others / others.std()).clip(-LARGEST_RESIDUAL, LARGEST_RESIDUAL)
    shock = standardised.mean(axis=1).reindex(market.periods.starts).fillna(0.0).to_numpy()
    return Family(SHARED, SHARED, shock[:, None], scale=0.02)
