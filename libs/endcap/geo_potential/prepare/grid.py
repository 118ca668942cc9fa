"""The grid: the land's cells, with what places and areas say about each, and the homes and competitors on it.

Workers make it in two passes. The first goes by area, and cuts each into pieces and homes (`model.apportion`). The
second goes by tile of the land, and adds up what lies in and around each cell (`model.tiles`).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.geo_potential.model import apportion, earth, hexagons, shapes
from endcap.geo_potential.model.apportion import Apportioning
from endcap.geo_potential.model.features import Feature, is_competitor, names_of
from endcap.geo_potential.model.tiles import CELLS, Tiling
from endcap.geo_potential.prepare import geography
from endcap.geo_potential.prepare.geography import GeoRun
from endcap.running.groups import fit_groups

MOST_POINTS = 500_000
"""The driver holds no more homes, or competitors. Beyond that, near ones are merged first."""
FIRST_MERGE_KM = 0.5
"""The side of the smallest squares in which they are merged."""
MARKET_KM = 50.0
"""People and competitors count up to this distance outside the land."""
GRID_MARGIN = 4
"""In radii of a cell. A cell on the border and its neighbours lie within this distance of the land."""
AREA_MEGABYTES = 4
"""How much of the areas one call gets. Outlines take far more room once they are cut."""


@dataclass(frozen=True)
class EnrichedLand:
    """The grid stays with the engine. The homes and the competitors are bounded, and so are on the driver."""

    features: list[Feature]
    """In the order of the cells' arrays."""
    cells: DataFrame
    """cell, region_id, lat, lon, and the arrays of features `own` and `lag`."""
    homes: pd.DataFrame
    """lat, lon, residents and income."""
    competitors: pd.DataFrame
    """lat, lon and count."""


def enrich(run: GeoRun) -> EnrichedLand:
    """Find the land, cut the areas along its cells, and work out each cell's features."""
    resolution = run.settings.resolution
    statistics = geography.statistics(run)
    areas = geography.areas(run, statistics)
    regions = geography.regions(run)
    outlines = geography.rough_land(run, areas) if regions is None else regions.to_numpy()
    shapes.check_size(outlines, resolution)

    grid_land = _with_margin(outlines, GRID_MARGIN * hexagons.radius_km(resolution))
    market_land = _with_margin(np.array([grid_land]), MARKET_KM)
    places = geography.places(run, market_land)
    features = geography.features(places, statistics)
    places = places.where("near").select("category", "lat", "lon", "count")

    apportioning = Apportioning(
        statistics=[feature for feature in features if feature.is_statistic],
        resolution=resolution,
        grid_land=grid_land,
        market_land=market_land,
    )
    cut = _cut_areas(run, apportioning, areas, statistics)
    homes = _homes(cut[apportion.HOMES.name])
    competitors = _competitors(places, features)

    tiling = Tiling(
        resolution=resolution,
        features=features,
        regions=regions,
        bounds=tuple(shapely.total_bounds(outlines)),
    )
    return EnrichedLand(
        features=features,
        cells=_cells(run, tiling, grid_land, cut, places),
        homes=homes,
        competitors=competitors,
    )


def long_form(land: EnrichedLand) -> DataFrame:
    """The rows of `geo_features`: one for each cell and feature."""
    kinds = _texts([feature.kind for feature in land.features])
    names = _texts([feature.name for feature in land.features])
    each_value = F.posexplode("own").alias("position", "value")
    rows = land.cells.select("cell", "region_id", "lat", "lon", "lag", each_value)
    position = F.col("position")
    return rows.withColumns(
        {
            "kind": F.get(kinds, position),
            "feature": F.get(names, position),
            "lag": F.get("lag", position),
        }
    )


def _texts(texts: list[str]) -> Column:
    """A column with that array in every row."""
    return F.array(*[F.lit(text) for text in texts])


def _with_margin(outlines: np.ndarray, km: float) -> shapely.Geometry:
    """One shape that holds the outlines, and all land within that distance of them."""
    return shapely.union_all(shapes.grown(outlines, km))


