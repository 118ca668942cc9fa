"""A market's calendar: days, weeks or months, as its sales are kept."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from endcap.errors import CannotFit

Grain = Literal["daily", "weekly", "monthly"]
PERIOD_DAYS = {"daily": 1.0, "weekly": 7.0, "monthly": 365.25 / 12}
DAY = pd.Timedelta(days=1)
DAYS_IN_YEAR = 365.25
WEEK_START_TO_END = 6 * DAY
"""From a week's first day to its last."""
_LEAST_DATES = 4
"""Fewer dates than this show no grain."""
_LONGEST_DAILY_GAP = 3 * DAY
"""Weekends and closing days leave no longer gaps, as a rule."""


def periods_in(days: float, period_days: float) -> int:
    """The whole number of periods that comes nearest to so many days."""
    return round(days / period_days)


def grain_of(dates: pd.Series) -> Grain:
    """Weekly or monthly where the dates leave no doubt; gaps are allowed."""
    days = pd.DatetimeIndex(dates.unique()).sort_values()
    if len(days) < _LEAST_DATES:
        return "daily"
    gaps = np.diff(days) // DAY
    usual_gap = np.median(gaps)
    same_day_of_month = days.is_month_end.all() or days.day.nunique() == 1
    if usual_gap <= 31 and same_day_of_month:
        return "monthly"
    same_weekday = not (gaps % 7).any()
    return "weekly" if usual_gap == 7 and same_weekday else "daily"


def first_days(dates: pd.Series, grain: Grain) -> pd.Series:
    """A week is dated by its first day, and a month by any of its days."""
    return dates.dt.to_period("M").dt.start_time if grain == "monthly" else dates


def from_week_ends(rows: pd.DataFrame) -> pd.DataFrame:
    """Weekly rows that are dated by their last days, dated by their first."""
    if grain_of(rows.date) != "weekly":
        return rows
    return rows.assign(date=rows.date - WEEK_START_TO_END)


def factors_by_first_days(factors: pd.DataFrame, weeks_by_last_day: bool) -> pd.DataFrame:
    """A factor's value holds from its date on, so it must bear its period's first day. Each has its own grain."""
    all_weekly = grain_of(factors.date) == "weekly"  # This tells for a factor with too few dates of its own.

    def redated(dates: pd.Series) -> pd.Series:
        grain = "weekly" if all_weekly else grain_of(dates)
        if grain == "weekly" and weeks_by_last_day:
            return dates - WEEK_START_TO_END
        return first_days(dates, grain) if dates.dt.is_month_end.all() else dates

    return factors.assign(date=factors.groupby("factor").date.transform(redated))


def period_step(grain: Grain) -> pd.DateOffset | pd.Timedelta:
    """From one period's first day to the next one's."""
    return pd.DateOffset(months=1) if grain == "monthly" else PERIOD_DAYS[grain] * DAY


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
        gap = sales_dates.sort_values().diff().median()
        if grain == "daily" and gap > _LONGEST_DAILY_GAP:
            raise CannotFit(
                f"market_sales.date is neither daily, weekly nor monthly: dates such as {sales_dates.max():%Y-%m-%d} "
                f"lie about {gap.days} days apart. Give a row per day, per week on one weekday, or per month."
            )
        weekday = sales_dates.min().day_name()[:3].upper()
        frequency = {"daily": "D", "weekly": f"W-{weekday}", "monthly": "MS"}[grain]
        return cls(grain, pd.date_range(first, end, freq=frequency))

    @property
    def starts(self) -> pd.DatetimeIndex:
        return self.edges[:-1]

    @property
    def length(self) -> float:
        """Of an average period, in days."""
        return PERIOD_DAYS[self.grain]

    @property
    def days(self) -> pd.DatetimeIndex:
        return pd.date_range(self.edges[0], self.edges[-1], inclusive="left")

    def total(self, daily: np.ndarray) -> np.ndarray:
        """Sums by period of an array with a row for each of `days`."""
        first_rows = np.asarray((self.starts - self.edges[0]).days)
        return np.add.reduceat(daily.astype(float), first_rows, axis=0)

    def mean(self, daily: np.ndarray) -> np.ndarray:
        """Means by period of such an array."""
        day_counts = np.diff(self.edges) / DAY
        return (self.total(daily).T / day_counts).T

    def share_between(self, first: pd.Timestamp, last: pd.Timestamp) -> np.ndarray:
        """Each period's share of days from `first` to `last`."""
        days_after_first = (self.edges.to_numpy() - first.to_datetime64()) / DAY.to_timedelta64()
        day_count = (last - first).days + 1
        days_inside = np.diff(days_after_first.clip(0, day_count))
        return days_inside / np.diff(days_after_first)
