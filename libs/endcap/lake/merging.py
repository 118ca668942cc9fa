"""Working out what new rows change in a table, so that only those days are written again, or none.

The stored rows of the new rows' days are put beside them as one more file, the oldest. For each key, the newest file
that has it wins, and a column that it lacks comes from the newest file that does not.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from heapq import nlargest

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.checks import day_of, key_of
from endcap.lake.contract import Table
from endcap.lake.inputs.columns import ADDITIVE
from endcap.lake.raw import FILE
from endcap.lake.warehouse import Warehouse

BLANK = "_blank"
"""Marks the zero that stands for an empty cell of a wide file. It only ever takes the place of another row."""

_AGE = "_age"
"""Orders the rows of one key: the stored ones, then file after file, and in a file a blank before a value."""
_STORED = -1
_MOST_SPANS = 32
_STRETCH = 50_000


def lacks(name: str) -> str:
    """The flag that says that a row's file does not speak of this column."""
    return f"_lacks_{name}"


@dataclass(frozen=True)
class Incoming:
    table: Table
    rows: DataFrame
    """Good rows: the table's columns, FILE, and a flag for each of the `lacking` columns."""
    count: int
    days: tuple[date, date] | None
    """The first and the last, of the blanks too."""
    lacking: Sequence[str] = ()
    """The columns that some row does not speak of."""
    blanks: DataFrame | None = None
    overlap: bool = False
    """Whether two files may share a key."""
    if_files_differ: str | None = None
    """The cure, where two files must not give one key different values. Otherwise the later file wins."""
    unsure_keys: Sequence[str] = ()
    """Optional columns of the key, such as order_id, whose emptiness does not tell a row from another."""


@dataclass(frozen=True)
class Changes:
    """The first three count new rows, and the others stored ones."""

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    zeroed: int = 0
    """Set to zero by a blank."""
    unmentioned: int = 0
    """On a day that the new rows cover for that store or market, but with a key that they lack."""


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
    span = between(table, *incoming.days) if incoming.days and table.timeline in table.key else "true"
    stored = None
    if mode != "replace" and warehouse.describe(table.name):
        stored = table.select(_read(warehouse, incoming).where(span))
    if not incoming.overlap and (stored is None or stored.isEmpty()):
        if not incoming.count:  # An empty daily_sales would hide the one that is derived from transactions.
            return Plan(Changes(), None, False)
        rows = table.select(incoming.rows)
        if stored is not None:  # If the write reads these days, Delta notices another writer who gets to them first.
            rows = stored.union(rows)
        rows = rows if _come_day_by_day(incoming) else _in_order(table, rows)
        return Plan(Changes(incoming.count), rows, True if stored is None else span)

    rows = _side_by_side(incoming, stored)
    _refuse_doubles(rows, incoming, removes=mode == "days")
    changes, days = _changes(rows, incoming, removes=mode == "days")
    if not (changes.added or changes.replaced or changes.zeroed or (mode == "days" and changes.unmentioned)):
        return Plan(changes, None, False)
    touched = on_days(table, days)
    rows = _winners(rows.where(touched) if table.timeline in table.key else rows, table, removes=mode == "days")
    return Plan(changes, _in_order(table, table.select(rows.where(touched))), True if stored is None else touched)


def _read(warehouse: Warehouse, incoming: Incoming) -> DataFrame:
    table = incoming.table
    if incoming.days and table.day in table.key:
        return warehouse.read_days(table, None, *incoming.days)
    return warehouse.read(table.name)


def _identity(table: Table) -> list[str]:
    """The columns in which rows agree if they tell of the same thing."""
    return [f"_key{position}" for position in range(len(table.key) + table.repeats)]


def _side_by_side(incoming: Incoming, stored: DataFrame | None) -> DataFrame:
    """All rows with their identity and age, and with the values that their own file does not speak of."""
    table = incoming.table
    flags = [lacks(name) for name in incoming.lacking]

    def aged(rows: DataFrame, age: Column, *, blank: bool = False, speaks: bool = False) -> DataFrame:
        own_flags = [F.lit(False).alias(flag) if speaks else flag for flag in flags]
        return rows.select(*table.names, *own_flags, age.alias(_AGE), F.lit(blank).alias(BLANK))

    rows = aged(incoming.rows, 2 * F.col(FILE) + 1)
    if incoming.blanks is not None:
        rows = rows.union(aged(incoming.blanks, 2 * F.col(FILE), blank=True, speaks=True).distinct())
    if stored is not None:
        rows = rows.union(aged(stored, F.lit(_STORED), speaks=True))
    rows = rows.withColumns(dict(zip(_identity(table), key_of(table), strict=False)))
    if table.repeats:
        rows = _with_receipt(rows, table)
    if incoming.blanks is not None:
        only_blanks = F.min(BLANK).over(Window.partitionBy(*_identity(table)))
        rows = rows.withColumn("_idle", only_blanks).where(~F.col("_idle"))
    return _completed(rows, table, incoming.lacking) if incoming.lacking else rows


