"""The days on which shoppers behave differently: public holidays, and the retail year's own events."""

from collections import defaultdict

import holidays
import numpy as np
import pandas as pd
from dateutil.easter import easter

from endcap.marketing_mix.model.periods import DAY

_FRIDAY = 4
_NOVEMBER = 11
_DECEMBER = 12


def special_days(days: pd.DatetimeIndex, country: str | None) -> dict[str, np.ndarray]:
    """By name, which of `days` it falls on. Of two names for the same days, the retail event's is kept."""
    special = _public_holidays(days, country) | _retail_events(days)
    name_by_days = {}
    for name, is_on in special.items():
        name_by_days[is_on.tobytes()] = name
    return {name: special[name] for name in name_by_days.values()}


def _public_holidays(days: pd.DatetimeIndex, country: str | None) -> dict[str, np.ndarray]:
    """Each on its own date, without the weekday that is given off in its place."""
    if country is None:
        return {}
    calendar = holidays.country_holidays(
        country,
        years=set(days.year),
        observed=False,
        language="en_US",
    )
    dates = defaultdict(list)
    for day in sorted(calendar):
        for name in calendar.get_list(day):
            dates[name].append(pd.Timestamp(day))
    return {name: days.isin(dates[name]) for name in sorted(dates)}


def _retail_events(days: pd.DatetimeIndex) -> dict[str, np.ndarray]:
    """These are offered in every country, and shrink away where they do nothing."""

    def after_black_friday(lag: int) -> np.ndarray:
        # Black Friday follows the fourth Thursday of November.
        earlier = days - lag * DAY
        is_friday = earlier.day_of_week == _FRIDAY
        return is_friday & _between(earlier, _NOVEMBER, 23, 29)

    def december(first: int, last: int) -> np.ndarray:
        return _between(days, _DECEMBER, first, last)

    years = days.year.unique()
    easters = pd.DatetimeIndex([easter(year) for year in years])
    return {
        "Black Friday": after_black_friday(0),
        "Black Friday weekend": after_black_friday(1) | after_black_friday(2),
        "Cyber Monday": after_black_friday(3),
        "Second week before Christmas": december(10, 16),
        "Week before Christmas": december(17, 23),
        "Christmas Eve": december(24, 24),
        "Christmas Day": december(25, 25),
        "Days after Christmas": december(26, 30),
        "New Year's Eve": december(31, 31),
        "Easter Saturday": (days + DAY).isin(easters),
        "Easter Sunday": days.isin(easters),
    }


def _between(days: pd.DatetimeIndex, month: int, first: int, last: int) -> np.ndarray:
    """Which of the days lie from the `first` to the `last` of that month, in any year."""
    in_month = days.month == month
    return in_month & (days.day >= first) & (days.day <= last)
