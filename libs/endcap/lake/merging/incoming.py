"""The rows that are to be merged into a table, and all that is known of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame

from endcap.lake.contract import Table

BLANK = "_blank"
"""Marks the zero that stands for an empty cell of a wide file. It only ever takes the place of another row."""


def lacks(name: str) -> str:
    """The flag that says that a row's file does not speak of this column."""
    return f"_lacks_{name}"


@dataclass(frozen=True)
class Incoming:
    """What `ingest.preparing` hands to `plan`: one table's good rows, from all files of one command."""

    table: Table
    rows: DataFrame
    """Good rows: the table's columns, FILE, and a flag for each of the `lacking` columns."""
    count: int
    """Of `rows`."""
    days: tuple[date, date] | None
    """The first and the last, of the blanks too."""
    lacking: Sequence[str] = ()
    """The columns that some row does not speak of."""
    absent: Sequence[str] = ()
    """Of those, the ones that no row speaks of."""
    blanks: DataFrame | None = None
    """A row of zero spend for each empty cell of a wide file."""
    overlap: bool = False
    """Whether two files may share a key."""
    if_files_differ: str | None = None
    """The cure, where two files must not give one key different values. Otherwise the later file wins."""
    unsure_keys: Sequence[str] = ()
    """Optional columns of the key, such as order_id, whose emptiness does not tell a row from another."""