def _with_receipt(rows: DataFrame, table: Table) -> DataFrame:
    """Tell apart the receipts of two tills that gave out the same number on one day.

    Lines are of one receipt if they have the same time, to the precision of the coarser, or all name one shopper.
    """
    *key, receipt = _identity(table)
    alike = Window.partitionBy(*key)
    time, shopper = F.col("sold_at"), F.col("shopper_id")
    second_of_day = F.hour(time) * 3600 + F.minute(time) * 60 + F.second(time).cast("int")
    rows = rows.withColumn("_second", second_of_day)
    second = F.col("_second")
    rows = rows.withColumns(
        {
            "_undated": F.min(second).over(alike) == 0,
            "_by_minute": F.min(second % 60).over(alike) == 0,
            "_all_known": F.min(shopper.isNotNull()).over(alike),
            "_one_shopper": F.min(shopper).over(alike) == F.max(shopper).over(alike),
        }
    )
    told_by = (
        F.when(F.col("_all_known") & (F.col("_one_shopper") | F.col("_undated")), shopper)
        .when(F.col("_undated"), "")
        .when(F.col("_by_minute"), (second - second % 60).cast("string"))
        .otherwise(second.cast("string"))
    )
    rows = rows.withColumn(receipt, told_by)
    # A file with days alone does not speak of the time.
    known_time = F.max(time).over(Window.partitionBy(*key, receipt))
    return rows.withColumn("sold_at", F.when((second == 0) & (F.col(_AGE) != _STORED), known_time).otherwise(time))


def _completed(rows: DataFrame, table: Table, lacking: Sequence[str]) -> DataFrame:
    """The rows, each with the newest value that is known of a column that it lacks."""
    identity = _identity(table)
    alike = Window.partitionBy(*identity)
    if table.repeats:
        of_one_file = Window.partitionBy(*identity, _AGE)
        line = F.row_number().over(of_one_file.orderBy("sold_at", "quantity", "sales_value"))
        rows = rows.withColumns({"_line": line, "_lines": F.count("*").over(of_one_file)})
    sources = {f"_source_{name}": F.max(F.when(~F.col(lacks(name)), F.col(_AGE))).over(alike) for name in lacking}
    rows = rows.withColumns(sources)

    values = {}
    for name in lacking:
        is_source = F.col(_AGE) == F.col(f"_source_{name}")
        known = F.when(is_source, F.col(name))
        value = F.max(known).over(alike)
        if table.repeats and name in ADDITIVE:  # Line by line, or else in equal shares, so that no money is lost.
            as_many_lines = F.count_if(is_source).over(alike) == F.col("_lines")
            same_line = F.max(known).over(Window.partitionBy(*identity, "_line"))
            value = F.when(as_many_lines, same_line).otherwise(F.sum(known).over(alike) / F.col("_lines"))
        values[name] = F.when(F.col(lacks(name)), value).otherwise(F.col(name))
    return rows.withColumns(values)


def _refuse_doubles(rows: DataFrame, incoming: Incoming, *, removes: bool) -> None:
    """An order that comes once with its id and once without would be stored twice."""
    table = incoming.table
    for name in incoming.unsure_keys:
        others = [other for other in table.key if other != name]
        unnamed = F.when(F.col(name).isNull(), F.col(_AGE))
        named = F.when(F.col(name).isNotNull(), F.col(_AGE))
        apart = (F.max(unnamed) != F.max(named)) & (F.min(unnamed) != F.min(named))
        is_removed = (F.col(_AGE) == _STORED) & F.lit(removes and name != "market")
        groups = rows.where(~F.col(BLANK) & ~is_removed).groupBy(*others).agg(apart.alias("_apart"))
        if example := groups.where("_apart").select(*others).take(1):
            by_days = " To replace the stored days, give --mode days." if name == "order_id" else ""
            as_meant = f" If the rows are for all of them, say so with --map {name}=" if name == "market" else ""
            raise EndcapError(
                f"{table.name} would hold ({', '.join(others)}) = ({', '.join(map(str, example[0]))}) twice: "
                f"once with its {name}, and once without. Export it with {name} each time.{by_days}{as_meant}"
            )


