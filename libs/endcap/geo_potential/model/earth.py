"""Distances on the earth, in kilometres."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial import KDTree

EARTH_KM = 6371.0
KM_PER_DEGREE = EARTH_KM * np.pi / 180
_NEAR_POLE = 85
"""Beyond this latitude a degree of longitude is taken to shrink no further."""


def in_space(lon_lat: np.ndarray) -> np.ndarray:
    """Points by x, y and z from the earth's centre, so that a distance means the same in every direction."""
    lon, lat = np.radians(lon_lat).T
    x = np.cos(lat) * np.cos(lon)
    y = np.cos(lat) * np.sin(lon)
    z = np.sin(lat)
    return EARTH_KM * np.column_stack([x, y, z])


def positions(points: pd.DataFrame) -> np.ndarray:
    """The same for rows with `lon` and `lat`."""
    return in_space(points[["lon", "lat"]].to_numpy(float))


def degrees(km: float, lat: np.ndarray | float) -> np.ndarray:
    """How many degrees of longitude make so many kilometres at that latitude. No direction needs more."""
    from_equator = np.minimum(np.abs(lat), _NEAR_POLE)
    return km / KM_PER_DEGREE / np.cos(np.radians(from_equator))


def distances(points: np.ndarray, others: KDTree, within_km: float) -> csr_array:
    """Points by others. Only the pairs within that distance are stored, a distance of 0 too."""
    pairs = KDTree(points).sparse_distance_matrix(others, within_km, output_type="ndarray")
    rows = pairs["i"].astype(np.int32)
    columns = pairs["j"].astype(np.int32)
    return csr_array((pairs["v"], (rows, columns)), shape=(len(points), others.n))


def with_values(pairs: csr_array, values: np.ndarray) -> csr_array:
    """The same pairs, each with another value."""
    return csr_array((values, pairs.indices, pairs.indptr), shape=pairs.shape)


def bell(km: csr_array, width_km: float) -> csr_array:
    """Weights that fall from 1 with the distance, as a normal curve does."""
    return with_values(km, np.exp(-0.5 * (km.data / width_km) ** 2))


def merged(points: pd.DataFrame, weight: str, side_km: float) -> pd.DataFrame:
    """One point for each cube of that side, with the total `weight`, and the weighted mean of every other column."""
    cubes = np.floor(positions(points) / side_km).astype(np.int64)
    cube = pd.DataFrame(cubes).groupby([0, 1, 2]).ngroup().to_numpy()

    def weighted_sums(values: pd.DataFrame) -> pd.DataFrame:
        return values.mul(points[weight], axis=0).groupby(cube).sum()

    # A point that lacks a value does not count in that column's mean.
    others = points.drop(columns=weight)
    means = weighted_sums(others) / weighted_sums(others.notna())
    means[weight] = points[weight].groupby(cube).sum()
    return means
