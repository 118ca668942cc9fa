"""The stores on the driver: where each stands, what it sells in all, and which cannot be used."""

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.geo_potential.model import features, hexagons
from endcap.geo_potential.model.features import FeatureGrid
from endcap.geo_potential.model.trading import Trading
from endcap.geo_potential.prepare.geography import GeoRun
from endcap.geo_potential.prepare.grid import EnrichedLand
from endcap.geo_potential.tables import RANGE
from endcap.lake.frames import at_most
from endcap.lake.inputs import STORES

MOST_STORES = 100_000
_TOO_MANY = f"A run takes {MOST_STORES:,} stores. Map a part of the chain at a time."


def located(run: GeoRun, land: EnrichedLand, trading: Trading, sales: DataFrame) -> pd.DataFrame:
    """A row per store that is listed or has sales, in the order of their ids. `sales` is by item and store.

    lat, lon, cell: the store's; empty if it has no coordinates.
    region_id, cell_lat, cell_lon, own, lag: its cell's; empty off the grid.
    weeks, weekly_sales, weekly_lost_sales: over the whole range; empty without sales.
    is_open, is_closed: at the window's end. A store without sales is neither.
    is_used: whether the models can learn from it.
    """
    listed = _listed(run)
    # The swapped cells are looked up only so that a message can name that common mistake.
    cell_ids = pd.concat([listed.cell, listed.swapped_cell])
    cells = _rows_of_grid(run, land, cell_ids)
    selling = trading.stores.join(_range_sales(sales))
    stores = (
        listed.assign(is_listed=True)
        .join(cells, on="cell")
        .set_index("store_id")
        .join(selling, how="outer")
        .sort_index()
        .reset_index(names="store_id")
    )
    stores["is_closed"] = stores.is_open.eq(False)
    stores["is_open"] = stores.is_open.eq(True)
    stores["is_used"] = stores.region_id.notna() & stores.weekly_sales.notna()
    stores["fits_swapped"] = stores.swapped_cell.isin(cells.index)

    _report_unused(run, stores[stores.weeks.notna()])
    _check_residents(run, stores[stores.is_used], land)
    return stores


def sales_on_grid(run: GeoRun, sales: DataFrame, used: pd.DataFrame) -> DataFrame:
    """The sales of the `used` stores, with each one's `cell` and its number, `store`.

    The number is the store's row among the used ones, which is how the workers know it.
    """
    numbers = np.arange(len(used))
    rows = used[["store_id", "cell"]].assign(store=numbers)
    numbered = run.spark.createDataFrame(rows)
    return sales.join(F.broadcast(numbered), "store_id")


def _listed(run: GeoRun) -> pd.DataFrame:
    """The rows of stores, each with its `cell`, and the `swapped_cell` that it would have with lat and lon swapped."""
    rows = run.read(STORES).select("store_id", "lat", "lon")
    listed = at_most(rows, MOST_STORES, _TOO_MANY)
    placed = listed.dropna()

    def cells_at(lat: pd.Series, lon: pd.Series) -> pd.Series:
        cells = hexagons.cells_at(lat, lon, run.settings.resolution)
        return pd.Series(cells, index=placed.index, dtype=object)

    return listed.assign(
        cell=cells_at(placed.lat, placed.lon),
        swapped_cell=cells_at(placed.lon, placed.lat),
    )


def _rows_of_grid(run: GeoRun, land: EnrichedLand, cell_ids: pd.Series) -> pd.DataFrame:
    """The grid's rows by cell, for those of these cells that are on it."""
    distinct = pd.DataFrame({"cell": cell_ids.dropna().unique()})
    wanted = run.spark.createDataFrame(distinct, "cell string")
    return (
        land.cells.join(F.broadcast(wanted), "cell")
        .toArrow()
        .to_pandas()
        .rename(columns={"lat": "cell_lat", "lon": "cell_lon"})
        .set_index("cell")
    )


def _range_sales(sales: DataFrame) -> pd.DataFrame:
    """By store_id: `weekly_sales` and `weekly_lost_sales` of all that it sells."""
    of_range = sales.where(F.col("level") == RANGE)
    of_range = of_range.select("store_id", "weekly_sales", "weekly_lost_sales")
    rows = at_most(of_range, MOST_STORES, _TOO_MANY)
    return rows.set_index("store_id").astype(float)


def _report_unused(run: GeoRun, sellers: pd.DataFrame) -> None:
    """Count the stores whose sales cannot be used, and fail if that is all of them."""
    causes = _causes(sellers)
    if not sellers.is_used.any():
        raise EndcapError(" ".join(["No store's sales can be put on the map.", *causes]))
    if causes:
        run.problem("stores", " ".join(causes))
    run.metric("stores", "used", sellers.is_used.sum())
    run.metric("stores", "left_out", (~sellers.is_used).sum())
    run.metric("stores", "closed", sellers.is_closed.sum())


def _causes(sellers: pd.DataFrame) -> list[str]:
    """A sentence for each fault that some stores have, with its cure. A store counts only under its first fault."""
    off_grid = sellers.region_id.isna()
    is_swapped = off_grid & sellers.fits_swapped
    faults = {
        "are not in stores. Ids are text: 007 is not 7": sellers.is_listed.isna(),
        "have no coordinates. Fill stores.lat and lon": sellers.cell.isna(),
        "fall in no region, but would with latitude and longitude swapped. Swap stores.lat and lon": is_swapped,
        "fall in no region. Add their land to regions, or check whether latitude and longitude are swapped": off_grid,
        "have no sales_value above 0. Potential is in money: fill daily_sales.sales_value": sellers.weekly_sales.isna(),
    }
    first_fault = np.select(list(faults.values()), list(faults), default="")

    causes = []
    for fault, store_ids in sellers.store_id.groupby(first_fault):
        if fault:
            how_many = f"{len(store_ids):,} of {len(sellers):,} stores with sales"
            causes.append(f"{how_many}, such as {store_ids.min()!r}, {fault}.")
    return causes


def _check_residents(run: GeoRun, used: pd.DataFrame, land: EnrichedLand) -> None:
    """Report the stores' cells that have nobody in their catchment, and fail if that is all of them."""
    cells = used.drop_duplicates("cell")
    grid = FeatureGrid.from_rows(land.features, cells)
    residents = grid[features.POPULATION] + grid[features.CATCHMENT_POPULATION]
    deserted = cells.cell[residents <= 0]
    if deserted.empty:
        return

    cause = (
        f"{len(deserted):,} of {len(cells):,} cells with stores have no residents in or near them, "
        f"such as {deserted.min()}. Check that areas with a population cover the stores."
    )
    if len(deserted) == len(cells):
        raise EndcapError(cause)
    run.problem("areas", cause)
