"""When each store traded, worked out from the dates of its sales."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

WEEK = 7
SILENT_DAYS = 28
"""No store counts as closed for a silence this short."""
GAPS_BEFORE_CLOSED = 3
GAPS_BEFORE_SHUT = 10
"""How many of its usual gaps between sales a store must be silent to have closed, or to have shut for a while."""
PERIODS_BEFORE_CLOSED = 1.5
"""The same for a store whose rows are totals of a month or more."""
LONGEST_MONTH = 31
MOST_STRETCHES = 8


@dataclass(frozen=True)
class Trading:
    """The window is cut into a few stretches of whole months. Arrays are stores by stretches."""

    stores: pd.DataFrame
    """By store_id: its `weeks` of trade, its `first` and `last` day, and whether it `is_open` at the window's end."""
    presence: np.ndarray
    """The share of the stretch for which the store was there."""
    sales: np.ndarray
    """What it sold in the stretch; NaN where its rows are too coarse to say."""

    def rows(self, rows: np.ndarray) -> "Trading":
        return Trading(self.stores.iloc[rows], self.presence[rows], self.sales[rows])


def trading_of(months: pd.DataFrame, leave_out: Sequence[tuple[date, date]]) -> Trading:
    """From a row per store and `month` in which it has rows of sales.

    `first` and `last` are the first and last day that these stand for, `dates` how many different dates they have,
    `period` the days that one stands for, and `value` their money.
    """
    months = months.sort_values(["store_id", "month"], ignore_index=True)
    months["start"], months["end"] = _days_elapsed(months, leave_out)

    stores = months.groupby("store_id").agg(
        first=("first", "min"),
        last=("last", "max"),
        start=("start", "min"),
        end=("end", "max"),
        dates=("dates", "sum"),
        period=("period", "max"),
    )
    # The usual days from one sale to the next.
    span = stores.end - stores.start
    between_dates = ((span - 1) / (stores.dates - 1)).fillna(WEEK)
    stores["gap"] = np.where(stores.period > 1, stores.period, between_dates)

    has_totals = stores.period > WEEK
    gaps_allowed = np.where(has_totals, PERIODS_BEFORE_CLOSED, GAPS_BEFORE_CLOSED)
    grace = np.maximum(SILENT_DAYS, gaps_allowed * stores.gap)
    stores["is_open"] = months.end.max() - stores.end <= grace
    stores["is_old"] = stores.start <= grace

    days = np.where(has_totals, _days_of_totals(months, stores), _days_of_sales(months, stores))
    stores["weeks"] = np.maximum(days, 1) / WEEK
    presence, sales = _by_stretch(months, stores)
    return Trading(stores[["weeks", "first", "last", "is_open"]], presence, sales)


def _days_elapsed(months: pd.DataFrame, leave_out: Sequence[tuple[date, date]]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's start and end, in days from the first sale. Time stands still in the periods that are left out."""
    origin = months["first"].min()
    start = (months["first"] - origin).dt.days
    end = (months["last"] - origin).dt.days + 1  # The day after the last.

    calendar = origin + pd.to_timedelta(np.arange(end.max()), "D")
    counts = np.ones(len(calendar), bool)
    for first, last in leave_out:
        counts &= (calendar < pd.Timestamp(first)) | (calendar > pd.Timestamp(last))
    elapsed = np.concatenate([[0], np.cumsum(counts)])
    return elapsed[start], elapsed[end]


def _days_of_sales(months: pd.DataFrame, stores: pd.DataFrame) -> pd.Series:
    """From the first sale to the last, less long silences.

    The last day's sales stand for the usual gap to the next, up to a week: a delivery lasts until another comes.
    """
    silence = months.start - months.groupby("store_id").end.shift()
    longest = np.maximum(SILENT_DAYS, GAPS_BEFORE_SHUT * months.store_id.map(stores.gap))
    shut = silence.where(silence > longest, 0).groupby(months.store_id).sum()
    days = stores.end - stores.start - shut

    gap = ((days - 1) / (stores.dates - 1)).fillna(WEEK).clip(1, WEEK)
    return days + np.where(stores.period == 1, gap - 1, 0)


def _days_of_totals(months: pd.DataFrame, stores: pd.DataFrame) -> pd.Series:
    """The days of the periods that have a row.

    The period in which a store opened or closed counts only as far as its sales show, at the other periods' rate.
    """
    days = (months.end - months.start).astype(float)
    store = stores.loc[months.store_id].reset_index()
    opened = (months.start == store.start) & (store.start > months.start.min())
    closed = (months.end == store.end) & (store.end < months.end.max())
    whole = ~opened & ~closed

    whole_value = (months.value * whole).groupby(months.store_id).sum()
    whole_days = (days * whole).groupby(months.store_id).sum()
    daily_value = months.store_id.map(whole_value / whole_days)
    shown = (months.value / daily_value).clip(1, days).fillna(days)
    return days.where(whole, shown).groupby(months.store_id).sum()


def _by_stretch(months: pd.DataFrame, stores: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The `presence` and the `sales` of `Trading`."""
    month, all_months = pd.factorize(months.month, sort=True)
    count = min(len(all_months), MOST_STRETCHES)
    stretch = month * count // len(all_months)
    starts = months.start.groupby(stretch).min().to_numpy()
    ends = np.append(starts[1:], months.end.max())

    # A store whose first sale comes soon, or whose last comes late, was there all the time.
    arrived = np.where(stores.is_old, 0, stores.start)[:, None]
    left = np.where(stores.is_open, ends[-1], stores.end)[:, None]
    days_there = np.minimum(left, ends) - np.maximum(arrived, starts)
    presence = days_there.clip(0) / np.maximum(ends - starts, 1)

    store = stores.index.get_indexer(months.store_id)
    sales = np.zeros(presence.shape)
    np.add.at(sales, (store, stretch), months.value.fillna(0))
    sales[stores.period > LONGEST_MONTH] = np.nan
    return presence, sales
