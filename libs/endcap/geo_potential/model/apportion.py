"""What a worker does with a batch of areas: share out their statistics by overlap (Goodchild and Lam 1980).

    a sum in a cell  = Σ value * the share of the area that lies in the cell
    a mean in a cell = Σ value * weight / Σ weight, where the weight is the area's residents in the cell

An area without residents counts by its land, and only where no other does. This module makes the terms, a piece at a
time. `tiles` adds them up, since a cell's pieces may come from several workers.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from endcap.errors import EndcapError
from endcap.geo_potential.model import cutting, shapes
from endcap.geo_potential.model.features import POPULATION, Feature, income_of
from endcap.lake.contract import Column, Table
from endcap.running.fitting import Group, Results

_LAT_LON = (
    Column("lat", "double", "Latitude"),
    Column("lon", "double", "Longitude"),
)
PIECES = Table(
    "pieces",
    "The areas, cut along the cells' borders",
    Column("cell", "string", "The H3 cell"),
    Column("area_id", "string", "The area"),
    *_LAT_LON,
    Column("totals", "array<double>", "For each statistic and then for density: a sum's part, or a mean times weight"),
    Column("weights", "array<double>", "Those weights"),
)
HOMES = Table(
    "homes",
    "The areas' residents, as points",
    *_LAT_LON,
    Column("residents", "double", "How many live here"),
    Column("income", "double", "Their mean income"),
    Column("is_point", "boolean", "Whether the area was given as a point"),
)
SQUARES = Table(
    "squares",
    "Roughly where the areas are",
    Column("column", "int", "Eastward"),
    Column("row", "int", "Northward"),
)
FAULTS = Table(
    "faults",
    "What is wrong with the areas",
    Column("cause", "string", "The message"),
)

RESIDENTS_PER_EMPTY_KM2 = 1e-9
"""So few that empty land never outweighs a resident."""
_AREAS_AT_ONCE = 2000
"""Bounds the hexagons that a worker holds while it cuts."""


def rough_land(group: Group) -> Results:
    """The squares that the group's `areas` touch, which stand in for regions."""
    areas = group["areas"]
    try:
        outlines = shapes.parse_areas(areas)
        shapes.check_extent("areas", areas.area_id, outlines)
    except EndcapError as fault:
        return _refusal(fault)

    is_point = shapes.is_point(outlines)
    outlines[is_point] = shapes.grown(outlines[is_point], shapes.POINT_KM)
    squares = shapes.squares_under(outlines, shapes.SQUARE_DEGREES)
    return {SQUARES.name: squares}


def _refusal(fault: EndcapError) -> Results:
    """As a row, a fault stops the whole run. Raised, it would only leave the area out."""
    row = pd.DataFrame({"cause": [str(fault)]})
    return {FAULTS.name: row}


@dataclass(frozen=True)
class Apportioning:
    """Cuts areas into pieces for the grid, and into homes for the market."""

    statistics: list[Feature]
    """The features of area_features, in the order of the grid's arrays."""
    resolution: int
    grid_land: shapely.Geometry
    """All that can lie in a cell of the grid, or next to one."""
    market_land: shapely.Geometry
    """All from where people may come to a store on the grid."""

    def __call__(self, group: Group) -> Results:
        """`PIECES` and `HOMES`, from `areas` and their `values` by the `position` of the statistic."""
        areas = group["areas"]
        try:
            outlines = shapes.parse_areas(areas)
        except EndcapError as fault:
            return _refusal(fault)
        ids = areas.area_id.to_numpy()
        values = self._values_by_area(areas.area_id, group["values"])

        pieces = []
        for start in range(0, len(areas), _AREAS_AT_ONCE):
            batch = slice(start, start + _AREAS_AT_ONCE)
            of_batch = self._pieces(
                ids=ids[batch],
                outlines=outlines[batch],
                values=values[batch],
            )
            pieces.append(of_batch)
        return {
            PIECES.name: pd.concat(cutting.without_empty(pieces)),
            HOMES.name: self._homes(outlines, values),
        }

    def _values_by_area(self, ids: pd.Series, given: pd.DataFrame) -> np.ndarray:
        """Areas by statistics, NaN where an area lacks one. Values of unknown areas are dropped."""
        area = pd.Index(ids).get_indexer(given.area_id)
        is_known = area >= 0
        statistic = given.position[is_known]

        shape = (len(ids), len(self.statistics))
        values = np.full(shape, np.nan)
        values[area[is_known], statistic] = given.value[is_known]
        return values

    def _column(self, values: np.ndarray, statistic: Feature) -> np.ndarray:
        """One statistic, from an array that has a column for each."""
        return values[:, self.statistics.index(statistic)]

    def _pieces(self, ids: np.ndarray, outlines: np.ndarray, values: np.ndarray) -> pd.DataFrame:
        """The rows of `PIECES`. `values` is areas by statistics.

        Over a cell's pieces, the totals add up to a sum, and divided by the weights give a mean.
        """
        pieces = cutting.pieces(outlines, self.grid_land, self.resolution)
        values = values[pieces.area]  # From here on, the first axis is the pieces.
        share = pieces.share.to_numpy(float)
        km2 = pieces.km2.to_numpy(float)
        residents = self._column(values, POPULATION) * share

        # Density joins the statistics as one more mean.
        density = residents / km2
        values = np.column_stack([values, density])
        is_sum = [statistic.kind == "sum" for statistic in self.statistics]
        is_sum.append(False)

        land_km2 = np.nan_to_num(km2, nan=1.0)  # A point has no extent, but must weigh something.
        weight_of_mean = np.fmax(residents, RESIDENTS_PER_EMPTY_KM2 * land_km2)

        # Pieces by statistics. A value that is missing weighs nothing.
        weights = np.where(is_sum, share[:, None], weight_of_mean[:, None])
        weights *= ~np.isnan(values)
        totals = np.nan_to_num(values) * weights
        return pieces.assign(
            area_id=ids[pieces.area],
            totals=list(totals),
            weights=list(weights),
        )

    def _homes(self, outlines: np.ndarray, values: np.ndarray) -> pd.DataFrame:
        """The rows of `HOMES`, for the areas with residents on the market's land. `values` is areas by statistics."""
        population = self._column(values, POPULATION)
        shapely.prepare(self.market_land)
        in_market = shapely.intersects(self.market_land, outlines)
        inhabited = np.flatnonzero((population > 0) & in_market)

        homes = cutting.homes(outlines[inhabited])
        area = inhabited[homes.area]
        income = income_of(self.statistics)
        return homes.assign(
            residents=population[area] * homes.share,
            income=self._column(values, income)[area] if income else np.nan,
            is_point=shapes.is_point(outlines)[area],
        )
