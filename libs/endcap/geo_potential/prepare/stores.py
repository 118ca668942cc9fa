"""The stores on the driver: where each stands, what it sells in all, and which cannot be used."""

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.geo_potential.model import features, hexagons
from endcap.geo_potential.model.features import FeatureGrid
from endcap.geo_potential.model.trading import Trading
from endcap.geo_potential.prepare.grid import EnrichedLand, GeoRun
from endcap.geo_potential.tables import RANGE
from endcap.lake.frames import at_most
from endcap.lake.inputs import STORES

MOST_STORES = 100_000
_TOO_MANY = f"A run takes {MOST_STORES:,} stores. Map a part of the chain at a time."


def located(run: GeoRun, land: EnrichedLand, trading: Trading, sales: DataFrame) -> pd.DataFrame:
    """A row per store that is listed or has sales, in the order of their ids.

    `lat` and `lon` are the store's. `region_id`, `cell_lat`, `cell_lon`, `own` and `lag` are its cell's, and empty off
    the grid. A store `is_used` if the models can learn from it.
    """
    listed = _listed(run)
    cells = _rows_of_grid(run, land, pd.concat([listed.cell, listed.swapped]))

    of_range = sales.where(F.col("level") == RANGE).select("store_id", "weekly_sales", "weekly_lost_sales")
    totals = at_most(of_range, MOST_STORES, _TOO_MANY).set_index("store_id").astype(float)
    stores = listed.assign(is_listed=True).join(cells, on="cell").set_index("store_id")
    stores = stores.join(trading.stores.join(totals), how="outer")
    stores = stores.sort_index().reset_index(names="store_id")
    # A store without sales is neither open nor closed.
    stores["is_closed"] = stores.is_open.eq(False)
    stores["is_open"] = stores.is_open.eq(True)
    stores["is_used"] = stores.region_id.notna() & stores.weekly_sales.notna()

    _report_unused(run, stores[stores.weeks.notna()], stores.swapped.isin(cells.index))
    _check_residents(run, stores[stores.is_used].drop_duplicates("cell"), land)
    return stores


def _listed(run: GeoRun) -> pd.DataFrame:
    """The rows of stores, each with its `cell`, and the cell that it would have with its coordinates `swapped`."""
    listed = at_most(run.read(STORES).select("store_id", "lat", "lon"), MOST_STORES, _TOO_MANY)
    placed = listed.dropna()
    resolution = run.settings.resolution
    listed["cell"] = pd.Series(hexagons.cells_at(placed.lat, placed.lon, resolution), placed.index, object)
    listed["swapped"] = pd.Series(hexagons.cells_at(placed.lon, placed.lat, resolution), placed.index, object)
    return listed


def _rows_of_grid(run: GeoRun, land: EnrichedLand, cell_ids: pd.Series) -> pd.DataFrame:
    """By cell, for those of these that are on the grid."""
    distinct = pd.DataFrame({"cell": cell_ids.dropna().unique()})
    wanted = run.spark.createDataFrame(distinct, "cell string")
    cells = land.cells.join(F.broadcast(wanted), "cell").toArrow().to_pandas()
    return cells.rename(columns={"lat": "cell_lat", "lon": "cell_lon"}).set_index("cell")


def _report_unused(run: GeoRun, sellers: pd.DataFrame, fits_swapped: pd.Series) -> None:
    """Count the stores whose sales cannot be used, and fail if that is all of them."""
    off_grid = sellers.region_id.isna()
    faults = {
        "are not in stores. Ids are text: 007 is not 7": sellers.is_listed.isna(),
        "have no coordinates. Fill stores.lat and lon": sellers.cell.isna(),
        "fall in no region, but would with latitude and longitude swapped. Swap stores.lat and lon": (
            off_grid & fits_swapped[sellers.index]
        ),
        "fall in no region. Add their land to regions, or check whether latitude and longitude are swapped": off_grid,
        "have no sales_value above 0. Potential is in money: fill daily_sales.sales_value": sellers.weekly_sales.isna(),
    }
    fault = np.select(list(faults.values()), list(faults), "")  # Each store's first.
    causes = [
        f"{len(ids):,} of {len(sellers):,} stores with sales, such as {ids.min()!r}, {cause}."
        for cause, ids in sellers.store_id.groupby(fault)
        if cause
    ]
    if not sellers.is_used.any():
        raise EndcapError(" ".join(["No store's sales can be put on the map.", *causes]))
    if causes:
        run.problem("stores", " ".join(causes))
    run.metric("stores", "used", sellers.is_used.sum())
    run.metric("stores", "left_out", (~sellers.is_used).sum())
    run.metric("stores", "closed", sellers.is_closed.sum())


def _check_residents(run: GeoRun, cells: pd.DataFrame, land: EnrichedLand) -> None:
    """Report the stores' cells that have nobody in their catchment, and fail if that is all of them."""
    grid = FeatureGrid.from_rows(land.features, cells)
    empty = cells.cell[grid[features.POPULATION] + grid[features.CATCHMENT_POPULATION] <= 0]
    if empty.empty:
        return
    cause = (
        f"{len(empty):,} of {len(cells):,} cells with stores have no residents in or near them, such as {empty.min()}. "
        "Check that areas with a population cover the stores."
    )
    if len(empty) == len(cells):
        raise EndcapError(cause)
    run.problem("areas", cause)
