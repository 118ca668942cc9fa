"""Parts as the templates take them: described for the page's scripts, or written out for readers without scripts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from endcap import __version__
from endcap.report.formats import DAY, MONEY, Style, between, with_plain_days
from endcap.report.parts import SUBJECT_COLUMNS, Bars, Field, Grid, HeatMap, Map, PagePanel, Part, Plot, Sentences
from endcap.report.rows import Rows

if TYPE_CHECKING:
    from jinja2 import Environment

_MAP_COLUMNS = ("hexagon", "sales", "low", "high", "observed")
_SITE_COLUMNS = ("rank", "lat", "lon")


class Cell(NamedTuple):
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
    if hasattr(value, "_asdict"):
        return described(value._asdict(), numbers)
    if isinstance(value, dict):
        return {key: described(one, numbers) for key, one in value.items()}
    return [described(one, numbers) for one in value] if isinstance(value, list | tuple) else value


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
    small_print = [row[field.below]] if field.below else []
    if field.interval and row[field.interval.low] != row[field.interval.high]:
        small_print.insert(0, between(row[field.interval.low], row[field.interval.high], field.style))
    is_in_name = own_id is None or own_id in re.split("[ ()]", text) or own_id == text
    return Cell(text, "" if is_in_name else str(own_id), " · ".join(filter(None, small_print)))


def _uses(part: Part) -> Iterator[tuple[Rows, str, int | None]]:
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
            yield from ((part.sites, column, 4) for column in _SITE_COLUMNS)
        case Sentences():
            others = [part.column]
    for field in figures:
        others.append(field.below)
        for column in (field.column, *(field.interval or ())[:2]):
            yield part.rows, column, field.style.decimals
    yield from ((part.rows, column, None) for column in others if column)
