"""What a worker does with a batch of areas: share out their statistics by overlap (Goodchild and Lam 1980).

    a sum in a cell  = Σ value * the share of the area that lies in the cell
    a mean in a cell = Σ value * weight / Σ weight, where the weight is the area's residents in the cell

An area without residents counts by its land, and only where no other does.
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

_POSITION = (Column("lat", "double", "Latitude"), Column("lon", "double", "Longitude"))
PIECES = Table(
    "pieces",
    "The areas, cut along the cells' borders",
    Column("cell", "string", "The H3 cell"),
    Column("area_id", "string", "The area"),
    *_POSITION,
    Column("totals", "array<double>", "For each statistic and then for density: a sum's part, or a mean times weight"),
    Column("weights", "array<double>", "Those weights"),
)
HOMES = Table(
    "homes",
    "The areas' residents, as points",
    *_POSITION,
    Column("residents", "double", "How many live here"),
    Column("income", "double", "Their mean income"),
    Column("is_point", "boolean", "Whether the area was given as a point"),
)
SQUARES = Table(
    "squares", "Roughly where the areas are", Column("column", "int", "Eastward"), Column("row", "int", "Northward")
)
FAULTS = Table("faults", "What is wrong with the areas", Column("cause", "string", "The message"))

RESIDENTS_PER_EMPTY_KM2 = 1e-9
"""So few that empty land never outweighs a resident."""
_AREAS_AT_ONCE = 2000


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
    return {SQUARES.name: shapes.squares_under(outlines, shapes.SQUARE_DEGREES)}


def _refusal(fault: EndcapError) -> Results:
    """As a row, a fault stops the whole run. Raised, it would only leave the area out."""
    return {FAULTS.name: pd.DataFrame({"cause": [str(fault)]})}


@dataclass(frozen=True)
class Apportioning:
    """Cuts areas into pieces for the grid, and into homes for the market."""

    statistics: list[Feature]
    resolution: int
    grid_land: shapely.Geometry
    """All that can lie in a cell of the grid, or next to one."""
    market_land: shapely.Geometry
    """All from where people may come to a store on the grid."""

    def __call__(self, group: Group) -> Results:
        """From `areas`, and their `values` by the `position` of the statistic."""
        areas = group["areas"]
        try:
            outlines = shapes.parse_areas(areas)
        except EndcapError as fault:
            return _refusal(fault)

        given = group["values"]
        row = pd.Index(areas.area_id).get_indexer(given.area_id)
        has_area = row >= 0
        values = np.full((len(areas), len(self.statistics)), np.nan)  # Areas by statistics.
        values[row[has_area], given.position[has_area]] = given.value[has_area]

        ids = areas.area_id.to_numpy()
        pieces = []
        for start in range(0, len(areas), _AREAS_AT_ONCE):
            some = slice(start, start + _AREAS_AT_ONCE)
            pieces.append(self._pieces(ids[some], outlines[some], values[some]))
        # An empty frame would spoil the columns' types, so it stays only if there is nothing else.
        pieces = [frame for frame in pieces if len(frame)] or pieces
        return {PIECES.name: pd.concat(pieces), HOMES.name: self._homes(outlines, values)}

    def _pieces(self, ids: np.ndarray, outlines: np.ndarray, values: np.ndarray) -> pd.DataFrame:
        """The rows of `PIECES`. Over a cell's pieces, the totals add up to a sum, and over the weights give a mean."""
        pieces = cutting.pieces(outlines, self.grid_land, self.resolution)
        values = values[pieces.area]  # Pieces by statistics, as all below.
        share = pieces.share.to_numpy(float)
        km2 = pieces.km2.to_numpy(float)

        # Density joins the statistics as one more mean.
        residents = values[:, self.statistics.index(POPULATION)] * share
        values = np.column_stack([values, residents / km2])
        is_sum = np.array([kind == "sum" for kind, _ in self.statistics] + [False])

        land_km2 = np.nan_to_num(km2, nan=1.0)  # A point has no extent, but must weigh something.
        weight_of_mean = np.fmax(residents, RESIDENTS_PER_EMPTY_KM2 * land_km2)
        weights = np.where(is_sum, share[:, None], weight_of_mean[:, None])
        weights *= ~np.isnan(values)
        totals = np.nan_to_num(values) * weights
        return pieces.assign(area_id=ids[pieces.area], totals=list(totals), weights=list(weights))

    def _homes(self, outlines: np.ndarray, values: np.ndarray) -> pd.DataFrame:
        """The rows of `HOMES`, for the areas with residents on the market's land. `values` is areas by statistics."""
        population = values[:, self.statistics.index(POPULATION)]
        shapely.prepare(self.market_land)
        lived_in = np.flatnonzero((population > 0) & shapely.intersects(self.market_land, outlines))
        homes = cutting.homes(outlines[lived_in])
        area = lived_in[homes.area]
        income = income_of(self.statistics)
        return homes.assign(
            residents=population[area] * homes.share,
            income=values[area, self.statistics.index(income)] if income else np.nan,
            is_point=shapes.is_point(outlines)[area],
        )
