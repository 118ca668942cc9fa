"""What to write, and in place of which stored rows."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.lake.checks import day_of
from endcap.lake.contract import Table
from endcap.lake.merging.changes import Changes, counted_changes
from endcap.lake.merging.days import between, on_days
from endcap.lake.merging.incoming import Incoming
from endcap.lake.merging.matching import refuse_doubles, side_by_side, winners
from endcap.lake.warehouse import Warehouse

_STRETCH = 50_000
"""So many rows show whether a file goes day by day."""


@dataclass(frozen=True)
class Plan:
    changes: Changes
    rows: DataFrame | None
    """What to write; nothing, if nothing changes."""
    replaces: bool | str
    """The stored rows that these stand for: all, or those that meet this SQL."""


def planned(warehouse: Warehouse, incoming: Incoming, mode: str) -> Plan:
    """Raises where the rows cannot be merged without a guess. Nothing is written."""
    table = incoming.table
    if not incoming.count and incoming.blanks is None:  # An empty daily_sales would hide the transactions.
        return Plan(Changes(), None, False)
    day_is_key = table.timeline in table.key
    span = between(table, *incoming.days) if incoming.days and day_is_key else "true"
    stored = None
    if mode != "replace" and warehouse.describe(table.name):
        stored = table.select(_read(warehouse, incoming).where(span))
    if not incoming.overlap and (stored is None or stored.isEmpty()):
        return _all_new(incoming, stored, span)

    by_days = mode == "days" and day_is_key  # Of a folder's tables, those without days are merged.
    rows = side_by_side(incoming, stored)
    refuse_doubles(rows, incoming, by_days=by_days)
    changes, days = counted_changes(rows, incoming, by_days=by_days)
    if not (changes.added or changes.replaced or changes.zeroed or (by_days and changes.unmentioned)):
        return Plan(changes, None, False)
    touched = on_days(table, days)
    rows = winners(rows.where(touched) if day_is_key else rows, table, by_days=by_days).where(touched)
    return Plan(changes, _in_order(table, table.select(rows)), True if stored is None else touched)


def _all_new(incoming: Incoming, stored: DataFrame | None, span: str) -> Plan:
    """For rows that meet no others, as a new day's do."""
    if not incoming.count:
        return Plan(Changes(), None, False)
    rows = incoming.table.select(incoming.rows)
    if stored is not None:  # If the write reads these days, Delta notices another writer who gets to them first.
        rows = stored.union(rows)
    if not _come_day_by_day(incoming):
        rows = _in_order(incoming.table, rows)
    return Plan(Changes(added=incoming.count), rows, True if stored is None else span)


def _read(warehouse: Warehouse, incoming: Incoming) -> DataFrame:
    table = incoming.table
    if incoming.days and table.day in table.key:
        return warehouse.read_days(table, None, *incoming.days)
    return warehouse.read(table.name)


def _come_day_by_day(incoming: Incoming) -> bool:
    """Whether a long stretch of the rows has few of their days. A wrong answer only costs later runs some time."""
    if not incoming.days or incoming.count < 10 * _STRETCH:
        return False
    day = day_of(incoming.table)
    first, last = incoming.rows.limit(_STRETCH).agg(F.min(day), F.max(day)).collect()[0]
    return 10 * (last - first) <= incoming.days[1] - incoming.days[0]


def _in_order(table: Table, rows: DataFrame) -> DataFrame:
    """Each task's files then cover one stretch of days each, without the cost of a shuffle."""
    return rows.sortWithinPartitions(table.timeline) if table.timeline else rows
