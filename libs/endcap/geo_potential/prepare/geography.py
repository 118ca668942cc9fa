"""The four tables of geography, read and checked: regions, areas, their statistics, and places."""

import numpy as np
import pandas as pd
import shapely
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.geo_potential.model import apportion, shapes
from endcap.geo_potential.model.features import CATCHMENT, POPULATION, Feature, names_of
from endcap.geo_potential.settings import GeoPotentialSettings
from endcap.lake.frames import at_most, stacked
from endcap.lake.inputs import AREA_FEATURES, AREAS, PLACES, REGIONS
from endcap.lake.inputs.geography import H3_ID
from endcap.running.groups import fit_groups
from endcap.running.ids import Ids
from endcap.running.run import Run

GeoRun = Run[GeoPotentialSettings]

# These bound what the driver holds.
MOST_REGIONS = 50_000
MOST_SQUARES = 500_000
MOST_FEATURES = 100


def statistics(run: GeoRun) -> DataFrame:
    """The rows of area_features that have a value."""
    has_value = F.col("value").isNotNull() & ~F.isnan("value")
    return run.read(AREA_FEATURES).where(has_value)


def areas(run: GeoRun, statistics: DataFrame) -> DataFrame:
    """The areas that have statistics. One whose id is an H3 cell needs no row in areas."""
    with_statistics = statistics.select("area_id").distinct()
    listed = run.read(AREAS)
    named_as_cells = with_statistics.where(F.col("area_id").rlike(H3_ID))
    unlisted_cells = named_as_cells.join(listed, "area_id", "anti")
    if not run.has(AREAS) and unlisted_cells.isEmpty():
        raise EndcapError("The areas have no shapes. Load areas, or give H3 cells as area_features.area_id.")

    all_areas = stacked([listed, unlisted_cells])
    run.check_ids(Ids("area_id", {AREA_FEATURES.name: statistics, AREAS.name: all_areas}))
    return all_areas.join(with_statistics, "area_id", "semi")


def regions(run: GeoRun) -> pd.Series | None:
    """The outlines by their ids, in order, if there are any."""
    if not run.has(REGIONS):
        return None
    refusal = f"regions has over {MOST_REGIONS:,} rows. Merge them, or map a part at a time."
    rows = at_most(run.read(REGIONS), MOST_REGIONS, refusal)
    if rows.empty:
        return None
    rows = rows.sort_values("region_id")
    return pd.Series(shapes.parse_regions(rows), rows.region_id)


def rough_land(run: GeoRun, areas: DataFrame) -> np.ndarray:
    """Without regions: polygons that cover the areas, put together from squares."""
    found = fit_groups(
        run,
        {"areas": areas},
        ["area_id"],
        apportion.rough_land,
        [apportion.SQUARES, apportion.FAULTS],
        together=True,
        ordered=False,
    )
    refuse_faults(found)

    refusal = "The areas cover too much land for one run. Load regions, with the part to map."
    squares = at_most(found[apportion.SQUARES.name].distinct(), MOST_SQUARES, refusal)
    if squares.empty:
        raise EndcapError("area_features has no values. Load each area's population.")
    squares = squares.sort_values(["column", "row"])
    outlines = shapes.outlines_of(squares, shapes.SQUARE_DEGREES)
    return shapely.get_parts(shapely.coverage_union_all(outlines))


def refuse_faults(results: dict[str, DataFrame]) -> None:
    """Stop the run if a worker met an area that it could not use. The least message is the same on every engine."""
    faults = results[apportion.FAULTS.name]
    (cause,) = faults.select(F.min("cause")).collect()[0]
    if cause:
        raise EndcapError(cause)


def places(run: GeoRun, market_land: shapely.Geometry) -> DataFrame:
    """All places, with whether each is `near`: inside the box around the market's land."""
    west, south, east, north = market_land.bounds
    in_longitude = F.col("lon").between(west, east)
    in_latitude = F.col("lat").between(south, north)
    return (
        run.read(PLACES)
        .fillna({"count": 1.0, "category": "(none)"})
        .where(F.col("count") > 0)
        .withColumn("near", in_longitude & in_latitude)
    )


def features(places: DataFrame, statistics: DataFrame) -> list[Feature]:
    """Every feature of the run, in the order of the grid's arrays. A category counts if it has a place near."""
    named = _named_features(places, statistics)
    given = []
    for kind, name, is_near in named.itertuples(index=False):
        if is_near:
            given.append(Feature(kind, name))
    given.sort()
    _check_statistics(given)

    categories = names_of(given, "places")
    has_places = (named.kind == "places").any()
    if has_places and not categories:
        raise EndcapError("No row of places lies near a region. Check whether places.lat and lon are swapped.")
    nearby = [Feature("places_nearby", category) for category in categories]
    return [*given, *nearby, *CATCHMENT]


def _named_features(places: DataFrame, statistics: DataFrame) -> pd.DataFrame:
    """A row for each category and statistic: its `kind`, its `name`, and whether any of it is `near`."""
    of_places = places.select(
        F.lit("places").alias("kind"),
        F.col("category").alias("name"),
        "near",
    )
    of_areas = statistics.select(
        F.col("aggregate").alias("kind"),
        F.col("feature").alias("name"),
        F.lit(True).alias("near"),
    )
    by_feature = of_places.union(of_areas).groupBy("kind", "name")
    named = by_feature.agg(F.max("near").alias("near"))
    refusal = f"places.category and area_features.feature have over {MOST_FEATURES} values between them. Merge some."
    return at_most(named, MOST_FEATURES, refusal)


def _check_statistics(given: list[Feature]) -> None:
    """Every model needs the population. And workers find a statistic by its name, so no name may stand twice."""
    if POPULATION not in given:
        raise EndcapError("area_features lacks the feature population, with the aggregate sum. Add each area's.")
    for name in names_of(given, "mean"):
        if Feature("sum", name) in given:
            raise EndcapError(f"area_features.aggregate is both sum and mean for {name!r}. Give a feature one of them.")
