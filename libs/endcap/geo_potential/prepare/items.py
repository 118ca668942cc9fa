"""Which items are mapped, and how they and the grid are shared among the workers' calls."""

from math import ceil

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.geo_potential.prepare.grid import EnrichedLand, GeoRun
from endcap.geo_potential.tables import ITEM, RANGE
from endcap.lake.frames import at_most

MOST_ITEMS = 200_000
MOST_PREDICTIONS = 2_000_000_000
CALL_VALUES = 3_000_000
"""One call gets at most this many feature values of the grid, and as many rows of sales."""
CALL_CELLS = 100_000
CALL_PREDICTIONS = 250_000
LEAST_BATCHES = 8
"""So that a small map keeps several cores busy too."""


def chosen(run: GeoRun, sales: DataFrame, cell_count: int) -> pd.DataFrame:
    """The items to map, each with its `number`, from the best seller down. `sales` has each store's `cell`."""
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
    refusal = (
        f"A run maps at most {MOST_ITEMS:,} items, and {MOST_PREDICTIONS:,} pairs of item and cell. "
        "Set geo_potential.best_sellers or geo_potential.items, or a lower resolution."
    )
    items = at_most(totals, MOST_ITEMS, refusal)
    enough = items.cells >= settings.min_cells
    if enough.sum() * cell_count > MOST_PREDICTIONS:
        raise EndcapError(refusal)

    _report_unmapped(run, items[items.level.isin(settings.levels)])
    return items[enough].sort_values(["rank", "level"]).assign(number=np.arange(enough.sum()))


def _report_unmapped(run: GeoRun, items: pd.DataFrame) -> None:
    """A row in `problems` for each level or item that gets no map. The run fails if none gets one."""
    settings = run.settings
    for level in sorted(set(settings.levels) - set(items.level) - {RANGE}):
        cause = f"No store in a region sells an item of this level. Check products.{level} and the settings."
        run.problem(level, cause)
    for name in sorted(set(settings.items) - set(items.item_id)):
        run.problem(f"item {name}", "geo_potential.items names it, but no store in a region sells it.")
    rare = items[items.cells < settings.min_cells]
    for item in rare.itertuples():
        cause = f"It sells in {item.cells} cells; a map needs {settings.min_cells}."
        run.problem(f"{item.level} {item.item_id}", cause)
    if len(rare) == len(items):
        raise EndcapError(
            f"No item sells in {settings.min_cells} cells or more; the widest has {max(items.cells, default=0)}. "
            "Check geo_potential.items and levels, or raise geo_potential.resolution so that stores stand apart."
        )
    run.metric("items", "too_few_cells", len(rare))


def calls(
    run: GeoRun, land: EnrichedLand, cell_count: int, sales: DataFrame, items: pd.DataFrame
) -> dict[str, DataFrame]:
    """Pair each `batch` of items with each `share` of the grid, so that a call's memory is bounded.

    Fitting an item again for each share costs less than predicting the share, and gives the same model.
    """
    calls_per_cell = max(len(land.features) / CALL_VALUES, 1 / CALL_CELLS)
    shares = ceil(cell_count * calls_per_cell)

    predictions_per_share = len(items) * cell_count / shares
    for_predictions = ceil(predictions_per_share / CALL_PREDICTIONS)
    for_sales = ceil(items.stores.sum() / CALL_VALUES)
    for_cores = ceil(LEAST_BATCHES / shares)
    batches = min(len(items), max(for_predictions, for_sales, for_cores))

    def each(count: int) -> Column:
        return F.explode(F.sequence(F.lit(0), F.lit(count - 1)))

    batch_of = items[ITEM].assign(batch=(items.number % batches).astype("int32"))
    sales = sales.drop("cell").join(F.broadcast(run.spark.createDataFrame(batch_of)), ITEM)
    share = F.pmod(F.xxhash64("cell"), F.lit(shares))
    cells = land.cells.withColumn("share", share.cast("int"))
    return {"sales": sales.withColumn("share", each(shares)), "cells": cells.withColumn("batch", each(batches))}
