"""Rows as a user keeps them, what the user has said about them, and which column is which."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from shlex import quote
from typing import TYPE_CHECKING

from endcap.lake.contract import Table

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

FILE = "_file"
PLACE = "_place"
FLAW = "_flaw"
"""Beside a row's cells: its file's number, its line or row there, and what the file's reader found wrong with it."""

DECIMALS = ("point", "comma")
DATE_ORDERS = ("dmy", "mdy", "ymd")

_SYNONYMS = {"latitude": "lat", "longitude": "lon", "long": "lon", "lng": "lon", "h3": "cell", "h3index": "cell"}


def cell(position: int) -> str:
    """Spark knows a user's column only by its position, so no header is ever parsed as a name."""
    return f"_{position}"


@dataclass(frozen=True)
class Raw:
    """Rows as they were read, before any column is found or any value typed."""

    frame: DataFrame
    """A `cell` per name in the header, and FILE, PLACE and FLAW."""
    header: Sequence[str]
    origins: Mapping[int, str]
    """What each number in FILE stands for."""
    unit: str = "row"
    """What PLACE counts."""
    written: bool = False
    """Whether people may have typed the text, rather than a program. Its reader has trimmed it."""
    decimal: str | None = "point"
    """The decimal mark that the format itself suggests, if any."""
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, frame: DataFrame, origin: str, number: int = 0) -> Raw:
        """A table whose rows have no order, so that only their keys can name them."""
        from pyspark.sql import functions as F

        header = frame.columns
        beside = {FILE: F.lit(number), PLACE: F.lit(None).cast("long"), FLAW: F.lit(None).cast("string")}
        cells = frame.toDF(*map(cell, range(len(header))))
        return cls(cells.withColumns(beside), header, {number: origin})

    @property
    def origin(self) -> str:
        """The files' name in a message."""
        first, *others = self.origins.values()
        return first + (f" (and {len(others)} more)" if others else "")

    @property
    def kinds(self) -> list[str]:
        """Spark's name for each cell's type, without a decimal's digits."""
        types = dict(self.frame.dtypes)
        return [types[cell(position)].partition("(")[0] for position in range(len(self.header))]


@dataclass(frozen=True)
class Hints:
    """What the user has said about the rows. The rest is learned from them, or asked for."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The user's name for each of the contract's columns that has another. An empty one says that there is none."""
    time_zone: str | None = None
    decimal: str | None = None
    dates: str | None = None
    derive: Mapping[str, str] = field(default_factory=dict)
    """Columns that are worked out from the user's own, each with its SQL."""
    add_up: bool = False
    """Whether rows with one key are summed."""
    setting: str | None = None
    """The group of settings that holds these, where they are not options of the command."""
    command: str = ""
    """The user's command without its --map and --derive, for a message that offers a better one."""

    def option(self, name: str, value: str) -> str:
        """How the user would give a hint."""
        return f"--set {self.setting}.{name}={value}" if self.setting else f"--{name.replace('_', '-')} {value}"

    def mapping(self, ours: str, theirs: str) -> str:
        """How the user would name a column."""
        pair = f"{ours}={theirs}"
        if self.setting:
            return "--set " + _for_shell(f"{self.setting}.columns.{pair}")
        return "--map " + _for_shell(pair)

    def deriving(self, ours: str, sql: str) -> str:
        """How the user would derive one."""
        if not self.setting:
            return f"--derive {_for_shell(f'{ours}={sql}')}"
        # A setting's value is YAML, which would take the quotes off a bare text.
        value = f"({sql})" if sql.startswith(("'", "`")) else sql
        return f"--set {_for_shell(f'{self.setting}.derive.{ours}={value}')}"

    @property
    def adding_up(self) -> str:
        return self.option("add_up", "true") if self.setting else "--add-up"


def _for_shell(word: str) -> str:
    """SQL is easier to read in double quotes, where they are safe."""
    return f'"{word}"' if "'" in word and not re.search(r'["$`\\!]', word) else quote(word)


@lru_cache(2**14)
def bare(name: str) -> str:
    """A column's name without case, spaces and punctuation."""
    letters = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())
    return _SYNONYMS.get(letters, letters or name.strip())


def words(name: str) -> list[str]:
    """The words of a column's name, in lower case: `InvoiceNo` and `invoice_no` have the same two."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())


def positions(header: Sequence[str], table: Table, hints: Hints) -> dict[str, list[int]]:
    """For each of the table's columns that the header has, where it stands. One that is derived is not looked for."""
    names = [bare(name) for name in header]
    taken = {bare(theirs) for theirs in hints.columns.values()}
    found = {}
    for ours in table.names:
        # A name that the user has mapped to another column is no longer this one's.
        theirs = hints.columns.get(ours, "" if bare(ours) in taken else ours)
        alike = [position for position, name in enumerate(names) if theirs and name == bare(theirs)]
        exact = [position for position in alike if header[position] == hints.columns.get(ours)]
        if alike and ours not in hints.derive:
            found[ours] = exact or alike
    return found


def unused(header: Sequence[str], used: Iterable[int]) -> dict[int, str]:
    """The names at all other positions, but for empty ones."""
    taken = set(used)
    return {position: name for position, name in enumerate(header) if name and position not in taken}
