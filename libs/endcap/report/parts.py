"""What a section is made of. The page, the stores' pages and the workbook each lay these out in their own way."""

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
    link: str | None = None
    """The kind of subject that the value names, and whose view it leads to."""
    on_page: bool = True
    """Ids and details are for the CSV file and the workbook only."""


STORE = (Field("store_id", "Store id", on_page=False), Field("store_name", "Store", link="store"))
PRODUCT = (
    Field("product_id", "Product id", on_page=False),
    Field("product_name", "Product", link="product"),
    Field("category", "Category", on_page=False),
)


@dataclass(frozen=True)
class Grid:
    """A table: on the page, in a CSV file or as a sheet."""

    rows: Rows
    fields: Sequence[Field]
    title: str = ""

    @property
    def shown(self) -> list[Field]:
        return [one for one in self.fields if one.on_page]

    @property
    def saved(self) -> list[Field]:
        """The columns of a CSV file or a sheet, in which each end of an interval has its own."""
        fields = []
        for one in self.fields:
            fields.append(Field(one.column, one.heading, one.style))
            if ends := one.interval:
                fields.append(Field(ends.low, f"{one.heading}, low ({ends.level})", one.style))
                fields.append(Field(ends.high, f"{one.heading}, high ({ends.level})", one.style))
        return fields


# Pictures


@dataclass(frozen=True)
class Mark:
    """One series of a plot. Layers lie on top of each other, and a flag marks a row whose column holds a text."""

    kind: Literal["line", "steps", "columns", "dots", "rings", "diamonds", "layer", "block", "flag"]
    column: str
    name: str
    colour: str = TEAL
    interval: Interval | None = None


class ReferenceLine(NamedTuple):
    """A dotted line across a plot."""

    label: str
    x: float | str | None = None
    y: float | None = None


@dataclass(frozen=True)
class Plot:
    """Marks over one x axis. `y` says how their values are written, and `top` fixes the y axis's upper end."""

    rows: Rows
    title: str
    x: Field
    y: Style
    marks: Sequence[Mark]
    note: str = ""
    rules: Sequence[ReferenceLine] = ()
    split_by: str | None = None
    """A column, each of whose values has its own line or layer."""
    colours: Mapping[str, str] = field(default_factory=dict)
    """For those values."""
    top: float | None = None
    height: int = 260
    wide: bool = False


@dataclass(frozen=True)
class Bars:
    """A row each: its label, its figure and a bar or, if the figure has an interval, a dot on a line."""

    rows: Rows
    title: str
    label: str
    value: Field
    colour_by: str
    colours: Mapping[str, str]
    note: str = ""
    rule: float | None = None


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
    title: str
    land: Mapping[str, object]
    """The outlines, which all items share."""
    note: str = ""


@dataclass(frozen=True)
class Sentences:
    """The distinct texts of a column."""

    rows: Rows
    column: str
    warning: bool = False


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
    for_stores: bool = False
    """Whether its table is on each store's own page."""


# The first screen


class Step(NamedTuple):
    """One of a task's leading items."""

    what: str
    where: str
    money: float | None
    sureness: str = ""
    address: str = ""
    """Where in the page it leads."""


@dataclass(frozen=True)
class WeeklyTask:
    """What a job asks for this week."""

    headline: str
    money: float | None = None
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
    """Of a store's, product's, category's or market's view, or of a choice `within` a job's section."""
    section = f"{within}&" if within else ""
    return f"#{section}{urlencode({kind: name})}"
