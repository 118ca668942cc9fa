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
from endcap.lake.merging.matching import AGE, STORED, is_new_row, key_columns, scoped_day
from endcap.lake.warehouse import Warehouse

ROWS_AT_ONCE = 400_000
"""So many are matched without a triage, and in one share on the embedded engine."""

_BLOCK = "_block"
_BLOCKS_WITHOUT_DAYS = 2**16
"""Where the day is no part of the key, the keys are hashed into so many blocks."""
_SPARE_BITS = 24
"""Taken off each row's hash of 64, so that a block's sum does not overflow."""


@dataclass(frozen=True)
class Triage:
    """A merge's rows, parted into those that must be matched key by key and those that need not."""

    contested: list[DataFrame]
    """The rows to match, in shares that have no block in common."""
    uncontested: DataFrame | None = None
    """Of the other blocks, the rows that the table is to hold."""
    changes: Changes = field(default_factory=Changes)
    days: frozenset[date] = frozenset()
    """What those other blocks change, and on which days."""


def triaged(warehouse: Warehouse, rows: DataFrame, count: int, incoming: Incoming) -> Triage:
    """`rows` are the new and the stored ones, side by side, and `count` is how many they are."""
    if count <= ROWS_AT_ONCE:
        return Triage(contested=[rows])
    rows = rows.withColumn(_BLOCK, _block(incoming.table))
    blocks = _blocks(rows, incoming)
    if warehouse.engine == "embedded":
        blocks = warehouse.keep(blocks)

    state = F.col("_state")
    is_new = state == "new"
    is_same = state == "same"
    is_contested = state == "contested"
    new_rows = F.col("new")
    all_rows = new_rows + F.col("stored")
    added, unchanged, contested_rows, days = blocks.agg(
        F.sum(F.when(is_new, new_rows)),
        F.sum(F.when(is_same, new_rows)),
        F.sum(F.when(is_contested, all_rows)),
        F.collect_set(F.when(is_new, F.col("day"))),
    ).collect()[0]

    # A new block gives its new rows. One that is the same, or untouched, keeps its stored ones.
    rows = rows.join(blocks.select(_BLOCK, "_state"), _BLOCK)
    is_stored = F.col(AGE) == STORED
    stays_as_stored = ~is_contested & is_stored
    return Triage(
        contested=_shares(warehouse, rows.where(is_contested), contested_rows or 0),
        uncontested=rows.where(is_new | stays_as_stored),
        changes=Changes(added=added or 0, unchanged=unchanged or 0),
        days=frozenset(days or ()),
    )


def _shares(warehouse: Warehouse, contested: DataFrame, count: int) -> list[DataFrame]:
    """These `count` rows in shares of whole blocks. Spark can spill, so it takes them all as one."""
    if not count:
        return []
    if warehouse.engine != "embedded":
        return [contested]
    contested = warehouse.keep(contested)
    share_count = math.ceil(count / ROWS_AT_ONCE)
    its_share = F.pmod(_BLOCK, F.lit(share_count))
    return [contested.where(its_share == share) for share in range(share_count)]


def _block(table: Table) -> Column:
    """The number of a row's block. All rows of one key have the same."""
    if table.timeline in table.key:
        return scoped_day(table)
    key_hash = F.xxhash64(*key_columns(table))
    return F.pmod(key_hash, F.lit(_BLOCKS_WITHOUT_DAYS))


def _blocks(rows: DataFrame, incoming: Incoming) -> DataFrame:
    """Each block's counts of `new` and `stored` rows, and its `_state`.

    untouched: it has only stored rows.
    new: it has only the rows of one file, and they have one day.
    same: its new and stored rows are as many, and their hashes cancel out.
    contested: any other, and any with rows from several files or with blanks.
    """
    table = incoming.table
    is_new = is_new_row()
    given = [name for name in table.names if name not in incoming.absent]
    content = F.shiftright(row_hash(given), _SPARE_BITS)
    signed_content = F.when(is_new, content).otherwise(-content)
    oldest_new = F.min(F.when(is_new, F.col(AGE)))
    of_several = (oldest_new < F.max(AGE)) | F.max(BLANK)
    blocks = rows.groupBy(_BLOCK).agg(
        F.count_if(is_new).alias("new"),
        F.count_if(~is_new).alias("stored"),
        F.sum(signed_content).alias("balance"),
        of_several.alias("of_several"),
        F.max(day_of(table)).alias("day"),
    )

    new = F.col("new")
    stored = F.col("stored")
    has_one_day = table.timeline in table.key or not table.timeline
    is_all_new = (stored == 0) & F.lit(has_one_day)
    cancels_out = (stored == new) & (F.col("balance") == 0)
    state = (
        F.when(new == 0, "untouched")
        .when(F.col("of_several"), "contested")
        .when(is_all_new, "new")
        .when(cancels_out, "same")
        .otherwise("contested")
    )
    return blocks.withColumn("_state", state)
