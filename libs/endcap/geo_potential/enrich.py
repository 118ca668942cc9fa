"""The grid, in Spark: the regions' cells, and what places and areas say about each."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import shapely
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.geo_potential import hexagons, shapes
from endcap.geo_potential.design import CATCHMENT, POPULATION, Feature
from endcap.geo_potential.settings import GeoPotentialSettings
from endcap.lake.frames import at_most
from endcap.lake.inputs import AREA_FEATURES, AREAS, PLACES, REGIONS
from endcap.running.ids import Ids
from endcap.running.run import Run

GeoRun = Run[GeoPotentialSettings]

MOST_REGIONS = 50_000
MOST_FEATURES = 100
CATCHMENT_STEPS = 2

Frames = Iterator[pd.DataFrame]
_vectorised: Callable[..., Callable[..., Column]] = F.pandas_udf  # Its stubs lack the form with type hints.


def grid(run: GeoRun) -> tuple[list[Feature], DataFrame]:
    """The features, and a row per cell with arrays of them: `own` and `lag`."""
    resolution = run.settings.resolution
    refusal = f"regions has over {MOST_REGIONS:,} rows. Merge them, or map a part at a time."
    regions = at_most(run.read(REGIONS), MOST_REGIONS, refusal)
    outlines = shapes.parse_regions(regions, resolution)
    land = shapes.surroundings(outlines, resolution, CATCHMENT_STEPS)

    west, south, east, north = land.bounds
    places = run.read(PLACES).withColumn("near", F.col("lon").between(west, east) & F.col("lat").between(south, north))
    places = places.fillna({"count": 1, "category": "(none)"})
    values = run.read(AREA_FEATURES).where(F.col("value").isNotNull() & ~F.isnan("value"))
    features = _features(places, values)
    run.check_ids(Ids("area_id", {AREA_FEATURES.name: values, AREAS.name: run.read(AREAS)}))
    places = places.where("near")
    amounts = _area_amounts(_pieces(run, land), values).unionByName(_place_amounts(places, resolution))
    cells = _cover(run, regions.region_id, outlines)
    for known in (with_neighbours(_by_cell(amounts, features)), _centres_in_reach(places, resolution)):
        cells = cells.join(known, "cell", "left")
    return [*features, *CATCHMENT], _finish(cells, features)


def long_form(cells: DataFrame, features: list[Feature]) -> DataFrame:
    """The rows of `geo_features`."""
    kinds, names = (F.lit(list(column)) for column in zip(*features, strict=True))
    rows = F.arrays_zip(kinds.alias("kind"), names.alias("feature"), F.col("own").alias("value"), "lag")
    return cells.select("cell", "region_id", "lat", "lon", F.inline(rows))


def _features(places: DataFrame, values: DataFrame) -> list[Feature]:
    of_places = places.select(F.lit("places").alias("kind"), F.col("category").alias("name"), "near")
    named = of_places.union(values.select("aggregate", "feature", F.lit(True)))
    refusal = f"places.category and area_features.feature have over {MOST_FEATURES} values between them. Merge some."
    rows = at_most(named.groupBy("kind", "name").agg(F.max("near").alias("near")), MOST_FEATURES, refusal)
    found = sorted(Feature(kind, name) for kind, name, near in rows.itertuples(index=False) if near)
    if POPULATION not in found:
        raise EndcapError("area_features lacks the feature population, with the aggregate sum. Add each area's.")
    if both := [name for kind, name in found if kind == "mean" and Feature("sum", name) in found]:
        raise EndcapError(f"area_features.aggregate is both sum and mean for {both[0]!r}. Give a feature one of them.")
    nearby = [Feature("places_nearby", name) for kind, name in found if kind == "places"]
    if not nearby and (rows.kind == "places").any():
        raise EndcapError("No row of places lies near a region. Check whether places.lat and lon are swapped.")
    return found + nearby


def _cover(run: GeoRun, names: pd.Series, outlines: np.ndarray) -> DataFrame:
    """Every cell that touches a region, once. It belongs to the region that holds its centre, if one does."""
    from h3_pyspark import indexing, polyfill  # Only here, so that workers that cut areas need not load it.

    parts, owner = shapely.get_parts(outlines, return_index=True)
    polygons = run.spark.createDataFrame(
        pd.DataFrame({"region_id": names.to_numpy()[owner], "polygon": shapely.to_geojson(parts)})
    )
    resolution = F.lit(run.settings.resolution)
    # Wrapped anew, since h3-pyspark's own wrappers stay bound to the first session that used them.
    inside = F.udf(polyfill.func, "array<string>")("polygon", resolution, F.lit(True))
    touched = F.udf(indexing.index_shape.func, "array<string>")("polygon", resolution)
    claims = polygons.select("region_id", F.posexplode(F.array(inside, touched)).alias("claim", "cells"))
    claims = claims.select(F.explode("cells").alias("cell"), F.struct("claim", "region_id").alias("claim"))
    return claims.groupBy("cell").agg(F.min("claim")["region_id"].alias("region_id"))


def _pieces(run: GeoRun, land: shapely.Geometry) -> DataFrame:
    """The areas, cut along the cells' borders."""
    cut = partial(_cut, land, run.settings.resolution)
    areas = run.read(AREAS).repartition(8, "area_id")
    pieces = run.keep(areas.mapInPandas(cut, "area_id string, cell string, overlap double, share double, fault string"))
    count, fault = pieces.select(F.count("cell"), F.min("fault")).collect()[0]
    if fault or not count:
        raise EndcapError(
            fault or "No row of areas lies near a region. Check that both geometries put longitude first."
        )
    return pieces


