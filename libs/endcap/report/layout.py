"""Parts as the templates take them: described for the page's scripts, or written out for readers without scripts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from endcap import __version__
from endcap.report.formats import DAY, DEGREES, MONEY, Style, between, with_plain_days
from endcap.report.parts import SUBJECT_COLUMNS, Bars, Field, Grid, HeatMap, Map, PagePanel, Part, Plot, Sentences
from endcap.report.rows import Rows

if TYPE_CHECKING:
    from jinja2 import Environment

_MAP_COLUMNS = ("hexagon", "sales", "low", "high", "observed")
_SITE_COLUMNS = ("rank", "lat", "lon")


class Cell(NamedTuple):
    """What a table's cell shows: its text, an id if the text does not hold it, and an interval or a remark."""

    text: str
    id: str
    small_print: str


@cache
def templates() -> "Environment":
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
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return [[_cell(row, one) for one in shown] for row in rows]


def described(value: Any, numbers: dict[Rows, int]) -> Any:
    """A panel or any piece of one, as JSON. Rows go by their number among the page's."""
    if isinstance(value, Rows):
        return numbers[value]
    if isinstance(value, Style):
        return value.name
    if isinstance(value, Grid):
        columns = {"shown": value.shown, "saved": value.saved}
        return described({"type": "Grid", "rows": value.rows, "title": value.title, **columns}, numbers)
    if is_dataclass(value):
        own = {one.name: getattr(value, one.name) for one in fields(value)}
        return described({"type": type(value).__name__, **own}, numbers)
    if hasattr(value, "_asdict"):  # A named tuple.
        return described(value._asdict(), numbers)
    if isinstance(value, dict):
        return {key: described(one, numbers) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [described(one, numbers) for one in value]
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
    return Cell(text, str(own_id) if needs_id else "", " · ".join(filter(None, small_print)))


def _uses(part: Part) -> Iterator[tuple[Rows, str, int | None]]:
    """Each column that a part reads, with its query and the decimals to keep. A column may come twice."""
    figures: list[Field] = []
    others: list[str | None] = []
    match part:
        case Grid():
            figures = list(part.fields)
        case Plot():
            figures = [part.x]
            others = [part.split_by, *(mark.column for mark in part.marks)]
            others += [end for mark in part.marks if mark.interval for end in mark.interval[:2]]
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
        for column in (field.column, *(field.interval or ())[:2]):
            yield part.rows, column, field.style.decimals
    yield from ((part.rows, column, None) for column in others if column)
