"""The rows behind a table or a picture: their query, how too many are cut, and what that leaves out.

Rows are cut in one of three ways, which `Rows` chooses:

    by default   the first rows stay
    of_each      each subject keeps equally many of its first rows, so that no store loses its list
    whole        the first subjects keep all their rows and the others none, so that no picture is half drawn

The same rule serves twice: when the engine has too many rows, and when the page has too little room.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from endcap.wording import counted

if TYPE_CHECKING:
    from endcap.report.published import Published

MOST_ADVICE = 600_000
MOST_BACKGROUND = 200_000
"""Rows that are fetched for one list of advice, and for one kind of picture."""


Worded = Callable[[pd.DataFrame], pd.DataFrame]
"""Takes a query's rows, and returns them with further columns, such as sentences."""


def unchanged(found: pd.DataFrame) -> pd.DataFrame:
    return found


class Subject(NamedTuple):
    """What a group of rows is about."""

    noun: str
    columns: tuple[str, ...]
    """Those whose values tell one such subject from another."""
    plural: str | None = None


STORES = Subject("store", ("store_id",))
ITEMS = Subject("item", ("level", "item_id"))
MARKETS = Subject("market", ("market",))


@dataclass(frozen=True, eq=False)
class Rows:
    """A query that has not run yet. Parts that share one object share its fetch, and its block in the page."""

    title: str
    """Names them where the report says what it has left out."""
    sql: str
    """A subquery, or an output table in braces."""
    order: str
    """The most important first, and without ties, so that every engine gives the same report."""
    worded: Worded = unchanged
    """Adds the columns that only the report has. The names of stores and products are there already."""
    of_each: Subject | None = None
    """A cut leaves each of these its first rows."""
    whole: Subject | None = None
    """A cut leaves each of these all its rows or none, as a picture needs. `order` keeps their rows together."""
    most: int = MOST_ADVICE
    """How many rows are fetched at most."""
    frames: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Small tables of the report's own that the query names in braces."""


@dataclass(frozen=True)
class Fetched:
    """What a query gave, with its names and words, and perhaps cut."""

    rows: Rows
    frame: pd.DataFrame
    total: int
    """How many rows there are or, if they are kept whole, how many subjects."""

    @property
    def left_out(self) -> str:
        """A sentence that says exactly what is missing. It is empty if nothing is."""
        whole = self.rows.whole
        each = self.rows.of_each
        held = _size(self.rows, self.frame)
        if held == self.total:
            return ""
        if whole:
            return f"Holds the first {held:,} of {counted(self.total, whole.noun, whole.plural)}."
        if each and held:
            depth = _tiers(self.rows, self.frame).max() + 1
            return f"Holds {held:,} of {self.total:,} rows: the first {depth:,} of each {each.noun}."
        return f"Holds the first {held:,} of {self.total:,} rows."

    def cut_to(self, most: int) -> Fetched:
        return replace(self, frame=_cut(self.rows, self.frame, most))


def fetch(run: Published, rows: Rows, most: int | None = None) -> Fetched:
    """Run the query, cut its rows to `most` or else to their own limit, and add names and words.

    That takes one query if the rows are few enough, as they mostly are.
    """
    most = most or rows.most
    frame = _leading(run, rows, most + 1)  # One more shows whether there are too many.
    total = _size(rows, frame)
    if len(frame) > most:
        total = _count(run, rows)
        frame = _first_of_each(run, rows, rows.of_each, most) if rows.of_each else _cut(rows, frame, most)
    named = run.catalogue.named(frame)
    return Fetched(rows, rows.worded(named), total)


def first(run: Published, rows: Rows, count: int) -> list[Any]:
    """The leading rows, each with its columns as attributes."""
    named = run.catalogue.named(_leading(run, rows, count))
    return list(rows.worded(named).itertuples())


def _leading(run: Published, rows: Rows, count: int) -> pd.DataFrame:
    return run.query(f"SELECT * FROM {rows.sql} t ORDER BY {rows.order} LIMIT {count}", **rows.frames)


def _size(rows: Rows, frame: pd.DataFrame) -> int:
    """What `Fetched.total` counts, in these rows."""
    if not rows.whole:
        return len(frame)
    subjects = frame.drop_duplicates(list(rows.whole.columns))
    return len(subjects)


def _tiers(rows: Rows, frame: pd.DataFrame) -> np.ndarray:
    """Each row's tier, from 0. A cut keeps the lowest tiers, and never parts the rows of one."""
    if rows.whole:
        # A tier is a subject.
        subjects = frame.groupby(list(rows.whole.columns), sort=False, dropna=False)
        return subjects.ngroup().to_numpy()
    if rows.of_each:
        # A tier is all subjects' first rows, or all their second rows, and so on.
        subjects = frame.groupby(list(rows.of_each.columns), sort=False, dropna=False)
        return subjects.cumcount().to_numpy()
    return np.arange(len(frame))


def _cut(rows: Rows, frame: pd.DataFrame, most: int) -> pd.DataFrame:
    """As many whole tiers as fit into `most` rows."""
    tier_of_row = _tiers(rows, frame)
    rows_up_to_tier = np.bincount(tier_of_row).cumsum()
    tier_fits = rows_up_to_tier <= most
    return frame[tier_fits[tier_of_row]].reset_index(drop=True)


def _count(run: Published, rows: Rows) -> int:
    """What `Fetched.total` counts, in all of the query's rows."""
    to_count = rows.sql
    if rows.whole:
        subject = ", ".join(rows.whole.columns)
        to_count = f"(SELECT DISTINCT {subject} FROM {rows.sql} t)"
    answer = run.query(f"SELECT count(*) AS total FROM {to_count} t", **rows.frames)
    return int(answer.total[0])


def _first_of_each(run: Published, rows: Rows, each: Subject, most: int) -> pd.DataFrame:
    """As many rows of each subject as `most` allows for all of them."""
    subject = ", ".join(each.columns)
    lengths = run.query(f"SELECT count(*) AS length FROM {rows.sql} t GROUP BY {subject}", **rows.frames).length
    subjects_by_length = np.bincount(lengths.clip(upper=most + 1))
    # How many subjects have a first row, a second row, and so on.
    rows_per_tier = len(lengths) - subjects_by_length.cumsum()
    depth = (rows_per_tier.cumsum() <= most).sum()

    numbered = f"SELECT *, row_number() OVER (PARTITION BY {subject} ORDER BY {rows.order}) AS nth FROM {rows.sql} t"
    kept = run.query(f"SELECT * FROM ({numbered}) t WHERE nth <= {depth} ORDER BY {rows.order}", **rows.frames)
    return kept.drop(columns="nth")
