"""Hexagon maps: the land's outlines, which all items share, and each item's sales on them.

A cell is one of the job's H3 cells. A hexagon is what is drawn: a cell or, where those are too many, a parent of cells.
SQL has no H3, but an id spells out its parents from the left. So the start of an id, its prefix, tells its hexagon.
"""

from dataclasses import dataclass
from math import ceil
from typing import Any, Self

import h3
import numpy as np
import pandas as pd
import shapely

from endcap.report.published import Published

MOST_CELLS = 4000
"""The most hexagons that a map draws."""
MOST_REGIONS = 100
"""Only so many of the largest are outlined."""
MOST_NAMES = 8
"""With more regions than this, none is labelled."""
MOST_VERTICES = 15_000
"""The most corners of all regions' outlines together."""

_CHILDREN_PER_CELL = 7
"""In H3, from one resolution to the next."""
_PREFIXES_PER_CELL = 8
"""A prefix ends on a whole character, so it may hold up to three bits more than its parent needs."""
_DECIMALS = 5
"""Of a degree, which is about a metre."""
_PIXELS_ACROSS = 1000
"""A map's width, roughly. Finer detail than that is not seen."""


@dataclass(frozen=True)
class HexMap:
    """The hexagons that are drawn, and how SQL finds each cell's."""

    hexagons: pd.DataFrame
    """The number of the drawn `hexagon` for each `prefix` of a cell's id."""
    prefix: str
    """SQL for a cell's prefix."""
    land: dict[str, Any]
    """Closed lines as lists of longitude and latitude: the `hexagons` by number, and the `regions` with `names`."""
    note: str
    """Tells the reader if cells were averaged."""

    @classmethod
    def of(cls, run: Published, cells: str) -> Self | None:
        """The finest map that can be drawn of the subquery `cells`, or None if that has no rows."""
        any_cell = run.row(f"SELECT min(cell) AS cell FROM {cells} c").cell
        if any_cell is None:
            return None
        cell_resolution = h3.h3_get_resolution(any_cell)
        for resolution in range(cell_resolution, -1, -1):
            prefixes = _prefixes(run, cells, resolution)
            hexagon_numbers, hexagon_ids = pd.factorize(prefixes.parent, sort=True)
            got_all_prefixes = len(prefixes) <= _PREFIXES_PER_CELL * MOST_CELLS
            if got_all_prefixes and len(hexagon_ids) <= MOST_CELLS:
                break

        regions = _regions(run, cells)
        land = {
            "hexagons": [_corners(hexagon) for hexagon in hexagon_ids],
            "regions": _borders(regions),
            "names": _names(regions),
        }
        cells_per_hexagon = _CHILDREN_PER_CELL ** (cell_resolution - resolution)
        note = f"Each hexagon averages about {cells_per_hexagon:,} cells." if cells_per_hexagon > 1 else ""
        return cls(
            hexagons=prefixes[["prefix"]].assign(hexagon=hexagon_numbers),
            prefix=_prefix(resolution),
            land=land,
            note=note,
        )

    def means(self, cells: str) -> str:
        """A subquery with a row for each item and hexagon: the means of its applicable cells.

        A hexagon whose cells are mostly inapplicable has no figure. The query needs `hexagons` as a frame of that name.
        """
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
    """(corner, longitude and latitude). H3 gives the latitude first."""
    lat_lon = np.round(h3.h3_to_geo_boundary(cell), _DECIMALS)
    return lat_lon[:, ::-1].tolist()


def _prefix(resolution: int) -> str:
    """SQL for the start of a cell's id that fixes its parent at this resolution."""
    bits = 15 + 3 * resolution  # The id's header and base cell, and then which of seven children at each resolution.
    characters = ceil(bits / 4)  # The id is hexadecimal.
    return f"substr(cell, 1, {characters})"


def _prefixes(run: Published, cells: str, resolution: int) -> pd.DataFrame:
    """Each `prefix` with its `parent`. One more than can be drawn shows that the resolution is too fine."""
    found = run.query(f"""
        SELECT prefix, min(cell) AS cell FROM (SELECT cell, {_prefix(resolution)} AS prefix FROM {cells} c) c
        GROUP BY prefix LIMIT {_PREFIXES_PER_CELL * MOST_CELLS + 1}""")
    return found.assign(parent=[h3.h3_to_parent(cell, resolution) for cell in found.cell])


def _regions(run: Published, cells: str) -> pd.Series:
    """The largest regions' shapes, by id. One that has been spoilt since the run is not drawn."""
    largest = f"SELECT region_id, count(*) AS size FROM {cells} c GROUP BY region_id ORDER BY size DESC, region_id"
    region_ids = run.query(f"{largest} LIMIT {MOST_REGIONS}").region_id
    texts = run.catalogue.outlines(region_ids).sort_index()

    def shape(text: str) -> shapely.Geometry | None:
        read = shapely.from_geojson if text.lstrip().startswith("{") else shapely.from_wkt
        return read(text, on_invalid="ignore")

    return texts.map(shape).dropna()


def _names(regions: pd.Series) -> list[dict[str, Any]]:
    """Each region's label, and a longitude and latitude inside it."""
    if len(regions) > MOST_NAMES:
        return []
    labels = []
    for name, region in regions.items():
        if not region.is_empty:
            point = region.representative_point()
            labels.append({"name": name, "at": [point.x, point.y]})
    return labels


def _borders(regions: pd.Series) -> list[list[list[float]]]:
    """(ring, corner, longitude and latitude): the outlines, simplified to a pixel, or further if they are too long."""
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
