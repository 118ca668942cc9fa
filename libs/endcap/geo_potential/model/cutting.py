"""Areas in small parts: pieces along the cells' borders for the grid, and homes for distances in kilometres."""

import numpy as np
import pandas as pd
import shapely

from endcap.geo_potential.model import hexagons, shapes
from endcap.geo_potential.model.earth import KM_PER_DEGREE

HOME_KM = 4.0
"""A large area's residents are spread over points about so far apart."""
MOST_HOMES_ACROSS = 16


def pieces(areas: np.ndarray, land: shapely.Geometry, resolution: int) -> pd.DataFrame:
    """A row per `area` (its position) and `cell` on the land: the piece's `km2`, and its `share` of the whole area.

    A point lies in its cell whole, and has no km2.
    """
    shapely.prepare(land)
    is_near = shapely.intersects(land, areas)
    is_point = shapes.is_point(areas)

    of_polygons = _polygon_pieces(areas, np.flatnonzero(is_near & ~is_point), land, resolution)
    of_points = _point_pieces(areas, np.flatnonzero(is_near & is_point), resolution)

    # An empty frame would spoil the columns' types.
    parts = [part for part in (of_polygons, of_points) if len(part)]
    found = pd.concat(parts or [of_polygons], ignore_index=True)
    position, cells = pd.factorize(found.cell)
    found[["lon", "lat"]] = hexagons.centres(cells)[position]
    square_degrees = found.get("square_degrees", np.nan)
    km2 = square_degrees * KM_PER_DEGREE**2 * np.cos(np.radians(found.lat))
    return found[["area", "cell", "lat", "lon", "share"]].assign(km2=km2)


def _point_pieces(areas: np.ndarray, chosen: np.ndarray, resolution: int) -> pd.DataFrame:
    lon, lat = shapely.get_coordinates(areas[chosen]).T
    cells = hexagons.cells_at(lat, lon, resolution)
    return pd.DataFrame({"area": chosen, "cell": cells, "share": 1.0})


def _polygon_pieces(areas: np.ndarray, chosen: np.ndarray, land: shapely.Geometry, resolution: int) -> pd.DataFrame:
    """Only what lies on the land is cut, but a piece's share is still one of the whole area."""
    clipped = areas[chosen]
    juts_out = ~shapely.contains(land, clipped)
    on_land = shapely.intersection(clipped[juts_out], land)
    clipped[juts_out] = shapely.buffer(on_land, 0)  # The buffer drops stray lines.

    overlaps = _overlaps(clipped, resolution)
    area = chosen[overlaps.polygon]
    share = overlaps.square_degrees / shapely.area(areas)[area]
    return overlaps.assign(area=area, share=share)


def _overlaps(polygons: np.ndarray, resolution: int) -> pd.DataFrame:
    """Each `cell` that a `polygon` (its position) overlaps, and by how many `square_degrees`."""
    # A cell can overlap a polygon only if its centre lies within its radius of it.
    parts, owner = shapely.get_parts(polygons, return_index=True)
    has_area = shapely.area(parts) > 0
    around = shapes.grown(parts[has_area], hexagons.radius_km(resolution))
    near = [hexagons.cells_in(part, resolution) for part in around]
    polygon = np.repeat(owner[has_area], [len(cells) for cells in near])
    cell = np.array([cell for cells in near for cell in cells], object)
    pairs = pd.DataFrame({"polygon": polygon, "cell": cell}).drop_duplicates()

    position, cells = pd.factorize(pairs.cell)
    hexagon = hexagons.outlines(cells)[position]
    shapely.prepare(polygons)
    shape = polygons[pairs.polygon]

    # Clipping is the slow step, so only the hexagons on a polygon's border get it.
    touches = shapely.intersects(shape, hexagon)
    on_border = touches.copy()
    on_border[touches] = ~shapely.contains_properly(shape[touches], hexagon[touches])
    overlap = np.where(touches, shapely.area(hexagon), 0.0)
    overlap[on_border] = shapely.area(shapely.intersection(shape[on_border], hexagon[on_border]))
    return pairs.assign(square_degrees=overlap)[overlap > 0]


def homes(areas: np.ndarray) -> pd.DataFrame:
    """Points that stand for each `area` (its position), each with its `share` of it. A small area has just one."""
    spread = _lattice_inside(areas)
    has_several = spread.area.duplicated(keep=False)
    spread = spread[has_several]

    small = np.setdiff1d(np.arange(len(areas)), spread.area)
    lon, lat = shapely.get_coordinates(shapely.centroid(areas[small])).T
    centres = pd.DataFrame({"area": small, "lon": lon, "lat": lat})

    found = pd.concat([spread, centres], ignore_index=True)
    homes_per_area = np.bincount(found.area)
    return found.assign(share=1 / homes_per_area[found.area])


def _lattice_inside(areas: np.ndarray) -> pd.DataFrame:
    """Of evenly spaced points in the box around each `area`, the `lon` and `lat` of those inside it."""
    west, south, east, north = shapely.bounds(areas).T
    width = east - west
    height = north - south
    longitude_shrinks = np.cos(np.radians(south))
    columns = _homes_across(width * longitude_shrinks)
    rows = _homes_across(height)

    spots = shapes.lattice(columns, rows)
    area = spots.owner.to_numpy()
    lon = west[area] + (spots.column + 0.5) / columns[area] * width[area]
    lat = south[area] + (spots.row + 0.5) / rows[area] * height[area]
    shapely.prepare(areas)
    inside = shapely.contains_xy(areas[area], lon, lat)
    return pd.DataFrame({"area": area, "lon": lon, "lat": lat})[inside]


def _homes_across(degrees: np.ndarray) -> np.ndarray:
    count = np.round(degrees * KM_PER_DEGREE / HOME_KM)
    return np.clip(count, 1, MOST_HOMES_ACROSS).astype(int)
