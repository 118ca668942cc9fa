"""Hexagon maps: the land's outlines, which all items share, and each item's sales on them."""

from dataclasses import dataclass
from math import ceil
from typing import Any, Self

import h3
import numpy as np
import pandas as pd
import shapely

from endcap.report.published import Published

MOST_CELLS = 4000
MOST_REGIONS = 100
MOST_NAMES = 8
"""With more regions than this, none is labelled."""
MOST_VERTICES = 15_000
"""Of all regions' outlines together."""

_CHILDREN_PER_CELL = 7
_PREFIXES_PER_CELL = 8
_DECIMALS = 5
"""Of a degree, which is about a metre."""
_PIXELS_ACROSS = 1000


@dataclass(frozen=True)
class HexMap:
    """The hexagons that are drawn. SQL finds a cell's hexagon by the start of its id, since it has no H3."""

    hexagons: pd.DataFrame
    """The number of the drawn `hexagon` for each `prefix` of a cell's id."""
    prefix: str
    """SQL for a cell's prefix."""
    land: dict[str, Any]
    """Closed lines as lists of longitude and latitude: the `hexagons` by number, and the `regions` with `names`."""
    note: str

    @classmethod
    def of(cls, run: Published, cells: str) -> Self | None:
        """`cells` is a subquery. A grid that is too fine to draw is averaged over larger hexagons."""
        first = run.row(f"SELECT min(cell) AS cell FROM {cells} c").cell
        if first is None:
            return None
        own = h3.h3_get_resolution(first)
        for resolution in range(own, -1, -1):
            prefixes = _prefixes(run, cells, resolution)
            numbers, drawn = pd.factorize(prefixes.parent, sort=True)
            if len(drawn) <= MOST_CELLS and len(prefixes) <= _PREFIXES_PER_CELL * MOST_CELLS:
                break
        regions = _regions(run, cells)
        land = {
            "hexagons": [_corners(cell) for cell in drawn],
            "regions": _borders(regions),
            "names": _names(regions),
        }
        cells_per_hexagon = _CHILDREN_PER_CELL ** (own - resolution)
        note = f"Each hexagon averages about {cells_per_hexagon:,} cells." if cells_per_hexagon > 1 else ""
        return cls(prefixes[["prefix"]].assign(hexagon=numbers), _prefix(resolution), land, note)

    def means(self, cells: str) -> str:
        """A subquery for each item and `{hexagons}`. One whose cells are mostly inapplicable has no figure."""
        trusted = "2 * count_if(applicable) >= count(*)"
        columns = {"sales": "weekly_sales_per_store", "low": "low", "high": "high"}
        means = [
            f"CASE WHEN {trusted} THEN avg(CASE WHEN applicable THEN {column} END) END AS {name}"
            for name, column in columns.items()
        ]
        return f"""(
            SELECT level, item_id, hexagon, {", ".join(means)}, max(CAST(observed AS int)) AS observed
            FROM {cells} c JOIN {{hexagons}} h ON h.prefix = {self.prefix} GROUP BY level, item_id, hexagon)"""


def _corners(cell: str) -> list[list[float]]:
    """[corner, longitude and latitude]. H3 gives the latitude first."""
    return np.round(h3.h3_to_geo_boundary(cell), _DECIMALS)[:, ::-1].tolist()


def _prefix(resolution: int) -> str:
    """SQL for the start of a cell's id that fixes its parent: 15 bits and then 3 for each resolution.

    A character holds 4 bits, so that one parent has up to eight such prefixes.
    """
    return f"substr(cell, 1, {ceil((15 + 3 * resolution) / 4)})"


def _prefixes(run: Published, cells: str, resolution: int) -> pd.DataFrame:
    """Each `prefix` with its `parent`. One more than can be drawn shows that the resolution is too fine."""
    found = run.query(f"""
        SELECT prefix, min(cell) AS cell FROM (SELECT cell, {_prefix(resolution)} AS prefix FROM {cells} c) c
        GROUP BY prefix LIMIT {_PREFIXES_PER_CELL * MOST_CELLS + 1}""")
    return found.assign(parent=[h3.h3_to_parent(cell, resolution) for cell in found.cell])


def _regions(run: Published, cells: str) -> pd.Series:
    """The largest regions' shapes, by id. One that has been spoilt since the run is not drawn."""
    largest = f"SELECT region_id, count(*) AS size FROM {cells} c GROUP BY region_id ORDER BY size DESC, region_id"
    texts = run.catalogue.outlines(run.query(f"{largest} LIMIT {MOST_REGIONS}").region_id).sort_index()

    def shape(text: str) -> shapely.Geometry | None:
        read = shapely.from_geojson if text.lstrip().startswith("{") else shapely.from_wkt
        return read(text, on_invalid="ignore")

    return texts.map(shape).dropna()


def _names(regions: pd.Series) -> list[dict[str, Any]]:
    if len(regions) > MOST_NAMES:
        return []
    points = {name: region.representative_point() for name, region in regions.items() if not region.is_empty}
    return [{"name": name, "at": [point.x, point.y]} for name, point in points.items()]


def _borders(regions: pd.Series) -> list[list[list[float]]]:
    """With no more detail than the page can show."""
    if regions.empty:
        return []
    parts = shapely.get_parts(regions.to_numpy())
    west, south, east, north = shapely.total_bounds(parts)
    tolerance = max(east - west, north - south) / _PIXELS_ACROSS
    while True:
        simple = shapely.simplify(parts, tolerance, preserve_topology=False)
        if shapely.get_num_coordinates(simple).sum() <= MOST_VERTICES:
            rings = shapely.get_rings(shapely.get_parts(simple))
            return [shapely.get_coordinates(ring).round(_DECIMALS).tolist() for ring in rings]
        tolerance *= 2
