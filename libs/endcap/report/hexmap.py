"""Hexagon maps that need no tiles: the cells and the regions' outlines are all that is drawn."""

from dataclasses import dataclass
from math import ceil
from typing import Any, Self

import numpy as np
import pandas as pd
import shapely

from endcap.geo_potential import hexagons, shapes
from endcap.report import charts
from endcap.report.parts import MONEY, Chart
from endcap.report.published import Published

MOST_CELLS, MOST_REGIONS, MOST_VERTICES = 3000, 100, 15_000
_SUMS = ["cells", "applicable", "observed", "sales", "low", "high"]


@dataclass(frozen=True)
class HexMap:
    cells: pd.DataFrame
    """Sums over each item and drawn hexagon, whose `number` is its id among the shapes."""
    shapes: dict[str, Any]
    regions: list[int]
    note: str

    @classmethod
    def of(cls, run: Published, items: str) -> Self:
        """`items` is a subquery. A grid that is too fine to draw is averaged over larger hexagons."""
        rows = f"""(
            SELECT p.* FROM {{geo_potential}} p JOIN {items} i ON i.level = p.level AND i.item_id = p.item_id)"""
        own = run.settings["resolution"]
        resolution = next((r for r in range(own, 0, -1) if _few_enough(run, rows, r)), 0)
        cells = _sums(run, rows, resolution)
        number, drawn = pd.factorize(cells.cell, sort=True)
        outlines = [*hexagons.outlines(drawn), *_regions(run, rows)]
        note = "" if resolution == own else f"Each hexagon averages up to {7 ** (own - resolution):,} cells."
        return cls(cells.assign(number=number), _geojson(outlines), list(range(len(drawn), len(outlines))), note)

    def chart(self, level: str, item_id: str) -> Chart:
        cells = self.cells[(self.cells.level == level) & (self.cells.item_id == item_id)]
        trusted = 2 * cells.applicable >= cells.cells
        observed = hexagons.centres(cells.cell[cells.observed > 0]).round(4)
        stores = {"type": "scattergeo", "lon": observed[:, 0].tolist(), "lat": observed[:, 1].tolist()}
        marker = {"color": charts.ORANGE, "size": 6, "line": {"color": "white", "width": 1}}
        traces = [
            _potential(cells[trusted]),
            _flat(cells.number[~trusted].tolist(), "#cfd3d8", {"color": "white", "width": 0.4})
            | {"name": "Unlike any store's area: no figure", "showlegend": True, "hoverinfo": "name"},
            _flat(self.regions, "rgba(0,0,0,0)", {"color": charts.INK, "width": 1.2}) | {"hoverinfo": "skip"},
            stores | {"name": "A store sells it here", "marker": marker, "hoverinfo": "skip", "showlegend": True},
        ]
        # With its base map hidden, Plotly fetches nothing.
        layout = {"geo": {"visible": False, "fitbounds": "geojson", "projection": {"type": "mercator"}}}
        return Chart("Weekly sales per store", traces, layout | {"dragmode": False}, height=460)


def _prefix(resolution: int) -> str:
    """SQL for the start of a cell's id that fixes its parent: 15 bits and then 3 for each resolution.

    A character holds 4 bits, so that one parent has up to eight such prefixes.
    """
    return f"substr(cell, 1, {ceil((15 + 3 * resolution) / 4)})"


def _few_enough(run: Published, rows: str, resolution: int) -> bool:
    most = 8 * MOST_CELLS
    cells = run.query(f"SELECT min(cell) AS cell FROM {rows} p GROUP BY {_prefix(resolution)} LIMIT {most + 1}").cell
    return len(cells) <= most and len(set(hexagons.parents(cells, resolution))) <= MOST_CELLS


def _sums(run: Published, rows: str, resolution: int) -> pd.DataFrame:
    parts = run.query(f"""
        SELECT level, item_id, min(cell) AS cell, count(*) AS cells,
            sum(CAST(applicable AS int)) AS applicable, sum(CAST(observed AS int)) AS observed,
            sum(CASE WHEN applicable THEN weekly_sales_per_store END) AS sales,
            sum(CASE WHEN applicable THEN low END) AS low, sum(CASE WHEN applicable THEN high END) AS high
        FROM {rows} p GROUP BY level, item_id, {_prefix(resolution)}""")
    parts["cell"] = hexagons.parents(parts.cell, resolution)
    return parts.groupby(["level", "item_id", "cell"], as_index=False)[_SUMS].sum()


def _regions(run: Published, rows: str) -> list[shapely.Geometry]:
    """The largest regions, with no more detail than the page can show."""
    largest = f"SELECT region_id FROM {rows} p GROUP BY region_id ORDER BY count(*) DESC, region_id"
    texts = pd.Series(run.catalogue.outlines(run.query(f"{largest} LIMIT {MOST_REGIONS}").region_id)).sort_index()
    if texts.empty:
        return []
    parts = shapely.get_parts(shapes.parse("regions", texts.index.to_series(), texts))
    west, south, east, north = shapely.total_bounds(parts)
    tolerance = max(east - west, north - south) / 1000
    while shapely.get_num_coordinates(simple := shapely.simplify(parts, tolerance, False)).sum() > MOST_VERTICES:
        tolerance *= 2
    return list(shapely.get_parts(simple[~shapely.is_empty(simple)]))


def _geojson(outlines: list[shapely.Geometry]) -> dict[str, Any]:
    """Plotly takes the land to the right of an outline for its inside."""
    clockwise = (shapely.geometry.polygon.orient(outline, -1) for outline in outlines)
    rounded = shapely.transform(list(clockwise), lambda points: points.round(5))
    features = [{"type": "Feature", "id": n, "geometry": one.__geo_interface__} for n, one in enumerate(rounded)]
    return {"type": "FeatureCollection", "features": features}


def _potential(cells: pd.DataFrame) -> charts.Trace:
    """Coloured on a log scale, since a town sells many times what the land around it does."""
    means = cells[["sales", "low", "high"]].astype(float).div(cells.applicable, axis=0)
    shade = np.log10(means.sales.clip(lower=0.01))
    ticks = np.linspace(shade.min(), shade.max(), 4) if len(shade) else []
    scale = {"orientation": "h", "y": 0, "yanchor": "top", "thickness": 10, "len": 0.8, "outlinewidth": 0}
    return {
        "type": "choropleth",
        "locations": cells.number.tolist(),
        "z": charts.values(shade),
        "text": [f"{MONEY(row.sales)} ({MONEY(row.low)} to {MONEY(row.high)})" for row in means.itertuples()],
        "hovertemplate": "%{text}<extra></extra>",
        "colorscale": charts.SHADES,
        "colorbar": scale | {"tickvals": charts.values(ticks), "ticktext": [MONEY(10**tick) for tick in ticks]},
        "marker": {"line": {"color": "white", "width": 0.4}},
    }


def _flat(numbers: list[int], colour: str, edge: dict[str, Any]) -> charts.Trace:
    look = {"colorscale": [[0, colour], [1, colour]], "showscale": False, "marker": {"line": edge}}
    return {"type": "choropleth", "locations": numbers, "z": [0] * len(numbers)} | look
