"""Rows as a user keeps them, what the user has said about them, and which column is which.

Every reader gives `Raw` rows, and `conform` takes them on with the user's `Hints`. In names of variables, `ours` is a
column's name in the contract and `theirs` its name in the user's header. A position is a column's, counted from 0,
and a place is a row's, counted from 1.
"""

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
    from pyspark.sql import Column, DataFrame

FILE = "_file"
PLACE = "_place"
FLAW = "_flaw"
"""Beside a row's cells: its file's number, its line or row there, and what the file's reader found wrong with it."""

DECIMALS = ("point", "comma")
DATE_ORDERS = ("dmy", "mdy", "ymd")
"""The styles in which numbers and dates are written, as --decimal and --dates name them."""

_SYNONYMS = {"latitude": "lat", "longitude": "lon", "long": "lon", "lng": "lon", "h3": "cell", "h3index": "cell"}
"""Names that are so common for a column that they need no --map."""


def cell(position: int) -> str:
    """Spark knows a user's column only by its position, so no header is ever parsed as a name."""
    return f"_{position}"


@dataclass(frozen=True)
class Raw:
    """Rows as they were read, before any column is found or any value typed."""

    frame: DataFrame
    """A `cell` per name in the header, and FILE, PLACE and FLAW."""
    header: Sequence[str]
    """The user's names, by position. One may be empty, or stand twice."""
    origins: Mapping[int, str]
    """What each number in FILE stands for."""
    unit: str = "row"
    """What PLACE counts."""
    written: bool = False
    """Whether people may have typed the text, rather than a program. Its reader has trimmed it."""
    decimal: str | None = "point"
    """The decimal mark that the format itself suggests, if any."""
    notes: Sequence[str] = ()
    """For the user: what the reader has settled, such as the sheet or the separator."""

    @classmethod
    def of(cls, frame: DataFrame, origin: str, number: int = 0) -> Raw:
        """A table whose rows have no order, so that only their keys can name them."""
        from pyspark.sql import functions as F

        header = frame.columns
        cell_names = map(cell, range(len(header)))
        beside = {
            FILE: F.lit(number),
            PLACE: F.lit(None).cast("long"),
            FLAW: F.lit(None).cast("string"),
        }
        rows = frame.toDF(*cell_names).withColumns(beside)
        return cls(rows, header, origins={number: origin})

    @property
    def origin(self) -> str:
        """The files' name in a message."""
        first, *others = self.origins.values()
        return f"{first} (and {len(others)} more)" if others else first

    @property
    def cell_types(self) -> list[str]:
        """Spark's name for each cell's type, without a decimal's digits."""
        type_by_name = dict(self.frame.dtypes)
        types = []
        for position in range(len(self.header)):
            with_digits = type_by_name[cell(position)]
            types.append(with_digits.partition("(")[0])
        return types

    @property
    def cell_texts(self) -> Column:
        """A row's cells as its file had them, in an array of texts."""
        from pyspark.sql import functions as F

        texts = []
        for position in range(len(self.header)):
            texts.append(F.col(cell(position)).cast("string"))
        return F.array(*texts)


@dataclass(frozen=True)
class Hints:
    """What the user has said about the rows. The rest is learned from them, or asked for."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The user's name for each of the contract's columns that has another. An empty one says that there is none."""
    time_zone: str | None = None
    """The stores' zone, to which times that state another are moved."""
    decimal: str | None = None
    """One of DECIMALS. Without it, the values must prove their style."""
    dates: str | None = None
    """One of DATE_ORDERS, likewise."""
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
        if self.setting:
            return f"--set {self.setting}.{name}={value}"
        return f"{flag(name)} {value}"

    def mapping(self, ours: str, theirs: str) -> str:
        """How the user would name a column."""
        pair = f"{ours}={theirs}"
        if self.setting:
            return "--set " + _for_shell(f"{self.setting}.columns.{pair}")
        return "--map " + _for_shell(pair)

    def deriving(self, ours: str, sql: str) -> str:
        """How the user would derive one."""
        if not self.setting:
            return "--derive " + _for_shell(f"{ours}={sql}")
        # A setting's value is YAML, which would take the quotes off a bare text.
        value = f"({sql})" if sql.startswith(("'", "`")) else sql
        return "--set " + _for_shell(f"{self.setting}.derive.{ours}={value}")

    @property
    def adding_up(self) -> str:
        """How the user would ask for rows with one key to be summed."""
        return self.option("add_up", "true") if self.setting else "--add-up"


def flag(name: str) -> str:
    """The command's option for a keyword: --time-zone for time_zone."""
    return "--" + name.replace("_", "-")


def _for_shell(word: str) -> str:
    """SQL is easier to read in double quotes, where they are safe."""
    is_safe_in_double_quotes = not re.search(r'["$`\\!]', word)
    if "'" in word and is_safe_in_double_quotes:
        return f'"{word}"'
    return quote(word)


@lru_cache(2**14)
def bare(name: str) -> str:
    """A column's name without case, spaces and punctuation. One that has nothing else, such as #, stays."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    letters = re.sub(r"[\W_]", "", folded)
    return _SYNONYMS.get(letters, letters or name.strip())


def words(name: str) -> list[str]:
    """The words of a column's name, in lower case: `InvoiceNo` and `invoice_no` have the same two."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())


def positions(header: Sequence[str], table: Table, hints: Hints) -> dict[str, list[int]]:
    """For each of the table's columns that the header has, where it stands. One that is derived is not looked for."""
    positions_by_name: dict[str, list[int]] = {}
    for position, name in enumerate(header):
        positions_by_name.setdefault(bare(name), []).append(position)
    mapped_names = {bare(theirs) for theirs in hints.columns.values()}

    found = {}
    for ours in table.names:
        mapped_to = hints.columns.get(ours)
        if ours in hints.derive or mapped_to == "":
            continue
        # A name that the user has mapped to another column is no longer this one's.
        if mapped_to is None and bare(ours) in mapped_names:
            continue
        alike = positions_by_name.get(bare(mapped_to or ours))
        if alike:
            # Among several spellings of one name, --map chooses the one that it has to the letter.
            exact = [position for position in alike if header[position] == mapped_to]
            found[ours] = exact or list(alike)
    return found


def unused(header: Sequence[str], used: Iterable[int]) -> dict[int, str]:
    """The names at all other positions, but for empty ones."""
    taken = set(used)
    return {position: name for position, name in enumerate(header) if name and position not in taken}
