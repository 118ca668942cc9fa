"""A market's calendar: days, weeks or months, as its sales are kept. That choice is its *grain*."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from endcap.errors import CannotFit

Grain = Literal["daily", "weekly", "monthly"]
DAYS_IN_YEAR = 365.25
DAYS_IN_WHOLE_WEEKS = 364
"""A year in which weekdays keep their places."""
PERIOD_DAYS = {
    "daily": 1.0,
    "weekly": 7.0,
    "monthly": DAYS_IN_YEAR / 12,
}
DAY = pd.Timedelta(days=1)
WEEK_START_TO_END = 6 * DAY
"""From a week's first day to its last."""
_LEAST_DATES = 4
"""Fewer dates than this show no grain."""
_LONGEST_MONTH = 31
_LONGEST_DAILY_GAP = 3 * DAY
"""Weekends and closing days leave no longer gaps, as a rule."""


def periods_in(days: float, period_days: float) -> int:
    """The whole number of periods that comes nearest to so many days."""
    return round(days / period_days)


def periods_in_year(period_days: float) -> int:
    """365 days, 52 weeks or 12 months: "the last year" of budgets, curves and experiments."""
    return periods_in(365, period_days)


def grain_of(dates: pd.Series) -> Grain:
    """Weekly or monthly where the dates leave no doubt; gaps are allowed."""
    days = pd.DatetimeIndex(dates.unique()).sort_values()
    if len(days) < _LEAST_DATES:
        return "daily"
    gaps = np.diff(days) // DAY
    usual_gap = np.median(gaps)

    same_day_of_month = days.is_month_end.all() or days.day.nunique() == 1
    if usual_gap <= _LONGEST_MONTH and same_day_of_month:
        return "monthly"
    same_weekday = not (gaps % 7).any()
    if usual_gap == 7 and same_weekday:
        return "weekly"
    return "daily"


def first_days(dates: pd.Series, grain: Grain) -> pd.Series:
    """The first day of each date's period. A week is dated by that already, but a month by any of its days."""
    if grain != "monthly":
        return dates
    months = dates.dt.to_period("M")
    return months.dt.start_time


def from_week_ends(rows: pd.DataFrame) -> pd.DataFrame:
    """Weekly rows that are dated by their last days, dated by their first. Other rows stay as they are."""
    if grain_of(rows.date) != "weekly":
        return rows
    return rows.assign(date=rows.date - WEEK_START_TO_END)


def factors_by_first_days(factors: pd.DataFrame, weeks_by_last_day: bool) -> pd.DataFrame:
    """A factor's value holds from its date on, so it must bear its period's first day. Each has its own grain."""
    all_weekly = grain_of(factors.date) == "weekly"  # This tells for a factor with too few dates of its own.

    def redated(dates: pd.Series) -> pd.Series:
        """One factor's dates."""
        grain = "weekly" if all_weekly else grain_of(dates)
        if grain == "weekly" and weeks_by_last_day:
            return dates - WEEK_START_TO_END
        if dates.dt.is_month_end.all():
            return first_days(dates, grain)
        return dates

    dates = factors.groupby("factor").date.transform(redated)
    return factors.assign(date=dates)


def period_step(grain: Grain) -> pd.DateOffset | pd.Timedelta:
    """From one period's first day to the next one's."""
    if grain == "monthly":
        return pd.DateOffset(months=1)
    return PERIOD_DAYS[grain] * DAY


def day_after(first_day: pd.Timestamp, grain: Grain) -> pd.Timestamp:
    """The day after the period that starts on `first_day`."""
    return first_day + period_step(grain)


@dataclass(frozen=True)
class Periods:
    """An unbroken run of days, weeks or months."""

    grain: Grain
    edges: pd.DatetimeIndex
    """Each period's first day, and the day after the last period."""

    @classmethod
    def within(cls, first: pd.Timestamp, end: pd.Timestamp, sales_dates: pd.Series) -> "Periods":
        """The periods of the sales that lie wholly between `first` and the day before `end`."""
        grain = grain_of(sales_dates)
        usual_gap = sales_dates.sort_values().diff().median()
        if grain == "daily" and usual_gap > _LONGEST_DAILY_GAP:
            raise CannotFit(
                f"market_sales.date is neither daily, weekly nor monthly: dates such as {sales_dates.max():%Y-%m-%d} "
                f"lie about {usual_gap.days} days apart. Give a row per day, per week on one weekday, or per month."
            )
        # Weeks start on the weekday of the sales' dates. pandas writes that as W-MON.
        weekday = sales_dates.min().day_name()
        frequencies = {
            "daily": "D",
            "weekly": f"W-{weekday[:3].upper()}",
            "monthly": "MS",
        }
        edges = pd.date_range(first, end, freq=frequencies[grain])
        return cls(grain, edges)

    @property
    def starts(self) -> pd.DatetimeIndex:
        """Each period's first day, by which the outputs date it."""
        return self.edges[:-1]

    @property
    def length(self) -> float:
        """Of an average period, in days."""
        return PERIOD_DAYS[self.grain]

    @property
    def days(self) -> pd.DatetimeIndex:
        """Every day of every period. Features and spend are laid out on these, and then summed."""
        return pd.date_range(self.edges[0], self.edges[-1], inclusive="left")

    def total(self, daily: np.ndarray) -> np.ndarray:
        """Sums by period of an array with a row for each of `days`."""
        since_first_day = self.starts - self.edges[0]
        first_rows = np.asarray(since_first_day.days)
        return np.add.reduceat(daily.astype(float), first_rows, axis=0)

    def mean(self, daily: np.ndarray) -> np.ndarray:
        """Means by period of such an array."""
        day_counts = np.diff(self.edges) / DAY
        return (self.total(daily).T / day_counts).T

    def share_between(self, first: pd.Timestamp, last: pd.Timestamp) -> np.ndarray:
        """(period): the share of its days that lie from `first` to `last`."""
        # The edges are counted in days from `first`, and those outside the span are moved to its ends.
        since_first = self.edges.to_numpy() - first.to_datetime64()
        edges = since_first / DAY.to_timedelta64()
        day_count = (last - first).days + 1
        edges_inside = edges.clip(0, day_count)
        return np.diff(edges_inside) / np.diff(edges)
