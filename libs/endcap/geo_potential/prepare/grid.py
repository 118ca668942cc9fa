"""The grid: the land's cells, with what places and areas say about each, and the homes and competitors on it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.geo_potential.model import apportion, earth, hexagons, shapes
from endcap.geo_potential.model.features import CATCHMENT, POPULATION, Feature, is_competitor
from endcap.geo_potential.model.tiles import CELLS, Tiling
from endcap.geo_potential.settings import GeoPotentialSettings
from endcap.lake.frames import at_most, stacked
from endcap.lake.inputs import AREA_FEATURES, AREAS, PLACES, REGIONS
from endcap.lake.inputs.geography import H3_ID
from endcap.running.groups import fit_groups
from endcap.running.ids import Ids
from endcap.running.run import Run

GeoRun = Run[GeoPotentialSettings]

MOST_REGIONS = 50_000
MOST_FEATURES = 100
MOST_POINTS = 500_000
"""The driver holds no more homes, or competitors. Beyond that, near ones are merged first."""
MARKET_KM = 50.0
"""People and competitors count up to this distance outside the land."""
GRID_MARGIN = 4
"""In radii of a cell. A cell on the border and its neighbours lie within this distance of the land."""
FIRST_MERGE_KM = 0.5


@dataclass(frozen=True)
class EnrichedLand:
    """The grid stays with the engine. The homes and the competitors are bounded, and so are on the driver."""

    features: list[Feature]
    cells: DataFrame
    """cell, region_id, lat, lon, and the arrays of features `own` and `lag`."""
    homes: pd.DataFrame
    competitors: pd.DataFrame


def land(run: GeoRun) -> EnrichedLand:
    """Find the land, cut the areas along its cells, and work out each cell's features."""
    resolution = run.settings.resolution
    values = run.read(AREA_FEATURES).where(F.col("value").isNotNull() & ~F.isnan("value"))
    areas = _areas(run, values)
    regions = _regions(run)
    outlines = _rough_land(run, areas) if regions is None else regions.to_numpy()
    shapes.check_size(outlines, resolution)
    grid_land = shapely.union_all(shapes.grown(outlines, GRID_MARGIN * hexagons.radius_km(resolution)))
    market_land = shapely.union_all(shapes.grown(np.array([grid_land]), MARKET_KM))

    places = _places(run, market_land)
    features = _features(places, values)
    places = places.where("near").select("category", "lat", "lon", "count")

    statistics = [feature for feature in features if feature.kind in ("sum", "mean")]
    cut = _apportion(run, areas, values, apportion.Apportioning(statistics, resolution, grid_land, market_land))
    homes = _on_driver(cut[apportion.HOMES.name].drop("is_point"), "residents")
    if homes.empty:
        raise EndcapError("No area with residents lies near a region. Check that both geometries put longitude first.")
    competitors = _competitors(places, features)

    tiling = Tiling(resolution, features, regions, tuple(shapely.total_bounds(outlines)))
    cells = _cells(run, tiling, grid_land, cut, places)
    return EnrichedLand(features, cells, homes, competitors)


def _places(run: GeoRun, market_land: shapely.Geometry) -> DataFrame:
    """All places, with whether each is `near`: inside the box around the market's land."""
    west, south, east, north = market_land.bounds
    places = run.read(PLACES).fillna({"count": 1.0, "category": "(none)"})
    near = F.col("lon").between(west, east) & F.col("lat").between(south, north)
    return places.where(F.col("count") > 0).withColumn("near", near)


def _competitors(places: DataFrame, features: list[Feature]) -> pd.DataFrame:
    categories = [name for kind, name in features if kind == "places" and is_competitor(name)]
    if not categories:
        return pd.DataFrame(columns=["lat", "lon", "count"], dtype=float)
    competitors = places.where(F.col("category").isin(categories))
    return _on_driver(competitors.drop("category"), "count")


def _cells(
    run: GeoRun, tiling: Tiling, grid_land: shapely.Geometry, cut: dict[str, DataFrame], places: DataFrame
) -> DataFrame:
    """Give each tile that touches the land to a worker, with all that lies near enough to matter to it."""
    tiles = shapes.squares_under(shapely.get_parts(grid_land), tiling.side)
    touches_land = shapely.intersects(shapes.outlines_of(tiles, tiling.side), grid_land)
    inputs = {
        "tiles": run.spark.createDataFrame(tiles[touches_land], "column bigint, row bigint"),
        "pieces": _by_tile(cut[apportion.PIECES.name], tiling, tiling.lag_km),
        "homes": _by_tile(cut[apportion.HOMES.name], tiling, tiling.halo_km),
        "places": _by_tile(places, tiling, tiling.halo_km),
    }
    return fit_groups(run, inputs, ["column", "row"], tiling, [CELLS])[CELLS.name]


def long_form(land: EnrichedLand) -> DataFrame:
    """The rows of `geo_features`."""
    kinds = F.array(*(F.lit(kind) for kind, _ in land.features))
    names = F.array(*(F.lit(name) for _, name in land.features))
    rows = land.cells.select("cell", "region_id", "lat", "lon", "lag", F.posexplode("own").alias("at", "value"))
    at = F.col("at")
    return rows.withColumns({"kind": F.get(kinds, at), "feature": F.get(names, at), "lag": F.get("lag", at)})


def _regions(run: GeoRun) -> pd.Series | None:
    """The outlines by their ids, if there are any."""
    if not run.has(REGIONS):
        return None
    refusal = f"regions has over {MOST_REGIONS:,} rows. Merge them, or map a part at a time."
    regions = at_most(run.read(REGIONS), MOST_REGIONS, refusal).sort_values("region_id")
    return pd.Series(shapes.parse_regions(regions), regions.region_id) if len(regions) else None


