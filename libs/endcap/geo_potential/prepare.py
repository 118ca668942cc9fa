"""Spark's part: the grid beside each item's stores, a sample for what the items share, and the workers' calls."""

from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.geo_potential import demand, enrich
from endcap.geo_potential.demand import ITEM
from endcap.geo_potential.design import POPULATION, Feature
from endcap.geo_potential.enrich import GeoRun
from endcap.lake.frames import at_most

MOST_ITEMS = 200_000
MOST_PREDICTIONS = 2_000_000_000
POOL_CELLS = 5_000
CALL_VALUES = 3_000_000
"""One call gets at most this many feature values of the grid, and as many of its items' stores."""
CALL_PREDICTIONS = 250_000
LEAST_BATCHES = 16
"""So that a small map keeps several cores busy too."""


@dataclass(frozen=True)
class Prepared:
    features: list[Feature]
    cells: DataFrame
    cell_count: int
    items: pd.DataFrame
    sales: DataFrame
    """A row per item and store, with the item's `number` and the store's `cell`."""


def prepare(run: GeoRun) -> Prepared:
    features, cells = enrich.grid(run)
    stores = run.keep(demand.located_stores(run))
    occupied = stores.select("cell", F.lit(True).alias("has_store")).distinct()
    cells = run.keep(cells.join(occupied, "cell", "left").fillna({"has_store": False}))
    cell_count = cells.count()

    by_product = run.keep(demand.store_sales(run))
    demand.check_stores(run, by_product, stores, cells)
    # The grid is joined only where it is needed: each mention repeats its long plan in all later ones.
    sales = run.keep(demand.item_sales(run, by_product).join(stores.select("store_id", "cell").dropna(), "store_id"))
    items = _choose_items(run, sales.join(cells, "cell", "semi"), cell_count)
    numbers = F.broadcast(run.spark.createDataFrame(items[[*ITEM, "number"]]))
    return Prepared(features, cells, cell_count, items, sales.join(numbers, ITEM))


def _choose_items(run: GeoRun, sales: DataFrame, cell_count: int) -> pd.DataFrame:
    """The items to map, numbered from the best seller down."""
    settings = run.settings
    sizes = [F.count_distinct("cell").alias("cells"), F.count("*").alias("stores")]
    totals = sales.groupBy(*ITEM).agg(*sizes, F.sum("weekly_sales").cast("float").alias("sales"))
    totals = totals.withColumn("rank", F.row_number().over(Window.partitionBy("level").orderBy(F.desc("sales"), *ITEM)))
    chosen = totals.where(F.col("rank") <= settings.best_sellers) if settings.best_sellers else totals
    refusal = (
        f"A run maps at most {MOST_ITEMS:,} items, and {MOST_PREDICTIONS:,} pairs of item and cell. "
        "Set geo_potential.best_sellers or geo_potential.items, or a lower resolution."
    )
    items = at_most(chosen, MOST_ITEMS, refusal)
    enough = items.cells >= settings.min_cells
    if enough.sum() * cell_count > MOST_PREDICTIONS:
        raise EndcapError(refusal)
    for level in sorted(set(settings.levels) - set(items.level)):
        run.problem(
            level, f"No store in a region sells an item of this level. Check products.{level} and the settings."
        )
    for name in sorted(set(settings.items) - set(items.item_id)):
        run.problem(f"item {name}", "geo_potential.items names it, but no store in a region sells it.")
    for item in items[~enough].itertuples():
        run.problem(
            f"{item.level} {item.item_id}", f"It sells in {item.cells} cells; a map needs {settings.min_cells}."
        )
    if not enough.any():
        raise EndcapError(
            f"No item sells in {settings.min_cells} cells or more; the widest has {max(items.cells, default=0)}. "
            "Check geo_potential.items and levels, or raise geo_potential.resolution so that stores stand apart."
        )
    run.metric("items", "too_few_cells", (~enough).sum())
    return items[enough].sort_values(["rank", "level"]).assign(number=np.arange(enough.sum()))


def sample(run: GeoRun, prepared: Prepared) -> pd.DataFrame:
    """A cell's strength is how far its items' log sales lie above their means. The driver gets a capped sample."""
    log_sales = F.log(F.avg(F.col("weekly_sales").cast("double") + F.col("weekly_lost_sales")))
    by_item = prepared.sales.groupBy("number", "cell").agg(log_sales.alias("y"))
    above = by_item.withColumn("above", F.col("y") - F.avg("y").over(Window.partitionBy("number")))
    strength = above.groupBy("cell").agg(F.round(F.avg("above"), 6).alias("strength"), F.count("*").alias("items"))
    cells = strength.join(prepared.cells, "cell").orderBy(F.xxhash64("cell")).limit(POOL_CELLS).toArrow().to_pandas()
    _check_residents(run, cells, prepared.features)
    return cells


def _check_residents(run: GeoRun, cells: pd.DataFrame, features: list[Feature]) -> None:
    empty = cells.cell[np.stack(cells.own)[:, features.index(POPULATION)] <= 0]
    if empty.empty:
        return
    cause = (
        f"{len(empty):,} of {len(cells):,} cells with stores have no residents, such as {empty.min()}. "
        "Check that areas with a population cover the stores."
    )
    if len(empty) == len(cells):
        raise EndcapError(cause)
    run.problem("areas", cause)


def calls(prepared: Prepared) -> dict[str, DataFrame]:
    """Pair each batch of items with each tile of the grid, so that a call's memory is bounded.

    Fitting an item again for each tile costs less than predicting the tile, and gives the same model.
    """
    cells, cell_count, items, width = prepared.cells, prepared.cell_count, prepared.items, len(prepared.features)
    tiles = ceil(cell_count * width / CALL_VALUES)
    needed = max(len(items) * cell_count / tiles / CALL_PREDICTIONS, items.stores.sum() * width / CALL_VALUES)
    batches = min(len(items), max(ceil(needed), LEAST_BATCHES))

    def each(count: int) -> Column:
        return F.explode(F.sequence(F.lit(0), F.lit(count - 1)))

    sales = prepared.sales.join(cells.drop("region_id", "has_store"), "cell").withColumn(
        "batch", F.col("number") % batches
    )
    cells = cells.withColumn("tile", F.pmod(F.xxhash64("cell"), F.lit(tiles)).cast("int"))
    return {"sales": sales.withColumn("tile", each(tiles)), "cells": cells.withColumn("batch", each(batches))}
