"""Geo potential: enrich the grid, fit a model per item, and map it."""

from collections import defaultdict
from functools import partial
from math import ceil

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.errors import CannotFit, EndcapError
from endcap.geo_potential import demand, enrich
from endcap.geo_potential.demand import ITEM, GeoRun
from endcap.geo_potential.design import POPULATION, Feature
from endcap.geo_potential.pool import ALL_FEATURES, Pool
from endcap.geo_potential.potential import POPULATION_LINE, Potential, ranked
from endcap.geo_potential.tables import (
    GEO_DRIVERS,
    GEO_FEATURES,
    GEO_MODELS,
    GEO_OPPORTUNITIES,
    GEO_POTENTIAL,
    GEO_STORE_GAPS,
)
from endcap.running.fitting import seed_of
from endcap.running.groups import Group, Results, fit_groups

MAX_ITEMS = 200_000
MAX_PREDICTIONS = 2_000_000_000
POOL_CELLS = 5_000
CALL_VALUES = 3_000_000
"""One call gets at most this many feature values of the grid, and as many of its items' stores."""
CALL_PREDICTIONS = 250_000
FITTED = (GEO_POTENTIAL, GEO_MODELS, GEO_DRIVERS, GEO_OPPORTUNITIES, GEO_STORE_GAPS)


def answer(run: GeoRun) -> None:
    with run.step("Enrich the grid"):
        features, cells = enrich.grid(run)
        stores = demand.located_stores(run)
        occupied = stores.select("cell", F.lit(True).alias("has_store")).distinct()
        cells = run.keep(cells.join(occupied, "cell", "left").fillna({"has_store": False}))
        cell_count = cells.count()
    with run.step("Sum each store's sales"):
        by_product = run.keep(demand.store_sales(run))
        demand.check_stores(run, by_product, stores, cells)
        # The grid is joined only where it is needed: each mention repeats its long plan in all later ones.
        sales = run.keep(
            demand.item_sales(run, by_product).join(stores.select("store_id", "cell").dropna(), "store_id")
        )
        items = _choose_items(run, sales.join(cells, "cell", "semi"), cell_count)
    with run.step("Learn what the items share"):
        sales = sales.join(F.broadcast(run.spark.createDataFrame(items[[*ITEM, "number"]])), ITEM)
        pool = _pool(run, sales, cells, features)
    with run.step("Fit and map each item"):
        inputs = _calls(sales, cells, items, cell_count, len(features))
        fit = partial(_fit, pool, run.settings.shortlist)
        rows = fit_groups(run, inputs, ["batch", "tile"], fit, FITTED, ordered=False, call_megabytes=16)
        _report(run, rows[GEO_MODELS.name].toPandas(), cell_count)

    best_first = Window.partitionBy(*ITEM).orderBy(F.desc("weekly_sales_per_store"), "cell")
    of_all_tiles = rows[GEO_OPPORTUNITIES.name].withColumn("rank", F.row_number().over(best_first))
    run.write(GEO_OPPORTUNITIES, of_all_tiles.where(F.col("rank") <= run.settings.shortlist))
    run.write(GEO_FEATURES, enrich.long_form(cells, features))
    for table in (GEO_POTENTIAL, GEO_DRIVERS, GEO_STORE_GAPS):
        run.write(table, rows[table.name])


def _choose_items(run: GeoRun, sales: DataFrame, cell_count: int) -> pd.DataFrame:
    """The items to map, numbered from the best seller down."""
    settings = run.settings
    sizes = [F.count_distinct("cell").alias("cells"), F.count("*").alias("stores")]
    totals = sales.groupBy(*ITEM).agg(*sizes, F.sum("weekly_sales").cast("float").alias("sales"))
    totals = totals.withColumn("rank", F.row_number().over(Window.partitionBy("level").orderBy(F.desc("sales"), *ITEM)))
    chosen = totals.where(F.col("rank") <= settings.best_sellers) if settings.best_sellers else totals
    items: pd.DataFrame = chosen.limit(MAX_ITEMS + 1).toPandas()
    enough = items.cells >= settings.min_cells
    if len(items) > MAX_ITEMS or enough.sum() * cell_count > MAX_PREDICTIONS:
        raise EndcapError(
            f"A run maps at most {MAX_ITEMS:,} items, and {MAX_PREDICTIONS:,} pairs of item and cell. "
            "Set geo_potential.best_sellers or geo_potential.items, or a lower resolution."
        )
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


