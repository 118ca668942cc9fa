"""Areas in small parts: pieces along the cells' borders for the grid, and homes for distances in kilometres.

This is the geometry alone; `apportion` puts the statistics on it. `areas` is an array of polygons and points, and a
result's column `area` is a position in that array.
"""

from itertools import chain

import numpy as np
import pandas as pd
import shapely

from endcap.geo_potential.model import hexagons, shapes
from endcap.geo_potential.model.earth import KM_PER_DEGREE

HOME_KM = 4.0
"""A large area's residents are spread over points about so far apart."""
MOST_HOMES_ACROSS = 16
"""In a vast area they stand further apart, so that its homes stay few."""


def pieces(areas: np.ndarray, land: shapely.Geometry, resolution: int) -> pd.DataFrame:
    """A row per `area` and `cell` on the land, with the `lat` and `lon` of the cell's centre.

    `km2` is the piece's size, and `share` its part of the whole area. A point lies in its cell whole, and has no km2.
    """
    shapely.prepare(land)
    is_near = shapely.intersects(land, areas)
    is_point = shapes.is_point(areas)
    polygons = np.flatnonzero(is_near & ~is_point)
    points = np.flatnonzero(is_near & is_point)
    found = without_empty(
        [
            _polygon_pieces(areas, polygons, land, resolution),
            _point_pieces(areas, points, resolution),
        ]
    )
    rows = pd.concat(found, ignore_index=True)

    # Many pieces share a cell, and H3 is asked only once for each.
    cell_of_row, cells = pd.factorize(rows.cell)
    rows[["lon", "lat"]] = hexagons.centres(cells)[cell_of_row]
    square_degrees = rows.get("square_degrees", np.nan)
    km2_at_equator = square_degrees * KM_PER_DEGREE**2
    rows["km2"] = km2_at_equator * np.cos(np.radians(rows.lat))
    return rows[["area", "cell", "lat", "lon", "share", "km2"]]


def without_empty(frames: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """The frames to concatenate. An empty one would spoil the columns' types, so it stays only if all are empty."""
    filled = [frame for frame in frames if len(frame)]
    return filled or frames[:1]


def _point_pieces(areas: np.ndarray, positions: np.ndarray, resolution: int) -> pd.DataFrame:
    """One piece for each of the areas at those positions."""
    lon, lat = shapely.get_coordinates(areas[positions]).T
    cells = hexagons.cells_at(lat, lon, resolution)
    return pd.DataFrame({"area": positions, "cell": cells, "share": 1.0})


def _polygon_pieces(areas: np.ndarray, positions: np.ndarray, land: shapely.Geometry, resolution: int) -> pd.DataFrame:
    """The pieces of the areas at those positions. Only what is on the land is cut, but shares are of the whole area."""
    clipped = areas[positions]
    juts_out = ~shapely.contains(land, clipped)
    on_land = shapely.intersection(clipped[juts_out], land)
    clipped[juts_out] = shapes.without_lines(on_land)

    overlaps = _overlaps(clipped, resolution)
    area = positions[overlaps.polygon]
    whole = shapely.area(areas)[area]
    return overlaps.assign(
        area=area,
        share=overlaps.square_degrees / whole,
    )


def _overlaps(polygons: np.ndarray, resolution: int) -> pd.DataFrame:
    """Each `cell` that a `polygon` (its position) overlaps, and by how many `square_degrees`."""
    pairs = _cells_near(polygons, resolution)

    # These arrays have an entry for each pair.
    cell_of_pair, cells = pd.factorize(pairs.cell)
    hexagon = hexagons.outlines(cells)[cell_of_pair]
    shapely.prepare(polygons)
    polygon = polygons[pairs.polygon]

    # Clipping is the slow step, so only the hexagons on a polygon's border get it.
    touches = shapely.intersects(polygon, hexagon)
    on_border = touches.copy()
    on_border[touches] = ~shapely.contains_properly(polygon[touches], hexagon[touches])
    clipped = shapely.intersection(polygon[on_border], hexagon[on_border])

    overlap = np.where(touches, shapely.area(hexagon), 0.0)
    overlap[on_border] = shapely.area(clipped)
    return pairs.assign(square_degrees=overlap)[overlap > 0]


def _cells_near(polygons: np.ndarray, resolution: int) -> pd.DataFrame:
    """Each `polygon` (its position) with each `cell` that may overlap it: one whose centre is within a radius of it."""
    parts, polygon_of_part = shapely.get_parts(polygons, return_index=True)
    has_area = shapely.area(parts) > 0
    around = shapes.grown(parts[has_area], hexagons.radius_km(resolution))
    cells_by_part = [hexagons.cells_in(part, resolution) for part in around]

    counts = [len(cells) for cells in cells_by_part]
    all_cells = list(chain.from_iterable(cells_by_part))
    pairs = {
        "polygon": np.repeat(polygon_of_part[has_area], counts),
        "cell": np.array(all_cells, object),
    }
    return pd.DataFrame(pairs).drop_duplicates()


def homes(areas: np.ndarray) -> pd.DataFrame:
    """Points that stand for each `area`, with `lon`, `lat` and an equal `share` of it. A small area has just one."""
    # An area that holds one point of the lattice, or none, is better stood for by its centroid.
    spread = _lattice_inside(areas)
    has_several = spread.area.duplicated(keep=False)
    spread = spread[has_several]

    small = np.setdiff1d(np.arange(len(areas)), spread.area)
    centroids = shapely.centroid(areas[small])
    lon, lat = shapely.get_coordinates(centroids).T
    centres = pd.DataFrame({"area": small, "lon": lon, "lat": lat})

    rows = pd.concat([spread, centres], ignore_index=True)
    homes_per_area = np.bincount(rows.area)
    return rows.assign(share=1 / homes_per_area[rows.area])


def _lattice_inside(areas: np.ndarray) -> pd.DataFrame:
    """Of evenly spaced points in the box around each `area`, the `lon` and `lat` of those inside it."""
    west, south, east, north = shapely.bounds(areas).T
    width = east - west
    height = north - south
    longitude_shrinkage = np.cos(np.radians(south))
    columns = _homes_across(width * longitude_shrinkage)
    rows = _homes_across(height)

    # Each point stands in the middle of its own part of the box.
    points = shapes.lattice(columns, rows)
    area = points.rectangle.to_numpy()
    share_of_width = (points.column + 0.5) / columns[area]
    share_of_height = (points.row + 0.5) / rows[area]
    lon = west[area] + share_of_width * width[area]
    lat = south[area] + share_of_height * height[area]

    shapely.prepare(areas)
    is_inside = shapely.contains_xy(areas[area], lon, lat)
    in_box = pd.DataFrame({"area": area, "lon": lon, "lat": lat})
    return in_box[is_inside]


def _homes_across(degrees: np.ndarray) -> np.ndarray:
    """How many homes stand in a line across each extent, which is in degrees of latitude."""
    km = degrees * KM_PER_DEGREE
    count = np.round(km / HOME_KM)
    return np.clip(count, 1, MOST_HOMES_ACROSS).astype(int)
