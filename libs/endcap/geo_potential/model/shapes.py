"""Users' polygons, points and H3 cells: reading them, and refusing the impossible.

Shapes are arrays of shapely's geometries, in degrees with longitude first. Where a function takes a `table` and `ids`,
they serve only its message: the input table that the shapes come from, and each shape's id there.
"""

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

_CHARACTERS_PER_VERTEX = 60
"""No vertex is written longer. So a text can be refused by its length before it is read."""
_SPARE_MARGIN = 1.2
"""A margin's extra fifth makes up for what simplifying and coarse corners cut off."""


def parse(table: str, ids: pd.Series, texts: pd.Series, *, points: bool = False) -> np.ndarray:
    """Valid polygons from WKT or GeoJSON, and `points` if allowed. An outline that crosses itself is mended."""

    def refuse(is_bad: np.ndarray, fault: str) -> None:
        _refuse(table, ids, is_bad, fault)

    texts = texts.fillna("").str.strip()
    too_detailed = f"has over {MOST_VERTICES:,} vertices. Simplify it"
    longest_text = _CHARACTERS_PER_VERTEX * MOST_VERTICES
    refuse(texts.str.len() > longest_text, too_detailed)

    shapes = _read(texts)
    refuse(shapely.is_missing(shapes), "cannot be read. Give a closed polygon, as WKT or GeoJSON")
    vertices = shapely.get_num_coordinates(shapes)
    refuse(vertices > MOST_VERTICES, too_detailed)
    off_earth = _reach_beyond(shapes, lon=180, lat=90)
    refuse(off_earth, "lies off the earth. Give degrees (WGS 84), longitude first")

    shapes = _mended(shapes)
    is_usable = shapely.area(shapes) > 0
    if points:
        is_usable |= is_point(shapes)
    refuse(~is_usable, "has no area. Give a polygon")
    return shapes


def _read(texts: pd.Series) -> np.ndarray:
    """Each text's shape, or None where it is neither GeoJSON nor WKT."""
    is_json = texts.str.startswith("{").to_numpy(bool)
    as_json = texts[is_json].to_numpy()
    as_wkt = texts[~is_json].to_numpy()

    shapes = np.empty(len(texts), object)
    shapes[is_json] = shapely.from_geojson(as_json, on_invalid="ignore")
    shapes[~is_json] = shapely.from_wkt(as_wkt, on_invalid="ignore")
    return shapes


def _mended(shapes: np.ndarray) -> np.ndarray:
    """Flat and valid. Of a collection of several kinds of shape, the polygons are left."""
    shapes = shapely.force_2d(shapes)
    is_mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    is_broken = is_mixed | ~shapely.is_valid(shapes)
    valid = shapely.make_valid(shapes[is_broken])
    shapes[is_broken] = without_lines(valid)
    return shapes


def without_lines(shapes: np.ndarray) -> np.ndarray:
    """Only the polygons. Mending and clipping can leave stray lines beside them, which a buffer of 0 drops."""
    return shapely.buffer(shapes, 0)


def is_point(shapes: np.ndarray) -> np.ndarray:
    """An empty point, which lies nowhere, is none."""
    has_type = shapely.get_type_id(shapes) == shapely.GeometryType.POINT
    return has_type & ~shapely.is_empty(shapes)


def parse_areas(areas: pd.DataFrame) -> np.ndarray:
    """Each area's shape: its geometry, or else its H3 cell, or else its point, or else the cell that its id names."""
    has_geometry = areas.geometry.notna().to_numpy()
    has_cell = areas.cell.notna().to_numpy()
    has_point = (areas.lat.notna() & areas.lon.notna()).to_numpy()
    is_cell = ~has_geometry & (has_cell | ~has_point)

    # Every area starts as a point. Those that are something else are then overwritten.
    lon_lat = areas[["lon", "lat"]].astype(float).fillna(0)
    shapes = shapely.points(lon_lat.to_numpy())
    shapes[is_cell] = _cell_outlines(areas[is_cell])
    shapes[has_geometry] = parse(
        table="areas",
        ids=areas.area_id[has_geometry],
        texts=areas.geometry[has_geometry],
        points=True,
    )
    return shapes


def _cell_outlines(areas: pd.DataFrame) -> np.ndarray:
    """The hexagons of areas that can only be H3 cells, by their `cell` or else by their id."""
    cells = areas.cell.where(areas.cell.notna(), areas.area_id)
    is_valid = np.array([hexagons.is_cell(cell) for cell in cells], bool)
    if not is_valid.all():
        area_id = areas.area_id[~is_valid].min()
        raise EndcapError(f"The area {area_id!r} has no shape. Give areas.geometry, a valid H3 cell, or lat and lon.")
    return hexagons.outlines(cells)


