"""When each store traded, worked out from the dates of its sales.

    weekly sales = the value of a store's sales / its weeks of trade

No table says when a store opened, closed or shut for a refit, so its silences must. Time is counted in days from the
chain's first sale, and stands still in the periods that are left out.

The steps hand on two frames. `months` is the input of `trading_of`, with each row's `start` and `end` in those days.
`stores` has a row for each store: see `_by_store`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

WEEK = 7
SILENT_DAYS = 28
"""No store counts as closed for a silence this short."""
GAPS_BEFORE_CLOSED = 3
"""A store that has been silent for more of its usual gaps between sales, at the window's end, has closed."""
PERIODS_BEFORE_CLOSED = 1.5
"""The same for a store whose rows are totals of a month or more."""
GAPS_BEFORE_SHUT = 10
"""A store that was silent for more of its usual gaps, and then sold again, was shut for that time."""
LONGEST_MONTH = 31
MOST_STRETCHES = 8
"""The market model works out each stretch's stores apart, so its cost grows with their number."""


@dataclass(frozen=True)
class Trading:
    """The stores' time of trade. The window is cut into a few stretches of whole months."""

    stores: pd.DataFrame
    """By store_id: its `weeks` of trade, its `first` and `last` day, and whether it `is_open` at the window's end."""
    presence: np.ndarray
    """Stores by stretches: the share of the stretch for which the store was there."""
    sales: np.ndarray
    """Stores by stretches: what it sold, in money. NaN where its rows are too coarse to say."""

    def of_stores(self, store_ids: pd.Series) -> "Trading":
        """Only those stores, in that order. All of them must have traded."""
        positions = self.stores.index.get_indexer(store_ids)
        return Trading(
            stores=self.stores.iloc[positions],
            presence=self.presence[positions],
            sales=self.sales[positions],
        )


def trading_of(months: pd.DataFrame, leave_out: Sequence[tuple[date, date]]) -> Trading:
    """From a row per store and `month` in which it has rows of sales.

    first, last: the first and last day that those rows stand for.
    dates: how many different dates they have.
    period: the days that one of them stands for, such as 1 or 7.
    value: their money.
    """
    months = months.sort_values(["store_id", "month"], ignore_index=True)
    months["start"], months["end"] = _days_elapsed(months, leave_out)
    stores = _by_store(months)

    days = np.where(
        stores.has_totals,
        _days_of_totals(months, stores),
        _days_of_sales(months, stores),
    )
    stores["weeks"] = np.maximum(days, 1) / WEEK

    stretch = _stretches(months)
    presence = _presence(months, stores, stretch)
    return Trading(
        stores=stores[["weeks", "first", "last", "is_open"]],
        presence=presence,
        sales=_sales_by_stretch(months, stores, stretch),
    )


