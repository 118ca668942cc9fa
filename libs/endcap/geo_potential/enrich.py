"""The grid, in Spark: the regions' cells, and what places and areas say about each."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import shapely
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.geo_potential import hexagons, shapes
from endcap.geo_potential.design import CATCHMENT, POPULATION, Feature
from endcap.lake.inputs import AREA_FEATURES, AREAS, PLACES, REGIONS
from endcap.running.run import Run

MAX_REGIONS = 50_000
MAX_FEATURES = 100
CATCHMENT_STEPS = 2

Frames = Iterator[pd.DataFrame]


def grid(run: Run) -> tuple[list[Feature], DataFrame]:
    """The features, and a row per cell with arrays of them: `own` and `lag`."""
    resolution = run.settings.resolution
    regions = run.read(REGIONS).limit(MAX_REGIONS + 1).toPandas()
    if len(regions) > MAX_REGIONS:
        raise EndcapError(f"regions has over {MAX_REGIONS:,} rows. Merge them, or map a part at a time.")
    outlines = shapes.parse_regions(regions, resolution)
    land = shapes.surroundings(outlines, resolution, CATCHMENT_STEPS)

    west, south, east, north = land.bounds
    places = run.read(PLACES).withColumn("near", F.col("lon").between(west, east) & F.col("lat").between(south, north))
    places = places.fillna({"count": 1, "category": "(none)"})
    values = run.read(AREA_FEATURES).where(F.col("value").isNotNull() & ~F.isnan("value"))
    features = _features(places, values)
    run.check_ids("area_id", {AREA_FEATURES.name: values, AREAS.name: run.read(AREAS)})
    amounts = _area_amounts(_pieces(run, land), values).unionByName(_place_amounts(places, resolution), True)
    cells = _cover(run, regions.region_id, outlines).join(with_neighbours(_by_cell(amounts, features)), "cell", "left")
    return [*features, *CATCHMENT], _finish(cells, features)


def long_form(cells: DataFrame, features: list[Feature]) -> DataFrame:
    """The rows of `geo_features`."""
    kinds, names = (F.lit(list(column)) for column in zip(*features, strict=True))
    rows = F.arrays_zip(kinds.alias("kind"), names.alias("feature"), F.col("own").alias("value"), "lag")
    return cells.select("cell", "region_id", "lat", "lon", F.inline(rows))


def _features(places: DataFrame, values: DataFrame) -> list[Feature]:
    of_places = places.select(F.lit("places").alias("kind"), F.col("category").alias("name"), "near")
    named = of_places.union(values.select("aggregate", "feature", F.lit(True)))
    rows = named.groupBy("kind", "name").agg(F.max("near")).limit(MAX_FEATURES + 1).collect()
    if len(rows) > MAX_FEATURES:
        raise EndcapError(
            f"places.category and area_features.feature have over {MAX_FEATURES} values between them. Merge some."
        )
    found = sorted(Feature(kind, name) for kind, name, near in rows if near)
    if POPULATION not in found:
        raise EndcapError("area_features lacks the feature population, with the aggregate sum. Add each area's.")
    if both := [name for kind, name in found if kind == "mean" and Feature("sum", name) in found]:
        raise EndcapError(f"area_features.aggregate is both sum and mean for {both[0]!r}. Give a feature one of them.")
    nearby = [Feature("places_nearby", name) for kind, name in found if kind == "places"]
    if not nearby and any(row.kind == "places" for row in rows):
        raise EndcapError("No row of places lies near a region. Check whether places.lat and lon are swapped.")
    return found + nearby


def _cover(run: Run, names: pd.Series, outlines: np.ndarray) -> DataFrame:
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


def _pieces(run: Run, land: shapely.Geometry) -> DataFrame:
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
    near = places.where("near").select(F.col("category").alias("name"), F.col("count").alias("value"), "lat", "lon")
    schema = "name string, value double, lat double, lon double, cell string, kind string, weight double"
    return near.mapInPandas(partial(_place, resolution), schema)


def _place(resolution: int, batches: Frames) -> Frames:
    for places in filter(len, batches):
        pairs = hexagons.nearby(places.lat.to_numpy(), places.lon.to_numpy(), resolution)
        rows = places.iloc[pairs.point].assign(cell=pairs.cell.to_numpy())
        yield rows.assign(kind="places_nearby", weight=pairs.share.to_numpy())
        yield rows[pairs.own.to_numpy()].assign(kind="places", weight=1.0)


def _by_cell(amounts: DataFrame, features: list[Feature]) -> DataFrame:
    """A column per feature, named by its kind and position, and the cell's `centre`: where its places stand."""
    amount, is_place = F.col("value") * F.col("weight"), F.col("kind") == "places"
    amounts = amounts.withColumn("at", F.array_position(F.lit([f"{k}:{n}" for k, n in features]), _label()) - 1)

    def total(at: int, kind: str) -> Column:
        value, weight = (F.sum(F.when(F.col("at") == at, part)) for part in (amount, F.col("weight")))
        return F.try_divide(value, weight) if kind == "mean" else value

    places = F.sum(F.when(is_place, amount))
    lat, lon = (F.try_divide(F.sum(F.when(is_place, amount * F.col(axis))), places) for axis in ("lat", "lon"))
    return amounts.groupBy("cell").agg(
        *(total(at, kind).alias(f"{kind}_{at}") for at, (kind, _) in enumerate(features)),
        total(features.index(POPULATION), "sum").alias("residents"),
        F.when(places > 0, F.struct(lat.alias("lat"), lon.alias("lon"), places.alias("places"))).alias("centre"),
    )


