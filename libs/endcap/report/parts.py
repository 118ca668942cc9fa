"""What a section is made of. The page and the workbook each lay these out in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import pandas as pd

from endcap.report.formats import DAY, MONEY, TEXT, Style, money_style

STEPS = 3
"""A task names so many of its leading items."""


class Field(NamedTuple):
    column: str
    heading: str
    style: Style = TEXT
    below: str | None = None
    """A column that the page writes in small print under this one."""
    beside: str | None = None
    """Likewise after it: an id, since two products often share a name."""
    on_page: bool = True
    """Ids and details are for the workbook only."""

    @property
    def kind(self) -> str:
        return {TEXT: "text", DAY: "day"}.get(self.style, "number")


@dataclass(frozen=True)
class Grid:
    """The top rows of a table that has `total` rows."""

    rows: pd.DataFrame
    fields: Sequence[Field]
    total: int = 0

    @property
    def extent(self) -> str:
        return f"The top {len(self.rows):,} of {self.total:,} rows." if self.total > len(self.rows) else ""

    def written(self) -> list[dict[Any, Any]]:
        """The rows as the page writes them."""
        styles = {field.column: field.style for field in self.fields if field.on_page}
        amounts = [column for column, style in styles.items() if style is MONEY]
        styles |= dict.fromkeys(amounts, money_style(self.rows[amounts].to_numpy().ravel()))
        words = {column: self.rows[column].map(style) for column, style in styles.items()}
        return self.rows.astype(object).where(self.rows.notna(), None).assign(**words).to_dict("records")


@dataclass(frozen=True)
class Chart:
    """A Plotly figure, with a heading and a line on how to read it."""

    title: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    note: str = ""
    height: int = 340
    wide: bool = False


class View(NamedTuple):
    label: str
    """In the panel's selector."""
    parts: Sequence[Chart | Grid | str]


@dataclass(frozen=True)
class Panel:
    """One view, or several behind a selector."""

    title: str
    note: str
    views: Sequence[View]
    selector: str = ""
    wide: bool = True
    shapes: Sequence[Any] = ()
    """The outlines that all of its maps share."""

    @classmethod
    def of(cls, title: str, note: str, part: Chart | Grid | None, *, wide: bool = True) -> Self:
        if part is None or (isinstance(part, Grid) and part.rows.empty):
            return cls(title, note, [], wide=wide)
        return cls(title, note, [View("", [part])], wide=wide)


class Step(NamedTuple):
    what: str
    where: str
    money: float | None


@dataclass(frozen=True)
class Task:
    """What a job asks for this week."""

    headline: str
    money: float | None = None
    meaning: str = ""
    """What the money is, and over which time."""
    steps: Sequence[Step] = ()

    @property
    def priced(self) -> bool:
        return bool(pd.notna(self.money))


@dataclass(frozen=True)
class Accuracy:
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
