"""What a section is made of. The page, the stores' pages and the workbook each lay these out in their own way.

A panel and its parts reach the page's scripts as JSON, under the names of their classes and fields. To rename one here
is to rename it in `templates/` too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import urlencode

import pandas as pd

from endcap.report.formats import TEXT, Style
from endcap.report.rows import Rows

STEPS = 3
"""A task names so many of its leading items."""

SUBJECT_COLUMNS = {"store": "store_id", "product": "product_id", "category": "category", "market": "market"}
"""What a reader can search for. Its view shows each panel whose rows name it in that column."""

INK = "#1b2733"
GREY = "#7b8794"
TEAL = "#0b7a75"
ORANGE = "#d9622b"
SERIES = (
    *(TEAL, "#e69f00", "#3b6fb6", ORANGE, "#8e5ea2", "#56b4e9", "#a3a948", "#cc79a7"),
    *("#7a4b2a", "#5b6773", "#6fcf97", "#a01a3c", "#1f2f77", "#d8c45a", "#b7a6e0", "#f2a48a"),
)
"""Colours for many lines, such as channels, in the order in which they are given out."""


# Tables


class Interval(NamedTuple):
    """The columns that hold the ends of a figure's interval."""

    low: str
    high: str
    level: str
    """Such as 80%."""


@dataclass(frozen=True)
class Field:
    """A column of some rows, and how a table or an axis shows it."""

    column: str
    heading: str
    style: Style = TEXT
    meaning: str = ""
    """Stands under the table, where the heading does not say it all."""
    below: str | None = None
    """A column that the page writes in small print under this one."""
    interval: Interval | None = None
    """The page writes it in small print. A file gives each end a column."""
    link: str | None = None
    """The kind of subject that the value names, and whose view it leads to."""
    on_page: bool = True
    """False for ids and details, which are for the CSV file and the workbook only."""


STORE = (Field("store_id", "Store id", on_page=False), Field("store_name", "Store", link="store"))
PRODUCT = (
    Field("product_id", "Product id", on_page=False),
    Field("product_name", "Product", link="product"),
    Field("category", "Category", on_page=False),
)
"""The fields by which a table names a store or a product. `InputCatalogue.named` adds their columns."""


@dataclass(frozen=True)
class Grid:
    """A table: on the page, in a CSV file or as a sheet."""

    rows: Rows
    fields: Sequence[Field]
    title: str = ""

    @property
    def shown(self) -> list[Field]:
        """The columns of the table on the page."""
        return [column for column in self.fields if column.on_page]

    @property
    def saved(self) -> list[Field]:
        """The columns of a CSV file or a sheet, in which each end of an interval has its own."""
        columns = []
        for figure in self.fields:
            columns.append(Field(figure.column, figure.heading, figure.style))
            interval = figure.interval
            if interval:
                columns.append(Field(interval.low, f"{figure.heading}, low ({interval.level})", figure.style))
                columns.append(Field(interval.high, f"{figure.heading}, high ({interval.level})", figure.style))
        return columns


# Pictures


@dataclass(frozen=True)
class Mark:
    """One series of a plot. Layers lie on top of each other, and a flag marks a row whose column holds a text."""

    kind: Literal["line", "steps", "columns", "dots", "rings", "diamonds", "layer", "block", "flag"]
    column: str
    """The column that holds its y values."""
    name: str
    """What the legend calls it."""
    colour: str = TEAL
    interval: Interval | None = None


class ReferenceLine(NamedTuple):
    """A dotted line across a plot: upright at `x`, or level at `y`."""

    label: str
    x: float | str | None = None
    y: float | None = None


@dataclass(frozen=True)
class Plot:
    """Marks over one x axis, with one row of `rows` for each x."""

    rows: Rows
    title: str
    x: Field
    y: Style
    """How the marks' values are written."""
    marks: Sequence[Mark]
    note: str = ""
    rules: Sequence[ReferenceLine] = ()
    split_by: str | None = None
    """A column, each of whose values has its own line or layer."""
    colours: Mapping[str, str] = field(default_factory=dict)
    """The colour of each value of `split_by`."""
    top: float | None = None
    """Fixes the upper end of the y axis, such as at 1 for chances."""
    height: int = 260
    """In pixels."""
    wide: bool = False
    """Whether it takes its panel's whole width."""


