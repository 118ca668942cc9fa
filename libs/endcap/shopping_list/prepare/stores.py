"""What lists are made from: each store's shoppers, and what is known of its shelves."""

from datetime import timedelta

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.lake.frames import stacked
from endcap.lake.inputs import ASSORTMENT, INVENTORY
from endcap.running.threads import side_by_side
from endcap.shopping_list.advice.shelves import SALES_COLUMNS
from endcap.shopping_list.prepare.tills import SHOPPER_LINES, ListRun, Tills

PART_LINES = 300_000
"""About how many till lines make one part of a store's shoppers."""
DRIVER_ROWS = 1_500_000
"""The most rows of any one input that the driver holds to make the lists itself."""
STOCK_DAYS = 28
"""Older book stock is not read. A product that has been out for longer shows in its missing sales."""
_SHELF = ["store_id", "product_id"]


def by_home_store(run: ListRun, tills: Tills) -> dict[str, DataFrame]:
    """The inputs by `home` and `part`. A large store's shoppers are split, and its own rows are repeated."""
    part_counts = run.keep(_part_counts(tills))
    first_part = F.lit(0).cast("bigint")
    every_part = F.explode(F.sequence(first_part, F.col("parts") - 1))
    parts = part_counts.select("home", every_part.alias("part"))

    inputs = {}
    for name, rows in _store_rows(run, tills).items():
        inputs[name] = rows.join(F.broadcast(parts), "home")

    shoppers = tills.shoppers.join(F.broadcast(part_counts), "home")
    shoppers = shoppers.withColumn("part", F.pmod(F.xxhash64("shopper_id"), F.col("parts")))
    # Once it is kept its size is known, so that the engine can send it to the lines where it is small.
    inputs["lines"] = tills.lines_of(run.keep(shoppers), "home", "part")
    return inputs


def on_driver(run: ListRun, tills: Tills) -> dict[str, pa.Table] | None:
    """All stores' rows as one part, and the shoppers' `homes`; None if that is more than the driver should hold."""
    if not tills.panel_is_everybody:
        return None
    frames = {"homes": tills.shoppers.select("shopper_id", "home")}
    for name, rows in _store_rows(run, tills).items():
        frames[name] = rows.withColumn("part", F.lit(0))

    def fetch(rows: DataFrame) -> pa.Table:
        return rows.limit(DRIVER_ROWS + 1).toArrow()

    fetched = side_by_side(fetch, frames.values())
    if any(len(rows) > DRIVER_ROWS for rows in fetched):
        return None
    return dict(zip(frames, fetched, strict=True))


def _part_counts(tills: Tills) -> DataFrame:
    """For each store, as `home`: into how many `parts` its shoppers are split."""
    kept_lines = F.least("lines", F.lit(SHOPPER_LINES))
    of_shoppers = tills.shoppers.select("home", kept_lines.alias("load"))
    # A store that is nobody's home still gets a part, for its own list.
    no_lines = F.lit(0).cast("bigint")
    of_stores = tills.receipts.select(F.col("store_id").alias("home"), no_lines.alias("load"))

    needed = F.ceil(F.sum("load") / PART_LINES)
    by_home = stacked([of_shoppers, of_stores]).groupBy("home")
    return by_home.agg(F.greatest(needed, F.lit(1)).alias("parts"))


def _store_rows(run: ListRun, tills: Tills) -> dict[str, DataFrame]:
    """The tables of `StoreRows` that this run has, with the store as `home`."""
    stores = {
        "traffic": tills.traffic("store_id"),
        "sales": tills.sales.select(*_SHELF, *SALES_COLUMNS),
    }
    if run.has(ASSORTMENT):
        stores["assortment"] = assortment(run)
    unavailable = [rows for rows in (_out_of_stock(run), _empty_shelves(run)) if rows is not None]
    if unavailable:
        stores["unavailable"] = stacked(unavailable)
    return {name: rows.withColumnRenamed("store_id", "home") for name, rows in stores.items()}


def assortment(run: ListRun) -> DataFrame:
    """A row per store and product, with whether it is `current` on the day after the run's."""
    tomorrow = run.as_of + timedelta(1)
    has_begun = F.col("starts_on") <= tomorrow
    goes_on = F.col("ends_on").isNull() | (F.col("ends_on") >= tomorrow)
    by_shelf = run.read(ASSORTMENT).groupBy(*_SHELF)
    return by_shelf.agg(F.max(has_begun & goes_on).alias("current"))


def recent_stock(run: ListRun) -> DataFrame:
    """The rows of inventory from the last `STOCK_DAYS`."""
    too_old = run.as_of - timedelta(STOCK_DAYS)
    return run.read(INVENTORY).where(F.col("date") > too_old)


def _out_of_stock(run: ListRun) -> DataFrame | None:
    """The shelves whose last book stock is zero or less."""
    if not run.has(INVENTORY):
        return None
    return _on_last_day(recent_stock(run), F.col("on_hand") <= 0)


def _empty_shelves(run: ListRun) -> DataFrame | None:
    """The shelves that shelf state found probably bare or ended on its last day."""
    states = run.linked("shelf_state", "shelf_states") if run.settings.use_shelf_state else None
    if states is None:
        return None
    ended = F.lit(0.0)
    if "p_ended" in states.columns:  # A run of version 0.1.0 did not write it.
        ended = F.coalesce("p_ended", ended)
    return _on_last_day(states, F.col("p_empty") + ended > run.settings.unavailable_above)


def _on_last_day(rows: DataFrame, condition: Column) -> DataFrame:
    """The shelves whose last row meets the condition, with that row's `day`."""
    day = F.unix_date("date")
    last_days = rows.groupBy(*_SHELF).agg(
        F.max(day).alias("day"),
        F.max(F.when(condition, day)).alias("last_met"),
    )
    return last_days.where(F.col("day") == F.col("last_met")).drop("last_met")
