"""Everything that knows H3: cells for points and polygons, their neighbours, and districts."""

from collections.abc import Iterable, Sequence

import h3
import numpy as np
import pandas as pd
import shapely

from endcap.geo_potential.model.earth import KM_PER_DEGREE


def cells_at(lat: Iterable[float], lon: Iterable[float], resolution: int) -> list[str]:
    return [h3.geo_to_h3(y, x, resolution) for y, x in zip(lat, lon, strict=True)]


def cells_in(polygon: shapely.Polygon, resolution: int) -> list[str]:
    """The cells whose centres lie in the polygon, holes included."""
    corners = shapely.get_coordinates(polygon.exterior).tolist()
    return sorted(h3.polyfill_polygon(corners, resolution, lnglat_order=True))


def is_cell(name: str) -> bool:
    return h3.h3_is_valid(name)


def resolution_of(cell: str) -> int:
    return h3.h3_get_resolution(cell)


def edge_km(resolution: int) -> float:
    """The mean over the earth; single cells differ from it."""
    return h3.edge_length(resolution, "km")


def cell_km2(resolution: int) -> float:
    return h3.hex_area(resolution, "km^2")


def centres(cells: Iterable[str]) -> np.ndarray:
    """Cells by longitude and latitude."""
    lat_lon = np.array([h3.h3_to_geo(cell) for cell in cells]).reshape(-1, 2)
    return lat_lon[:, ::-1]


def neighbours(cells: Sequence[str]) -> pd.DataFrame:
    """A row for each `neighbour` that shares an edge with the cell at a `position`. Most cells have six."""
    rings = [sorted(h3.k_ring(cell, 1) - {cell}) for cell in cells]
    position = np.repeat(np.arange(len(rings)), [len(ring) for ring in rings])
    return pd.DataFrame({"position": position, "neighbour": [cell for ring in rings for cell in ring]})


def outlines(cells: Sequence[str]) -> np.ndarray:
    """Each cell's polygon, in degrees with longitude first."""
    if not len(cells):
        return np.empty(0, object)
    rings = [h3.h3_to_geo_boundary(cell) for cell in cells]
    owner = np.repeat(np.arange(len(rings)), [len(ring) for ring in rings])
    lat_lon = np.array([corner for ring in rings for corner in ring])
    return shapely.polygons(shapely.linearrings(lat_lon[:, ::-1], indices=owner))


def cell_count(shapes: np.ndarray, resolution: int) -> float:
    """About how many cells touch the shapes, without listing them."""
    _, south, _, north = shapely.bounds(shapes).T
    middle = np.radians((south + north) / 2)
    km2 = shapely.area(shapes) @ np.cos(middle) * KM_PER_DEGREE**2
    inside = km2 / cell_km2(resolution)
    border_km = shapely.length(shapes).sum() * KM_PER_DEGREE
    on_border = border_km / edge_km(resolution) / 4
    return float(inside + on_border)


def radius_km(resolution: int) -> float:
    """No corner lies further from its cell's centre, also in H3's largest cells."""
    return 1.4 * edge_km(resolution)


def parents(cells: Iterable[str], resolution: int) -> np.ndarray:
    """For each cell, the one that holds it at that coarser resolution."""
    return np.array([h3.h3_to_parent(cell, resolution) for cell in cells])


def district_resolution(cells: Sequence[str], at_least: int) -> int:
    """The coarsest resolution at which the cells lie in so many districts, or else their own."""
    own = resolution_of(cells[0])
    for coarser in range(own):
        districts = set(parents(cells, coarser))
        if len(districts) >= at_least:
            return coarser
    return own
