"""What the driver needs to know of the whole chain: the stores' calendar and the sources of reports."""

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.frames import stacked
from endcap.lake.inputs import DAILY_SALES, ORDERS, SHELF_REPORTS, STORES, TRANSACTIONS
from endcap.running.ids import Match
from endcap.shelf_state.model.calendar import WEEK, Calendar
from endcap.shelf_state.prepare.days import ShelfRun, day_number, window_days

MOST_STORE_DAYS = 4_000_000
"""One product in all stores over the window has to fit a worker's memory."""
MOST_SOURCES = 1_000
MOST_ROWS = 4 * MOST_STORE_DAYS
"""The survey has up to three rows for a store's day, and its hours of the week."""


def survey(run: ShelfRun) -> tuple[Calendar, list[str]]:
    """The calendar, and the names of the reports' sources in order."""
    rows = _surveyed(run)
    sources = sorted(set(rows.source.dropna()))
    centres = rows.dropna(subset="listed_id").set_index("listed_id").dc_id  # By store.
    selling = pd.Index(rows.store_id[rows.products > 0].unique())
    _check_limits(len(selling) * window_days(run), len(rows), sources)
    _check_stores(run, selling, centres, reported_centres=set(rows.about_centre.dropna()))

    store_days = rows[rows.store_id.isin(selling) & rows.day.notna()]
    store_days = store_days.assign(dc_id=store_days.store_id.map(centres.to_dict()))
    store_hours = rows.dropna(subset="lines") if "lines" in rows else None
    calendar = Calendar.of(store_days, np.datetime64(run.first_day), window_days(run), store_hours)
    _report_silent_stores(run, calendar)
    return calendar, sources


def _surveyed(run: ShelfRun) -> pd.DataFrame:
    """Several summaries from one query. Each has columns of its own, which are empty in the others' rows."""
    about_centre = F.when(F.isnull("store_id"), F.col("dc_id"))
    reports = run.read(SHELF_REPORTS).select("source", about_centre.alias("about_centre"))
    stores = run.read(STORES).select(F.col("store_id").alias("listed_id"), "dc_id")
    summaries = [
        reports.distinct(),
        stores,
        _by_store_and_day(run, run.read(DAILY_SALES), "date", "products"),
        _by_store_and_day(run, run.read(ORDERS), "ordered_on", "orders"),
        *_till_hours(run),
    ]
    return stacked(summaries).limit(MOST_ROWS).toArrow().to_pandas()


def _report_silent_stores(run: ShelfRun, calendar: Calendar) -> None:
    """Stores whose sales are deliveries are passed over, since a silent week is usual for them."""
    traded_lately = calendar.traffic[:, -WEEK:].any(axis=1)
    for store in calendar.store_ids[~traded_lately & ~calendar.delivered_to]:
        run.problem(f"store_id {store}", "It has sent no sales for a week, so it has no work list.")


def _by_store_and_day(run: ShelfRun, rows: DataFrame, day: str, name: str) -> DataFrame:
    """The number of rows for each store and `day` of the window, in a column of that `name`."""
    counts = rows.groupBy("store_id", day).agg(F.count("*").alias(name))
    return counts.select("store_id", day_number(run, day).alias("day"), name).where("day >= 0")


def _till_hours(run: ShelfRun) -> list[DataFrame]:
    """Each store's last hour on each day, and its till lines by weekday and hour."""
    if not run.has(TRANSACTIONS):
        return []
    lines = run.read(TRANSACTIONS).where(F.col("quantity") > 0)
    by_hour = lines.groupBy(
        "store_id",
        day_number(run, "sold_at").alias("day"),
        F.hour("sold_at").alias("hour"),
    )
    hours = run.keep(by_hour.count().where("day >= 0"))
    weekday = (F.col("day") % WEEK).alias("weekday")
    return [
        hours.groupBy("store_id", "day").agg(F.max("hour").alias("last_hour")),
        hours.groupBy("store_id", weekday, "hour").agg(F.sum("count").alias("lines")),
    ]


def _check_limits(store_days: int, rows: int, sources: list[str]) -> None:
    """Refuse a chain, or a number of sources, that a run cannot hold."""
    if store_days > MOST_STORE_DAYS or rows >= MOST_ROWS:
        raise EndcapError(
            f"The stores times the window's days come to more than the {MOST_STORE_DAYS:,} that a run can take. "
            "Lower shelf_state.history_days."
        )
    if len(sources) > MOST_SOURCES:
        raise EndcapError(
            f"shelf_reports.source has {len(sources):,} values, such as {sources[0]!r}, and a run can take "
            f"{MOST_SOURCES:,}. Name the team or the agency there, not the visit."
        )


def _check_stores(run: ShelfRun, selling: pd.Index, centres: pd.Series, reported_centres: set[str]) -> None:
    """Report the selling stores that `stores` lacks, and the reported centres that supply no store."""
    if centres.notna().any():
        unmatched = selling.difference(centres.index)
        found = Match(
            table=DAILY_SALES.name,
            column="store_id",
            other=STORES.name,
            total=len(selling),
            unmatched=len(unmatched),
            example=unmatched.min(),
        )
        run.report_ids(found)

    unknown = reported_centres - set(centres)
    if unknown:
        run.problem(
            "shelf_reports.dc_id",
            f"Reports for {len(unknown):,} distribution centres, such as {min(unknown)!r}, reach no store. "
            "Fill stores.dc_id.",
        )
