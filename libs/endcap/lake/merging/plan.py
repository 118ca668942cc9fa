"""What to write, and in place of which stored rows."""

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


def planned(warehouse: Warehouse, incoming: Incoming, mode: str) -> MergePlan:
    """The write for a `mode` of merge, days or replace. Raises where the rows cannot be merged without a guess."""
    table = incoming.table
    if not incoming.count and incoming.blanks is None:  # An empty daily_sales would hide the transactions.
        return MergePlan(Changes(), None, False)

    # Where the day is part of the key, no row outside the new ones' span can match them.
    day_is_key = table.timeline in table.key
    span = between(table, *incoming.days) if incoming.days and day_is_key else "true"
    stored = None
    if mode != "replace" and warehouse.describe(table.name):
        stored = table.select(_read(warehouse, incoming).where(span))
    stored_rows, *filled = _filled(stored, incoming.absent)
    if not (incoming.overlap or stored_rows):
        return _all_new(incoming, stored, span)

    # A column that neither side has any value of needs no taking over, which is the dearest step.
    empty = {name for name, count in zip(incoming.absent, filled, strict=True) if not count}
    incoming = replace(incoming, lacking=[name for name in incoming.lacking if name not in empty])
    by_days = mode == "days" and day_is_key  # Of a folder's tables, those without days are merged.
    return _merged(warehouse, with_unknown_times(incoming), stored, stored_rows, by_days=by_days)


def _merged(
    warehouse: Warehouse, incoming: Incoming, stored: DataFrame | None, stored_rows: int, *, by_days: bool
) -> MergePlan:
    """For rows that may meet stored ones, or each other."""
    table = incoming.table
    rows = side_by_side(incoming, stored)
    refuse_doubles(rows, incoming, by_days=by_days)
    triage = triaged(warehouse, rows, incoming.count + stored_rows, incoming)

    changes = triage.changes
    days = set(triage.days)
    one_at_a_time = len(triage.contested) > 1  # Each share is then worked out and kept before the next, to save memory.
    results = [] if triage.settled is None else [triage.settled]
    for share in triage.contested:
        share = matched(share, incoming)
        if one_at_a_time:
            share = warehouse.keep(share)
        its_changes, its_days = counted_changes(share, incoming, by_days=by_days)
        changes += its_changes
        days |= its_days
        kept = winners(share, table, by_days=by_days).select(*table.names)
        results.append(warehouse.keep(kept) if one_at_a_time else kept)

    removed = changes.unmentioned if by_days else 0
    if not (changes.added or changes.replaced or changes.zeroed or removed):
        return MergePlan(changes, None, False)
    touched = on_days(table, days)
    rows = stacked(result.select(*table.names) for result in results).where(touched)
    return MergePlan(changes, _in_order(table, rows), True if stored is None else touched)


def _filled(stored: DataFrame | None, names: Sequence[str]) -> list[int]:
    """How many rows there are, and then how many have each of these columns. An empty one has nothing to hand on."""
    if stored is None:
        return [0] * (1 + len(names))
    return list(stored.agg(F.count("*"), *map(F.count, names)).collect()[0])


def _all_new(incoming: Incoming, stored: DataFrame | None, span: str) -> MergePlan:
    """For rows that meet no others, as a new day's do."""
    if not incoming.count:
        return MergePlan(Changes(), None, False)
    rows = incoming.table.select(incoming.rows)
    if stored is not None:  # If the write reads these days, Delta notices another writer who gets to them first.
        rows = stored.union(rows)
    if not _come_day_by_day(incoming):
        rows = _in_order(incoming.table, rows)
    return MergePlan(Changes(added=incoming.count), rows, True if stored is None else span)


def _read(warehouse: Warehouse, incoming: Incoming) -> DataFrame:
    table = incoming.table
    if incoming.days and table.day in table.key:
        return warehouse.read_days(table, None, *incoming.days)
    return warehouse.read(table.name)


def _come_day_by_day(incoming: Incoming) -> bool:
    """Whether a long stretch of the rows has few of their days. A wrong answer only costs later runs some time."""
    if not incoming.days or incoming.count < _STRETCHES * _STRETCH:
        return False
    day = day_of(incoming.table)
    first, last = incoming.rows.limit(_STRETCH).agg(F.min(day), F.max(day)).collect()[0]
    first_of_all, last_of_all = incoming.days
    return _STRETCHES * (last - first) <= last_of_all - first_of_all


def _in_order(table: Table, rows: DataFrame) -> DataFrame:
    """Each task's files then cover one stretch of days each, without the cost of a shuffle."""
    return rows.sortWithinPartitions(table.timeline) if table.timeline else rows
