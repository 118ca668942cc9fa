"""Enrich the grid, learn how people choose among stores, map each item, and plan its sites."""

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.spatial import KDTree

from endcap.errors import EndcapError
from endcap.geo_potential import tables
from endcap.geo_potential.advice import catchments, findings, maps, market_rows
from endcap.geo_potential.advice.plan import SitePlanner
from endcap.geo_potential.model import earth, sharing
from endcap.geo_potential.model.features import income_of
from endcap.geo_potential.model.market import MarketData
from endcap.geo_potential.model.network import StoreNetwork
from endcap.geo_potential.model.pool import StoreCells
from endcap.geo_potential.model.potential import ALL_FEATURES
from endcap.geo_potential.model.tiles import CATCHMENT_KM
from endcap.geo_potential.model.trading import Trading
from endcap.geo_potential.prepare import demand, grid, items
from endcap.geo_potential.prepare.grid import EnrichedLand, GeoRun
from endcap.geo_potential.prepare.kept_grid import kept_or_new_land
from endcap.geo_potential.prepare.stores import located
from endcap.geo_potential.tables import ITEM, RANGE
from endcap.running.groups import fit_groups
from endcap.wording import counted, listed

SETTLED_WEEKS = 13
"""A store that has traded for less than this, where others have traded longer, counts less in the market model."""
MOST_LOST = 0.5
"""Lost sales beyond this share of all sales are not believed."""


def answer(run: GeoRun) -> None:
    with run.step("Enrich the grid"):
        land = kept_or_new_land(run)
        cell_count = land.cells.count()

    with run.step("Sum the sales"):
        rows = run.read_sales()
        trading = demand.trading(run, rows)
        of_products = demand.product_sales(run, rows, _weeks(run, trading))
        sales = run.keep(demand.item_sales(run, of_products))
        stores = located(run, land, trading, sales)
        stores, sales = _without_implausible_losses(run, stores, sales)

        # A store's number is its row among the used ones, which is how the workers know it.
        used = stores[stores.is_used]
        numbered = used[["store_id", "cell"]].assign(store=np.arange(len(used)))
        numbers = run.spark.createDataFrame(numbered)
        sales_on_grid = sales.join(F.broadcast(numbers), "store_id")
        chosen = items.chosen(run, sales_on_grid, cell_count)

    with run.step("Learn how people choose among stores"):
        network, drawn = _learn_market(land, stores, trading)
        of_stores = catchments.of_stores(network)
        market = market_rows.summary(network, of_stores)

    with run.step("Fit and map each item"):
        in_cells = used.assign(lat=used.cell_lat, lon=used.cell_lon, drawn=drawn)
        mapping = maps.ItemMapper(
            pool=StoreCells(run.settings.method, land.features, in_cells),
            network=network if drawn.notna().any() else None,
            with_store=frozenset(stores.cell[~stores.is_closed].dropna()),
            levels=list(run.settings.levels),
            shortlist=run.settings.shortlist,
        )
        calls = items.calls(run, land, cell_count, sales_on_grid, chosen)
        mapped = fit_groups(run, calls, ["batch", "share"], mapping, maps.OUTPUTS, ordered=False, call_megabytes=16)
        models = mapped[tables.GEO_MODELS.name].toArrow().to_pandas()
        _report_accuracy(run, models, land, cell_count)
        fits = mapped[maps.FITS.name].toArrow().to_pandas()
        market["market_weight"] = _report_fits(run, fits)

    with run.step("Plan the sites"):
        run.say(findings.of_sharing(market))
        if market["apart_km"]:
            run.say(findings.of_spacing(market["apart_km"]))
        planning = SitePlanner(network, run.settings.shortlist, market["apart_km"])
        _plan(run, planning, mapped[tables.GEO_POTENTIAL.name], sales)

    run.log_model({"method": run.settings.method, "features": land.features, "market": market})
    run.write(tables.GEO_FEATURES, grid.long_form(land))
    run.write(tables.GEO_MARKET, pd.DataFrame([market]))
    run.write(tables.GEO_HOMES, market_rows.homes(network))
    run.write(tables.GEO_CATCHMENTS, of_stores)
    run.write(tables.GEO_OVERLAPS, catchments.overlaps(network))
    for table in (tables.GEO_POTENTIAL, tables.GEO_RANGE_POTENTIAL, tables.GEO_DRIVERS, tables.GEO_STORE_GAPS):
        run.write(table, mapped[table.name])


def _weeks(run: GeoRun, trading: Trading) -> DataFrame:
    """Each store's weeks of trade, with its first and last day, for the engine."""
    stores = trading.stores.reset_index()
    days = stores[["store_id", "weeks"]].assign(first=stores["first"].dt.date, last=stores["last"].dt.date)
    return run.spark.createDataFrame(days, "store_id string, weeks double, first date, last date")


