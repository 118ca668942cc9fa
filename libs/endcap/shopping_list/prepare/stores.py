"""What lists are made from: each store's shoppers, and what is known of its shelves."""

from datetime import timedelta

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.lake.frames import stacked
from endcap.lake.inputs import ASSORTMENT, INVENTORY
from endcap.running.threads import side_by_side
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
    loads = [
        tills.shoppers.select("home", F.least("lines", F.lit(SHOPPER_LINES)).alias("load")),
        tills.receipts.select(F.col("store_id").alias("home"), F.lit(0).cast("bigint").alias("load")),
    ]
    part_count = F.greatest(F.ceil(F.sum("load") / PART_LINES), F.lit(1))
    homes = run.keep(stacked(loads).groupBy("home").agg(part_count.alias("parts")))
    parts = homes.select("home", F.explode(F.sequence(F.lit(0).cast("bigint"), F.col("parts") - 1)).alias("part"))

    inputs = {name: rows.join(F.broadcast(parts), "home") for name, rows in _store_rows(run, tills).items()}
    part = F.pmod(F.xxhash64("shopper_id"), F.col("parts"))
    shoppers = tills.shoppers.join(F.broadcast(homes), "home").withColumn("part", part)
    # Once it is kept its size is known, so that the engine can send it to the lines where it is small.
    return inputs | {"lines": tills.lines_of(run.keep(shoppers), "home", "part")}


def on_driver(run: ListRun, tills: Tills) -> dict[str, pa.Table] | None:
    """All stores' rows as one part, and the shoppers' `homes`; None if that is more than the driver should hold."""
    if not tills.panel_is_everybody:
        return None
    frames = {name: rows.withColumn("part", F.lit(0)) for name, rows in _store_rows(run, tills).items()}
    frames["homes"] = tills.shoppers.select("shopper_id", "home")
    fetched = side_by_side(lambda rows: rows.limit(DRIVER_ROWS + 1).toArrow(), frames.values())
    if any(len(rows) > DRIVER_ROWS for rows in fetched):
        return None
    return dict(zip(frames, fetched, strict=True))


def _store_rows(run: ListRun, tills: Tills) -> dict[str, DataFrame]:
    """The tables of `StoreRows` that this run has, with the store as `home`."""
    stores = {
        "traffic": tills.traffic("store_id"),
        "sales": tills.sales.select(*_SHELF, "lines", "recent_lines", "first_day", "last_day"),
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
    current = (F.col("starts_on") <= tomorrow) & (F.col("ends_on").isNull() | (F.col("ends_on") >= tomorrow))
    return run.read(ASSORTMENT).groupBy(*_SHELF).agg(F.max(current).alias("current"))


def recent_stock(run: ListRun) -> DataFrame:
    return run.read(INVENTORY).where(F.col("date") > run.as_of - timedelta(STOCK_DAYS))


def _out_of_stock(run: ListRun) -> DataFrame | None:
    """The shelves whose last book stock is zero or less."""
    return _on_last_day(recent_stock(run), F.col("on_hand") <= 0) if run.has(INVENTORY) else None


def _empty_shelves(run: ListRun) -> DataFrame | None:
    """The shelves that shelf state found probably bare or ended on its last day."""
    states = run.linked("shelf_state", "shelf_states") if run.settings.use_shelf_state else None
    if states is None:
        return None
    ended = F.coalesce("p_ended", F.lit(0.0)) if "p_ended" in states.columns else F.lit(0.0)
    return _on_last_day(states, F.col("p_empty") + ended > run.settings.unavailable_above)


def _on_last_day(rows: DataFrame, condition: Column) -> DataFrame:
    """The shelves whose last row meets the condition, with that row's `day`."""
    day = F.unix_date("date")
    last_days = rows.groupBy(*_SHELF).agg(F.max(day).alias("day"), F.max(F.when(condition, day)).alias("last_met"))
    return last_days.where(F.col("day") == F.col("last_met")).drop("last_met")
