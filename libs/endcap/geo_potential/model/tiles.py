"""What a worker does with a tile of the land: list its cells, and work out their features.

A tile is a square of degrees. It holds the cells whose centres lie in it, and is given all that lies near enough to
matter to them. So a cell's features do not depend on where the tiles' borders run.
"""

from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from endcap.geo_potential.model import earth, hexagons, shapes
from endcap.geo_potential.model.features import DENSITY, Feature, names_of
from endcap.geo_potential.model.surroundings import CellSurroundings
from endcap.lake.contract import Column, Table
from endcap.running.fitting import Group, Results

CELLS = Table(
    "cells",
    "The grid",
    Column("cell", "string", "The H3 cell"),
    Column("region_id", "string", "Its region"),
    Column("lat", "double", "The latitude of its centre"),
    Column("lon", "double", "The longitude of its centre"),
    # Single precision hides the order in which the values were added.
    Column("own", "array<float>", "Its features"),
    Column("lag", "array<float>", "Those of its neighbours"),
)
TILE_CELLS = 30_000
"""About so many cells make a tile, which bounds a worker's memory."""
WIDEST_TILE_DEGREES = 4.0
LAND = "land"
"""The region of every cell, where there are no regions."""

ByFeature = dict[Feature, np.ndarray]
"""Each feature's values, by cell."""


class _TileCells(NamedTuple):
    """A tile's own cells, and the neighbours outside it that their lags need."""

    ids: pd.Index
    """The own cells, and then those neighbours."""
    adjacent: csr_array
    """The own cells by all of `ids`: 1 where they share an edge. Times a count, it gives the count's lag."""

    @classmethod
    def around(cls, own_cells: pd.Series) -> Self:
        pairs = hexagons.neighbours(own_cells)
        neighbours = pd.Index(pairs.neighbour)
        ids = pd.Index(own_cells).append(neighbours).unique()

        ones = np.ones(len(pairs))
        columns = ids.get_indexer(neighbours)
        shape = (len(own_cells), len(ids))
        adjacent = csr_array((ones, (pairs.position, columns)), shape=shape)
        return cls(ids, adjacent)

    def own(self, values: np.ndarray) -> np.ndarray:
        """Of an array with a row for each of `ids`, the rows of the own cells."""
        own_count = self.adjacent.shape[0]
        return values[:own_count]


