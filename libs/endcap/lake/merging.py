"""Working out what a merge changes, so that it rewrites only those days, and commits nothing if nothing changes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import reduce
from heapq import nlargest
from operator import and_

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.lake.checks import day_of, key_of
from endcap.lake.contract import Table

_MOST_SPANS = 32


@dataclass(frozen=True)
class Changes:
    """Counts of incoming rows."""

    added: int
    replaced: int
    days: Collection[date] = ()


def changes(table: Table, stored: DataFrame, incoming: DataFrame) -> Changes:
    """One pass. A key is unchanged if its rows' hashes add up to the same on both sides, in whatever order."""
    # xxhash64 passes over nulls, so a value that moved to the next column would go unseen.
    content = F.xxhash64(*table.names, *(F.col(name).isNull() for name in table.names)).cast("decimal(20,0)")
    new, day = F.col("_new"), day_of(table)
    both = incoming.withColumn("_new", F.lit(True)).unionByName(stored.withColumn("_new", F.lit(False)))
    keys = both.groupBy(*key_of(table)).agg(
        F.count_if(new).alias("_rows"),
        F.bool_and(new).alias("_added"),
        F.sum(F.when(new, content).otherwise(-content)).alias("_balance"),
        F.max(F.when(new, day)).alias("_to"),
        F.max(F.when(~new, day)).alias("_from"),  # A correction can move a unit to another day.
    )
    added, replaced, came, left = (
        keys.where((F.col("_rows") > 0) & (F.col("_balance") != 0))
        .agg(
            F.sum(F.when(F.col("_added"), F.col("_rows"))),
            F.sum(F.when(~F.col("_added"), F.col("_rows"))),
            F.collect_set("_to"),
            F.collect_set("_from"),
        )
        .collect()[0]
    )
    return Changes(added or 0, replaced or 0, {*came, *left})


def merged(table: Table, stored: DataFrame, incoming: DataFrame) -> DataFrame:
    """The incoming rows, and the stored rows whose keys they lack."""
    key = {f"_key{position}": value for position, value in enumerate(key_of(table))}
    keys = incoming.select([value.alias(name) for name, value in key.items()])
    same = reduce(and_, (value.eqNullSafe(F.col(name)) for name, value in key.items()))
    return stored.join(keys, same, "left_anti").unionByName(incoming)


def completed(table: Table, stored: DataFrame, incoming: DataFrame, absent: Sequence[str]) -> DataFrame:
    """The incoming rows with the stored values of the columns that they came without."""
    return table.select(incoming.drop(*absent).join(stored.select(*table.key, *absent), table.key, "left"))


def in_order(table: Table, rows: DataFrame) -> DataFrame:
    """Each task's files then cover one stretch of days each, without the cost of a shuffle."""
    return rows.sortWithinPartitions(table.timeline) if table.timeline else rows


def on_days(table: Table, days: Collection[date]) -> str:
    """SQL for the rows of these days, and of the shortest gaps between them where the spans would be too many."""
    if not (table.timeline and days):
        return "true"
    ordered = sorted(days)
    gaps = [at for at in range(1, len(ordered)) if (ordered[at] - ordered[at - 1]).days > 1]
    cuts = sorted(nlargest(_MOST_SPANS - 1, gaps, key=lambda at: ordered[at] - ordered[at - 1]))
    spans = zip([0, *cuts], [*cuts, len(ordered)], strict=True)
    return " OR ".join(between(table, ordered[start], ordered[end - 1]) for start, end in spans)


def between(table: Table, first: date, last: date) -> str:
    """Compares the bare column with constants, so that Delta can skip files by their statistics."""
    name = str(table.timeline)
    kind = table[name].type
    return f"(`{name}` >= {kind} '{first}' AND `{name}` < {kind} '{last + timedelta(1)}')"
