"""The baseline's features: the calendar, holidays and events, and market factors.

Features are offered generously. Each family's coefficients share a variance that is learned, so those that a market
does not need shrink to nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.periods import DAY, DAYS_IN_YEAR, Periods, day_after, grain_of
from endcap.marketing_mix.model.special_days import special_days

HARMONICS = 8
SHARP_HARMONICS = 13
"""How many yearly waves the season has: as a rule, and where a channel is bought for the season."""
START_DECAYS = np.array([0.5, 0.85])
"""By period, of the two columns for what carries over from before the feed: one short, one long."""
WIDE_RANGE = 1.5
"""A positive factor ranges widely if its greatest value is this many times its least."""
SEASONAL_HISTORY_DAYS = 548
"""A factor shows a season once half a year of it can be set beside the year before."""
SEASONAL_ADVANTAGE = 1.5
"""Its squared changes over a year must be this many times smaller than those over a quarter."""
Events = Mapping[str, Sequence[tuple[date, date]]]
"""By name, each of an event's spans as its first and last day."""


@dataclass(frozen=True)
class Family:
    """Features whose coefficients share a variance."""

    kind: str
    """level, trend, weekday, season, quarter, holiday, event, factor, or shared for what all markets feel."""
    name: str
    columns: np.ndarray
    """(period, column)"""
    scale: float
    """Of the coefficients' prior, as a share of a period's sales. Its heavy tails allow a hundred times that."""


def trend_families(periods: Periods, end: int) -> list[Family]:
    """A straight line; curvature for growth that speeds up or slows down, as far as the period `end`; and a start.

    The start stands for what still carries over from advertising before the feed's first day.
    """
    counted = np.arange(len(periods.starts))[:, None]
    years = counted * periods.length / DAYS_IN_YEAR
    progress = np.minimum(counted / (end - 1), 1)
    # A parabola and a cubic that are 0 at both ends, so that a forecast follows the straight line alone.
    arch = progress * (1 - progress)
    curvature = np.hstack([arch, arch * (1 - 2 * progress)])
    fading = START_DECAYS ** np.minimum(counted, 100)  # Higher powers would turn subnormal, and slow.
    return [
        Family("trend", "trend", years, scale=0.005),
        Family("trend", "trend", curvature, scale=0.02),
        Family("level", "level", fading, scale=0.01),
    ]


def calendar_families(periods: Periods, country: str | None, events: Events, sharp_season: bool) -> list[Family]:
    """`sharp_season` has more harmonics and shrinks them less, where a channel would take what they leave."""
    days = periods.days
    rhythms = _rhythms(days, periods, sharp_season)
    families = [Family(kind, kind, periods.mean(daily), scale) for kind, daily, scale in rhythms]
    if periods.grain == "monthly":  # The season stands for holidays, but longer months sell more.
        day_counts = periods.total(np.ones((len(days), 1)))
        lengths = day_counts / periods.length - 1
        families.append(Family("season", "season", lengths, scale=1.0))
    else:
        for name, on in special_days(days, country).items():
            families.append(Family("holiday", name, periods.mean(on[:, None]), scale=0.005))
    for name, spans in events.items():
        on = np.zeros(len(days), bool)
        for first, last in spans:
            on |= (days.date >= first) & (days.date <= last)
        families.append(Family("event", name, periods.mean(on[:, None]), scale=0.1))
    return families


def factor_families(factors: pd.DataFrame, periods: Periods, observed: np.ndarray) -> tuple[list[Family], pd.Series]:
    """Each factor, standardised; and for each period, the factors whose value had to be assumed."""
    families = []
    assumed = pd.Series("", periods.starts)
    for name, rows in factors.groupby("factor"):
        known = rows.groupby("date").value.mean()
        daily, rule = _extend(known, periods.days)
        values = periods.mean(daily[:, None])
        varies = values[observed].std() > 1e-9 * np.abs(values).max()  # By more than rounding.
        if not varies:
            continue
        for columns in _factor_columns(values, observed):
            families.append(Family("factor", str(name), columns, scale=0.02))
        past_last_value = periods.starts >= _valid_until(known)
        assumed[past_last_value] += f"; {name}: {rule}"
    return families, assumed.str.removeprefix("; ").where(assumed != "")


