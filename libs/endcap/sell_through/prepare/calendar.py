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
BUSY_ROWS = 8
"""A store that usually has this many rows of sales a week does not have none by chance."""
LONGEST_GAP_WEEKS = 4
"""A store that has sold nothing for longer, up to today, is not expected to start again."""


def of_units(run: StockRun) -> BookCalendar:
    """Units with ids are on record day by day, up to the run's."""
    return _calendar(run, (run.first_day - run.as_of).days, 0, period_days=1)


def of_sales(run: StockRun, sales: DataFrame) -> BookCalendar | None:
    """From sales with their last `day`. There is none if they are of no use, and stock_units can answer alone."""
    in_window = sales.where(F.col("day") >= run.settings.first_day(run.as_of))
    days = in_window.groupBy("store_id", "day", "days").agg(F.count("*").alias("rows"))
    days = run.keep(days)
    is_fine = F.col("days") <= WEEK
    first_day = F.col("day") - F.col("days") + 1
    found = days.select(
        F.min(F.when(is_fine, first_day)).alias("first"),
        F.max(F.when(is_fine, F.col("day"))).alias("last"),
        F.max(F.when(is_fine, F.col("days"))).alias("period_days"),
        F.min(F.when(~is_fine, F.col("store_id"))).alias("coarse"),
    ).collect()[0]

    if found.last is None or found.last <= -2 * WEEK:
        cause = "daily_sales has no sales by the day or the week in the last two weeks, which a shelf's plan needs."
        if not run.has(STOCK_UNITS):
            raise MissingInput(f"{cause} Load sales by the week, or stock_units.")
        run.problem("daily_sales.date", f"{cause} Only the goods in stock_units are answered.")
        return None
    if found.coarse is not None:
        run.problem(
            "daily_sales.date", f"Stores with coarser than weekly sales, such as {found.coarse!r}, are left out."
        )

    # The books end where the sales do. A few more days without any are no fall in demand.
    weeks_back = F.floor((F.lit(found.last) - F.col("day")) / WEEK)
    week_end = (found.last - WEEK * weeks_back).cast("int")
    weeks = days.where(is_fine).groupBy("store_id", week_end.alias("day")).agg(F.sum("rows").alias("rows"))
    refusal = f"daily_sales has over {MOST_STORE_WEEKS:,} weeks of stores. Lower sell_through.history_days."
    closed = closed_weeks(at_most(weeks, MOST_STORE_WEEKS, refusal))
    period_days = 1 if found.period_days == 1 else WEEK
    return _calendar(run, found["first"], found.last, period_days, closed)


def closed_weeks(weeks: pd.DataFrame) -> pd.DataFrame:
    """From the `rows` of sales by store_id and the week's last `day`: the weeks in which a busy store has none."""
    # [store, week]
    rows = weeks.pivot(index="store_id", columns="day", values="rows")
    rows = rows.reindex(columns=range(rows.columns.min(), rows.columns.max() + 1, WEEK))
    is_empty = rows.isna().to_numpy()
    is_busy = (rows.median(axis=1) >= BUSY_ROWS).to_numpy()

    since_last_sale = rows.bfill(axis=1).isna().to_numpy()
    has_stopped = since_last_sale.sum(axis=1) > LONGEST_GAP_WEEKS
    # The silence of a store that has stopped for good is no closure: its goods will not sell, and it must count.
    is_shut_for_good = since_last_sale & has_stopped[:, None]
    store, week = np.nonzero(is_empty & is_busy[:, None] & ~is_shut_for_good)
    return pd.DataFrame({"store_id": rows.index[store], "day": rows.columns[week]})


def _calendar(
    run: StockRun, first: int, last: int, period_days: int, closed: pd.DataFrame | None = None
) -> BookCalendar:
    """From the first and the last day on record, cut to the window and to `MOST_WEEKS`."""
    first = max(first, run.settings.first_day(run.as_of), last + 1 - MOST_WEEKS * WEEK)
    calendar = BookCalendar(min(first, last), last, period_days, run.settings.days_left_out(run.as_of))
    return calendar if closed is None else replace(calendar, closed=closed)
