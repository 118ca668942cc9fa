"""Sparing most rows of a large merge the matching key by key.

A block is one store's or market's day. Of a long export, nearly every block is either new or stored as it is, which
one sum of hashes shows. Only the others are matched, and on Sail a few at a time, since its windows cannot spill.
"""

import math
from dataclasses import dataclass, field
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.lake.checks import day_of
from endcap.lake.contract import Table
from endcap.lake.merging.changes import Changes, row_hash
from endcap.lake.merging.incoming import BLANK, Incoming
from endcap.lake.merging.matching import AGE, STORED, key_columns, scoped_day
from endcap.lake.warehouse import Warehouse

ROWS_AT_ONCE = 400_000

_BLOCK = "_block"
_BLOCKS_WITHOUT_DAYS = 2**16


@dataclass(frozen=True)
class Triage:
    contested: list[DataFrame]
    """The rows to match, in shares that have no block in common."""
    settled: DataFrame | None = None
    """Of the other blocks, the rows that the table is to hold."""
    changes: Changes = field(default_factory=Changes)
    days: frozenset[date] = frozenset()
    """What those other blocks change, and on which days."""


def triaged(warehouse: Warehouse, rows: DataFrame, count: int, incoming: Incoming) -> Triage:
    """`rows` are the new and the stored ones, side by side, and `count` is how many they are."""
    if count <= ROWS_AT_ONCE:
        return Triage([rows])
    is_embedded = warehouse.engine == "embedded"
    rows = rows.withColumn(_BLOCK, _block(incoming.table))
    blocks = _blocks(rows, incoming)
    blocks = warehouse.keep(blocks) if is_embedded else blocks

    is_contested = F.col("state") == "contested"
    added, unchanged, contested_rows, days = blocks.agg(
        F.sum(F.when(F.col("state") == "new", F.col("new"))),
        F.sum(F.when(F.col("state") == "same", F.col("new"))),
        F.sum(F.when(is_contested, F.col("new") + F.col("stored"))),
        F.collect_set(F.when(F.col("state") == "new", F.col("day"))),
    ).collect()[0]

    rows = rows.join(blocks.select(_BLOCK, F.col("state").alias("_state")), _BLOCK)
    state = F.col("_state")
    settled = rows.where((state == "new") | ((state != "contested") & (F.col(AGE) == STORED)))
    contested = rows.where(state == "contested")
    shares = [contested] if contested_rows else []
    if is_embedded and contested_rows:
        contested = warehouse.keep(contested)
        share_count = math.ceil(contested_rows / ROWS_AT_ONCE)
        shares = [contested.where(F.pmod(_BLOCK, F.lit(share_count)) == share) for share in range(share_count)]
    return Triage(shares, settled, Changes(added=added or 0, unchanged=unchanged or 0), frozenset(days or ()))


def _block(table: Table) -> Column:
    if table.timeline in table.key:
        return scoped_day(table)
    return F.pmod(F.xxhash64(*key_columns(table)), F.lit(_BLOCKS_WITHOUT_DAYS))


def _blocks(rows: DataFrame, incoming: Incoming) -> DataFrame:
    """Each block's counts and state: untouched, new, same or contested."""
    table = incoming.table
    is_new = F.col(AGE) != STORED
    content = F.shiftright(row_hash([name for name in table.names if name not in incoming.absent]), 24)
    blocks = rows.groupBy(_BLOCK).agg(
        F.count_if(is_new).alias("new"),
        F.count_if(~is_new).alias("stored"),
        F.sum(F.when(is_new, content).otherwise(-content)).alias("balance"),
        ((F.min(F.when(is_new, F.col(AGE))) < F.max(AGE)) | F.max(BLANK)).alias("of_several"),
        F.max(day_of(table)).alias("day"),
    )
    has_one_day = table.timeline in table.key or not table.timeline
    state = (
        F.when(F.col("new") == 0, "untouched")
        .when(F.col("of_several"), "contested")
        .when((F.col("stored") == 0) & F.lit(has_one_day), "new")
        .when((F.col("stored") == F.col("new")) & (F.col("balance") == 0), "same")
        .otherwise("contested")
    )
    return blocks.withColumn("state", state)