def _days_elapsed(months: pd.DataFrame, leave_out: Sequence[tuple[date, date]]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's start and end, in the days that count since the first sale. The end is the day after the last."""
    origin = months["first"].min()
    start = (months["first"] - origin).dt.days
    end = (months["last"] - origin).dt.days + 1

    calendar = origin + pd.to_timedelta(np.arange(end.max()), "D")
    is_counted = np.ones(len(calendar), bool)
    for first, last in leave_out:
        is_before = calendar < pd.Timestamp(first)
        is_after = calendar > pd.Timestamp(last)
        is_counted &= is_before | is_after
    elapsed = np.concatenate([[0], np.cumsum(is_counted)])
    return elapsed[start], elapsed[end]


def _by_store(months: pd.DataFrame) -> pd.DataFrame:
    """The months' columns over each store's whole time, and:

    gap: the usual days from one of its sales to the next.
    has_totals: whether its rows stand for more than a week each.
    was_open, is_open: whether it traded at the window's start, and at its end.
    """
    stores = months.groupby("store_id").agg(
        first=("first", "min"),
        last=("last", "max"),
        start=("start", "min"),
        end=("end", "max"),
        dates=("dates", "sum"),
        period=("period", "max"),
    )
    between_dates = _mean_gap(stores.end - stores.start, stores.dates)
    stores["gap"] = np.where(stores.period > 1, stores.period, between_dates)
    stores["has_totals"] = stores.period > WEEK

    gaps_allowed = np.where(stores.has_totals, PERIODS_BEFORE_CLOSED, GAPS_BEFORE_CLOSED)
    silence_allowed = np.maximum(SILENT_DAYS, gaps_allowed * stores.gap)
    silence_at_end = months.end.max() - stores.end
    stores["is_open"] = silence_at_end <= silence_allowed
    stores["was_open"] = stores.start <= silence_allowed
    return stores


def _mean_gap(days: pd.Series, dates: pd.Series) -> pd.Series:
    """The days from one date with sales to the next, where so many dates span so many days. For one date, a week."""
    gap = (days - 1) / (dates - 1)
    return gap.fillna(WEEK)


def _days_of_sales(months: pd.DataFrame, stores: pd.DataFrame) -> pd.Series:
    """By store: the days from its first sale to its last, less long silences.

    The last day's sales stand for the usual gap to the next, up to a week: a delivery lasts until another comes.
    """
    previous_end = months.groupby("store_id").end.shift()
    silence = months.start - previous_end
    usual_gap = months.store_id.map(stores.gap)
    silence_allowed = np.maximum(SILENT_DAYS, GAPS_BEFORE_SHUT * usual_gap)
    long_silence = silence.where(silence > silence_allowed, 0)
    days_shut = long_silence.groupby(months.store_id).sum()
    days = stores.end - stores.start - days_shut

    gap = _mean_gap(days, stores.dates).clip(1, WEEK)
    after_last_sale = np.where(stores.period == 1, gap - 1, 0)
    return days + after_last_sale


def _days_of_totals(months: pd.DataFrame, stores: pd.DataFrame) -> pd.Series:
    """By store: the days of the periods that have a row.

    The period in which a store opened or closed counts only as far as its sales show, at the other periods' rate.
    """

    def by_store(values: pd.Series) -> pd.Series:
        return values.groupby(months.store_id).sum()

    store = stores.loc[months.store_id].reset_index()  # Beside each month, its store.
    opened_late = store.start > months.start.min()
    closed_early = store.end < months.end.max()
    is_opening = opened_late & (months.start == store.start)
    is_closing = closed_early & (months.end == store.end)
    is_whole = ~is_opening & ~is_closing

    days = (months.end - months.start).astype(float)
    whole_value = by_store(months.value * is_whole)
    whole_days = by_store(days * is_whole)
    daily_value = months.store_id.map(whole_value / whole_days)
    days_by_sales = months.value / daily_value
    days_by_sales = days_by_sales.clip(1, days).fillna(days)
    return by_store(days.where(is_whole, days_by_sales))


def _stretches(months: pd.DataFrame) -> np.ndarray:
    """The number of each row's stretch. Stretches hold about equally many months, and none is empty."""
    month, all_months = pd.factorize(months.month, sort=True)
    stretch_count = min(len(all_months), MOST_STRETCHES)
    return month * stretch_count // len(all_months)


def _presence(months: pd.DataFrame, stores: pd.DataFrame, stretch: np.ndarray) -> np.ndarray:
    """Stores by stretches: the share of the stretch that lies between the store's opening and its closing."""
    window_end = months.end.max()
    starts = months.start.groupby(stretch).min().to_numpy()
    ends = np.append(starts[1:], window_end)
    stretch_days = np.maximum(ends - starts, 1)

    # A store whose first sale comes soon, or whose last comes late, was there all the time.
    opened = np.where(stores.was_open, 0, stores.start)
    closed = np.where(stores.is_open, window_end, stores.end)
    there_from = np.maximum(opened[:, None], starts)
    there_until = np.minimum(closed[:, None], ends)
    days_there = (there_until - there_from).clip(0)
    return days_there / stretch_days


def _sales_by_stretch(months: pd.DataFrame, stores: pd.DataFrame, stretch: np.ndarray) -> np.ndarray:
    """Stores by stretches, in money. NaN for a store whose rows span months, and so may span stretches."""
    store = stores.index.get_indexer(months.store_id)
    stretch_count = stretch.max() + 1
    sales = np.zeros((len(stores), stretch_count))
    np.add.at(sales, (store, stretch), months.value.fillna(0))
    sales[stores.period > LONGEST_MONTH] = np.nan
    return sales
