"""Counting the faults of conformed rows in one aggregation, and naming them only if there are any.

Every table gets a `survey`. Only where that sees a bad row or a repeated key does `counted_faults` read the rows again,
for a message with counts and examples. Ingest calls the two itself, and a run calls `check` on a user's own table.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from heapq import nsmallest
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.conform import FAULT, fault
from endcap.lake.contract import Table
from endcap.lake.raw import FILE, PLACE, Hints
from endcap.wording import counted

_EXAMPLES = 3
"""Of each kind of fault."""
_SEARCHED = 10_000
"""The examples are the first among so many bad rows."""
_LONGEST_KEY = 120
_LONGEST_VALUE = 60
"""Characters that an example shows."""

_DAY_BITS = 6
"""A bitmap holds 2**6 days, so the last six bits of a day's number say which bit is the day's."""
_REPEATED = "_repeated"
_UNIT_SEPARATOR = "\x1f"
"""ASCII's sign for joining values, which no id holds."""


@dataclass(frozen=True)
class Survey:
    """What one pass tells of a table's rows."""

    rows: int
    """The bad ones too."""
    bad: int
    repeats: bool
    """Whether a key may stand twice, in one file or in two. Keys are compared by hash, so this is no proof."""
    days: tuple[date, date] | None
    """The first and the last day of the good rows."""


@dataclass(frozen=True)
class FaultCount:
    """One kind of fault, and the rows that have it."""

    rows: int
    stops: bool
    """Whether it stops even an ingest that may set bad rows aside."""
    text: str
    """Its line in a message, with examples."""


class _FaultKind(NamedTuple):
    """The fields of FAULT in which rows agree if one line of a message speaks for them all."""

    column: str | None
    cause: str
    stops: bool


def key_of(table: Table) -> list[Column]:
    """The key's values. Of a time, only the day belongs to it."""
    values = []
    for name in table.key:
        is_time = table[name].type == "timestamp_ntz"
        values.append(F.to_date(name) if is_time else F.col(name))
    return values


def day_of(table: Table) -> Column:
    """The day by which the table's rows are kept together, or null where they have none."""
    if table.timeline:
        return F.to_date(table.timeline)
    return F.lit(None).cast("date")


def key_text(table: Table) -> Column:
    """The key's values, for people to read."""
    return _joined(key_of(table), ", ")


def _key_in_file(table: Table) -> Column:
    """A row's file and key as one text, in which empty values match each other as nulls would not."""
    values = [F.col(name) for name in (FILE, *table.key)]
    return _joined(values, _UNIT_SEPARATOR)


def _joined(values: Sequence[Column], separator: str) -> Column:
    """The values as one text, in which a null keeps its place."""
    texts = [F.coalesce(value.cast("string"), F.lit("")) for value in values]
    return F.concat_ws(separator, *texts)


def survey(rows: DataFrame, table: Table, is_bad: Column) -> Survey:
    """Count the rows, the bad ones and the distinct keys in one pass.

    A series is a key without its day, such as a store's product. Each 64 days of it are one bitmap, in which each row
    sets its day's bit. A key stands twice if there are more rows than bits, so only the bitmaps need to be shuffled.
    """
    day = day_of(table)
    good_day = F.when(~is_bad, day)
    day_number = F.lit(0)
    if table.timeline in table.key:
        day_number = F.coalesce(F.unix_date(day), F.lit(0))
    lowest_bit = F.lit(1).cast("long")
    place_in_bitmap = day_number.bitwiseAND(2**_DAY_BITS - 1)
    day_bit = F.call_function("shiftleft", lowest_bit, place_in_bitmap)

    if table.repeats:  # Only two files can clash, and only on a day that both have for a store.
        group = F.xxhash64(day, "store_id")
        grouping = ["_group", FILE]
        has_repeats = F.count("*") > F.count_distinct("_group")
    else:
        series = [name for name in table.key if name != table.timeline]
        bitmap_number = F.shiftright(day_number, _DAY_BITS)
        group = F.xxhash64(bitmap_number, *series)
        grouping = ["_group"]
        has_repeats = F.sum("rows") > F.sum("keys")

    rows = rows.withColumn("_group", group)
    groups = rows.groupBy(*grouping).agg(
        F.count("*").alias("rows"),
        F.count_if(is_bad).alias("bad"),
        F.bit_count(F.bit_or(day_bit)).alias("keys"),
        F.min(good_day).alias("first"),
        F.max(good_day).alias("last"),
    )
    totals = groups.agg(
        F.sum("rows"),
        F.sum("bad"),
        has_repeats,
        F.min("first"),
        F.max("last"),
    )
    count, bad, repeats, first, last = totals.collect()[0]
    return Survey(
        rows=count or 0,
        bad=bad or 0,
        repeats=bool(repeats),
        days=(first, last) if first else None,
    )


