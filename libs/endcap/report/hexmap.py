"""Hexagon maps, drawn as filled lines on plain axes. Plotly's own maps would fetch tiles or borders."""

from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np
import pandas as pd
import shapely

from endcap.geo_potential import hexagons, shapes
from endcap.report import charts
from endcap.report.formats import MONEY
from endcap.report.parts import Chart
from endcap.report.published import Published

MOST_CELLS, MOST_REGIONS, MOST_NAMES, MOST_VERTICES = 3000, 100, 8, 15_000
SHADES = ("#e9f5ec", "#c3e5d2", "#92d0ba", "#5cb5a4", "#2b948d", "#127072", "#0a4650")
_SUMS = ["cells", "applicable", "observed", "sales", "low", "high"]


@dataclass(frozen=True)
class HexMap:
    cells: pd.DataFrame
    """Sums over each item and drawn hexagon, whose `number` is its place among the shapes."""
    shapes: list[list[list[float]]]
    """Closed lines, each as its longitudes and its latitudes. The page holds them once for all items."""
    regions: list[int]
    names: charts.Trace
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
        regions = _regions(run, rows)
        rings = shapely.get_rings([*hexagons.outlines(drawn), *_simplified(regions)])
        lines = [shapely.get_coordinates(ring).round(6).T.tolist() for ring in rings]
        note = "" if resolution == own else f"Each hexagon averages about {7 ** (own - resolution):,} cells."
        return cls(cells.assign(number=number), lines, list(range(len(drawn), len(lines))), _names(regions), note)

    def chart(self, level: str, item_id: str) -> Chart:
        cells = self.cells[(self.cells.level == level) & (self.cells.item_id == item_id)]
        trusted = 2 * cells.applicable >= cells.cells
        size = np.clip(160 / np.sqrt(len(cells) + 1), 3, 8)  # A dot must leave its hexagon's colour to be seen.
        marker = {"color": charts.ORANGE, "size": size, "line": {"color": "white", "width": size / 7}}
        traces = [
            *_potential(cells[trusted]),
            _filled(cells.number[~trusted], "#d3d6da") | {"name": "Unlike any store's area", "showlegend": True},
            _drawn(self.regions) | {"line": {"color": charts.INK, "width": 1.2}},
            _centres(cells[cells.observed > 0]) | {"name": "Sold here today", "marker": marker, "hoverinfo": "skip"},
            self.names,
        ]
        squeeze = np.cos(np.radians(np.mean([lat[0] for _, lat in self.shapes])))
        layout = {
            "xaxis": {"visible": False, "fixedrange": False},
            "yaxis": {"visible": False, "fixedrange": False, "scaleanchor": "x", "scaleratio": 1 / squeeze},
            "dragmode": False,
            "showlegend": True,
        }
        note = "Grey cells have no figure, since the model has seen nothing like them."
        return Chart("Weekly sales per store", traces, layout, note, height=500)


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


def _regions(run: Published, rows: str) -> dict[str, shapely.Geometry]:
    """The largest regions that the table of regions still has."""
    largest = f"SELECT region_id FROM {rows} p GROUP BY region_id ORDER BY count(*) DESC, region_id"
    texts = pd.Series(run.catalogue.outlines(run.query(f"{largest} LIMIT {MOST_REGIONS}").region_id)).sort_index()
    if texts.empty:
        return {}
    return dict(zip(texts.index, shapes.parse("regions", texts.index.to_series(), texts), strict=True))


def _names(regions: dict[str, shapely.Geometry]) -> charts.Trace:
    named = regions if len(regions) <= MOST_NAMES else {}
    lon, lat = shapely.get_coordinates([region.representative_point() for region in named.values()]).round(5).T
    return charts.labels(lon.tolist(), lat.tolist(), named) | {"textfont": {"size": 11, "shadow": "auto"}}


def _simplified(regions: dict[str, shapely.Geometry]) -> list[shapely.Geometry]:
    """Their polygons, with no more detail than the page can show."""
    if not regions:
        return []
    parts = shapely.get_parts(list(regions.values()))
    west, south, east, north = shapely.total_bounds(parts)
    tolerance = max(east - west, north - south) / 1000
    while True:
        simple = shapely.simplify(parts, tolerance, preserve_topology=False)
        if shapely.get_num_coordinates(simple).sum() <= MOST_VERTICES:
            return list(shapely.get_parts(simple))
        tolerance *= 2


def _potential(cells: pd.DataFrame) -> list[charts.Trace]:
    """Shaded on a log scale, since a town sells many times what the land around it does."""
    if cells.empty:
        return []
    means = cells[["sales", "low", "high"]].astype(float).div(cells.applicable, axis=0)
    sales = means.sales.clip(lower=0.01)
    limits = np.geomspace(sales.min(), 1.0001 * sales.max(), len(SHADES) + 1)
    shade = np.digitize(sales, limits[1:-1])
    key = {
        "color": [0] * len(cells),
        "opacity": 0,
        "cmin": 0,
        "cmax": len(SHADES),
        "colorscale": [[(n + end) / len(SHADES), colour] for n, colour in enumerate(SHADES) for end in (0, 1)],
        "colorbar": {"orientation": "h", "y": 0, "yanchor": "top", "thickness": 10, "len": 0.9, "outlinewidth": 0}
        | {"tickvals": list(range(len(limits))), "ticktext": [_rough(limit) for limit in limits]},
    }
    figures = [f"{MONEY(row.sales)} ({MONEY(row.low)} to {MONEY(row.high)})" for row in means.itertuples()]
    hover = {"text": figures, "hovertemplate": "%{text}<br>at %{y:.3f}, %{x:.3f}<extra></extra>", "showlegend": False}
    areas = [_filled(cells.number[shade == n], colour) for n, colour in enumerate(SHADES)]
    return [*areas, _centres(cells) | hover | {"marker": key}]


def _rough(money: float) -> str:
    """To two digits, and without an exponent."""
    return f"{float(f'{money:.2g}'):,.10g}"


def _drawn(numbers: list[int]) -> charts.Trace:
    """The page's script fills in x and y from the shapes of these numbers."""
    return {"mode": "lines", "meta": {"shapes": numbers}, "hoverinfo": "skip", "showlegend": False}


def _filled(numbers: pd.Series, colour: str) -> charts.Trace:
    edge = {"color": "white", "width": 0.4, "simplify": False}
    return _drawn(numbers.tolist()) | {"fill": "toself", "fillcolor": colour, "line": edge}


def _centres(cells: pd.DataFrame) -> charts.Trace:
    lon, lat = hexagons.centres(cells.cell).round(5).T
    return {"mode": "markers", "x": lon.tolist(), "y": lat.tolist()}
