"""The weeks on which the shelves' books are kept, and those in which a store was shut."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.errors import MissingInput
from endcap.lake.frames import at_most
from endcap.lake.inputs import STOCK_UNITS
from endcap.sell_through.model.common import WEEK
from endcap.sell_through.model.shelves.movements import BookCalendar
from endcap.sell_through.prepare.days import StockRun

MOST_WEEKS = 156
"""Older sales only bring the books up to date."""
MOST_STORE_WEEKS = 10_000_000
"""The driver holds a count for each, to find the closures."""
STALE_DAYS = 2 * WEEK
"""Sales that end so long before the run's day cannot tell how goods sell now."""
BUSY_ROWS = 8
"""A store that usually has this many rows of sales a week does not have none by chance."""
LONGEST_GAP_WEEKS = 4
"""A store that has sold nothing for longer, up to today, is not expected to start again."""


def of_units(run: StockRun) -> BookCalendar:
    """Units with ids are on record day by day, up to the run's."""
    first = (run.first_day - run.as_of).days
    return _calendar(run, first, last=0, period_days=1)


def of_sales(run: StockRun, sales: DataFrame) -> BookCalendar | None:
    """From sales with their last `day`. There is none if they are of no use, and stock_units can answer alone."""
    is_in_window = F.col("day") >= run.settings.first_day(run.as_of)
    # A row of sales stands for so many `days`. The stores need not agree on that.
    store_days = run.keep(sales.where(is_in_window).groupBy("store_id", "day", "days").agg(F.count("*").alias("rows")))
    is_fine = F.col("days") <= WEEK
    first_day = F.col("day") - F.col("days") + 1
    found = store_days.select(
        F.min(F.when(is_fine, first_day)).alias("first"),
        F.max(F.when(is_fine, F.col("day"))).alias("last"),
        F.max(F.when(is_fine, F.col("days"))).alias("period_days"),
        F.min(F.when(~is_fine, F.col("store_id"))).alias("coarse_store"),
    ).collect()[0]

    if found.last is None or found.last <= -STALE_DAYS:
        cause = "daily_sales has no sales by the day or the week in the last two weeks, which a shelf's plan needs."
        if not run.has(STOCK_UNITS):
            raise MissingInput(f"{cause} Load sales by the week, or stock_units.")
        run.problem("daily_sales.date", f"{cause} Only the goods in stock_units are answered.")
        return None
    if found.coarse_store is not None:
        cause = f"Stores with coarser than weekly sales, such as {found.coarse_store!r}, are left out."
        run.problem("daily_sales.date", cause)

    # The books end where the sales do. A few more days without any are no fall in demand.
    period_days = 1 if found.period_days == 1 else WEEK
    calendar = _calendar(run, found["first"], found.last, period_days)
    store_weeks = _rows_by_week(store_days.where(is_fine), found.last)
    return replace(calendar, closed=closed_weeks(store_weeks))


def _rows_by_week(store_days: DataFrame, last_day: int) -> pd.DataFrame:
    """The `rows` of sales by store_id and the week's last `day`, in weeks that are counted back from `last_day`."""
    days_back = F.lit(last_day) - F.col("day")
    weeks_back = F.floor(days_back / WEEK)
    week_end = (last_day - WEEK * weeks_back).cast("int")
    by_week = store_days.groupBy("store_id", week_end.alias("day"))
    weeks = by_week.agg(F.sum("rows").alias("rows"))
    refusal = f"daily_sales has over {MOST_STORE_WEEKS:,} weeks of stores. Lower sell_through.history_days."
    return at_most(weeks, MOST_STORE_WEEKS, refusal)


def closed_weeks(weeks: pd.DataFrame) -> pd.DataFrame:
    """From the `rows` of sales by store_id and the week's last `day`: the weeks in which a busy store has none."""
    # [store, week]
    rows = weeks.pivot(index="store_id", columns="day", values="rows")
    every_week = range(rows.columns.min(), rows.columns.max() + 1, WEEK)
    rows = rows.reindex(columns=every_week)
    is_empty = rows.isna().to_numpy()
    is_busy = (rows.median(axis=1) >= BUSY_ROWS).to_numpy()

    since_last_sale = rows.bfill(axis=1).isna().to_numpy()
    has_stopped = since_last_sale.sum(axis=1) > LONGEST_GAP_WEEKS
    # The silence of a store that has stopped for good is no closure: its goods will not sell, and it must count.
    is_shut_for_good = since_last_sale & has_stopped[:, None]
    is_closed = is_empty & is_busy[:, None] & ~is_shut_for_good
    store, week = np.nonzero(is_closed)
    return pd.DataFrame({"store_id": rows.index[store], "day": rows.columns[week]})


def _calendar(run: StockRun, first: int, last: int, period_days: int) -> BookCalendar:
    """From the first and the last day on record, cut to the window and to `MOST_WEEKS`."""
    window_start = run.settings.first_day(run.as_of)
    earliest = last + 1 - MOST_WEEKS * WEEK
    first = max(first, window_start, earliest)
    return BookCalendar(
        first_day=min(first, last),
        last_day=last,
        period_days=period_days,
        left_out=run.settings.days_left_out(run.as_of),
    )