def _without_implausible_losses(run: GeoRun, stores: pd.DataFrame, sales: DataFrame) -> tuple[pd.DataFrame, DataFrame]:
    """Both tables as they are, or with no lost sales at all if those are too many to be believed."""
    lost = stores.weekly_lost_sales.sum() / stores.weekly_sales.sum()
    if lost <= MOST_LOST:
        return stores, sales
    run.problem("shelf_state", f"Its lost sales come to {lost:.0%} of all sales, so they are not added back.")
    return stores.assign(weekly_lost_sales=0.0), sales.withColumn("weekly_lost_sales", F.lit(0.0))


def _learn_market(land: EnrichedLand, stores: pd.DataFrame, trading: Trading) -> tuple[StoreNetwork, pd.Series]:
    """Today's network, and what each store draws. The latter is NaN where the market model does not fit the sales."""
    sellers = _in_market(land, stores)
    trading = trading.rows(trading.stores.index.get_indexer(sellers.store_id))
    settled_weeks = min(SETTLED_WEEKS, sellers.weeks.median())
    observed = MarketData(
        homes=land.homes,
        competitors=land.competitors,
        stores=earth.positions(sellers),
        log_sales=np.log(sellers.weekly_sales.where(sellers.is_used).to_numpy()),
        weights=np.minimum(sellers.weeks.to_numpy() / settled_weeks, 1),
        presence=trading.presence,
    )
    fit, verdict = sharing.learn(observed, trading)
    open_stores = sellers.loc[sellers.is_open, ["store_id", "lat", "lon", "weekly_sales"]]
    network = StoreNetwork(fit.market(), verdict, open_stores.assign(attraction=1.0))
    if np.isfinite(fit.log_drawn).any():
        network = network.calibrated(observed.log_sales[sellers.is_open])
    return network, pd.Series(np.exp(fit.log_drawn), sellers.index)


def _in_market(land: EnrichedLand, stores: pd.DataFrame) -> pd.DataFrame:
    """The stores that draw on the land's homes, also from just off the grid. Their sales include the lost ones."""
    sellers = stores[stores.cell.notna() & stores.weekly_sales.notna()]
    homes = KDTree(earth.positions(land.homes))
    km_to_a_home, _ = homes.query(earth.positions(sellers))
    sellers = sellers[sellers.is_used | (km_to_a_home <= CATCHMENT_KM)]
    return sellers.assign(weekly_sales=sellers.weekly_sales + sellers.weekly_lost_sales)


def _report_accuracy(run: GeoRun, models: pd.DataFrame, land: EnrichedLand, cell_count: int) -> None:
    """Write `geo_models` and its means as metrics. A run in which no item could be validated fails."""
    if models.empty:
        raise EndcapError("No item sells in enough districts for its accuracy to be measured. Try brands as the level.")
    models = models.sort_values([*ITEM, "model"])
    run.write(tables.GEO_MODELS, models)
    for (model, name), value in findings.scores(models).stack().items():
        run.metric(model, name, value)
    run.metric("items", "mapped", (models.model == ALL_FEATURES).sum())
    run.metric("grid", "cells", cell_count)
    run.say(findings.of_accuracy(models, cell_count, income_of(land.features) is not None))


def _report_fits(run: GeoRun, fits: pd.DataFrame) -> float:
    """Name the items that did without lost sales. Returns the market model's weight in the range's potential."""
    doubted = sorted(fits.item_id[fits.distrusts_lost_sales & fits.level.isin(run.settings.levels)])
    if doubted:
        cause = f"Its lost sales made the maps of {counted(len(doubted), 'item')} worse, and are left out of those"
        run.problem("shelf_state", f"{cause}: {listed(doubted)}")
    return float(fits.market_weight[fits.level == RANGE].sum())


def _plan(run: GeoRun, planning: SitePlanner, potential: DataFrame, sales: DataFrame) -> None:
    """Plan each item's sites among the applicable cells without a store, and name the best of all."""
    opportunities = tables.GEO_OPPORTUNITIES
    vacant = potential.where(F.col("applicable") & ~F.col("has_store"))
    inputs = {
        "cells": vacant.select([name for name in opportunities.names if name in tables.GEO_POTENTIAL.names]),
        "sales": sales.select(*ITEM, "store_id", "weekly_sales"),
    }
    plans = fit_groups(run, inputs, ITEM, planning, [opportunities])[opportunities.name]
    run.write(opportunities, plans)

    best = plans.orderBy(F.desc("net_weekly_sales"), *ITEM).limit(1).toArrow().to_pandas()
    run.say(findings.of_best_site(best.iloc[0]) if len(best) else "No cell without a store is fit for a plan.")
