"""Ids that one table has and another lacks, as when 007 has become 7 on the way."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.lake.contract import Column, Table
from endcap.lake.frames import stacked

SIGHTINGS = Table(
    "sightings",
    "The ids that were seen in either table of a check",
    Column("input", "string", "The table whose ids are checked"),
    Column("field", "string", "The ids' column"),
    Column("other", "string", "The table that should have them all"),
    Column("id", "string", "The id"),
    Column("in_other", "boolean", "Whether it was seen in the other table, and not in the first"),
)


class Ids(NamedTuple):
    """A column in two tables, by their names. The second should have all ids of the first."""

    column: str
    frames: Mapping[str, DataFrame]


class Match(NamedTuple):
    """How many of a table's ids the other lacks."""

    table: str
    column: str
    other: str
    total: int
    """The number of distinct ids in the table."""
    unmatched: int
    example: str
    """One of the ids that the other table lacks."""
    counterpart: str = ""
    """One of the other table's ids."""

    @property
    def hint(self) -> str:
        """The end of a message, which shows an id of each table and names the usual cause."""
        contrast = f", where {self.other} has ids like {self.counterpart!r}" if self.counterpart else ""
        return f"such as {self.example!r}{contrast}. Ids are text: 007 is not 7"


def match(checks: Sequence[Ids]) -> list[Match]:
    """All checks in one query."""
    if not checks:
        return []
    sightings = []
    for column, frames in checks:
        table, other = frames
        for name, frame in frames.items():
            seen = frame.select(
                F.lit(table).alias("input"),
                F.lit(column).alias("field"),
                F.lit(other).alias("other"),
                F.col(column).alias("id"),
                F.lit(name == other).alias("in_other"),
            )
            sightings.append(seen)
    return match_sightings(stacked(sightings))


def match_sightings(sightings: DataFrame) -> list[Match]:
    """From rows of `SIGHTINGS`, which may repeat. A check says nothing if its other table has no ids."""
    check = ["input", "field", "other"]
    by_id = sightings.dropna().groupBy(*check, "id")
    # For each id: whether the checked table has it, and whether the other one has.
    ids = by_id.agg(
        F.max(~F.col("in_other")).alias("ours"),
        F.max("in_other").alias("theirs"),
    )

    unmatched = F.when(~F.col("theirs"), F.col("id"))
    theirs = F.when(F.col("theirs"), F.col("id"))
    counts = ids.groupBy(*check).agg(
        F.count_if("ours").alias("total"),
        F.count(unmatched).alias("unmatched"),
        F.min(unmatched).alias("example"),
        F.min(theirs).alias("counterpart"),
    )
    rows = sorted(counts.collect(), key=lambda row: row[: len(check)])
    return [Match(*row) for row in rows if row["counterpart"] is not None]
