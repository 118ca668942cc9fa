"""Parts as the templates take them: described for the page's scripts, or written out for readers without scripts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from endcap import __version__
from endcap.report.formats import DAY, DEGREES, MONEY, Style, between, with_plain_days
from endcap.report.parts import (
    SUBJECT_COLUMNS,
    Bars,
    Field,
    Grid,
    HeatMap,
    Interval,
    Map,
    PagePanel,
    Part,
    Plot,
    Sentences,
)
from endcap.report.rows import Rows

if TYPE_CHECKING:
    from jinja2 import Environment

_MAP_COLUMNS = ("hexagon", "sales", "low", "high", "observed")
_SITE_COLUMNS = ("rank", "lat", "lon")
"""What templates/map.js reads of a map's hexagons, and of its sites."""


class Cell(NamedTuple):
    """What a table's cell shows: its text, an id if the text does not hold it, and an interval or a remark."""

    text: str
    id: str
    small_print: str


@cache
def templates() -> "Environment":
    """The files of templates/. They escape every value, so that no product's name becomes markup."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("endcap.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"day": DAY, "money": MONEY, "plain_days": with_plain_days}
    environment.globals["version"] = __version__
    return environment


def written(frame: pd.DataFrame, shown: Sequence[Field]) -> list[list[Cell]]:
    """A table's cells, row by row."""
    with_none = frame.astype(object).where(frame.notna(), None)
    cells = []
    for row in with_none.to_dict("records"):
        cells.append([_cell(row, field) for field in shown])
    return cells


def described(value: Any, block_numbers: dict[Rows, int]) -> Any:
    """A panel or any piece of one, as JSON. Rows go by their block's number, and a part's class is its `type`."""
    if isinstance(value, Rows):
        return block_numbers[value]
    if isinstance(value, Style):
        return value.name
    if isinstance(value, Grid):
        table = {
            "type": "Grid",
            "rows": value.rows,
            "title": value.title,
            "shown": value.shown,
            "saved": value.saved,
        }
        return described(table, block_numbers)
    if is_dataclass(value):
        attributes = {field.name: getattr(value, field.name) for field in fields(value)}
        return described({"type": type(value).__name__, **attributes}, block_numbers)
    if hasattr(value, "_asdict"):  # A named tuple.
        return described(value._asdict(), block_numbers)
    if isinstance(value, dict):
        return {key: described(item, block_numbers) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [described(item, block_numbers) for item in value]
    return value


def columns_used(panels: Sequence[PagePanel]) -> dict[Rows, dict[str, int | None]]:
    """For each query, the columns that are shown, and their decimals where a table shows them."""
    used: dict[Rows, dict[str, int | None]] = {}
    for panel in panels:
        for part in panel.parts:
            for rows, column, decimals in _uses(part):
                columns = used.setdefault(rows, {})
                if columns.get(column) is None:
                    columns[column] = decimals
    return used


def _cell(row: dict[Any, Any], field: Field) -> Cell:
    text = field.style(row[field.column])
    # Stores and products may share a name, so the id stands beside it, unless the name holds it as "Store 12" does.
    own_id = row[SUBJECT_COLUMNS[field.link]] if field.link else None
    needs_id = own_id is not None and own_id != text and own_id not in re.split("[ ()]", text)

    small_print = []
    if field.interval:
        low = row[field.interval.low]
        high = row[field.interval.high]
        if low != high:
            small_print.append(between(low, high, field.style))
    if field.below:
        small_print.append(row[field.below])
    return Cell(
        text=text,
        id=str(own_id) if needs_id else "",
        small_print=" · ".join(filter(None, small_print)),
    )


def _uses(part: Part) -> Iterator[tuple[Rows, str, int | None]]:
    """Each column that a part reads, with its query and the decimals to keep. A column may come twice."""
    figures: list[Field] = []  # These are written out, so their style says how many decimals they need.
    others: list[str | None] = []  # These are texts, or are only drawn.
    match part:
        case Grid():
            figures = list(part.fields)
        case Plot():
            figures = [part.x]
            others = [part.split_by, *(mark.column for mark in part.marks)]
            for mark in part.marks:
                others += _ends(mark.interval)
        case Bars():
            figures = [part.value]
            others = [part.label, part.colour_by]
        case HeatMap():
            figures = [part.down, part.across, part.value]
        case Map():
            others = list(_MAP_COLUMNS)
            for site_column in _SITE_COLUMNS:
                yield part.sites, site_column, DEGREES.decimals
        case Sentences():
            others = [part.column]
    for field in figures:
        others.append(field.below)
        for column in (field.column, *_ends(field.interval)):
            yield part.rows, column, field.style.decimals
    for other in others:
        if other:
            yield part.rows, other, None


def _ends(interval: Interval | None) -> list[str]:
    """The columns of an interval, if there is one."""
    return [interval.low, interval.high] if interval else []