def without_trend(columns: np.ndarray) -> np.ndarray:
    """Columns (period, column), each less its least-squares line."""
    count = len(columns)
    line = np.column_stack([np.ones(count), np.arange(count)])
    return columns - line @ np.linalg.lstsq(line, columns)[0]


def _factor_columns(values: np.ndarray, observed: np.ndarray) -> Iterator[np.ndarray]:
    """The factor and, if it is positive and ranges widely, its logarithm: sales may be in proportion to it."""

    def standardised(column: np.ndarray) -> np.ndarray:
        return (column - column[observed].mean()) / column[observed].std()

    yield standardised(values)
    seen = values[observed]
    ranges_widely = seen.min() > 0 and seen.max() > WIDE_RANGE * seen.min()
    is_switch = len(np.unique(seen)) <= 2  # Its logarithm would be the same feature again.
    if ranges_widely and not is_switch:
        positive = values.clip(seen.min() / 2)  # Unobserved periods may still hold a 0.
        yield standardised(np.log(positive))


def _rhythms(days: pd.DatetimeIndex, periods: Periods, sharp_season: bool) -> Iterator[tuple[str, np.ndarray, float]]:
    """Each family's kind, its columns by day, and its scale. Columns are centred, so that the level keeps the mean."""
    if periods.grain == "daily":
        weekday = np.eye(7)[days.day_of_week]
        yield "weekday", weekday - 1 / 7, 0.05

    harmonics = SHARP_HARMONICS if sharp_season else HARMONICS
    shrinkage = 1 if sharp_season else 2  # The power of its order by which a wave is expected to be smaller.
    for order in orders(periods, harmonics):
        yield "season", wave(days, order), 0.1 / order**shrinkage

    month_of_quarter = np.eye(3)[(days.month - 1) % 3]
    yield "quarter", month_of_quarter - 1 / 3, 0.003
    if periods.grain != "monthly":
        quarter_starts = days.to_period("Q").start_time
        days_into_quarter = np.asarray((days - quarter_starts).days)[:, None]
        in_13th_week = days_into_quarter >= 12 * 7
        yield "quarter", days_into_quarter / 91 - 0.5, 0.003
        yield "quarter", in_13th_week - 1 / 13, 0.003


def orders(periods: Periods, most: int) -> range:
    """Of the yearly harmonics. A wave needs two periods to show."""
    periods_in_half_year = int(183 // periods.length)
    return range(1, 1 + min(most, periods_in_half_year))


def wave(days: pd.DatetimeIndex, order: int) -> np.ndarray:
    """(day, 2): the sine and cosine of a yearly harmonic."""
    angle = 2 * np.pi * order * days.day_of_year.to_numpy() / DAYS_IN_YEAR
    return np.column_stack([np.sin(angle), np.cos(angle)])


def _valid_until(known: pd.Series) -> pd.Timestamp:
    """A value holds until the next would be due."""
    dates = known.index.to_series()
    if grain_of(dates) == "monthly":
        return day_after(known.index[-1], "monthly")
    usual_gap = dates.diff().median() if len(known) > 1 else DAY
    return known.index[-1] + usual_gap


def _extend(known: pd.Series, days: pd.DatetimeIndex) -> tuple[np.ndarray, str]:
    """A factor on every day, and the name of the rule that holds beyond its ends.

    There it follows its season, if a year ago tells more than a quarter ago. Otherwise it keeps its nearest value.
    """
    daily = known.asfreq("D").ffill()
    held = known.reindex(days, method="ffill").fillna(known.iloc[0]).to_numpy()
    over_year = (daily.diff(365) ** 2).mean()
    over_quarter = (daily.diff(91) ** 2).mean()
    has_season = over_year < over_quarter / SEASONAL_ADVANTAGE
    if len(daily) < SEASONAL_HISTORY_DAYS or not has_season:
        return held, "last value"

    def waves(dates: pd.DatetimeIndex) -> np.ndarray:
        """(date, column): a constant, and three harmonics."""
        harmonics = [wave(dates, order) for order in (1, 2, 3)]
        return np.column_stack([np.ones(len(dates)), *harmonics])

    coefficients = np.linalg.lstsq(waves(daily.index), daily.to_numpy())[0]
    seasonal = waves(days) @ coefficients
    beyond_ends = (days < known.index[0]) | (days >= _valid_until(known))
    return np.where(beyond_ends, seasonal, held), "seasonal value"