def repeated_keys(rows: DataFrame, table: Table) -> DataFrame:
    """The keys that stand twice in one file. A bad row counts too: the readable one need not be the right one."""
    key = _key_in_file(table).alias(_REPEATED)
    counts = rows.groupBy(key).count()
    return counts.where(F.col("count") > 1).select(_REPEATED)


def with_repeats(rows: DataFrame, table: Table, repeated: DataFrame, cure: str) -> DataFrame:
    """The rows, with a fault on every one that has one of the `repeated_keys`. `cure` is the option that adds up."""
    same_key = _key_in_file(table) == F.col(_REPEATED)
    rows = rows.join(repeated, same_key, "left")
    stands_twice = fault(
        column=F.lit(", ".join(table.key)),
        cause=F.lit(f"must not stand twice; keep one row, or make one of them with {cure}"),
        value=key_text(table),
    )
    other_fault = F.col(FAULT)
    is_first_fault = other_fault.isNull() & F.col(_REPEATED).isNotNull()
    first_fault = F.when(is_first_fault, stands_twice).otherwise(other_fault)
    return rows.withColumn(FAULT, first_fault)


def without_repeats(rows: DataFrame, table: Table, repeated: DataFrame) -> DataFrame:
    """No row of the `repeated_keys` stays, since nothing tells which is right."""
    same_key = _key_in_file(table) == F.col(_REPEATED)
    return rows.join(repeated, same_key, "left_anti")


def counted_faults(rows: DataFrame, table: Table, places: Mapping[int, str]) -> list[FaultCount]:
    """Each kind of fault with its count and first examples, the commonest first.

    `places` has a phrase for each file's number, such as "a.csv line".
    """
    its_fault = F.col(FAULT)
    fields = [its_fault[name].alias(name) for name in ("column", "cause", "value", "stops")]
    key = key_text(table).alias("key")
    bad = rows.where(its_fault.isNotNull()).select(*fields, FILE, PLACE, key)
    searched = bad.take(_SEARCHED)
    counts = _rows_per_kind(bad, searched)

    def commonest_first(kind: _FaultKind) -> tuple[int, str]:
        return -counts[kind], str(tuple(kind))

    faults = []
    for kind in sorted(counts, key=commonest_first):
        examples = []
        for row in _first_examples(searched, kind):
            examples.append(_shown(row, table, places))
        subject = kind.column or "a row"
        text = f"{subject} {kind.cause} ({counted(counts[kind], 'row')})"
        if examples:
            text += ": " + "; ".join(examples)
        faults.append(FaultCount(counts[kind], kind.stops, text))
    return faults


def _rows_per_kind(bad: DataFrame, searched: list[Row]) -> Counter[_FaultKind]:
    """If the rows that were `searched` for examples are all the bad ones, counting them spares a pass."""
    if len(searched) < _SEARCHED:
        return Counter(map(_kind_of, searched))
    counts: Counter[_FaultKind] = Counter()
    for row in bad.groupBy(*_FaultKind._fields).count().collect():
        counts[_kind_of(row)] = row["count"]
    return counts


def _kind_of(row: Row) -> _FaultKind:
    return _FaultKind(row["column"], row["cause"], row["stops"])


def _first_examples(bad: list[Row], kind: _FaultKind) -> list[Row]:
    """By file and place. The rows of a repeated key stand together, so that both are shown."""

    def order(row: Row) -> tuple[str, int, int, str]:
        key = row["key"]
        repeated_key = key if row["value"] == key else ""
        return repeated_key, row[FILE], row[PLACE] or 0, key

    alike = [row for row in bad if _kind_of(row) == kind]
    return nsmallest(_EXAMPLES, alike, key=order)


def _shown(row: Row, table: Table, places: Mapping[int, str]) -> str:
    """A faulty value and where it stands: by its place in a file, or else by its row's key."""
    if row[PLACE]:
        place = f"{places[row[FILE]]} {row[PLACE]}"
    else:
        names = ", ".join(table.key)
        key = row["key"][:_LONGEST_KEY]
        place = f"the row with ({names}) = ({key})"
    if not row["value"]:
        return place
    value = row["value"][:_LONGEST_VALUE]
    return f"{value!r} in {place}"


def described(faults: list[FaultCount]) -> str:
    """What follows "TABLE has" in a message."""
    count = sum(one.rows for one in faults)
    lines = [f"{counted(count, 'bad row')}:"]
    lines += [one.text for one in faults]
    return "\n  ".join(lines)


def check(rows: DataFrame, table: Table, origin: str) -> None:
    """Refuse a user's own table if any of these rows breaks the contract. `origin` is its name in the message."""
    seen = survey(rows, table, is_bad=F.col(FAULT).isNotNull())
    if not (seen.bad or seen.repeats):
        return
    if seen.repeats and not table.repeats:
        cure = Hints(setting=f"inputs.{table.name}").adding_up
        repeated = repeated_keys(rows, table)
        rows = with_repeats(rows, table, repeated, cure)
    faults = counted_faults(rows, table, places={})
    if faults:
        raise EndcapError(f"{origin}, read as {table.name}, has {described(faults)}")
