"""A market's rows of `market_factors` as features, with a value for every period, also under the plan."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.features import Family, wave
from endcap.marketing_mix.model.periods import DAY, Periods, day_after, grain_of

WIDE_RANGE = 1.5
"""A positive factor ranges widely if its greatest value is this many times its least."""
SEASONAL_HISTORY_DAYS = 548
"""A factor shows a season once half a year of it can be set beside the year before."""
SEASONAL_ADVANTAGE = 1.5
"""Its squared changes over a year must be this many times smaller than those over a quarter."""
SEASONAL_ORDERS = (1, 2, 3)
"""The yearly harmonics that such a factor follows beyond its last value."""
_ROUNDING = 1e-9
"""A factor that varies by a smaller share of its size is constant."""


class _Extended(NamedTuple):
    """A factor on every day of the market's calendar."""

    daily: np.ndarray
    rule: str
    """What stands in beyond its ends, in the words of `media_fit.assumed_factors`."""


def factor_families(factors: pd.DataFrame, periods: Periods, observed: np.ndarray) -> tuple[list[Family], pd.Series]:
    """Each factor, standardised; and for each period, the factors whose value had to be assumed.

    `observed` says which periods have sales. A factor that is constant in those is left out.
    """
    families = []
    assumed = pd.Series("", periods.starts)
    for name, rows in factors.groupby("factor"):
        known = rows.groupby("date").value.mean()
        extended = _extend(known, periods.days)
        values = periods.mean(extended.daily[:, None])
        varies = values[observed].std() > _ROUNDING * np.abs(values).max()
        if not varies:
            continue
        for columns in _factor_columns(values, observed):
            families.append(Family("factor", str(name), columns, scale=0.02))
        past_last_value = periods.starts >= _valid_until(known)
        assumed[past_last_value] += f"; {name}: {extended.rule}"

    assumed = assumed.str.removeprefix("; ")
    return families, assumed.where(assumed != "")


def _factor_columns(values: np.ndarray, observed: np.ndarray) -> Iterator[np.ndarray]:
    """The factor and, if it is positive and ranges widely, its logarithm: sales may be in proportion to it."""
    yield _standardised(values, observed)

    seen = values[observed]
    least = seen.min()
    ranges_widely = least > 0 and seen.max() > WIDE_RANGE * least
    is_switch = len(np.unique(seen)) <= 2  # Its logarithm would be the same feature again.
    if ranges_widely and not is_switch:
        positive = values.clip(least / 2)  # Unobserved periods may still hold a 0.
        yield _standardised(np.log(positive), observed)


def _standardised(column: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """With a mean of 0 and a standard deviation of 1 over the observed periods."""
    seen = column[observed]
    return (column - seen.mean()) / seen.std()


def _valid_until(known: pd.Series) -> pd.Timestamp:
    """The first day for which a factor has no value. One holds until the next would be due."""
    dates = known.index.to_series()
    last = known.index[-1]
    if grain_of(dates) == "monthly":
        return day_after(last, "monthly")
    if len(known) == 1:
        return last + DAY
    return last + dates.diff().median()


def _extend(known: pd.Series, days: pd.DatetimeIndex) -> _Extended:
    """From a factor's values by date. Beyond their ends it follows its season, or else keeps its nearest value."""
    first_value = known.iloc[0]
    held = known.reindex(days, method="ffill").fillna(first_value).to_numpy()
    history = known.asfreq("D").ffill()
    if not _has_season(history):
        return _Extended(held, "last value")

    coefficients = np.linalg.lstsq(_waves(history.index), history.to_numpy())[0]
    seasonal = _waves(days) @ coefficients
    before_first = days < known.index[0]
    after_last = days >= _valid_until(known)
    daily = np.where(before_first | after_last, seasonal, held)
    return _Extended(daily, "seasonal value")


def _has_season(history: pd.Series) -> bool:
    """Whether, in a factor's values by day, a year ago tells more than a quarter ago."""
    if len(history) < SEASONAL_HISTORY_DAYS:
        return False
    change_over_year = (history.diff(365) ** 2).mean()
    change_over_quarter = (history.diff(91) ** 2).mean()
    return change_over_year < change_over_quarter / SEASONAL_ADVANTAGE


def _waves(days: pd.DatetimeIndex) -> np.ndarray:
    """(day, column): a constant, and the harmonics."""
    constant = np.ones(len(days))
    harmonics = [wave(days, order) for order in SEASONAL_ORDERS]
    return np.column_stack([constant, *harmonics])
