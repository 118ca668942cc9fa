"""The baseline's features: the calendar, holidays and events, and market factors.

Features are offered generously. Each family's coefficients share a variance that is learned, so those that a market
does not need shrink to nothing.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import holidays
import numpy as np
import pandas as pd
from dateutil.easter import easter

from endcap.marketing_mix.model.periods import DAY, Periods, day_after, grain_of

HARMONICS = 8
SHARP_HARMONICS = 13
SEASONAL_HISTORY_DAYS = 548
"""A factor shows a season once half a year of it can be set beside the year before."""
SEASONAL_ADVANTAGE = 1.5
"""Its squared changes over a year must be this many times smaller than those over a quarter."""
Events = Mapping[str, Sequence[tuple[date, date]]]


@dataclass(frozen=True)
class Family:
    kind: str
    """level, trend, weekday, season, quarter, holiday, event, factor, or shared for what all markets feel."""
    name: str
    columns: np.ndarray
    """(period, column)"""
    scale: float
    """Of the coefficients' prior, as a share of a period's sales. Its heavy tails allow a hundred times that."""


def trend_families(periods: Periods, end: int) -> list[Family]:
    """A straight line; bends for growth that speeds up or slows down, as far as the period `end`; and a start.

    The start stands for what still carries over from advertising before the feed's first day.
    """
    counted = np.arange(len(periods.starts))[:, None]
    years = counted * periods.length / 365.25
    progress = np.minimum(counted / (end - 1), 1)
    arch = progress * (1 - progress)
    bends = np.hstack([arch, arch * (1 - 2 * progress)])
    fading = np.array([0.5, 0.85]) ** np.minimum(counted, 100)
    return [
        Family("trend", "trend", years, 0.005),
        Family("trend", "trend", bends, 0.02),
        Family("level", "level", fading, 0.01),
    ]


def calendar_families(periods: Periods, country: str | None, events: Events, sharp_season: bool) -> list[Family]:
    """`sharp_season` has more harmonics and shrinks them less, where a channel would take what they leave."""
    days = periods.days
    rhythms = _rhythms(days, periods, sharp_season)
    families = [Family(kind, kind, periods.mean(daily), scale) for kind, daily, scale in rhythms]
    if periods.grain == "monthly":  # The season stands for holidays, but longer months sell more.
        lengths = periods.total(np.ones((len(days), 1))) / periods.length - 1
        families.append(Family("season", "season", lengths, 1.0))
    else:
        special = _distinct(_public_holidays(days, country) | _retail_events(days))
        families += [Family("holiday", name, periods.mean(on[:, None]), 0.005) for name, on in special.items()]
    for name, spans in events.items():
        on = np.zeros(len(days), bool)
        for first, last in spans:
            on |= (days.date >= first) & (days.date <= last)
        families.append(Family("event", name, periods.mean(on[:, None]), 0.1))
    return families


def factor_families(factors: pd.DataFrame, periods: Periods, observed: np.ndarray) -> tuple[list[Family], pd.Series]:
    """Each factor, standardised; and for each period, the factors whose value had to be assumed."""
    families = []
    assumed = pd.Series("", periods.starts)
    for name, rows in factors.groupby("factor"):
        known = rows.groupby("date").value.mean()
        daily, rule = _extend(known, periods.days)
        values = periods.mean(daily[:, None])
        if values[observed].std() > 1e-9 * np.abs(values).max():
            families += [Family("factor", str(name), columns, 0.02) for columns in _factor_columns(values, observed)]
            assumed[periods.starts >= _valid_until(known)] += f"; {name}: {rule}"
    return families, assumed.str.removeprefix("; ").where(assumed != "")


def _factor_columns(values: np.ndarray, observed: np.ndarray) -> Iterator[np.ndarray]:
    """The factor and, if it is positive and ranges widely, its logarithm: sales may be in proportion to it."""

    def standardised(column: np.ndarray) -> np.ndarray:
        return (column - column[observed].mean()) / column[observed].std()

    yield standardised(values)
    seen = values[observed]
    if seen.min() > 0 and seen.max() > 1.5 * seen.min() and len(np.unique(seen)) > 2:
        yield standardised(np.log(values.clip(seen.min() / 2)))


def _rhythms(days: pd.DatetimeIndex, periods: Periods, sharp_season: bool) -> Iterator[tuple[str, np.ndarray, float]]:
    """Each family's kind, its columns by day, and its scale."""
    if periods.grain == "daily":
        yield "weekday", np.eye(7)[days.day_of_week] - 1 / 7, 0.05
    for order in orders(periods, SHARP_HARMONICS if sharp_season else HARMONICS):
        yield "season", wave(days, order), 0.1 / order ** (1 if sharp_season else 2)
    yield "quarter", np.eye(3)[(days.month - 1) % 3] - 1 / 3, 0.003
    if periods.grain != "monthly":
        into_quarter = np.asarray((days - days.to_period("Q").start_time).days)[:, None]
        yield "quarter", into_quarter / 91 - 0.5, 0.003
        yield "quarter", (into_quarter >= 84) - 1 / 13, 0.003  # The last of its 13 weeks.


