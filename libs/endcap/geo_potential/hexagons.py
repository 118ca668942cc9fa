"""Everything that knows H3: cells for points and polygons, their neighbours, and districts."""

from collections.abc import Iterable, Sequence
from itertools import chain

import h3
import numpy as np
import pandas as pd
import shapely

EARTH_KM = 6371.0
KM_PER_DEGREE = EARTH_KM * np.pi / 180


def cells_at(lat: Iterable[float], lon: Iterable[float], resolution: int) -> list[str]:
    return [h3.geo_to_h3(y, x, resolution) for y, x in zip(lat, lon, strict=True)]


def centres(cells: Iterable[str]) -> np.ndarray:
    """A row of longitude and latitude per cell."""
    return np.array([h3.h3_to_geo(cell) for cell in cells]).reshape(-1, 2)[:, ::-1]


def rings(cell: str, steps: int) -> list[list[str]]:
    """The cell itself, the six (or five) that share an edge with it, and so on."""
    return [sorted(ring) for ring in h3.k_ring_distances(cell, steps)]


def outlines(cells: Sequence[str]) -> np.ndarray:
    corners = [h3.h3_to_geo_boundary(cell, geo_json=True) for cell in cells]
    owner = np.repeat(np.arange(len(corners)), [len(outline) for outline in corners])
    return shapely.polygons(shapely.linearrings(np.concatenate(corners), indices=owner))


def in_space(lon_lat: np.ndarray) -> np.ndarray:
    """Kilometres from the earth's centre, so that a distance means the same in every direction and latitude."""
    lon, lat = np.radians(lon_lat).T
    return EARTH_KM * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def cell_count(shapes: np.ndarray, resolution: int) -> float:
    """About how many cells touch the shapes, without listing them."""
    middle = np.radians(shapely.bounds(shapes)[:, [1, 3]].mean(axis=1))
    inside = shapely.area(shapes) @ np.cos(middle) * KM_PER_DEGREE**2 / h3.hex_area(resolution, "km^2")
    return float(inside + shapely.length(shapes).sum() * KM_PER_DEGREE / h3.edge_length(resolution, "km") / 4)


def reach(shapes: np.ndarray, resolution: int) -> np.ndarray:
    """Degrees within which lies the centre of any cell that touches a shape, with room for H3's largest cells."""
    poleward = np.abs(shapely.bounds(shapes)[:, [1, 3]]).max(axis=1)
    return 1.6 * h3.edge_length(resolution, "km") / KM_PER_DEGREE / np.cos(np.radians(poleward))


def overlaps(shapes: np.ndarray, resolution: int) -> pd.DataFrame:
    """Each cell that a shape overlaps: the shape's position, the `cell`, and the `overlap` in square degrees."""
    parts, owner = shapely.get_parts(shapes, return_index=True)
    margin = reach(parts, resolution)
    grown = shapely.buffer(shapely.simplify(parts, margin / 10), margin, quad_segs=3)
    near = [h3.polyfill(part.__geo_interface__, resolution, geo_json_conformant=True) for part in grown]
    pairs = pd.DataFrame({"shape": owner, "cell": [sorted(cells) for cells in near]}).explode("cell").drop_duplicates()
    position, cells = pd.factorize(pairs.cell)
    hexagons, shape = outlines(cells)[position], shapes[pairs["shape"]]
    # Clipping is the slow step, so only the hexagons on a shape's border get it.
    shapely.prepare(shapes)
    inside = shapely.contains_properly(shape, hexagons)
    border = ~inside & shapely.intersects(shape, hexagons)
    overlap = np.where(inside, shapely.area(hexagons), 0.0)
    overlap[border] = shapely.area(shapely.intersection(shape[border], hexagons[border]))
    return pairs.assign(overlap=overlap)[overlap > 0]


def around(lat: np.ndarray, lon: np.ndarray, resolution: int, steps: int) -> pd.DataFrame:
    """For each `point`, its own `cell` and then those within so many steps, with the `km` to their centres."""
    near = [list(chain(*rings(cell, steps))) for cell in cells_at(lat, lon, resolution)]
    pairs = pd.DataFrame({"point": np.arange(len(lat)), "cell": near}).explode("cell", ignore_index=True)
    position, cells = pd.factorize(pairs.cell)
    gap = in_space(np.column_stack([lon, lat]))[pairs.point] - in_space(centres(cells))[position]
    return pairs.assign(km=np.linalg.norm(gap, axis=1))


def shares(pairs: pd.DataFrame, resolution: int) -> np.ndarray:
    """Share each point among the cells around it, by a bell curve as wide as a cell's edge is long.

    Shoppers do not stop at a cell's border, and places are often known only by their postcode's centre.
    """
    pull = np.exp(-0.5 * (pairs.km.to_numpy() / h3.edge_length(resolution, "km")) ** 2)
    return pull / np.bincount(pairs.point, pull)[pairs.point]


def parents(cells: Iterable[str], resolution: int) -> np.ndarray:
    return np.array([h3.h3_to_parent(cell, resolution) for cell in cells])


def district_resolution(cells: Sequence[str], at_least: int) -> int:
    """The coarsest resolution at which the cells lie in so many districts, or else their own."""
    own = h3.h3_get_resolution(cells[0])
    return next((coarse for coarse in range(own) if len(set(parents(cells, coarse))) >= at_least), own)
