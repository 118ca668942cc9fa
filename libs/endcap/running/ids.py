"""Ids that one table has and another lacks, as when 007 has become 7 on the way."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.lake.frames import stacked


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
    unmatched: int
    example: str
    counterpart: str = ""
    """One of the other table's ids."""

    @property
    def hint(self) -> str:
        contrast = f", where {self.other} has ids like {self.counterpart!r}" if self.counterpart else ""
        return f"such as {self.example!r}{contrast}. Ids are text: 007 is not 7"


def match(checks: Sequence[Ids]) -> list[Match]:
    """All checks in one query. A check whose second table has no ids says nothing."""
    if not checks:
        return []
    ids = stacked(
        frame.select(F.lit(number).alias("check"), F.col(check.column).alias("id"), F.lit(side == 0).alias("first"))
        for number, check in enumerate(checks)
        for side, frame in enumerate(check.frames.values())
    )
    sides = ids.dropna().groupBy("check", "id").agg(F.max("first").alias("ours"), (~F.min("first")).alias("theirs"))
    alone, theirs = F.when(~F.col("theirs"), F.col("id")), F.when(F.col("theirs"), F.col("id"))
    counts = sides.groupBy("check").agg(F.count_if("ours"), F.count(alone), F.min(alone), F.min(theirs))
    matches = []
    for number, total, unmatched, example, counterpart in sorted(counts.collect()):
        column, (table, other) = checks[number]
        if counterpart is not None:
            matches.append(Match(table, column, other, total, unmatched, example, counterpart))
    return matches
