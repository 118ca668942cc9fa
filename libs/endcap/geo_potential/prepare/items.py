"""Which items are mapped, and how they and the grid are shared among the workers' calls.

The items are split into batches and the grid into shards. One call maps one batch over one shard, so that its memory is
bounded. Fitting an item again for each shard costs less than predicting the shard, and gives the same model.
"""

from math import ceil

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.geo_potential.prepare.geography import GeoRun
from endcap.geo_potential.prepare.grid import EnrichedLand
from endcap.geo_potential.tables import ITEM, RANGE
from endcap.lake.frames import at_most

MOST_ITEMS = 200_000
MOST_PREDICTIONS = 2_000_000_000
"""A prediction is a pair of item and cell, and so a row of `geo_potential`."""
CALL_VALUES = 3_000_000
"""One call gets at most this many feature values of the grid, and as many rows of sales."""
CALL_CELLS = 100_000
CALL_PREDICTIONS = 250_000
"""Nor does it get more cells, or make more predictions."""
LEAST_CALLS = 8
"""So that a small map keeps several cores busy too."""
CALL_KEY = ["batch", "shard"]

_TOO_MANY = (
    f"A run maps at most {MOST_ITEMS:,} items, and {MOST_PREDICTIONS:,} pairs of item and cell. "
    "Set geo_potential.best_sellers or geo_potential.items, or a lower resolution."
)


def chosen(run: GeoRun, sales: DataFrame, cell_count: int) -> pd.DataFrame:
    """The items to map, from the best sellers down. `sales` is by item and store, with each store's `cell`.

    A row has the item's `number` in that order, and how many `stores` and `cells` sell it.
    """
    settings = run.settings
    totals = sales.groupBy(*ITEM).agg(
        F.count_distinct("cell").alias("cells"),
        F.count("*").alias("stores"),
        F.sum("weekly_sales").cast("float").alias("sales"),
    )
    by_sales = Window.partitionBy("level").orderBy(F.desc("sales"), *ITEM)
    totals = totals.withColumn("rank", F.row_number().over(by_sales))
    if settings.best_sellers:
        totals = totals.where(F.col("rank") <= settings.best_sellers)

    items = at_most(totals, MOST_ITEMS, _TOO_MANY)
    mappable = items[items.cells >= settings.min_cells]
    if len(mappable) * cell_count > MOST_PREDICTIONS:
        raise EndcapError(_TOO_MANY)

    # The range is among the items also where nobody asked for it, and then goes unmentioned.
    asked_for = items[items.level.isin(settings.levels)]
    _report_unsold(run, asked_for)
    _report_rare(run, asked_for)
    mappable = mappable.sort_values(["rank", "level"])
    return mappable.assign(number=np.arange(len(mappable)))


def _report_unsold(run: GeoRun, items: pd.DataFrame) -> None:
    """A row in `problems` for each level and item that the settings name, and that is not among these."""
    named_levels = set(run.settings.levels) - {RANGE}
    unsold_levels = named_levels - set(items.level)
    for level in sorted(unsold_levels):
        cause = f"No store in a region sells an item of this level. Check products.{level} and the settings."
        run.problem(level, cause)

    unsold_items = set(run.settings.items) - set(items.item_id)
    for item_id in sorted(unsold_items):
        run.problem(f"item {item_id}", "geo_potential.items names it, but no store in a region sells it.")


def _report_rare(run: GeoRun, items: pd.DataFrame) -> None:
    """A row in `problems` for each item that sells in too few cells for a map. The run fails if all do."""
    min_cells = run.settings.min_cells
    rare = items[items.cells < min_cells]
    for item in rare.itertuples():
        cause = f"It sells in {item.cells} cells; a map needs {min_cells}."
        run.problem(f"{item.level} {item.item_id}", cause)
    if len(rare) == len(items):
        widest = max(items.cells, default=0)
        raise EndcapError(
            f"No item sells in {min_cells} cells or more; the widest has {widest}. "
            "Check geo_potential.items and levels, or raise geo_potential.resolution so that stores stand apart."
        )
    run.metric("items", "too_few_cells", len(rare))


def calls(
    run: GeoRun,
    land: EnrichedLand,
    cell_count: int,
    sales: DataFrame,
    items: pd.DataFrame,
) -> dict[str, DataFrame]:
    """The chosen items' `sales` and the grid's `cells`, with a row for each call that needs it, under `CALL_KEY`."""
    shard_count = _shard_count(cell_count, len(land.features))
    batch_count = _batch_count(items, cell_count, shard_count)

    # Items go to the batches in turn, so that each gets its part of the best sellers.
    batch = (items.number % batch_count).astype("int32")
    batches = run.spark.createDataFrame(items[ITEM].assign(batch=batch))
    sales = sales.drop("cell").join(F.broadcast(batches), ITEM)

    shard = F.pmod(F.xxhash64("cell"), F.lit(shard_count))
    cells = land.cells.withColumn("shard", shard.cast("int"))
    return {
        "sales": sales.withColumn("shard", _each_of(shard_count)),
        "cells": cells.withColumn("batch", _each_of(batch_count)),
    }


def _shard_count(cell_count: int, feature_count: int) -> int:
    """As few as keep a shard within both `CALL_VALUES` and `CALL_CELLS`."""
    shards_per_cell = max(feature_count / CALL_VALUES, 1 / CALL_CELLS)
    return ceil(cell_count * shards_per_cell)


def _batch_count(items: pd.DataFrame, cell_count: int, shard_count: int) -> int:
    """As few as keep each call small and the cores busy, and no more than there are items."""
    predictions_per_shard = len(items) * cell_count / shard_count
    for_predictions = ceil(predictions_per_shard / CALL_PREDICTIONS)
    for_sales = ceil(items.stores.sum() / CALL_VALUES)
    for_cores = ceil(LEAST_CALLS / shard_count)
    needed = max(for_predictions, for_sales, for_cores)
    return min(needed, len(items))


def _each_of(count: int) -> Column:
    """Repeats a row so many times, numbered from 0."""
    numbers = F.sequence(F.lit(0), F.lit(count - 1))
    return F.explode(numbers)
