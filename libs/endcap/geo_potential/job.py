"""Enrich the grid, learn how people choose among stores, map each item, and plan its sites.

    regions, areas, places  →  the grid: features by cell, homes and competitors
    daily_sales, stores     →  weekly sales by item and store
    homes and the range     →  the market: who shops where
    all three               →  each item's map  →  its plan

The grid and the items' sales stay with the engine. The driver holds the stores and the homes, and learns the market
from them once. Workers then map and plan the items, each of which is a product, a brand, a manufacturer or the range.
"""

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.geo_potential import tables
from endcap.geo_potential.advice import catchments, findings, maps, market_rows
from endcap.geo_potential.advice.plan import SitePlanner
from endcap.geo_potential.model.features import income_of
from endcap.geo_potential.model.market_learning import learn_market
from endcap.geo_potential.model.network import StoreNetwork
from endcap.geo_potential.model.store_cells import StoreCells
from endcap.geo_potential.prepare import demand, grid, items, lost_sales
from endcap.geo_potential.prepare.geography import GeoRun
from endcap.geo_potential.prepare.grid import EnrichedLand
from endcap.geo_potential.prepare.kept_grid import kept_or_new_land
from endcap.geo_potential.prepare.stores import located, sales_on_grid
from endcap.geo_potential.tables import ITEM, RANGE
from endcap.running.groups import fit_groups
from endcap.wording import counted, listed

MAP_MEGABYTES = 16
"""How much input a worker opens at once for the maps, whose rows far outnumber the input's."""


def answer(run: GeoRun) -> None:
    with run.step("Enrich the grid"):
        land = kept_or_new_land(run)
        cell_count = land.cells.count()

    with run.step("Sum the sales"):
        sales_rows = run.read_sales()
        trading = demand.trading(run, sales_rows)
        of_products = demand.product_sales(run, sales_rows, trading)
        sales = run.keep(demand.item_sales(run, of_products))
        stores = located(run, land, trading, sales)
        stores, sales = lost_sales.unless_implausible(run, stores, sales)
        sales_to_learn = sales_on_grid(run, sales, stores[stores.is_used])
        chosen = items.chosen(run, sales_to_learn, cell_count)

    with run.step("Learn how people choose among stores"):
        network, drawn = learn_market(land.homes, land.competitors, stores, trading)
        store_catchments = catchments.of_stores(network)
        market = market_rows.summary(network, store_catchments)

    with run.step("Fit and map each item"):
        mapper = _mapper(run, land, stores, network, drawn)
        mapped = fit_groups(
            run,
            items.calls(run, land, cell_count, sales_to_learn, chosen),
            items.CALL_KEY,
            mapper,
            maps.OUTPUTS,
            ordered=False,
            call_megabytes=MAP_MEGABYTES,
        )
        models = _on_driver(mapped[tables.GEO_MODELS.name])
        _report_accuracy(run, models, land, cell_count)
        fits = _on_driver(mapped[maps.FITS.name])
        _report_distrusted_losses(run, fits)
        # `endcap sites` needs this to tell one spot from the rest of its cell.
        market["market_weight"] = _market_weight_of_range(fits)

    with run.step("Plan the sites"):
        run.say(findings.of_sharing(market))
        if market["apart_km"]:
            run.say(findings.of_spacing(market["apart_km"]))
        planner = SitePlanner(
            network=network,
            most_sites=run.settings.shortlist,
            apart_km=market["apart_km"],
        )
        _plan(run, planner, mapped[tables.GEO_POTENTIAL.name], sales)

    run.log_model({"method": run.settings.method, "features": land.features, "market": market})
    run.write(tables.GEO_FEATURES, grid.long_form(land))
    run.write(tables.GEO_MARKET, pd.DataFrame([market]))
    run.write(tables.GEO_HOMES, market_rows.homes(network))
    run.write(tables.GEO_CATCHMENTS, store_catchments)
    run.write(tables.GEO_OVERLAPS, catchments.overlaps(network))
    for table in maps.PUBLISHED_AS_THEY_ARE:
        run.write(table, mapped[table.name])