def _cut_areas(
    run: GeoRun,
    apportioning: Apportioning,
    areas: DataFrame,
    statistics: DataFrame,
) -> dict[str, DataFrame]:
    """The areas' `PIECES` and `HOMES`. Workers get each statistic as its position, in place of its name."""
    names = _texts([statistic.name for statistic in apportioning.statistics])
    position = F.array_position(names, F.col("feature")) - 1  # The engine counts from 1.
    inputs = {
        "areas": areas,
        "values": statistics.select("area_id", position.alias("position"), "value"),
    }
    cut = fit_groups(
        run,
        inputs,
        ["area_id"],
        apportioning,
        [apportion.PIECES, apportion.HOMES, apportion.FAULTS],
        together=True,
        ordered=False,
        call_megabytes=AREA_MEGABYTES,
    )
    geography.refuse_faults(cut)
    return cut


def _cells(
    run: GeoRun,
    tiling: Tiling,
    grid_land: shapely.Geometry,
    cut: dict[str, DataFrame],
    places: DataFrame,
) -> DataFrame:
    """Give each tile that touches the land to a worker, with all that lies near enough to matter to it."""
    tiles = shapes.squares_under(shapely.get_parts(grid_land), tiling.side)
    outlines = shapes.outlines_of(tiles, tiling.side)
    tiles = tiles[shapely.intersects(outlines, grid_land)]

    halo_km = tiling.surroundings.halo_km
    inputs = {
        "tiles": run.spark.createDataFrame(tiles, "column bigint, row bigint"),
        "pieces": _by_tile(cut[apportion.PIECES.name], tiling, tiling.lag_km),
        "homes": _by_tile(cut[apportion.HOMES.name], tiling, halo_km),
        "places": _by_tile(places, tiling, halo_km),
    }
    results = fit_groups(run, inputs, ["column", "row"], tiling, [CELLS])
    return results[CELLS.name]


def _by_tile(points: DataFrame, tiling: Tiling, km: float) -> DataFrame:
    """Each point once for every tile within that distance of it, with the tile's `column` and `row`."""
    margin = tiling.margin(km)

    def tiles_along(axis: str) -> Column:
        degrees = F.col(axis)
        first = F.floor((degrees - margin) / tiling.side)
        last = F.floor((degrees + margin) / tiling.side)
        return F.explode(F.sequence(first, last))

    by_column = points.withColumn("column", tiles_along("lon"))
    return by_column.withColumn("row", tiles_along("lat"))


def _homes(homes: DataFrame) -> pd.DataFrame:
    """On the driver. A land on which nobody lives is refused."""
    rows = _on_driver(homes.drop("is_point"), weight="residents")
    if rows.empty:
        raise EndcapError("No area with residents lies near a region. Check that both geometries put longitude first.")
    return rows


def _competitors(places: DataFrame, features: list[Feature]) -> pd.DataFrame:
    """On the driver. There need not be any."""
    categories = [name for name in names_of(features, "places") if is_competitor(name)]
    if not categories:
        return pd.DataFrame(columns=["lat", "lon", "count"], dtype=float)
    competitors = places.where(F.col("category").isin(categories))
    return _on_driver(competitors.drop("category"), weight="count")


def _on_driver(points: DataFrame, weight: str) -> pd.DataFrame:
    """The points in a fixed order. If they are too many, those in ever larger squares are merged until they are not."""
    merged = points
    side = FIRST_MERGE_KM / earth.KM_PER_DEGREE
    while True:
        rows = merged.limit(MOST_POINTS + 1).toArrow()
        if len(rows) <= MOST_POINTS:
            frame = rows.to_pandas().astype(float)
            return frame.sort_values(points.columns, ignore_index=True)
        merged = _merged(points, weight, side)
        side *= 2


def _merged(points: DataFrame, weight: str, side: float) -> DataFrame:
    """One point for each square of `side` degrees, with the total `weight` and the weighted mean of all else.

    Single precision hides the order in which the engine added.
    """
    summaries = [F.sum(weight).cast("float").alias(weight)]
    for name in points.columns:
        if name != weight:
            value = F.col(name)
            weight_if_known = F.when(value.isNotNull(), F.col(weight))
            mean = F.sum(weight_if_known * value) / F.sum(weight_if_known)
            summaries.append(mean.cast("float").alias(name))

    row = F.floor(F.col("lat") / side)
    column = F.floor(F.col("lon") / side)
    squares = points.groupBy(row, column).agg(*summaries)
    return squares.select(points.columns)
