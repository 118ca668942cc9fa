"""Users' polygons: reading them, refusing the impossible, and sharing them among cells."""

import numpy as np
import pandas as pd
import shapely

from endcap.errors import EndcapError
from endcap.geo_potential import hexagons

MOST_CELLS = 3_000_000
MOST_VERTICES = 1_000_000
MAX_LATITUDE, MAX_LONGITUDE = 80, 179
"""Polygons are flat, in degrees, which fails at the poles and across the date line."""


def parse(table: str, ids: pd.Series, texts: pd.Series) -> np.ndarray:
    """Valid polygons from WKT or GeoJSON. An outline that crosses itself is mended."""
    texts = texts.fillna("").str.strip()
    _refuse(table, ids, texts.str.len() > 60 * MOST_VERTICES, f"has over {MOST_VERTICES:,} vertices. Simplify it")
    is_json = texts.str.startswith("{").to_numpy()
    shapes = np.empty(len(texts), object)
    shapes[is_json] = shapely.from_geojson(texts[is_json].to_numpy(), on_invalid="ignore")
    shapes[~is_json] = shapely.from_wkt(texts[~is_json].to_numpy(), on_invalid="ignore")
    _refuse(table, ids, shapely.is_missing(shapes), "cannot be read. Give a closed polygon, as WKT or GeoJSON")
    vertices = shapely.get_num_coordinates(shapes)
    _refuse(table, ids, vertices > MOST_VERTICES, f"has over {MOST_VERTICES:,} vertices. Simplify it")
    off_earth = (np.abs(shapely.bounds(shapes)) > [180, 90, 180, 90]).any(axis=1)
    _refuse(table, ids, off_earth, "lies off the earth. Give degrees (WGS 84), longitude first")
    shapes = shapely.force_2d(shapes)
    broken = ~shapely.is_valid(shapes) | (shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION)
    shapes[broken] = shapely.buffer(shapely.make_valid(shapes[broken]), 0)  # The buffer drops stray lines.
    _refuse(table, ids, ~(shapely.area(shapes) > 0), "has no area. Give a polygon")
    return shapes


def parse_regions(regions: pd.DataFrame, resolution: int) -> np.ndarray:
    """The regions' polygons, if a run can cover them."""
    if regions.empty:
        raise EndcapError("regions has no rows. Load the land to map with `endcap ingest regions FILE`.")
    shapes = parse("regions", regions.region_id, regions.geometry)
    too_far = (np.abs(shapely.bounds(shapes)) > [MAX_LONGITUDE, MAX_LATITUDE] * 2).any(axis=1)
    limits = f"{MAX_LATITUDE}° of latitude or {MAX_LONGITUDE}° of longitude"
    _refuse("regions", regions.region_id, too_far, f"reaches beyond {limits}. Put longitude first, or cut that part")
    if (cells := hexagons.cell_count(shapes, resolution)) > MOST_CELLS:
        fits = next(
            coarser for coarser in range(resolution)[::-1] if hexagons.cell_count(shapes, coarser) <= MOST_CELLS
        )
        raise EndcapError(
            f"At resolution {resolution} the regions have about {cells:,.0f} cells, and a run takes {MOST_CELLS:,}. "
            f"Set geo_potential.resolution to {fits} or less, or give smaller regions."
        )
    return shapes


def surroundings(regions: np.ndarray, resolution: int, steps: int) -> shapely.Geometry:
    """The land that can matter to the regions' cells: all within so many steps of them."""
    reach = hexagons.reach(regions, resolution)
    margin = reach * (1.5 + 1.3 * steps)  # A step is under 1.3 reaches; the rest is for the cells at both ends.
    return shapely.union_all(shapely.buffer(shapely.simplify(regions, reach / 4), margin, quad_segs=2))


def apportion(areas: pd.DataFrame, within: shapely.Geometry, resolution: int) -> pd.DataFrame:
    """Each area's `overlap` with each `cell`, and the `share` of the whole area that this is."""
    shapes = parse("areas", areas.area_id, areas.geometry)
    shapely.prepare(within)
    clipped, outside = shapes.copy(), ~shapely.contains(within, shapes)
    clipped[outside] = shapely.buffer(shapely.intersection(shapes[outside], within), 0)
    near = np.flatnonzero(~shapely.is_empty(clipped))
    if not len(near):
        return pd.DataFrame(columns=["area_id", "cell", "overlap", "share"])
    pieces = hexagons.overlaps(clipped[near], resolution)
    area = near[pieces.pop("shape")]
    return pieces.assign(area_id=areas.area_id.to_numpy()[area], share=pieces.overlap / shapely.area(shapes)[area])


def _refuse(table: str, ids: pd.Series, bad: np.ndarray, fault: str) -> None:
    if bad.any():
        raise EndcapError(f"{table}.geometry of {ids[np.asarray(bad)].min()!r} {fault}.")
