"""Rows as a user keeps them, what the user has said about them, and which column is which."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from shlex import quote
from typing import TYPE_CHECKING

from endcap.errors import EndcapError
from endcap.lake.contract import Table
from endcap.wording import listed

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

FILE, PLACE, FLAW = "_file", "_place", "_flaw"
"""Beside a row's cells: its file's number, its line or row there, and what the file's reader found wrong with it."""

DECIMALS = ("point", "comma")
DATE_ORDERS = ("dmy", "mdy", "ymd")

_SYNONYMS = {"latitude": "lat", "longitude": "lon", "long": "lon", "lng": "lon"}


def cell(position: int) -> str:
    """Spark knows a user's column only by its position, so no header is ever parsed as a name."""
    return f"_{position}"


@dataclass(frozen=True)
class Raw:
    frame: DataFrame
    """A `cell` per name in the header, and FILE, PLACE and FLAW."""
    header: Sequence[str]
    origins: Mapping[int, str]
    """What each number in FILE stands for."""
    unit: str = "row"
    """What PLACE counts."""
    written: bool = False
    """Whether people may have typed the text, rather than a program."""
    decimal: str | None = "point"
    """The decimal mark that the format itself suggests, if any."""
    rising: Sequence[str] = ()
    """The columns by which the rows are known to be in order, roughly."""
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, frame: DataFrame, origin: str, number: int = 0) -> Raw:
        """A table whose rows have no order, so that only their keys can name them."""
        from pyspark.sql import functions as F

        header = frame.columns
        beside = {FILE: F.lit(number), PLACE: F.lit(None).cast("long"), FLAW: F.lit(None).cast("string")}
        return cls(frame.toDF(*map(cell, range(len(header)))).withColumns(beside), header, {number: origin})

    @property
    def origin(self) -> str:
        first, *others = self.origins.values()
        return first + (f" (and {len(others)} more)" if others else "")


@dataclass(frozen=True)
class Hints:
    """What the user has said about the rows. The rest is learned from them, or asked for."""

    columns: Mapping[str, str] = field(default_factory=dict)
    time_zone: str | None = None
    decimal: str | None = None
    dates: str | None = None
    derive: Mapping[str, str] = field(default_factory=dict)
    """Columns that are worked out from the user's own, each with its SQL."""
    add_up: bool = False
    """Whether rows with one key are summed."""
    setting: str | None = None
    """The group of settings that holds these, where they are not options of the command."""

    def option(self, name: str, value: str) -> str:
        """How the user would give a hint."""
        return f"--set {self.setting}.{name}={value}" if self.setting else f"--{name.replace('_', '-')} {value}"

    def mapping(self, ours: str, theirs: str) -> str:
        pair = f"{ours}={theirs}"
        return f"--set {quote(f'{self.setting}.columns.{pair}')}" if self.setting else f"--map {quote(pair)}"


def bare(name: str) -> str:
    """A column's name without case, spaces and punctuation."""
    letters = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())
    return _SYNONYMS.get(letters, letters or name.strip())


def positions(header: Sequence[str], table: Table, hints: Hints) -> dict[str, list[int]]:
    """For each of the table's columns that the header has, where it stands."""
    names, taken, found = list(map(bare, header)), set(map(bare, hints.columns.values())), {}
    for ours in table.names:
        # A name that the user has mapped to another column is no longer this one's.
        theirs = hints.columns.get(ours, "" if bare(ours) in taken else ours)
        alike = [position for position, name in enumerate(names) if theirs and name == bare(theirs)]
        exact = [position for position in alike if header[position] == hints.columns.get(ours)]
        if alike:
            found[ours] = exact or alike
    return found


def matched(raw: Raw, table: Table, hints: Hints) -> dict[str, int]:
    """Each column's one position. Columns that are missing or stand twice are refused, all at once."""
    found = positions(raw.header, table, hints)
    spare = unused(raw.header, (position for places in found.values() for position in places))
    faults = [
        f"{ours} stands twice, as {listed(raw.header[position] for position in places)}. Rename or remove one."
        for ours, places in found.items()
        if len(places) > 1
    ]
    for column in table.columns:
        name, theirs = column.name, hints.columns.get(column.name)
        if name in found or (column.optional and theirs == ""):
            continue
        if theirs or not column.optional:
            nearest = _nearest(theirs or name, spare, likeness=0.4)
            offer = f"Nearest: {listed(nearest)}" if nearest else f"Unused: {listed(spare) or 'none'}"
            cure = hints.mapping(name, nearest[0] if nearest else "THEIR_NAME")
            faults.append(f"{repr(theirs) if theirs else name} is missing. {offer}. Name it with {cure}")
        elif column.key and (twins := _twins(name, spare)):  # Left empty, a promotion's store would mean all stores.
            cures = f"{hints.mapping(name, twins[0])}, or that it is not with {hints.mapping(name, '')}"
            faults.append(f"{name} is missing, and {twins[0]!r} looks like it. Say that it is with {cures}")
    if faults:
        raise EndcapError("\n  ".join([f"{raw.origin} lacks the columns of {table.name}:", *faults]))
    return {ours: places[0] for ours, places in found.items()}


def unused(header: Sequence[str], used: Iterable[int]) -> list[str]:
    taken = set(used)
    return [name for position, name in enumerate(header) if name and position not in taken]


def _nearest(name: str, names: Sequence[str], likeness: float) -> list[str]:
    by_bare = {bare(other): other for other in names}
    return [by_bare[other] for other in get_close_matches(bare(name), by_bare, cutoff=likeness)]


def _twins(name: str, names: Sequence[str]) -> list[str]:
    other_spellings = bare(name).removesuffix("id") + "(s|id|no|nr|num|number|code|key|name)?"
    spelt = [other for other in names if re.fullmatch(other_spellings, bare(other))]
    return spelt or _nearest(name, names, likeness=0.85)