def _label() -> Column:
    return F.concat_ws(":", "kind", "name")


def with_neighbours(cells: DataFrame) -> DataFrame:
    """Each cell hands its values to those around it, which spares a join. Columns named mean_* are averaged."""
    rings = F.pandas_udf(_rings, "array<array<string>>")
    columns = [name for name in cells.columns if name not in ("cell", "residents", "centre")]
    reached = cells.select("*", F.posexplode(rings("cell")).alias("step", "ring")).withColumn("cell", F.explode("ring"))

    def at(step: int, name: str) -> Column:
        return (F.avg if name.startswith("mean") else F.sum)(F.when(F.col("step") == step, F.col(name)))

    return reached.groupBy("cell").agg(
        *(at(0, name).alias(name) for name in columns),
        *(at(1, name).alias(f"{name}_lag") for name in columns),
        F.sum("residents").alias("residents"),
        F.collect_list("centre").alias("centres"),
    )


def _rings(cells: pd.Series) -> pd.Series:
    return pd.Series([hexagons.rings(cell, CATCHMENT_STEPS) for cell in cells], dtype=object)


def _centres(cells: pd.Series) -> pd.DataFrame:
    return pd.DataFrame(hexagons.centres(cells), columns=["lon", "lat"])


def _finish(cells: DataFrame, features: list[Feature]) -> DataFrame:
    cells = cells.withColumn("at", F.pandas_udf(_centres, "lon double, lat double")("cell"))
    lat, lon = F.col("at.lat"), F.col("at.lon")

    def distance(centre: Column) -> Column:
        return F.hypot(centre["lat"] - lat, (centre["lon"] - lon) * F.cos(F.radians(lat))).cast("float")

    nearest = F.array_min(F.transform("centres", lambda c: F.struct(distance(c), c["places"].alias("places"))))
    places = F.aggregate("centres", F.lit(0.0), lambda total, centre: total + centre["places"])
    catchment = [F.ifnull(value, F.lit(0.0)) for value in (F.col("residents"), places, nearest["places"])]

    def values(suffix: str) -> list[Column]:
        named = [(kind, F.col(f"{kind}_{at}{suffix}")) for at, (kind, _) in enumerate(features)]
        return [value if kind == "mean" else F.ifnull(value, F.lit(0.0)) for kind, value in named]

    # Single precision hides the order in which Spark added, so that a rerun grows the same trees.
    own = F.array(*values(""), *catchment).cast("array<float>")
    lag = F.array(*values("_lag"), *[F.lit(None)] * len(catchment)).cast("array<float>")
    return cells.select("cell", "region_id", lat.alias("lat"), lon.alias("lon"), own.alias("own"), lag.alias("lag"))