def orders(periods: Periods, most: int) -> range:
    """Of the yearly harmonics. A wave needs two periods to show."""
    return range(1, 1 + min(most, int(183 // periods.length)))


def wave(days: pd.DatetimeIndex, order: int) -> np.ndarray:
    """(day, 2): the sine and cosine of a yearly harmonic."""
    angle = 2 * np.pi * order * days.day_of_year.to_numpy() / 365.25
    return np.column_stack([np.sin(angle), np.cos(angle)])


def _public_holidays(days: pd.DatetimeIndex, country: str | None) -> dict[str, np.ndarray]:
    if country is None:
        return {}
    calendar = holidays.country_holidays(country, years=set(days.year), observed=False, language="en_US")
    dates = defaultdict(list)
    for day in sorted(calendar):
        for name in calendar.get_list(day):
            dates[name].append(pd.Timestamp(day))
    return {name: days.isin(dates[name]) for name in sorted(dates)}


def _retail_events(days: pd.DatetimeIndex) -> dict[str, np.ndarray]:
    def after_black_friday(lag: int) -> np.ndarray:
        friday = days - pd.Timedelta(days=lag)
        return (friday.month == 11) & (friday.day_of_week == 4) & (friday.day >= 23) & (friday.day <= 29)

    def december(first: int, last: int) -> np.ndarray:
        return (days.month == 12) & (days.day >= first) & (days.day <= last)

    easters = pd.DatetimeIndex([easter(year) for year in days.year.unique()])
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
        "Easter Saturday": (days + pd.Timedelta(days=1)).isin(easters),
        "Easter Sunday": days.isin(easters),
    }


def _distinct(special: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """One name for each set of days."""
    by_days = {on.tobytes(): name for name, on in special.items()}
    return {name: special[name] for name in by_days.values()}


def _valid_until(known: pd.Series) -> pd.Timestamp:
    """A value holds until the next would be due."""
    dates = known.index.to_series()
    if grain_of(dates) == "monthly":
        return day_after(known.index[-1], "monthly")
    return known.index[-1] + (dates.diff().median() if len(known) > 1 else DAY)


def _extend(known: pd.Series, days: pd.DatetimeIndex) -> tuple[np.ndarray, str]:
    """A factor on every day. Beyond its ends it follows its season, if a year ago tells more than a quarter ago."""
    daily = known.asfreq("D").ffill()
    held = known.reindex(days, method="ffill").fillna(known.iloc[0]).to_numpy()
    over_year = (daily.diff(365) ** 2).mean()
    over_quarter = (daily.diff(91) ** 2).mean()
    if len(daily) < SEASONAL_HISTORY_DAYS or not over_year < over_quarter / SEASONAL_ADVANTAGE:
        return held, "last value"

    def waves(dates: pd.DatetimeIndex) -> np.ndarray:
        return np.column_stack([np.ones(len(dates)), *(wave(dates, order) for order in (1, 2, 3))])

    seasonal = waves(days) @ np.linalg.lstsq(waves(daily.index), daily.to_numpy())[0]
    return np.where((days < known.index[0]) | (days >= _valid_until(known)), seasonal, held), "seasonal value"