@dataclass(frozen=True)
class Bars:
    """A row each: its label, its figure and a bar or, if the figure has an interval, a dot on a line."""

    rows: Rows
    title: str
    label: str
    """The column that names each row."""
    value: Field
    colour_by: str
    """The column whose values `colours` maps."""
    colours: Mapping[str, str]
    note: str = ""
    rule: float | None = None
    """The value at which a dotted line crosses the bars."""


@dataclass(frozen=True)
class HeatMap:
    """A table of shaded figures, with one row of `rows` for each square."""

    rows: Rows
    down: Field
    across: Field
    value: Field
    bands: tuple[Sequence[str], Sequence[str]]
    """The values of `down` and of `across`, in their order."""
    title: str = ""


@dataclass(frozen=True)
class Map:
    """Hexagons that are shaded by an item's sales, with its best sites numbered."""

    rows: Rows
    """A row for each item and hexagon."""
    sites: Rows
    """A row for each item and site, with its `rank`, `lat` and `lon`."""
    title: str
    land: Mapping[str, object]
    """The outlines, which all items share, as in `HexMap.land`."""
    note: str = ""


@dataclass(frozen=True)
class Sentences:
    """The distinct texts of a column."""

    rows: Rows
    column: str
    warning: bool = False
    """Whether they are set off as a notice."""


Part = Grid | Plot | Bars | HeatMap | Map | Sentences


class Choice(NamedTuple):
    """A selector among the values of a column that all of a panel's parts have."""

    label: str
    column: str
    everything: str = ""
    """The name of a first option that leaves all rows in."""


@dataclass(frozen=True)
class PagePanel:
    """One box on the page, with a heading, a note and its parts."""

    title: str
    note: str
    parts: Sequence[Part]
    """A panel is left out if none of them has rows."""
    choice: Choice | None = None
    wide: bool = True
    """Whether it takes the page's whole width, or shares it with another."""
    for_stores: bool = False
    """Whether it is on each store's own page. Its first part must then be a table with a `store_id`."""


# The first screen


class Step(NamedTuple):
    """One of a task's leading items."""

    what: str
    where: str
    """The product, store or market concerned."""
    money: float | None
    sureness: str = ""
    """A chance or an interval, in words."""
    address: str = ""
    """Where in the page it leads."""


@dataclass(frozen=True)
class WeeklyTask:
    """What a job asks for this week."""

    headline: str
    """The task in one short sentence."""
    money: float | None = None
    """What is at stake, in the inputs' currency. None or NaN without prices."""
    meaning: str = ""
    """What the money is, and over which time."""
    sureness: str = ""
    """How sure that sum is."""
    steps: Sequence[Step] = ()
    held_back: str = ""
    """What the job does not advise, and why."""
    units: str = ""
    """What is at stake where the inputs have no prices."""

    @property
    def priced(self) -> bool:
        return bool(pd.notna(self.money))


@dataclass(frozen=True)
class Accuracy:
    """One measure of a run's test, beside the same measure of a simple baseline."""

    measure: str
    ours: float | None
    baseline: float | None
    """The two figures. Either is None if the run could not measure it."""
    baseline_name: str
    style: Style
    higher_is_better: bool = False

    @property
    def measured(self) -> bool:
        return self.ours is not None and self.baseline is not None

    @property
    def beats_baseline(self) -> bool:
        lead = (self.ours or 0) - (self.baseline or 0)
        return lead > 0 if self.higher_is_better else lead < 0


def address(kind: str, name: str, *, within: str = "") -> str:
    """The link to a store's, product's, category's or market's view, or to a choice `within` a job's section.

    So `address("store", "367")` is `#store=367`.
    """
    section = f"{within}&" if within else ""
    return f"#{section}{urlencode({kind: name})}"
