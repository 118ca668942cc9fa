"""Enrich the grid, fit a model per item, and map it."""

from collections import defaultdict
from functools import partial

import pandas as pd
from pyspark.sql import Window
from pyspark.sql import functions as F

from endcap.errors import CannotFit, EndcapError
from endcap.geo_potential import enrich
from endcap.geo_potential.demand import ITEM
from endcap.geo_potential.enrich import GeoRun
from endcap.geo_potential.pool import ALL_FEATURES, Pool
from endcap.geo_potential.potential import POPULATION_LINE, Potential, ranked
from endcap.geo_potential.prepare import calls, prepare, sample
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

FITTED = (GEO_POTENTIAL, GEO_MODELS, GEO_DRIVERS, GEO_OPPORTUNITIES, GEO_STORE_GAPS)


def answer(run: GeoRun) -> None:
    with run.step("Enrich the grid and sum the sales"):
        prepared = prepare(run)
    with run.step("Learn what the items share"):
        pool = Pool(run.settings.method, prepared.features, sample(run, prepared))
        run.log_model({"method": pool.method_name, "features": pool.features, "fold_resolution": pool.resolution})
    with run.step("Fit and map each item"):
        fit = partial(_fit, pool, run.settings.shortlist)
        rows = fit_groups(run, calls(prepared), ["batch", "tile"], fit, FITTED, ordered=False, call_megabytes=16)
    with run.step("Sum up"):
        _sum_up(run, rows[GEO_MODELS.name].toArrow().to_pandas(), prepared.cell_count)
    best_first = Window.partitionBy(*ITEM).orderBy(F.desc("weekly_sales_per_store"), "cell")
    of_all_tiles = rows[GEO_OPPORTUNITIES.name].withColumn("rank", F.row_number().over(best_first))
    run.write(GEO_OPPORTUNITIES, of_all_tiles.where(F.col("rank") <= run.settings.shortlist))
    run.write(GEO_FEATURES, enrich.long_form(prepared.cells, prepared.features))
    for table in (GEO_POTENTIAL, GEO_DRIVERS, GEO_STORE_GAPS):
        run.write(table, rows[table.name])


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


def _sum_up(run: GeoRun, models: pd.DataFrame, cell_count: int) -> None:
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
