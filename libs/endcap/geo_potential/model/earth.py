"""Distances on the earth, in kilometres.

A distance is the straight line between two points on a sphere, so that a k-d tree can find neighbours. At 100 km it
is a metre shorter than the way along the surface.
"""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial import KDTree

EARTH_RADIUS_KM = 6371.0
KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180
"""Along a meridian, or along the equator."""
_NEAR_POLE = 85
"""Beyond this latitude a degree of longitude is taken to shrink no further."""


def to_xyz(lon_lat: np.ndarray) -> np.ndarray:
    """Points by x, y and z from the earth's centre, so that a distance means the same in every direction."""
    lon, lat = np.radians(lon_lat).T
    from_axis = np.cos(lat)
    x = from_axis * np.cos(lon)
    y = from_axis * np.sin(lon)
    z = np.sin(lat)
    return EARTH_RADIUS_KM * np.column_stack([x, y, z])


def xyz_of(points: pd.DataFrame) -> np.ndarray:
    """Points by x, y and z, from rows with `lon` and `lat`."""
    lon_lat = points[["lon", "lat"]].to_numpy(float)
    return to_xyz(lon_lat)


def degrees(km: float, lat: np.ndarray | float) -> np.ndarray:
    """How many degrees of longitude make so many kilometres at that latitude. No direction needs more."""
    from_equator = np.minimum(np.abs(lat), _NEAR_POLE)
    shrinkage = np.cos(np.radians(from_equator))
    return km / KM_PER_DEGREE / shrinkage


def distances(xyz: np.ndarray, others: KDTree, within_km: float) -> csr_array:
    """Points by others, in kilometres. Only the pairs within that distance are stored, a distance of 0 too."""
    pairs = KDTree(xyz).sparse_distance_matrix(others, within_km, output_type="ndarray")
    rows = pairs["i"].astype(np.int32)
    columns = pairs["j"].astype(np.int32)
    km = pairs["v"]
    shape = (len(xyz), others.n)
    return csr_array((km, (rows, columns)), shape=shape)


def with_values(pairs: csr_array, values: np.ndarray) -> csr_array:
    """The same stored pairs, each with another value. `values` is in the order of `pairs.data`."""
    return csr_array((values, pairs.indices, pairs.indptr), shape=pairs.shape)


def gaussian_weights(km: csr_array, width_km: float) -> csr_array:
    """For each stored distance, a weight that falls from 1 as a normal curve of that standard deviation does."""
    weights = np.exp(-0.5 * (km.data / width_km) ** 2)
    return with_values(km, weights)


def merged(points: pd.DataFrame, weight: str, side_km: float) -> pd.DataFrame:
    """One point for each cube of that side that holds any.

    It has the total of the column `weight`, and the weighted mean of every other column, `lat` and `lon` among them.
    """
    corners = np.floor(xyz_of(points) / side_km).astype(np.int64)
    by_corner = pd.DataFrame(corners).groupby([0, 1, 2])
    cube = by_corner.ngroup().to_numpy()
    weights = points[weight]

    def weighted_sums(values: pd.DataFrame) -> pd.DataFrame:
        weighted = values.mul(weights, axis=0)
        return weighted.groupby(cube).sum()

    # A point that lacks a value does not count in that column's mean.
    others = points.drop(columns=weight)
    cubes = weighted_sums(others) / weighted_sums(others.notna())
    cubes[weight] = weights.groupby(cube).sum()
    return cubes