def _cut(land: shapely.Geometry, resolution: int, batches: Frames) -> Frames:
    for areas in batches:
        for start in range(0, len(areas), 1000):
            try:
                yield shapes.apportion(areas[start : start + 1000], land, resolution).assign(fault=None)
            except EndcapError as error:  # As a row, it reaches the user without a worker's traceback.
                yield pd.DataFrame([dict.fromkeys(["area_id", "cell", "overlap", "share"]) | {"fault": str(error)}])


def _area_amounts(pieces: DataFrame, values: DataFrame) -> DataFrame:
    weight = F.when(F.col("aggregate") == "sum", F.col("share")).otherwise(F.col("overlap"))
    return pieces.join(values, "area_id").select(
        "cell", F.col("aggregate").alias("kind"), F.col("feature").alias("name"), "value", weight.alias("weight")
    )


def _place_amounts(places: DataFrame, resolution: int) -> DataFrame:
    named = places.select(F.col("category").alias("name"), F.col("count").alias("value"), "lat", "lon")
    schema = "name string, value double, cell string, kind string, weight double"
    return named.mapInPandas(partial(_place, resolution), schema)


def _place(resolution: int, batches: Frames) -> Frames:
    for places in filter(len, batches):
        pairs = hexagons.around(places.lat.to_numpy(), places.lon.to_numpy(), resolution, 1)
        rows = places[["name", "value"]].iloc[pairs.point].assign(cell=pairs.cell.to_numpy())
        yield rows.assign(kind="places_nearby", weight=hexagons.shares(pairs, resolution))
        yield rows[~pairs.point.duplicated().to_numpy()].assign(kind="places", weight=1.0)


def _centres_in_reach(places: DataFrame, resolution: int) -> DataFrame:
    """The places in each cell's catchment, and in its nearest centre. A centre is where one cell's places stand."""
    count = F.col("count")
    middle = (F.round(F.sum(count * F.col(axis)) / F.sum(count), 7).alias(axis) for axis in ("lat", "lon"))
    by_cell = places.where(count > 0).groupBy(cell_at("lat", "lon", resolution).alias("cell"))
    centres = by_cell.agg(F.sum(count).alias("places"), *middle)
    reached = centres.mapInPandas(partial(_reach, resolution), "cell string, km double, places double")
    nearest = F.min(F.struct("km", "places"))["places"]
    return reached.groupBy("cell").agg(F.sum("places").alias("places"), nearest.alias("nearest_centre"))


