"""Signs in a fit that the model lacks something."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri

SURE = 4.2
"""Standard errors. Among a year's 365 dates, chance gets this far about once in a hundred markets."""


def patterns(fit: pd.DataFrame) -> Iterator[str]:
    """The strongest pattern of each kind in the residuals. They are judged by rank, so one odd day makes none."""
    seen = fit.dropna(subset="actual")
    residuals = seen.actual - seen.predicted
    dates = seen.date.dt
    scores = ndtri((residuals.rank() - 0.5) / len(seen))
    weekday = "on " + dates.day_name() + "s"
    for when in (
        weekday,
        weekday + " in " + dates.year.astype(str),
        "in " + dates.month_name(),
        "on day " + dates.day.astype(str) + " of the month",
        "on " + dates.day.astype(str) + " " + dates.month_name(),
    ):
        groups = scores.groupby(when)
        strength = (groups.sum() / np.sqrt(groups.size())).abs()
        if strength.max() > SURE:
            gap = residuals[when == strength.idxmax()].median()
            yield (
                f"Sales {strength.idxmax()} lie about {abs(gap):,.0f} {'above' if gap > 0 else 'below'} the model's. "
                "Name the cause under marketing_mix.events, or add it to market_factors."
            )


def negative_baseline(fit: pd.DataFrame) -> Iterator[str]:
    """The baseline's total cannot be negative, but single periods can be: on days when stores are shut, say."""
    below = fit.date[fit.baseline_high < 0]
    if len(below):
        yield (
            f"The baseline is below 0 in {len(below):,} periods, such as {below.iloc[0]:%Y-%m-%d}. "
            "If nothing could be sold then, drop those rows from market_sales, so that they count as unobserved."
        )
