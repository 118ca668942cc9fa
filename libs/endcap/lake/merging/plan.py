"""What to write, and in place of which stored rows.

Rows that can meet no others, such as a new day's, are written as they are. Only the rest are matched key by key.
Either way the result is one write, so that a table changes in one commit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.lake.checks import day_of
from endcap.lake.contract import Table
from endcap.lake.frames import stacked
from endcap.lake.merging.changes import Changes, counted_changes
from endcap.lake.merging.days import between, on_days
from endcap.lake.merging.incoming import Incoming
from endcap.lake.merging.matching import matched, refuse_doubles, side_by_side, winners, with_unknown_times
from endcap.lake.merging.triage import triaged
from endcap.lake.warehouse import Warehouse

_STRETCH = 50_000
"""So many rows show whether a file goes day by day."""
_STRETCHES = 10
"""A file is worth that test if it has so many stretches, and passes if the first spans as small a part of its days."""


@dataclass(frozen=True)
class MergePlan:
    """One write that brings a table up to date, and what it changes."""

    changes: Changes
    rows: DataFrame | None
    """What to write; nothing, if nothing changes."""
    replaces: bool | str
    """The stored rows that these stand for: all, or those that meet this SQL."""

    @classmethod
    def no_write(cls, changes: Changes) -> "MergePlan":
        return cls(changes, rows=None, replaces=False)


def planned(warehouse: Warehouse, incoming: Incoming, mode: str) -> MergePlan:
    """The write for a `mode` of merge, days or replace. Raises where the rows cannot be merged without a guess."""
    table = incoming.table
    if not incoming.count and incoming.blanks is None:  # An empty daily_sales would hide the transactions.
        return MergePlan.no_write(Changes())

    # Where the day is part of the key, no row outside the new ones' span can match them.
    day_is_key = table.timeline in table.key
    span = "true"
    if incoming.days and day_is_key:
        span = between(table, *incoming.days)

    stored = None
    stored_rows = 0
    empty_columns = set(incoming.absent)
    if mode != "replace" and warehouse.describe(table.name):
        stored = table.select(_read(warehouse, incoming).where(span))
        stored_rows, empty_columns = _count_and_empty_columns(stored, incoming.absent)
    if not (incoming.overlap or stored_rows):
        return _all_new(incoming, stored, span)

    # A column that neither side has any value of needs no taking over, which is the dearest step.
    lacking = [name for name in incoming.lacking if name not in empty_columns]
    incoming = replace(incoming, lacking=lacking)
    incoming = with_unknown_times(incoming)
    by_days = mode == "days" and day_is_key  # Of a folder's tables, those without days are merged.
    return _merged(warehouse, incoming, stored, stored_rows, by_days=by_days)


def _merged(
    warehouse: Warehouse, incoming: Incoming, stored: DataFrame | None, stored_rows: int, *, by_days: bool
) -> MergePlan:
    """For rows that may meet stored ones, or each other. `stored` is None where the whole table is written anew."""
    table = incoming.table
    rows = side_by_side(incoming, stored)
    refuse_doubles(rows, incoming, by_days=by_days)
    triage = triaged(warehouse, rows, incoming.count + stored_rows, incoming)

    changes = triage.changes
    days = set(triage.days)
    one_at_a_time = len(triage.contested) > 1  # Each share is then worked out and kept before the next, to save memory.
    results = []
    if triage.uncontested is not None:
        results.append(triage.uncontested)
    for share in triage.contested:
        share = matched(share, incoming)
        if one_at_a_time:
            share = warehouse.keep(share)
        its_changes, its_days = counted_changes(share, incoming, by_days=by_days)
        changes += its_changes
        days |= its_days
        kept = winners(share, table, by_days=by_days).select(*table.names)
        if one_at_a_time:
            kept = warehouse.keep(kept)
        results.append(kept)

    removed = changes.unmentioned if by_days else 0
    if not changes.alter_table(removed):
        return MergePlan.no_write(changes)
    touched = on_days(table, days)
    rows = stacked(result.select(*table.names) for result in results)
    return MergePlan(
        changes,
        rows=_in_order(table, rows.where(touched)),
        replaces=True if stored is None else touched,
    )


def _count_and_empty_columns(stored: DataFrame, names: Sequence[str]) -> tuple[int, set[str]]:
    """From one pass: how many rows there are, and which of these columns is null in all of them."""
    value_counts = [F.count(name) for name in names]
    row_count, *counts = stored.agg(F.count("*"), *value_counts).collect()[0]
    empty = set()
    for name, count in zip(names, counts, strict=True):
        if not count:
            empty.add(name)
    return row_count, empty


def _all_new(incoming: Incoming, stored: DataFrame | None, span: str) -> MergePlan:
    """For rows that meet no others, as a new day's do."""
    if not incoming.count:
        return MergePlan.no_write(Changes())
    rows = incoming.table.select(incoming.rows)
    if stored is not None:  # If the write reads these days, Delta notices another writer who gets to them first.
        rows = stored.union(rows)
    if not _come_day_by_day(incoming):
        rows = _in_order(incoming.table, rows)
    return MergePlan(
        Changes(added=incoming.count),
        rows=rows,
        replaces=True if stored is None else span,
    )


def _read(warehouse: Warehouse, incoming: Incoming) -> DataFrame:
    """At least the stored rows that the new ones can meet. Of facts, only the files of their days are opened."""
    table = incoming.table
    if incoming.days and table.day in table.key:
        return warehouse.read_days(table, None, *incoming.days)
    return warehouse.read(table.name)


def _come_day_by_day(incoming: Incoming) -> bool:
    """Whether a long stretch of the rows has few of their days. A wrong answer only costs later runs some time."""
    if not incoming.days or incoming.count < _STRETCHES * _STRETCH:
        return False
    day = day_of(incoming.table)
    stretch = incoming.rows.limit(_STRETCH)
    first, last = stretch.agg(F.min(day), F.max(day)).collect()[0]
    first_of_all, last_of_all = incoming.days
    return _STRETCHES * (last - first) <= last_of_all - first_of_all


def _in_order(table: Table, rows: DataFrame) -> DataFrame:
    """Each task's files then cover one stretch of days each, without the cost of a shuffle."""
    return rows.sortWithinPartitions(table.timeline) if table.timeline else rows
