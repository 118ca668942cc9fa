"""The features that reach beyond a cell's neighbours: the people and the places around it.

    nearby       = Σ over points of amount * the normal density at the point's distance * the area of a reference cell
    in catchment = Σ over the points within `CATCHMENT_KM` of amount

Shoppers do not stop at a cell's border, and places are often known only by their postcode's centre. So these go by
kilometres, and are the same at the reference resolution and at any finer one.
"""

from dataclasses import dataclass
from math import pi

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from endcap.geo_potential.model import earth, features, hexagons
from endcap.geo_potential.model.features import Feature

REFERENCE_RESOLUTION = 6
"""The distances below suit cells of this size. They grow only with cells larger than these."""
NEARBY_KM = 3.0
"""The standard deviation of the normal curve."""
CATCHMENT_KM = 15.0
_SAME_POINT_KM = 1.0
"""Homes, or places, that stand closer together than this count as one point."""
_CELLS_AT_ONCE = 4000
"""Bounds the pairs of cell and point that are held."""


@dataclass(frozen=True)
class CellSurroundings:
    """Counts what lies around the cells of one resolution. `xyz` is their centres, and every result is by cell."""

    resolution: int

    @property
    def distance_scale(self) -> float:
        """The factor by which distances grow in a grid that is coarser than the reference; otherwise 1."""
        edge_km = hexagons.edge_km(self.resolution)
        reference_km = hexagons.edge_km(REFERENCE_RESOLUTION)
        return max(edge_km / reference_km, 1)

    @property
    def halo_km(self) -> float:
        """The homes and places within this distance of a cell matter to it: also all of a centre on the rim."""
        centre_km = 2 * hexagons.radius_km(REFERENCE_RESOLUTION)
        return self.distance_scale * (CATCHMENT_KM + centre_km)

    def catchment(self, xyz: np.ndarray, homes: pd.DataFrame, places: pd.DataFrame) -> dict[Feature, np.ndarray]:
        """The features of the kind catchment, but for the density, which comes from the areas."""
        residents_nearby, residents = self.around(xyz, homes, "residents")
        _, place_count = self.around(xyz, places, "count")
        return {
            features.POPULATION_NEARBY: residents_nearby,
            features.CATCHMENT_POPULATION: residents,
            features.CATCHMENT_PLACES: place_count,
            features.NEAREST_CENTRE: self._nearest_centre(xyz, places),
        }

    def around(self, xyz: np.ndarray, points: pd.DataFrame, amount: str) -> tuple[np.ndarray, np.ndarray]:
        """The two formulas, nearby and in catchment, for the points' column `amount`."""
        points = earth.merged(points[["lat", "lon", amount]], amount, _SAME_POINT_KM)
        tree = KDTree(earth.xyz_of(points))
        amounts = points[amount].to_numpy()

        nearby_km = self.distance_scale * NEARBY_KM
        catchment_km = self.distance_scale * CATCHMENT_KM
        km2_under_curve = 2 * pi * NEARBY_KM**2
        share_at_centre = hexagons.cell_km2(REFERENCE_RESOLUTION) / km2_under_curve

        nearby = np.zeros(len(xyz))
        in_catchment = np.zeros(len(xyz))
        for start in range(0, len(xyz), _CELLS_AT_ONCE):
            batch = slice(start, start + _CELLS_AT_ONCE)
            km = earth.distances(xyz[batch], tree, catchment_km)  # Cells by points.
            weighted_sums = earth.gaussian_weights(km, nearby_km) @ amounts
            nearby[batch] = share_at_centre * weighted_sums
            in_catchment[batch] = earth.with_values(km, np.ones(km.nnz)) @ amounts
        return nearby, in_catchment

    def _nearest_centre(self, xyz: np.ndarray, places: pd.DataFrame) -> np.ndarray:
        """The number of places in the nearest centre, or 0 where the catchment has none.

        A centre is the places of one reference cell, and stands at their mean coordinates.
        """
        resolution = min(self.resolution, REFERENCE_RESOLUTION)
        cell = hexagons.cells_at(places.lat, places.lon, resolution)
        counts = places["count"]
        sizes = counts.groupby(cell).sum()
        weighted = places[["lat", "lon"]].mul(counts, axis=0)
        centres = weighted.groupby(cell).sum().div(sizes, axis=0)

        tree = KDTree(earth.xyz_of(centres))
        catchment_km = self.distance_scale * CATCHMENT_KM
        _, nearest = tree.query(xyz, distance_upper_bound=catchment_km)
        return np.append(sizes, 0)[nearest]  # The tree answers one past the end for "none".
