"""Everything that knows H3: cells for points and polygons, their neighbours, and districts.

A cell goes by its H3 id, which is text. A district is a cell of a coarser resolution than the grid's. H3 puts latitude
first and shapely longitude, so the arrays and shapes that leave this module are turned round to shapely's order.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

import h3
import numpy as np
import pandas as pd
import shapely

from endcap.geo_potential.model.earth import KM_PER_DEGREE

_RADIUS_IN_EDGES = 1.4
"""Cells differ in size over the earth. The corners of the largest lie within so many mean edges of the centre."""
_EDGES_PER_BORDER_CELL = 4
"""A border crosses a cell about every two edges of its length, and the area counts half of those cells already."""


def cells_at(lat: Iterable[float], lon: Iterable[float], resolution: int) -> list[str]:
    """The cell that holds each point."""
    points = zip(lat, lon, strict=True)
    return [h3.geo_to_h3(north, east, resolution) for north, east in points]


def cells_in(polygon: shapely.Polygon, resolution: int) -> list[str]:
    """The cells whose centres lie in the polygon, holes included."""
    corners = shapely.get_coordinates(polygon.exterior).tolist()
    cells = h3.polyfill_polygon(corners, resolution, lnglat_order=True)
    return sorted(cells)


def is_cell(name: str) -> bool:
    return h3.h3_is_valid(name)


def resolution_of(cell: str) -> int:
    return h3.h3_get_resolution(cell)


def edge_km(resolution: int) -> float:
    """The mean over the earth; single cells differ from it."""
    return h3.edge_length(resolution, "km")


def radius_km(resolution: int) -> float:
    """No corner lies further from its cell's centre, also in H3's largest cells."""
    return _RADIUS_IN_EDGES * edge_km(resolution)


def cell_km2(resolution: int) -> float:
    """A cell's mean area over the earth."""
    return h3.hex_area(resolution, "km^2")


def centres(cells: Iterable[str]) -> np.ndarray:
    """Cells by longitude and latitude."""
    points = [h3.h3_to_geo(cell) for cell in cells]
    lat_lon = np.array(points).reshape(-1, 2)  # Two columns also where there are no cells.
    return lat_lon[:, ::-1]


def neighbours(cells: Sequence[str]) -> pd.DataFrame:
    """A row for each `neighbour` that shares an edge with the cell at a `position`. Most cells have six."""
    rings = []
    for cell in cells:
        ring = h3.k_ring(cell, 1) - {cell}
        rings.append(sorted(ring))
    position, neighbour = _flattened(rings)
    return pd.DataFrame({"position": position, "neighbour": neighbour})


def outlines(cells: Sequence[str]) -> np.ndarray:
    """Each cell's polygon, in degrees with longitude first."""
    if not len(cells):
        return np.empty(0, object)
    boundaries = [h3.h3_to_geo_boundary(cell) for cell in cells]
    cell_of_corner, corners = _flattened(boundaries)
    lon_lat = np.array(corners)[:, ::-1]
    rings = shapely.linearrings(lon_lat, indices=cell_of_corner)
    return shapely.polygons(rings)


def _flattened(lists: list[list]) -> tuple[np.ndarray, list]:
    """For the members of all lists in a row: the position of each one's list, and the members themselves."""
    sizes = [len(members) for members in lists]
    positions = np.repeat(np.arange(len(lists)), sizes)
    return positions, list(chain.from_iterable(lists))


def cell_count(shapes: np.ndarray, resolution: int) -> float:
    """About how many cells touch the shapes, without listing them."""
    _, south, _, north = shapely.bounds(shapes).T
    middle = np.radians((south + north) / 2)
    square_degrees = shapely.area(shapes) @ np.cos(middle)  # Of the size that they have at the equator.
    km2 = square_degrees * KM_PER_DEGREE**2
    inside = km2 / cell_km2(resolution)

    border_km = shapely.length(shapes).sum() * KM_PER_DEGREE
    on_border = border_km / edge_km(resolution) / _EDGES_PER_BORDER_CELL
    return float(inside + on_border)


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
