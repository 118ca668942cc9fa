"""Users' polygons, points and H3 cells: reading them, and refusing the impossible."""

import numpy as np
import pandas as pd
import shapely

from endcap.errors import EndcapError
from endcap.geo_potential.model import earth, hexagons

MOST_CELLS = 3_000_000
MOST_VERTICES = 1_000_000
MAX_LATITUDE = 80
MAX_LONGITUDE = 179
"""Polygons are flat, in degrees, which fails at the poles and across the date line."""
POINT_KM = 8.0
"""Without regions, the land reaches so far from a point with statistics."""
SQUARE_DEGREES = 0.1
"""Without regions, the land is first roughed out in squares of this side."""

_LONGEST_VERTEX = 60
"""Characters. A text can be refused by its length before it is read."""


def parse(table: str, ids: pd.Series, texts: pd.Series, *, points: bool = False) -> np.ndarray:
    """Valid polygons from WKT or GeoJSON, and `points` if allowed. An outline that crosses itself is mended."""
    texts = texts.fillna("").str.strip()
    too_detailed = f"has over {MOST_VERTICES:,} vertices. Simplify it"
    _refuse(table, ids, texts.str.len() > _LONGEST_VERTEX * MOST_VERTICES, too_detailed)

    is_json = texts.str.startswith("{").to_numpy(bool)
    shapes = np.empty(len(texts), object)
    shapes[is_json] = shapely.from_geojson(texts[is_json].to_numpy(), on_invalid="ignore")
    shapes[~is_json] = shapely.from_wkt(texts[~is_json].to_numpy(), on_invalid="ignore")
    _refuse(table, ids, shapely.is_missing(shapes), "cannot be read. Give a closed polygon, as WKT or GeoJSON")
    _refuse(table, ids, shapely.get_num_coordinates(shapes) > MOST_VERTICES, too_detailed)
    off_earth = (np.abs(shapely.bounds(shapes)) > [180, 90, 180, 90]).any(axis=1)
    _refuse(table, ids, off_earth, "lies off the earth. Give degrees (WGS 84), longitude first")

    shapes = shapely.force_2d(shapes)
    is_mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    broken = is_mixed | ~shapely.is_valid(shapes)
    shapes[broken] = shapely.buffer(shapely.make_valid(shapes[broken]), 0)  # The buffer drops stray lines.
    usable = (shapely.area(shapes) > 0) | (points & is_point(shapes))
    _refuse(table, ids, ~usable, "has no area. Give a polygon")
    return shapes


def is_point(shapes: np.ndarray) -> np.ndarray:
    return (shapely.get_type_id(shapes) == shapely.GeometryType.POINT) & ~shapely.is_empty(shapes)


def parse_areas(areas: pd.DataFrame) -> np.ndarray:
    """Each area's shape: its geometry, or else its H3 cell, or else its point, or else the cell that its id names."""
    has_geometry = areas.geometry.notna().to_numpy()
    has_point = (areas.lat.notna() & areas.lon.notna()).to_numpy()
    is_cell = ~has_geometry & (areas.cell.notna().to_numpy() | ~has_point)

    cells = areas.cell.where(areas.cell.notna(), areas.area_id)[is_cell]
    valid = np.array([hexagons.is_cell(cell) for cell in cells], bool)
    if not valid.all():
        area_id = areas.area_id[is_cell][~valid].min()
        raise EndcapError(f"The area {area_id!r} has no shape. Give areas.geometry, a valid H3 cell, or lat and lon.")

    shapes = shapely.points(areas[["lon", "lat"]].astype(float).fillna(0).to_numpy())
    shapes[is_cell] = hexagons.outlines(cells)
    shapes[has_geometry] = parse("areas", areas.area_id[has_geometry], areas.geometry[has_geometry], points=True)
    return shapes


def parse_regions(regions: pd.DataFrame) -> np.ndarray:
    shapes = parse("regions", regions.region_id, regions.geometry)
    check_extent("regions", regions.region_id, shapes)
    return shapes


def check_extent(table: str, ids: pd.Series, shapes: np.ndarray) -> None:
    """Refuse shapes near a pole or the date line. The message names the `table` and one of the `ids`."""
    too_far = (np.abs(shapely.bounds(shapes)) > [MAX_LONGITUDE, MAX_LATITUDE] * 2).any(axis=1)
    limits = f"{MAX_LATITUDE}° of latitude or {MAX_LONGITUDE}° of longitude"
    _refuse(table, ids, too_far, f"reaches beyond {limits}. Put longitude first, or cut that part")


def check_size(regions: np.ndarray, resolution: int) -> None:
    """Refuse a grid of too many cells before any is listed, and name the finest resolution that fits."""
    cells = hexagons.cell_count(regions, resolution)
    if cells <= MOST_CELLS:
        return
    fitting = [coarser for coarser in range(resolution) if hexagons.cell_count(regions, coarser) <= MOST_CELLS]
    fits = max(fitting)
    raise EndcapError(
        f"At resolution {resolution} the regions have about {cells:,.0f} cells, and a run takes {MOST_CELLS:,}. "
        f"Set geo_potential.resolution to {fits} or less, or give smaller regions."
    )


def grown(shapes: np.ndarray, km: float) -> np.ndarray:
    """Simple shapes that hold all land within that distance of these, and a little more."""
    poleward = np.abs(shapely.bounds(shapes)[:, [1, 3]]).max(axis=1)
    margin = earth.degrees(km, poleward)
    # The margin's extra fifth makes up for what the simplifying and the coarse corners cut off.
    simple = shapely.simplify(shapes, margin / 10)
    return shapely.buffer(simple, 1.2 * margin, quad_segs=2)


def lattice(columns: np.ndarray, rows: np.ndarray) -> pd.DataFrame:
    """Every `column` and `row` of several rectangles of those sizes. `owner` says of which."""
    sizes = columns * rows
    owner = np.repeat(np.arange(len(sizes)), sizes)
    firsts = np.cumsum(sizes) - sizes
    number = np.arange(len(owner)) - firsts[owner]  # Within its rectangle.
    row, column = np.divmod(number, columns[owner])
    return pd.DataFrame({"owner": owner, "column": column, "row": row})


def squares_under(shapes: np.ndarray, side: float) -> pd.DataFrame:
    """The `column` and `row` of each square, `side` degrees wide, that the box around a shape's part touches."""
    boxes = shapely.bounds(shapely.get_parts(shapes))
    west, south, east, north = np.floor(boxes / side).astype(int).T
    squares = lattice(east - west + 1, north - south + 1)
    squares["column"] += west[squares.owner]
    squares["row"] += south[squares.owner]
    return squares[["column", "row"]].drop_duplicates(ignore_index=True)


def outlines_of(squares: pd.DataFrame, side: float) -> np.ndarray:
    """The polygons of squares that are given by `column` and `row`, and are `side` degrees wide."""
    column, row = squares[["column", "row"]].to_numpy().T
    return shapely.box(column * side, row * side, (column + 1) * side, (row + 1) * side)


def _refuse(table: str, ids: pd.Series, bad: np.ndarray, fault: str) -> None:
    """If any shape is `bad`, name the least of their ids, so that the message does not depend on their order."""
    if bad.any():
        raise EndcapError(f"{table}.geometry of {ids[np.asarray(bad)].min()!r} {fault}.")