def _changes(rows: DataFrame, incoming: Incoming, *, removes: bool) -> tuple[Changes, set[date]]:
    """One pass: the counts, and the days that change. A key is unchanged if its rows' hashes add up to the same."""
    table = incoming.table
    # xxhash64 passes over nulls, so a value that moved to the next column would go unseen.
    content = F.shiftright(F.xxhash64(*table.names, *(F.col(name).isNull() for name in table.names)), 16)
    rules = [column.rule for column in table.columns if column.rule and column.name in incoming.lacking]
    rows = rows.withColumns({"_day": day_of(table), "_scope": _scope(table)})
    versions = rows.groupBy(*_identity(table), _AGE).agg(
        F.count_if(~F.col(BLANK)).alias("rows"),
        F.sum(content).alias("content"),
        F.max("_day").alias("day"),
        F.max("_scope").alias("scope"),
        F.max(F.coalesce(*(F.when(~F.expr(rule.condition), rule.cure) for rule in rules), F.lit(""))).alias("broken"),
    )

    is_new = F.col(_AGE) != _STORED
    given = F.when(is_new & (F.col("rows") > 0), F.col("content"))
    keys = versions.groupBy(*_identity(table)).agg(
        F.max(is_new).alias("new"),
        *(F.max_by(name, _AGE).alias(name) for name in ("rows", "content", "day", "scope", "broken")),
        *(F.max(F.when(~is_new, F.col(name))).alias(f"old_{name}") for name in ("content", "day")),
        (F.min(given) != F.max(given)).alias("differ"),
    )

    new, count = F.col("new"), F.col("rows")
    key = F.concat_ws(", ", *(F.col(name).cast("string") for name in _identity(table)[: len(table.key)]))
    is_added = F.col("old_content").isNull()
    is_same = F.col("old_content").eqNullSafe(F.col("content"))
    changed = new & ~is_same
    # A correction can move a unit to another day, so a change has two.
    days = keys.groupBy(
        "scope",
        "day",
        F.when(changed, F.col("old_day")).alias("left") if _moves(table) else F.lit(None).cast("date").alias("left"),
    ).agg(
        F.sum(F.when(is_added, count)).alias("added"),
        F.sum(F.when(changed & ~is_added, count)).alias("replaced"),
        F.sum(F.when(new & is_same, count)).alias("unchanged"),
        F.count_if(changed & (count == 0)).alias("zeroed"),
        F.when(F.max(new) & F.lit(table.timeline in table.key), F.sum(F.when(~new, count))).alias("unmentioned"),
        F.max(changed).alias("changed"),
        F.min(F.when(F.col("differ"), key)).alias("differing"),
        F.min(F.when(new & (F.col("broken") != ""), F.concat(key, F.lit(": it "), "broken"))).alias("broken"),
    )
    touched = F.col("changed") | (F.col("unmentioned").isNotNull() & F.lit(removes))
    found = days.agg(
        *(F.coalesce(F.sum(name), F.lit(0)) for name in ("added", "replaced", "unchanged", "zeroed", "unmentioned")),
        F.collect_set(F.when(touched, F.col("day"))),
        F.collect_set("left"),
        F.min("differing"),
        F.min("broken"),
    )
    *counts, came, left, differing, broken = found.collect()[0]
    if differing and incoming.if_files_differ:
        raise EndcapError(
            f"Two files give {table.name} different values for ({', '.join(table.key)}) = ({differing}). "
            + incoming.if_files_differ
        )
    if broken:
        raise EndcapError(
            f"{table.name} would keep a stored value that the new row contradicts, for {broken}. "
            f"Export {', '.join(incoming.lacking)} too."
        )
    return Changes(*counts), {*(came or ()), *(left or ())}


def _moves(table: Table) -> bool:
    return bool(table.timeline) and table.timeline not in table.key


def _scope(table: Table) -> Column:
    """The store or market for which a file covers a day."""
    names = [name for name in ("store_id", "dc_id", "market") if name in table.key]
    return F.coalesce(*names, F.lit(""))


def _winners(rows: DataFrame, table: Table, *, removes: bool) -> DataFrame:
    """Each key's newest rows. With `removes`, no stored row outlives a day that the new rows cover."""
    rows = rows.withColumn("_newest", F.max(_AGE).over(Window.partitionBy(*_identity(table))))
    wins = F.col(_AGE) == F.col("_newest")
    if removes:
        rows = rows.withColumn("_covered", F.max(_AGE).over(Window.partitionBy(_scope(table), day_of(table))))
        wins &= (F.col(_AGE) != _STORED) | (F.col("_covered") == _STORED)
    return rows.where(wins)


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
    return f"({table.timeline} >= '{first}' AND {table.timeline} < '{last + timedelta(1)}')"