def _on_driver(rows: DataFrame) -> pd.DataFrame:
    """For results with a few rows an item at most, which the limit on items bounds."""
    return rows.toArrow().to_pandas()


def _mapper(
    run: GeoRun,
    land: EnrichedLand,
    stores: pd.DataFrame,
    network: StoreNetwork,
    drawn: pd.Series,
) -> maps.ItemMapper:
    """What the workers need to map any item. `drawn` is by store, and NaN where the market model does not fit."""
    # The map knows a store only by its cell, so it stands at the cell's centre.
    used = stores[stores.is_used]
    at_centres = used.assign(
        lat=used.cell_lat,
        lon=used.cell_lon,
        drawn=drawn,
    )
    market_fits = drawn.notna().any()
    # A listed store without sales may be about to open, so only a closure frees a cell.
    taken_cells = stores.cell[~stores.is_closed].dropna()
    return maps.ItemMapper(
        store_cells=StoreCells(run.settings.method, land.features, at_centres),
        network=network if market_fits else None,
        with_store=frozenset(taken_cells),
        levels=list(run.settings.levels),
        shortlist=run.settings.shortlist,
    )


def _report_accuracy(run: GeoRun, models: pd.DataFrame, land: EnrichedLand, cell_count: int) -> None:
    """Write `geo_models` and its means as metrics. A run in which no item could be validated fails."""
    if models.empty:
        raise EndcapError("No item sells in enough districts for its accuracy to be measured. Try brands as the level.")
    models = models.sort_values([*ITEM, "model"])
    run.write(tables.GEO_MODELS, models)

    scores = findings.scores(models).stack()
    for (model, measure), value in scores.items():
        run.metric(model, measure, value)
    run.metric("items", "mapped", findings.item_count(models))
    run.metric("grid", "cells", cell_count)

    has_income = income_of(land.features) is not None
    run.say(findings.of_accuracy(models, cell_count, has_income))


def _report_distrusted_losses(run: GeoRun, fits: pd.DataFrame) -> None:
    """Name the items whose maps did without shelf state's lost sales."""
    is_asked_for = fits.level.isin(run.settings.levels)
    item_ids = sorted(fits.item_id[fits.distrusts_lost_sales & is_asked_for])
    if item_ids:
        how_many = counted(len(item_ids), "item")
        cause = f"Its lost sales made the maps of {how_many} worse, and are left out of those"
        run.problem("shelf_state", f"{cause}: {listed(item_ids)}")


def _market_weight_of_range(fits: pd.DataFrame) -> float:
    """The market model's share in the whole range's potential; 0 if the range could not be mapped."""
    of_range = fits[fits.level == RANGE]
    return float(of_range.market_weight.sum())


def _plan(run: GeoRun, planner: SitePlanner, potential: DataFrame, sales: DataFrame) -> None:
    """Plan each item's sites among the applicable cells without a store, and name the best of all.

    `potential` is the rows of `geo_potential`. `sales` is by item and store, and says what each store has to lose.
    """
    opportunities = tables.GEO_OPPORTUNITIES
    from_map = [name for name in opportunities.names if name in tables.GEO_POTENTIAL.names]
    is_candidate = F.col("applicable") & ~F.col("has_store")
    inputs = {
        "cells": potential.where(is_candidate).select(from_map),
        "sales": sales.select(*ITEM, "store_id", "weekly_sales"),
    }
    results = fit_groups(run, inputs, ITEM, planner, [opportunities])
    plans = results[opportunities.name]
    run.write(opportunities, plans)

    best = plans.orderBy(F.desc("net_weekly_sales"), *ITEM).limit(1)
    run.say(findings.of_best_site(_on_driver(best)))