def parse_regions(regions: pd.DataFrame) -> np.ndarray:
    """Each region's polygon, from rows of the table regions."""
    shapes = parse("regions", regions.region_id, regions.geometry)
    check_extent("regions", regions.region_id, shapes)
    return shapes


def check_extent(table: str, ids: pd.Series, shapes: np.ndarray) -> None:
    """Refuse shapes near a pole or the date line."""
    too_far = _reach_beyond(shapes, lon=MAX_LONGITUDE, lat=MAX_LATITUDE)
    limits = f"{MAX_LATITUDE}° of latitude or {MAX_LONGITUDE}° of longitude"
    _refuse(table, ids, too_far, f"reaches beyond {limits}. Put longitude first, or cut that part")


def _reach_beyond(shapes: np.ndarray, lon: float, lat: float) -> np.ndarray:
    """By shape: whether it passes that longitude, east or west, or that latitude, north or south."""
    bounds = np.abs(shapely.bounds(shapes))  # Shapes by west, south, east and north.
    is_beyond = bounds > [lon, lat, lon, lat]
    return is_beyond.any(axis=1)


def check_size(regions: np.ndarray, resolution: int) -> None:
    """Refuse a grid of too many cells before any is listed, and name the finest resolution that fits."""
    cells = hexagons.cell_count(regions, resolution)
    if cells <= MOST_CELLS:
        return
    fitting = resolution - 1
    while hexagons.cell_count(regions, fitting) > MOST_CELLS:
        fitting -= 1
    raise EndcapError(
        f"At resolution {resolution} the regions have about {cells:,.0f} cells, and a run takes {MOST_CELLS:,}. "
        f"Set geo_potential.resolution to {fitting} or less, or give smaller regions."
    )


def grown(shapes: np.ndarray, km: float) -> np.ndarray:
    """Simple shapes that hold all land within that distance of these, and a little more."""
    _, south, _, north = shapely.bounds(shapes).T
    # A degree of longitude is shortest at the end nearer a pole, so that end sets the margin.
    poleward = np.maximum(np.abs(south), np.abs(north))
    margin = earth.degrees(km, poleward)
    simple = shapely.simplify(shapes, tolerance=margin / 10)
    return shapely.buffer(simple, _SPARE_MARGIN * margin, quad_segs=2)


def lattice(columns: np.ndarray, rows: np.ndarray) -> pd.DataFrame:
    """A row for every `column` and `row` of several rectangles of those sizes, with its `rectangle`'s position."""
    sizes = columns * rows
    rectangle = np.repeat(np.arange(len(sizes)), sizes)
    starts = np.cumsum(sizes) - sizes
    within_rectangle = np.arange(len(rectangle)) - starts[rectangle]
    row, column = np.divmod(within_rectangle, columns[rectangle])
    return pd.DataFrame({"rectangle": rectangle, "column": column, "row": row})


def squares_under(shapes: np.ndarray, side: float) -> pd.DataFrame:
    """The `column` and `row` of each square, `side` degrees wide, that the box around a shape's part touches.

    Columns count eastward from Greenwich, and rows northward from the equator.
    """
    boxes = shapely.bounds(shapely.get_parts(shapes))
    in_squares = np.floor(boxes / side).astype(int)
    west, south, east, north = in_squares.T
    squares = lattice(
        columns=east - west + 1,
        rows=north - south + 1,
    )
    squares["column"] += west[squares.rectangle]
    squares["row"] += south[squares.rectangle]
    return squares[["column", "row"]].drop_duplicates(ignore_index=True)


def square_at(column: np.ndarray | int, row: np.ndarray | int, side: float) -> shapely.Polygon:
    """The polygon of a square of `squares_under`, or an array of them for arrays of columns and rows."""
    return shapely.box(
        xmin=column * side,
        ymin=row * side,
        xmax=(column + 1) * side,
        ymax=(row + 1) * side,
    )


def outlines_of(squares: pd.DataFrame, side: float) -> np.ndarray:
    """The polygons of the rows of `squares_under`."""
    column, row = squares[["column", "row"]].to_numpy().T
    return square_at(column, row, side)


def _refuse(table: str, ids: pd.Series, is_bad: np.ndarray, fault: str) -> None:
    """If any shape is bad, name the least of their ids, so that the message does not depend on their order."""
    if is_bad.any():
        example = ids[np.asarray(is_bad)].min()
        raise EndcapError(f"{table}.geometry of {example!r} {fault}.")