def _areas(run: GeoRun, values: DataFrame) -> DataFrame:
    """The areas that have statistics. One whose id is an H3 cell needs no row in areas."""
    ids = values.select("area_id").distinct()
    listed = run.read(AREAS)
    cells = ids.where(F.col("area_id").rlike(H3_ID)).join(listed, "area_id", "anti")
    if not run.has(AREAS) and cells.isEmpty():
        raise EndcapError("The areas have no shapes. Load areas, or give H3 cells as area_features.area_id.")
    areas = stacked([listed, cells])
    run.check_ids(Ids("area_id", {AREA_FEATURES.name: values, AREAS.name: areas}))
    return areas.join(ids, "area_id", "semi")


def _rough_land(run: GeoRun, areas: DataFrame) -> np.ndarray:
    """Without regions: polygons that cover the areas, put together from squares."""
    outputs = [apportion.SQUARES, apportion.FAULTS]
    found = fit_groups(run, {"areas": areas}, ["area_id"], apportion.rough_land, outputs, together=True, ordered=False)
    _refuse_faults(found)
    refusal = "The areas cover too much land for one run. Load regions, with the part to map."
    squares = at_most(found[apportion.SQUARES.name].distinct(), MOST_POINTS, refusal)
    if squares.empty:
        raise EndcapError("area_features has no values. Load each area's population.")
    squares = squares.sort_values(["column", "row"])
    return shapely.get_parts(shapely.coverage_union_all(shapes.outlines_of(squares, shapes.SQUARE_DEGREES)))


def _features(places: DataFrame, values: DataFrame) -> list[Feature]:
    """Every feature of the run, in the order of the grid's arrays. A category counts if it has a place nearby."""
    of_places = places.select(F.lit("places").alias("kind"), F.col("category").alias("name"), "near")
    named = of_places.union(values.select("aggregate", "feature", F.lit(True)))
    refusal = f"places.category and area_features.feature have over {MOST_FEATURES} values between them. Merge some."
    rows = at_most(named.groupBy("kind", "name").agg(F.max("near").alias("near")), MOST_FEATURES, refusal)

    found = sorted(Feature(kind, name) for kind, name, near in rows.itertuples(index=False) if near)
    if POPULATION not in found:
        raise EndcapError("area_features lacks the feature population, with the aggregate sum. Add each area's.")
    both = [name for kind, name in found if kind == "mean" and Feature("sum", name) in found]
    if both:
        raise EndcapError(f"area_features.aggregate is both sum and mean for {both[0]!r}. Give a feature one of them.")
    nearby = [Feature("places_nearby", name) for kind, name in found if kind == "places"]
    if not nearby and (rows.kind == "places").any():
        raise EndcapError("No row of places lies near a region. Check whether places.lat and lon are swapped.")
    return [*found, *nearby, *CATCHMENT]


def _apportion(
    run: GeoRun, areas: DataFrame, values: DataFrame, apportioning: apportion.Apportioning
) -> dict[str, DataFrame]:
    """The areas' `PIECES` and `HOMES`. Workers get each statistic as its position, in place of its name."""
    names = F.array(*(F.lit(name) for _, name in apportioning.statistics))
    position = F.array_position(names, F.col("feature")) - 1
    inputs = {"areas": areas, "values": values.select("area_id", position.alias("position"), "value")}
    outputs = [apportion.PIECES, apportion.HOMES, apportion.FAULTS]
    cut = fit_groups(run, inputs, ["area_id"], apportioning, outputs, together=True, ordered=False, call_megabytes=4)
    _refuse_faults(cut)
    return cut


def _refuse_faults(results: dict[str, DataFrame]) -> None:
    """Stop the run if a worker met an area that it could not use."""
    cause = results[apportion.FAULTS.name].select(F.min("cause")).collect()[0][0]
    if cause:
        raise EndcapError(cause)


def _on_driver(points: DataFrame, weight: str) -> pd.DataFrame:
    """The points in a fixed order. If they are too many, those in ever larger squares are merged until they are not."""

    def mean(name: str) -> Column:
        known = F.when(F.col(name).isNotNull(), F.col(weight))
        weighted_mean = F.sum(known * F.col(name)) / F.sum(known)
        return weighted_mean.cast("float").alias(name)

    means = [mean(name) for name in points.columns if name != weight]
    merged = points
    side = FIRST_MERGE_KM / earth.KM_PER_DEGREE
    while True:
        rows = merged.limit(MOST_POINTS + 1).toArrow()
        if len(rows) <= MOST_POINTS:
            return rows.to_pandas().astype(float).sort_values(points.columns, ignore_index=True)
        row = F.floor(F.col("lat") / side)
        column = F.floor(F.col("lon") / side)
        squares = points.groupBy(row, column)
        total = F.sum(weight).cast("float").alias(weight)
        merged = squares.agg(*means, total).select(points.columns)
        side *= 2


def _by_tile(points: DataFrame, tiling: Tiling, km: float) -> DataFrame:
    """Each point once for every tile within that distance of it."""
    margin = tiling.margin(km)

    def tiles_along(axis: str) -> Column:
        first = F.floor((F.col(axis) - margin) / tiling.side)
        last = F.floor((F.col(axis) + margin) / tiling.side)
        return F.explode(F.sequence(first, last))

    return points.withColumn("column", tiles_along("lon")).withColumn("row", tiles_along("lat"))