def _pool(run: GeoRun, sales: DataFrame, cells: DataFrame, features: list[Feature]) -> Pool:
    """A cell's strength is how far its items' log sales lie above their means. The driver gets a capped sample."""
    log_sales = F.log(F.avg(F.col("weekly_sales").cast("double") + F.col("weekly_lost_sales")))
    by_item = sales.groupBy("number", "cell").agg(log_sales.alias("y"))
    above = by_item.withColumn("above", F.col("y") - F.avg("y").over(Window.partitionBy("number")))
    strength = above.groupBy("cell").agg(F.round(F.avg("above"), 6).alias("strength"), F.count("*").alias("items"))
    sample = strength.join(cells, "cell").orderBy(F.xxhash64("cell")).limit(POOL_CELLS).toArrow().to_pandas()
    _check_residents(run, sample, features)
    pool = Pool(run.settings.method, features, sample)
    run.log_model({"method": pool.method_name, "features": features, "fold_resolution": pool.resolution})
    return pool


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


def _calls(
    sales: DataFrame, cells: DataFrame, items: pd.DataFrame, cell_count: int, width: int
) -> dict[str, DataFrame]:
    """Pair each batch of items with each tile of the grid, so that a call's memory is bounded.

    Fitting an item again for each tile costs less than predicting the tile, and gives the same model.
    """
    tiles = ceil(cell_count * width / CALL_VALUES)
    needed = max(len(items) * cell_count / tiles / CALL_PREDICTIONS, items.stores.sum() * width / CALL_VALUES)
    batches = min(len(items), max(ceil(needed), 16))

    def each(count: int) -> Column:
        return F.explode(F.sequence(F.lit(0), F.lit(count - 1)))

    sales = sales.join(cells.drop("region_id", "has_store"), "cell").withColumn("batch", F.col("number") % batches)
    cells = cells.withColumn("tile", F.pmod(F.xxhash64("cell"), F.lit(tiles)).cast("int"))
    return {"sales": sales.withColumn("tile", each(tiles)), "cells": cells.withColumn("batch", each(batches))}


def _fit(pool: Pool, shortlist: int, group: Group) -> Results:
    cells = group["cells"].sort_values("cell")
    x = pool.designs(cells)[ALL_FEATURES].x
    cells = cells.drop(columns=["own", "lag"])
    first_tile = group.key[1] == 0
    results = defaultdict(list)
    for (level, item_id), stores in group["sales"].groupby(ITEM):
        try:
            potential = Potential(stores, pool, seed_of(level, item_id))
        except CannotFit as cause:
            if first_tile:
                results["problems"].append(pd.DataFrame({"subject": [f"{level} {item_id}"], "cause": [str(cause)]}))
            continue
        mapped = potential.predict(x, cells)
        vacant = mapped[mapped.applicable & ~mapped.has_store]
        tables = {GEO_POTENTIAL: mapped, GEO_OPPORTUNITIES: ranked(vacant, "weekly_sales_per_store", shortlist)}
        if first_tile:
            tables[GEO_MODELS] = potential.accuracy()
            tables[GEO_DRIVERS] = potential.drivers()
            tables[GEO_STORE_GAPS] = potential.store_gaps(shortlist)
        for table, rows in tables.items():
            results[table.name].append(rows.assign(level=level, item_id=item_id))
    return {name: pd.concat(parts, ignore_index=True) for name, parts in results.items()}


def _report(run: GeoRun, models: pd.DataFrame, cell_count: int) -> None:
    if models.empty:
        raise EndcapError("No item sells in enough districts for its accuracy to be measured. Try brands as the level.")
    models = models.sort_values([*ITEM, "model"])
    run.write(GEO_MODELS, models)
    means = models.assign(relative_mae=models.mae / models.mean_sales).groupby("model")[
        ["r2_log", "r2", "relative_mae"]
    ]
    scores = means.mean()
    for (model, name), value in scores.stack().items():
        run.metric(model, name, value)
    mapped = (models.model == ALL_FEATURES).sum()
    run.metric("items", "mapped", mapped)
    run.metric("grid", "cells", cell_count)
    run.say(
        f"Mapped {mapped:,} items over {cell_count:,} cells. In districts that it had not seen, the model explains "
        f"{scores.r2_log[ALL_FEATURES]:.0%} of the differences in log sales per store; "
        f"population alone explains {scores.r2_log[POPULATION_LINE]:.0%}."
    )
