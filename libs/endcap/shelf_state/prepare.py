"""Spark's part: one long table of facts, the stores' calendar, and a sample to learn from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.frames import stacked
from endcap.lake.inputs import ASSORTMENT, DAILY_SALES, FINDINGS, INVENTORY, ORDERS, PROMOTIONS, SHELF_REPORTS, STORES
from endcap.running.ids import Match
from endcap.running.run import Run
from endcap.shelf_state.actions import WEEK
from endcap.shelf_state.facts import NOT_YET, Kind
from endcap.shelf_state.settings import ShelfStateSettings
from endcap.shelf_state.store_calendar import Calendar

ShelfRun = Run[ShelfStateSettings]

# One product in all stores over the window has to fit a worker's memory.
MOST_STORE_DAYS = 4_000_000
MOST_SOURCES = 1_000
# The sample takes runs of neighbouring stores, since those of one warehouse are evidence for each other.
SAMPLE_RUNS, SAMPLE_RUN_STORES = 6, 10


@dataclass(frozen=True)
class Prepared:
    calendar: Calendar
    sources: list[str]
    """Of the reports."""
    facts: DataFrame


def prepare(run: ShelfRun) -> Prepared:
    calendar, sources = _survey(run)
    for store in calendar.store_ids[calendar.traffic[:, -WEEK:].sum(axis=1) == 0]:
        run.problem(f"store_id {store}", "It has sent no sales for a week, so it has no work list.")
    return Prepared(calendar, sources, _facts(run, sources))


def _survey(run: ShelfRun) -> tuple[Calendar, list[str]]:
    """The stores' calendar and the sources of reports, from one query."""
    days = (run.as_of - run.first_day).days + 1
    sales = run.read(DAILY_SALES).select("store_id", _day(run, "date").alias("day"), F.lit(1).alias("products"))
    orders = run.read(ORDERS).select("store_id", _day(run, "ordered_on").alias("day"), F.lit(1).alias("orders"))
    counts = sales.unionByName(orders, allowMissingColumns=True).where("day >= 0").groupBy("store_id", "day")
    parts = [
        run.read(SHELF_REPORTS)
        .select("source", F.when(F.isnull("store_id"), F.col("dc_id")).alias("about"))
        .distinct(),
        run.read(STORES).select(F.col("store_id").alias("listed_id"), "dc_id"),
        counts.agg(F.count("products").alias("products"), F.count("orders").alias("orders")),
    ]
    rows = stacked(parts).limit(2 * MOST_STORE_DAYS + 2).toArrow().to_pandas()
    sources, stores = sorted(set(rows.source.dropna())), rows.dropna(subset="listed_id").set_index("listed_id").dc_id
    selling = pd.Index(rows.store_id[rows.products > 0].unique())
    _check_limits(max(len(selling) * days, len(rows) // 2), sources)
    if stores.notna().any():
        unmatched = selling.difference(stores.index)
        run.report_ids(Match("daily_sales", "store_id", "stores", len(selling), len(unmatched), unmatched.min()))
    if unknown := set(rows.about.dropna()) - set(stores):
        cause = f"Reports for {len(unknown):,} warehouses, such as {min(unknown)!r}, reach no store. Fill stores.dc_id."
        run.problem("shelf_reports.dc_id", cause)
    store_days = rows[rows.store_id.isin(selling)]
    store_days = store_days.assign(dc_id=store_days.store_id.map(stores.to_dict()))
    return Calendar.of(store_days, np.datetime64(run.first_day), days), sources


def _check_limits(store_days: int, sources: list[str]) -> None:
    if store_days > MOST_STORE_DAYS:
        raise EndcapError(
            f"The stores times the window's days come to more than the {MOST_STORE_DAYS:,} that a run can take. "
            "Lower shelf_state.history_days."
        )
    if len(sources) > MOST_SOURCES:
        raise EndcapError(
            f"shelf_reports.source has {len(sources):,} values, such as {sources[0]!r}, and a run can take "
            f"{MOST_SOURCES:,}. Name the team or the agency there, not the visit."
        )


def _facts(run: ShelfRun, sources: list[str]) -> DataFrame:
    """All inputs in the narrow columns that `Kind` describes."""

    def of(
        kind: Kind,
        rows: DataFrame,
        day: str,
        until: str = "",
        amount: Column | None = None,
        extra: Column | None = None,
    ) -> DataFrame:
        first, plan = _day(run, day), kind in (Kind.ASSORTMENT, Kind.PROMOTIONS)
        last = F.coalesce(_day(run, until), F.lit(NOT_YET)) if until else F.lit(NOT_YET)
        rows = rows.where(F.col(day) <= run.as_of if plan else F.col(day) >= run.first_day)
        return rows.select(
            "product_id",
            "store_id",
            F.lit(int(kind)).cast("tinyint").alias("kind"),
            first.cast("smallint").alias("day"),
            last.cast("smallint").alias("until"),
            F.lit(amount).cast("float").alias("amount"),
            F.lit(extra).cast("float").alias("extra"),
        )

    finding, source = _number(FINDINGS, "finding"), _number(sources, "source")
    promotions = run.read(PROMOTIONS).where(F.col("ends_on") >= run.first_day)
    parts = [
        of(Kind.DAILY_SALES, run.read(DAILY_SALES), "date", "", F.col("units"), F.col("sales_value")),
        of(Kind.INVENTORY, run.read(INVENTORY), "date", "", F.col("on_hand")),
        of(Kind.ORDERS, run.read(ORDERS), "ordered_on", "received_on", F.col("ordered_units"), F.col("received_units")),
        of(Kind.ASSORTMENT, run.read(ASSORTMENT), "starts_on", "ends_on"),
        of(Kind.PROMOTIONS, promotions, "starts_on", "ends_on", F.col("display")),
        of(Kind.SHELF_REPORTS, _reports_by_store(run), "date", "", finding, source),
    ]
    return stacked(parts)


def sample(run: ShelfRun, prepared: Prepared) -> pd.DataFrame:
    """The facts about some products in some stores, chosen by their ids alone and so the same on any cluster."""
    runs = np.array_split(prepared.calendar.store_ids, SAMPLE_RUNS)
    stores = np.concatenate([neighbours[:SAMPLE_RUN_STORES] for neighbours in runs]).tolist()
    count = max(run.settings.learning_series_days // (len(stores) * prepared.calendar.days), 1)
    sold = run.read(DAILY_SALES).where(F.col("store_id").isin(stores) & (F.col("date") >= run.first_day))
    products = sold.select("product_id").distinct().orderBy(F.xxhash64("product_id"), "product_id").limit(count)
    chosen = prepared.facts.where(F.col("store_id").isin(stores) | F.col("store_id").isNull())
    return chosen.join(F.broadcast(products), "product_id", "semi").toArrow().to_pandas(strings_to_categorical=True)


def _reports_by_store(run: ShelfRun) -> DataFrame:
    """A report for a warehouse goes to each of its stores. One for an unknown warehouse is left without a store."""
    stores = run.read(STORES).select(F.col("store_id").alias("supplied"), F.col("dc_id").alias("supplier"))
    for_warehouse = F.col("store_id").isNull() & (F.col("dc_id") == F.col("supplier"))
    reports = run.read(SHELF_REPORTS).join(F.broadcast(stores), for_warehouse, "left")
    return reports.withColumn("store_id", F.coalesce("store_id", "supplied"))


def _day(run: ShelfRun, column: str) -> Column:
    """The day's number in the window. Days centuries away are brought near, so that they fit 16 bits."""
    day = F.datediff(column, F.lit(run.first_day))
    return F.when(day > NOT_YET, NOT_YET).when(day < -1, -1).otherwise(day)


def _number(names: list[str] | tuple[str, ...], column: str) -> Column:
    return F.array_position(F.lit(list(names)).cast("array<string>"), F.col(column)) - 1