def _reach(resolution: int, batches: Frames) -> Frames:
    for centres in filter(len, batches):
        pairs = hexagons.around(centres.lat.to_numpy(), centres.lon.to_numpy(), resolution, CATCHMENT_STEPS)
        yield pairs[["cell", "km"]].assign(places=centres.places.to_numpy()[pairs.point])


def cell_at(lat: str, lon: str, resolution: int) -> Column:
    """The cell of each point that has coordinates."""

    def cells(lat: pd.Series, lon: pd.Series) -> pd.Series:
        found = pd.Series(hexagons.cells_at(lat.fillna(0), lon.fillna(0), resolution), lat.index, object)
        return found.where(lat.notna() & lon.notna(), None)

    return _vectorised(cells, "string")(lat, lon)


def _by_cell(amounts: DataFrame, features: list[Feature]) -> DataFrame:
    """A column per feature, named by its kind and position, since users' names may hold anything."""
    labels = F.lit([f"{kind}:{name}" for kind, name in features])
    amounts = amounts.withColumn("at", F.array_position(labels, F.concat_ws(":", "kind", "name")) - 1)

    def total(at: int, kind: str) -> Column:
        weight = F.when(F.col("at") == at, F.col("weight"))
        amount = F.sum(weight * F.col("value"))
        return F.try_divide(amount, F.sum(weight)) if kind == "mean" else amount

    totals = (total(at, kind).alias(f"{kind}_{at}") for at, (kind, _) in enumerate(features))
    return amounts.groupBy("cell").agg(*totals, total(features.index(POPULATION), "sum").alias("residents"))


def with_neighbours(cells: DataFrame) -> DataFrame:
    """Add each column's lag, which is a mean for those named mean_*, and sum `residents` over the catchment.

    Each cell hands its values to those around it, which spares a join.
    """
    rings = _vectorised(_rings, "array<array<string>>")
    columns = [name for name in cells.columns if name not in ("cell", "residents")]
    reached = cells.select("*", F.posexplode(rings("cell")).alias("step", "ring")).withColumn("cell", F.explode("ring"))

    def at(step: int, name: str) -> Column:
        return (F.avg if name.startswith("mean") else F.sum)(F.when(F.col("step") == step, F.col(name)))

    return reached.groupBy("cell").agg(
        *(at(0, name).alias(name) for name in columns),
        *(at(1, name).alias(f"{name}_lag") for name in columns),
        F.sum("residents").alias("residents"),
    )


def _rings(cells: pd.Series) -> pd.Series:
    return pd.Series([hexagons.rings(cell, CATCHMENT_STEPS) for cell in cells], dtype=object)


def _middles(cells: pd.Series) -> pd.DataFrame:
    return pd.DataFrame(hexagons.centres(cells), columns=["lon", "lat"])


def _finish(cells: DataFrame, features: list[Feature]) -> DataFrame:
    def values(suffix: str) -> list[Column]:
        named = [(kind, F.col(f"{kind}_{at}{suffix}")) for at, (kind, _) in enumerate(features)]
        return [value if kind == "mean" else F.coalesce(value, F.lit(0.0)) for kind, value in named]

    catchment = [F.coalesce(name, F.lit(0.0)) for name in ("residents", "places", "nearest_centre")]
    # Single precision hides the order in which Spark added, so that a rerun grows the same trees.
    own = F.array(*values(""), *catchment).cast("array<float>")
    lag = F.array(*values("_lag"), *[F.lit(None)] * len(catchment)).cast("array<float>")
    middle = _vectorised(_middles, "lon double, lat double")("cell")
    cells = cells.select("cell", "region_id", middle.alias("middle"), own.alias("own"), lag.alias("lag"))
    return cells.select("cell", "region_id", "middle.lat", "middle.lon", "own", "lag")
