"""The baseline's features of time: the trend, the calendar, holidays and events. `factors` has the market's own.

    coefficient = Normal(0, variance[family])
    variance[family] = scale[family]**2 / ChiSquare(1)

Features are offered generously. Each family's coefficients share a variance that is learned, so those that a market
does not need shrink to nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.periods import DAYS_IN_YEAR, Periods
from endcap.marketing_mix.model.special_days import special_days

HARMONICS = 8
"""How many yearly waves the season has, as a rule."""
SHARP_HARMONICS = 13
"""The same where a channel is bought for the season."""
START_DECAYS = np.array([0.5, 0.85])
"""By period, of the two columns for what carries over from before the feed: one short, one long."""
_LONGEST_START = 100
"""Periods after which those columns fade no further. Higher powers would turn subnormal, and slow."""
_HALF_YEAR_DAYS = 183
_QUARTER_DAYS = 91
_QUARTER_WEEKS = 13

Events = Mapping[str, Sequence[tuple[date, date]]]
"""By name, each of an event's spans as its first and last day."""


@dataclass(frozen=True)
class Family:
    """Features whose coefficients share a variance."""

    kind: str
    """level, trend, weekday, season, quarter, holiday, event, factor, or shared for what all markets feel."""
    name: str
    """That of the holiday, event or factor; otherwise the kind."""
    columns: np.ndarray
    """(period, column)"""
    scale: float
    """Of the coefficients' prior, as a share of a period's sales. Its heavy tails allow a hundred times that."""


def trend_families(periods: Periods, end: int) -> list[Family]:
    """A straight line; curvature for growth that speeds up or slows down, as far as the period `end`; and a start.

    The start stands for what still carries over from advertising before the feed's first day.
    """
    period_number = np.arange(len(periods.starts))[:, None]
    years = period_number * periods.length / DAYS_IN_YEAR

    # A parabola and a cubic that are 0 at both ends, so that a forecast follows the straight line alone.
    progress = np.minimum(period_number / (end - 1), 1)
    parabola = progress * (1 - progress)
    cubic = parabola * (1 - 2 * progress)
    curvature = np.hstack([parabola, cubic])

    start = START_DECAYS ** np.minimum(period_number, _LONGEST_START)
    return [
        Family("trend", "trend", years, scale=0.005),
        Family("trend", "trend", curvature, scale=0.02),
        Family("level", "level", start, scale=0.01),
    ]


def calendar_families(periods: Periods, country: str | None, events: Events, sharp_season: bool) -> list[Family]:
    """The weekday, the season, the quarter, holidays and events. A period has the mean of its days' values.

    `sharp_season` has more harmonics and shrinks them less, where a channel would take what they leave.
    """
    families = list(_cycles(periods, sharp_season))
    if periods.grain == "monthly":  # The season stands for holidays, but longer months sell more.
        families.append(_month_lengths(periods))
    else:
        families.extend(_holidays(periods, country))
    families.extend(_events(periods, events))
    return families


def without_trend(columns: np.ndarray) -> np.ndarray:
    """Columns (period, column), each less its least-squares line."""
    count = len(columns)
    line = np.column_stack([np.ones(count), np.arange(count)])
    coefficients = np.linalg.lstsq(line, columns)[0]
    return columns - line @ coefficients


def orders(periods: Periods, most: int) -> range:
    """Of the yearly harmonics, from 1. A wave needs two periods to show."""
    periods_in_half_year = int(_HALF_YEAR_DAYS // periods.length)
    highest = min(most, periods_in_half_year)
    return range(1, highest + 1)


def wave(days: pd.DatetimeIndex, order: int) -> np.ndarray:
    """(day, 2): the sine and cosine of a harmonic that goes round `order` times a year."""
    day_of_year = days.day_of_year.to_numpy()
    angle = 2 * np.pi * order * day_of_year / DAYS_IN_YEAR
    return np.column_stack([np.sin(angle), np.cos(angle)])


def _cycles(periods: Periods, sharp_season: bool) -> Iterator[Family]:
    """What repeats every week, year or quarter. Columns are centred, so that the level keeps the mean."""
    days = periods.days

    def family(kind: str, daily: np.ndarray, scale: float) -> Family:
        return Family(kind, kind, periods.mean(daily), scale)

    if periods.grain == "daily":
        weekday = np.eye(7)[days.day_of_week]
        yield family("weekday", weekday - 1 / 7, scale=0.05)

    harmonics = SHARP_HARMONICS if sharp_season else HARMONICS
    shrinkage = 1 if sharp_season else 2  # The power of its order by which a wave is expected to be smaller.
    for order in orders(periods, harmonics):
        scale = 0.1 / order**shrinkage
        yield family("season", wave(days, order), scale)

    # Sales targets and budgets run by the quarter.
    month_number = (days.month - 1) % 3
    month_of_quarter = np.eye(3)[month_number]
    yield family("quarter", month_of_quarter - 1 / 3, scale=0.003)
    if periods.grain == "monthly":
        return
    since_quarter_start = days - days.to_period("Q").start_time
    days_into_quarter = np.asarray(since_quarter_start.days)[:, None]
    progress = days_into_quarter / _QUARTER_DAYS
    yield family("quarter", progress - 0.5, scale=0.003)
    in_last_week = days_into_quarter >= _QUARTER_DAYS - 7
    yield family("quarter", in_last_week - 1 / _QUARTER_WEEKS, scale=0.003)


def _month_lengths(periods: Periods) -> Family:
    """By what share each month is longer than the average one. The scale expects sales to be in proportion."""
    every_day = np.ones((len(periods.days), 1))
    day_counts = periods.total(every_day)
    longer_by = day_counts / periods.length - 1
    return Family("season", "season", longer_by, scale=1.0)


def _holidays(periods: Periods, country: str | None) -> Iterator[Family]:
    """Each is a family of its own, since most do nothing and a few do a lot."""
    for name, is_on in special_days(periods.days, country).items():
        share_of_days = periods.mean(is_on[:, None])
        yield Family("holiday", name, share_of_days, scale=0.005)


def _events(periods: Periods, events: Events) -> Iterator[Family]:
    """The user's own, which are expected to matter more than a holiday does."""
    dates = periods.days.date
    for name, spans in events.items():
        is_on = np.zeros(len(dates), bool)
        for first, last in spans:
            is_on |= (dates >= first) & (dates <= last)
        share_of_days = periods.mean(is_on[:, None])
        yield Family("event", name, share_of_days, scale=0.1)
