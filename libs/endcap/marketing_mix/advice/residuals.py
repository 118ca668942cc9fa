"""Signs in a fit that the model lacks something."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri

SURE = 4.2
"""Standard errors. Among a year's 365 dates, chance gets this far about once in a hundred markets."""


def patterns(by_period: pd.DataFrame) -> Iterator[str]:
    """The strongest pattern of each kind in the residuals of `media_fit`.

    They are judged by rank, so one outlier makes none.
    """
    observed = by_period.dropna(subset="actual")
    residuals = observed.actual - observed.predicted
    quantiles = (residuals.rank() - 0.5) / len(observed)
    normal_scores = ndtri(quantiles)

    for labels in _groupings(observed.date):
        # Without a pattern, the sum of n scores has a standard error of the root of n.
        groups = normal_scores.groupby(labels)
        distances = groups.sum().abs() / np.sqrt(groups.size())
        if distances.max() > SURE:
            when = distances.idxmax()
            gap = residuals[labels == when].median()
            side = "above" if gap > 0 else "below"
            yield (
                f"Sales {when} lie about {abs(gap):,.0f} {side} the model's. "
                "Name the cause under marketing_mix.events, or add it to market_factors."
            )


def _groupings(dates: pd.Series) -> list[pd.Series]:
    """For each way of grouping the dates, their labels as they would stand in a sentence."""
    weekday = "on " + dates.dt.day_name() + "s"
    day = dates.dt.day.astype(str)
    month = dates.dt.month_name()
    year = dates.dt.year.astype(str)
    return [
        weekday,
        weekday + " in " + year,
        "in " + month,
        "on day " + day + " of the month",
        "on " + day + " " + month,
    ]


def negative_baseline(by_period: pd.DataFrame) -> Iterator[str]:
    """The baseline's total cannot be negative, but single periods can be: on days when stores are shut, say."""
    below = by_period.date[by_period.baseline_high < 0]
    if len(below):
        yield (
            f"The baseline is below 0 in {len(below):,} periods, such as {below.iloc[0]:%Y-%m-%d}. "
            "If nothing could be sold then, drop those rows from market_sales, so that they count as unobserved."
        )
