"""What a worker does with a tile of the land: list its cells, and work out their features.

A tile is a square of degrees. It holds the cells whose centres lie in it, and is given all that lies near enough to
matter to them.
"""

from dataclasses import dataclass
from math import pi, sqrt

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from endcap.geo_potential.model import earth, hexagons, shapes
from endcap.geo_potential.model import features as named
from endcap.geo_potential.model.features import Feature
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
WIDEST_TILE_DEGREES = 4.0
LAND = "land"
"""The region of every cell, where there are no regions."""

MARKET_RESOLUTION = 6
"""Distances are in kilometres, and the same in any finer grid. They grow only with cells larger than these."""
NEARBY_KM = 3.0
CATCHMENT_KM = 15.0
_POINT_KM = 1.0
"""Homes, or places, that stand closer together than this count as one point."""
_CELLS_AT_ONCE = 4000


@dataclass(frozen=True)
class Tiling:
    """How the land is cut into tiles. Called with one tile's group, it gives that tile's rows of `CELLS`."""

    resolution: int
    features: list[Feature]
    regions: pd.Series | None
    """The outlines by their ids, in order. Without them, the land is where the statistics are."""
    bounds: tuple[float, float, float, float]
    """The land's west, south, east and north."""

    @property
    def side(self) -> float:
        """A tile's, in degrees."""
        side_km = sqrt(TILE_CELLS * hexagons.cell_km2(self.resolution))
        return min(side_km / earth.KM_PER_DEGREE, WIDEST_TILE_DEGREES)

    @property
    def lag_km(self) -> float:
        """All of a cell's neighbours lie within this distance of its centre."""
        return 3 * hexagons.radius_km(self.resolution)

    @property
    def halo_km(self) -> float:
        """The homes and places within this distance of a tile matter to it."""
        return self._stretch * (CATCHMENT_KM + 2 * hexagons.radius_km(MARKET_RESOLUTION))

    @property
    def _stretch(self) -> float:
        """The factor by which distances grow in a grid that is coarser than the market's."""
        return max(hexagons.edge_km(self.resolution) / hexagons.edge_km(MARKET_RESOLUTION), 1)

    def margin(self, km: float) -> float:
        """Degrees that span so many kilometres anywhere on the land."""
        _, south, _, north = self.bounds
        poleward = max(abs(south), abs(north)) + km / earth.KM_PER_DEGREE
        return float(earth.degrees(km, poleward))

    def __call__(self, group: Group) -> Results:
        """From the tile's `pieces`, `homes` and `places`."""
        listed = self._listed(*group.key)
        homes = group["homes"]
        cells = self._on_land(listed[listed.in_tile], group["pieces"].cell, homes)
        if cells.empty:
            return {}

        known, adjacent = _with_neighbours(cells.cell)

        own, lag = self._statistics(group.tables["pieces"], known, adjacent)
        places = group["places"]
        at = earth.in_space(hexagons.centres(known))
        for feature, counts in self._place_counts(places, known, at).items():
            own[feature] = counts[: len(cells)]
            lag[feature] = adjacent @ counts
        own |= self._catchment(homes, places, at[: len(cells)])

        none = np.full(len(cells), np.nan)
        own_rows = np.column_stack([own[feature] for feature in self.features]).astype(np.float32)
        lag_rows = np.column_stack([lag.get(feature, none) for feature in self.features]).astype(np.float32)
        return {CELLS.name: cells.assign(own=list(own_rows), lag=list(lag_rows))}

    def _listed(self, column: int, row: int) -> pd.DataFrame:
        """The cells in and just around the tile, as far as the land's bounds reach."""
        margin = self.margin(hexagons.radius_km(self.resolution))
        side = self.side
        tile = shapely.box(column * side, row * side, (column + 1) * side, (row + 1) * side)
        land = shapely.box(*self.bounds).buffer(margin)
        # A centre on the very border is listed by both tiles, and `in_tile` gives it to one.
        box = tile.buffer(margin / 100).intersection(land).envelope
        ids = hexagons.cells_in(box, self.resolution) if box.area else []

        cells = pd.DataFrame({"cell": ids}, dtype=object)
        cells[["lon", "lat"]] = hexagons.centres(cells.cell)
        in_column = np.floor(cells.lon / side) == column
        in_row = np.floor(cells.lat / side) == row
        return cells.assign(in_tile=in_column & in_row)

    def _on_land(self, cells: pd.DataFrame, with_pieces: pd.Series, homes: pd.DataFrame) -> pd.DataFrame:
        """Those that belong to the grid, with their `region_id`."""
        if self.regions is None:
            points = KDTree(earth.positions(homes[homes.is_point]))
            km, _ = points.query(earth.positions(cells))
            on_land = cells.cell.isin(with_pieces) | (km <= shapes.POINT_KM)
            return cells[on_land].assign(region_id=LAND)

        # A cell belongs to the region of its centre, or else to the first one that it touches.
        outlines = self.regions.to_numpy()
        centres = shapely.points(cells[["lon", "lat"]].to_numpy())
        region = _first_to_meet(outlines, centres)
        outside = region == len(outlines)
        region[outside] = _first_to_meet(outlines, hexagons.outlines(cells.cell[outside]))
        met = region < len(outlines)
        return cells[met].assign(region_id=self.regions.index[region[met]])

    def _statistics(
        self, pieces: pa.Table, known: pd.Index, adjacent: csr_array
    ) -> tuple[dict[Feature, np.ndarray], dict[Feature, np.ndarray]]:
        """The areas' statistics in each cell, and over its neighbours."""
        statistics = [feature for feature in self.features if feature.kind in ("sum", "mean")] + [named.DENSITY]
        is_sum = np.array([kind == "sum" for kind, _ in statistics])
        cell = known.get_indexer(pieces["cell"].to_numpy())
        is_known = cell >= 0

        def added(name: str) -> np.ndarray:
            """Known cells by statistics."""
            flat = pieces[name].combine_chunks().flatten().to_numpy()
            values = flat.reshape(-1, len(statistics))
            sums = np.zeros((len(known), len(statistics)))
            np.add.at(sums, cell[is_known], values[is_known])
            return sums

        def combined(totals: np.ndarray, weights: np.ndarray) -> dict[Feature, np.ndarray]:
            """A sum is its total, and a mean its total over its weight, or NaN without any."""
            means = totals / np.where(weights > 0, weights, np.nan)
            return dict(zip(statistics, np.where(is_sum, totals, means).T, strict=True))

        totals = added("totals")
        weights = added("weights")
        count = adjacent.shape[0]
        own = combined(totals[:count], weights[:count])
        lag = combined(adjacent @ totals, adjacent @ weights)
        return own, lag

    def _place_counts(self, places: pd.DataFrame, known: pd.Index, at: np.ndarray) -> dict[Feature, np.ndarray]:
        """For each category: the places in each known cell, and those near it."""
        counts = {}
        for category in (name for kind, name in self.features if kind == "places"):
            some = places.loc[places.category == category, ["lat", "lon", "count"]]
            cell = known.get_indexer(hexagons.cells_at(some.lat, some.lon, self.resolution))
            is_known = cell >= 0
            nearby, _ = self._around(at, some, "count")
            counts[Feature("places", category)] = np.bincount(cell[is_known], some["count"][is_known], len(known))
            counts[Feature("places_nearby", category)] = nearby
        return counts

    def _catchment(self, homes: pd.DataFrame, places: pd.DataFrame, at: np.ndarray) -> dict[Feature, np.ndarray]:
        """The features that reach beyond a cell's neighbours. `at` is the cells by x, y and z."""
        nearby, residents = self._around(at, homes[["lat", "lon", "residents"]], "residents")
        places = places[["lat", "lon", "count"]]
        _, place_count = self._around(at, places, "count")
        return {
            named.POPULATION_NEARBY: nearby,
            named.CATCHMENT_POPULATION: residents,
            named.CATCHMENT_PLACES: place_count,
            named.NEAREST_CENTRE: self._nearest_centre(places, at),
        }

    def _nearest_centre(self, places: pd.DataFrame, at: np.ndarray) -> np.ndarray:
        """Its number of places. A centre is where the places of one cell stand, at the market's resolution."""
        cell = hexagons.cells_at(places.lat, places.lon, min(self.resolution, MARKET_RESOLUTION))
        sizes = places["count"].groupby(cell).sum()
        weighted = places[["lat", "lon"]].mul(places["count"], axis=0)
        centres = weighted.groupby(cell).sum().div(sizes, axis=0)

        tree = KDTree(earth.positions(centres))
        _, nearest = tree.query(at, distance_upper_bound=self._stretch * CATCHMENT_KM)
        return np.append(sizes, 0)[nearest]  # The tree answers one past the end for "none".

    def _around(self, at: np.ndarray, points: pd.DataFrame, amount: str) -> tuple[np.ndarray, np.ndarray]:
        """The points' amount nearby, and in the catchment.

        Shoppers do not stop at a cell's border, and places are often known only by their postcode's centre. So
        "nearby" shares each point among the market's cells by a bell curve.
        """
        points = earth.merged(points, amount, _POINT_KM)
        tree = KDTree(earth.positions(points))
        amounts = points[amount].to_numpy()
        share_at_centre = hexagons.cell_km2(MARKET_RESOLUTION) / (2 * pi * NEARBY_KM**2)
        nearby = np.zeros(len(at))
        in_catchment = np.zeros(len(at))
        for start in range(0, len(at), _CELLS_AT_ONCE):
            some = slice(start, start + _CELLS_AT_ONCE)
            km = earth.distances(at[some], tree, self._stretch * CATCHMENT_KM)
            nearby[some] = share_at_centre * (earth.bell(km, self._stretch * NEARBY_KM) @ amounts)
            in_catchment[some] = earth.with_values(km, np.ones(km.nnz)) @ amounts
        return nearby, in_catchment


def _with_neighbours(cells: pd.Series) -> tuple[pd.Index, csr_array]:
    """The cells and then their further neighbours, which the lags need; and cells by all those, 1 where they adjoin."""
    ring = hexagons.neighbours(cells)
    known = pd.Index(cells).append(pd.Index(ring.neighbour)).unique()
    pairs = (ring.position, known.get_indexer(ring.neighbour))
    adjacent = csr_array((np.ones(len(ring)), pairs), shape=(len(cells), len(known)))
    return known, adjacent


def _first_to_meet(regions: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each other shape, the position of the first region that it meets, or one past the last."""
    region, other = shapely.STRtree(others).query(regions, predicate="intersects")
    first = np.full(len(others), len(regions))
    np.minimum.at(first, other, region)
    return first