@dataclass(frozen=True)
class Tiling:
    """How the land is cut into tiles. Called with one tile's group, it gives that tile's rows of `CELLS`."""

    resolution: int
    features: list[Feature]
    """In the order of the arrays `own` and `lag`."""
    regions: pd.Series | None
    """The outlines by their ids, in order. Without them, the land is where the statistics are."""
    bounds: tuple[float, float, float, float]
    """The land's west, south, east and north."""

    @property
    def side(self) -> float:
        """A tile's, in degrees."""
        tile_km2 = TILE_CELLS * hexagons.cell_km2(self.resolution)
        degrees = sqrt(tile_km2) / earth.KM_PER_DEGREE
        return min(degrees, WIDEST_TILE_DEGREES)

    @property
    def lag_km(self) -> float:
        """All of a cell's neighbours lie within this distance of its centre."""
        return 3 * hexagons.radius_km(self.resolution)

    @property
    def surroundings(self) -> CellSurroundings:
        return CellSurroundings(self.resolution)

    def margin(self, km: float) -> float:
        """Degrees that span so many kilometres anywhere on the land."""
        _, south, _, north = self.bounds
        poleward = max(abs(south), abs(north))
        beyond_land = poleward + km / earth.KM_PER_DEGREE
        return float(earth.degrees(km, beyond_land))

    def __call__(self, group: Group) -> Results:
        """From the `pieces`, `homes` and `places` near the tile, whose column and row are the group's key."""
        homes = group["homes"]
        places = group["places"]
        rows = self._cells_in_tile(*group.key)
        if self.regions is None:
            rows = _near_statistics(rows, group["pieces"].cell, homes)
        else:
            rows = _in_regions(rows, self.regions)
        if rows.empty:
            return {}

        # Features that have a lag are worked out for the neighbours outside the tile too.
        cells = _TileCells.around(rows.cell)
        xyz = earth.to_xyz(hexagons.centres(cells.ids))
        own, lag = self._statistics(group.tables["pieces"], cells)
        for feature, counts in self._place_counts(places, cells.ids, xyz).items():
            own[feature] = cells.own(counts)
            lag[feature] = cells.adjacent @ counts
        own |= self.surroundings.catchment(cells.own(xyz), homes, places)

        rows = rows.assign(
            own=self._arrays(own, len(rows)),
            lag=self._arrays(lag, len(rows)),
        )
        return {CELLS.name: rows}

    def _arrays(self, values: ByFeature, cell_count: int) -> list[np.ndarray]:
        """An array of features for each cell. Those of the surroundings have no lag, and are NaN in it."""
        missing = np.full(cell_count, np.nan)
        columns = [values.get(feature, missing) for feature in self.features]
        return list(np.column_stack(columns).astype(np.float32))

    def _cells_in_tile(self, column: int, row: int) -> pd.DataFrame:
        """Each `cell` whose centre, `lon` and `lat`, lies in the tile, as far as the land's bounds reach."""
        margin = self.margin(hexagons.radius_km(self.resolution))
        land = shapely.box(*self.bounds).buffer(margin)

        # The tile is listed a little too wide, so that a centre on its very border is not lost to both sides.
        tile = shapes.square_at(column, row, self.side).buffer(margin / 100)
        box = tile.intersection(land).envelope
        ids = hexagons.cells_in(box, self.resolution) if box.area else []

        cells = pd.DataFrame({"cell": ids}, dtype=object)
        cells[["lon", "lat"]] = hexagons.centres(cells.cell)
        in_column = np.floor(cells.lon / self.side) == column
        in_row = np.floor(cells.lat / self.side) == row
        return cells[in_column & in_row]

    def _statistics(self, pieces: pa.Table, cells: _TileCells) -> tuple[ByFeature, ByFeature]:
        """The areas' statistics in each own cell, and over its neighbours. The formulas are in `apportion`."""
        statistics = [feature for feature in self.features if feature.is_statistic]
        statistics.append(DENSITY)
        is_sum = np.array([statistic.kind == "sum" for statistic in statistics])
        cell = cells.ids.get_indexer(pieces["cell"].to_numpy())
        is_needed = cell >= 0  # The tile is also given pieces that lie beyond its cells' neighbours.

        def added_up(column: str) -> np.ndarray:
            """All cells by statistics: the sums of one of the pieces' arrays."""
            flat = pieces[column].combine_chunks().flatten().to_numpy()
            by_piece = flat.reshape(-1, len(statistics))
            sums = np.zeros((len(cells.ids), len(statistics)))
            np.add.at(sums, cell[is_needed], by_piece[is_needed])
            return sums

        def combined(totals: np.ndarray, weights: np.ndarray) -> ByFeature:
            """A sum is its total, and a mean its total over its weight, or NaN without any."""
            means = totals / np.where(weights > 0, weights, np.nan)
            values = np.where(is_sum, totals, means)
            return dict(zip(statistics, values.T, strict=True))

        totals = added_up("totals")
        weights = added_up("weights")
        own = combined(cells.own(totals), cells.own(weights))
        lag = combined(cells.adjacent @ totals, cells.adjacent @ weights)
        return own, lag

    def _place_counts(self, places: pd.DataFrame, cell_ids: pd.Index, xyz: np.ndarray) -> ByFeature:
        """For each category: the places in each of those cells, and the places near its centre `xyz`."""
        counts = {}
        for category in names_of(self.features, "places"):
            of_category = places.loc[places.category == category, ["lat", "lon", "count"]]
            cell_of_place = hexagons.cells_at(of_category.lat, of_category.lon, self.resolution)
            cell = cell_ids.get_indexer(cell_of_place)
            is_needed = cell >= 0
            counts[Feature("places", category)] = np.bincount(
                cell[is_needed],
                weights=of_category["count"][is_needed],
                minlength=len(cell_ids),
            )
            nearby, _ = self.surroundings.around(xyz, of_category, "count")
            counts[Feature("places_nearby", category)] = nearby
        return counts


def _near_statistics(cells: pd.DataFrame, with_pieces: pd.Series, homes: pd.DataFrame) -> pd.DataFrame:
    """The grid's cells where there are no regions: those that an area touches, or that lie near one that is a point."""
    points = KDTree(earth.xyz_of(homes[homes.is_point]))
    km, _ = points.query(earth.xyz_of(cells))
    is_touched = cells.cell.isin(with_pieces)
    is_near = km <= shapes.POINT_KM
    return cells[is_touched | is_near].assign(region_id=LAND)


def _in_regions(cells: pd.DataFrame, regions: pd.Series) -> pd.DataFrame:
    """The cells that touch a region. The `region_id` is that of the centre, or else of the first that they touch."""
    outlines = regions.to_numpy()
    no_region = len(outlines)
    centres = shapely.points(cells[["lon", "lat"]].to_numpy())
    region = _first_to_meet(outlines, centres)

    centre_is_outside = region == no_region
    hexagon = hexagons.outlines(cells.cell[centre_is_outside])
    region[centre_is_outside] = _first_to_meet(outlines, hexagon)

    on_land = region != no_region
    region_ids = regions.index[region[on_land]]
    return cells[on_land].assign(region_id=region_ids)


def _first_to_meet(regions: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each other shape, the position of the first region that it meets, or one past the last."""
    region, other = shapely.STRtree(others).query(regions, predicate="intersects")
    first = np.full(len(others), len(regions))
    np.minimum.at(first, other, region)
    return first
