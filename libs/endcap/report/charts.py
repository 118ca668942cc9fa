"""The charts' common look, and the kinds that several sections draw.

Figures are plain dictionaries, since Plotly's classes would take longer to check them than all the rest takes to run.
"""

import html
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from endcap.report.parts import Chart

INK, GREY, PALE, TEAL, ORANGE = "#1b2733", "#7b8794", "#e7ebee", "#0b7a75", "#d9622b"
MIST = "rgba(11,122,117,0.16)"
SERIES = (TEAL, "#e69f00", "#3b6fb6", ORANGE, "#8e5ea2", "#56b4e9", "#a3a948", "#cc79a7")

_CLEAR_DIRECTION = 0.3
"""A weaker correlation between a feature and its effect counts as either way."""
_AXIS = {"gridcolor": PALE, "zeroline": False, "automargin": True, "fixedrange": True, "ticklabelstandoff": 4}
TEMPLATE = {
    "layout": {
        "font": {"family": "Inter, system-ui, 'Segoe UI', Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 8, "r": 12, "t": 12, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
        "hoverlabel": {"bgcolor": "white", "bordercolor": GREY, "font": {"color": INK}, "namelength": -1},
        "xaxis": _AXIS | {"showgrid": False, "showline": True, "linecolor": GREY},
        "yaxis": _AXIS,
    }
}

Trace = dict[str, Any]


def literal(text: str, longest: int = 48) -> str:
    """A user's text for a chart. Plotly would read tags in it, and links too."""
    return html.escape(text if len(text) <= longest else text[: longest - 1] + "…", quote=False)


def values(column: Any) -> list[Any]:
    """Days, or numbers to five digits: more would only make the file larger."""
    column = pd.Series(column)
    if pd.api.types.is_datetime64_any_dtype(column):
        return column.dt.strftime("%Y-%m-%d").tolist()
    return [float(f"{value:.5g}") if np.isfinite(value) else None for value in column.astype(float)]


def axis(title: str = "", **options: Any) -> dict[str, Any]:
    return {"title": {"text": title, "standoff": 8, "font": {"size": 12}}, **options}


def line(x: Any, y: Any, name: str, colour: str = TEAL, **style: Any) -> Trace:
    return {"mode": "lines", "x": values(x), "y": values(y), "name": name, "line": {"color": colour, **style}}


def dots(x: Any, y: Any, name: str, colour: Any = INK, **style: Any) -> Trace:
    return {"mode": "markers", "x": values(x), "y": values(y), "name": name, "marker": {"color": colour, **style}}


def labels(x: list[float], y: list[float], texts: Iterable[str]) -> Trace:
    words = [literal(text) for text in texts]
    return {"mode": "text", "x": x, "y": y, "text": words, "hoverinfo": "skip", "showlegend": False}


def layer(x: Any, y: Any, name: str, colour: str, shape: str = "linear") -> Trace:
    """One of several areas that lie on top of each other."""
    return line(x, y, name, colour, width=0, shape=shape) | {"stackgroup": "all", "fillcolor": colour}


def band(x: Any, low: Any, high: Any, name: str, shape: str = "linear") -> list[Trace]:
    lower, upper = (line(x, y, name, width=0, shape=shape) | {"hoverinfo": "skip"} for y in (low, high))
    return [lower | {"showlegend": False}, upper | {"fill": "tonexty", "fillcolor": MIST}]


def rule(label: str, *, x: Any = None, y: Any = None) -> dict[str, Any]:
    """A dotted line across the chart, at an x or at a y."""
    upright = {"x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1}
    level = {"y0": y, "y1": y, "xref": "paper", "x0": 0, "x1": 1}
    words = {"text": label, "textangle": 0, "font": {"color": GREY, "size": 11}, "xanchor": "left", "yanchor": "bottom"}
    look = {"type": "line", "line": {"color": GREY, "width": 1.5, "dash": "dot"}}
    return look | (level if x is None else upright) | {"label": words | {"textposition": "start"}}


def drivers(title: str, rows: pd.DataFrame, measure: str, note: str = "") -> Chart:
    """Bars of each `label`'s `importance`, coloured by its `direction`."""
    rows = rows.reset_index(drop=True)
    # The names stand above the bars. Beside them, they would fill a phone's width.
    names = labels([0] * len(rows), values(rows.index - 0.42), rows.label) | {"textposition": "middle right"}
    upright = {"visible": False, "range": [len(rows) - 0.6, -0.8]}
    direction = rows.direction.astype(float)
    kinds = [
        ("More raises it", TEAL, direction >= _CLEAR_DIRECTION),
        ("More lowers it", ORANGE, direction <= -_CLEAR_DIRECTION),
        ("Either way", GREY, ~(direction.abs() >= _CLEAR_DIRECTION)),
    ]
    bars = [
        {"type": "bar", "orientation": "h", "width": 0.36, "name": name, "marker": {"color": colour}}
        | {"x": values(rows.importance[chosen]), "y": values(rows.index[chosen]), "hovertemplate": "%{x:.3f}"}
        for name, colour, chosen in kinds
        if chosen.any()
    ]
    across = axis(measure, range=[0, 1.05 * rows.importance.max() or 1])
    layout = {"xaxis": across, "yaxis": upright, "barmode": "overlay", "showlegend": True}
    return Chart(title, [*bars, names], layout, note, height=90 + 38 * len(rows))
