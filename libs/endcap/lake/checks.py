"""Counting the faults of conformed rows in one aggregation, and naming them only if there are any."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from heapq import nsmallest

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.conform import FAULT, fault
from endcap.lake.contract import Table
from endcap.lake.raw import FILE, PLACE, Hints
from endcap.wording import counted

_EXAMPLES = 3
_SEARCHED = 10_000
"""The examples are the first among so many bad rows."""
_REPEATED = "_repeated"
_WORD_BITS = 6
"""A word has 2**6 bits, one for each day."""


@dataclass(frozen=True)
class Survey:
    """What one pass tells of a table's rows. `rows` counts the `bad` ones too."""

    rows: int
    bad: int
    repeats: bool
    """Whether a key may stand twice, in one file or in two. Keys are compared by hash, so this is no proof."""
    days: tuple[date, date] | None
    """The first and the last day of the good rows."""


@dataclass(frozen=True)
class Finding:
    """One kind of fault: how many rows have it, whether it stops even a lenient ingest, and its message."""

    rows: int
    stops: bool
    text: str


def key_of(table: Table) -> list[Column]:
    """The key's values. Of a time, only the day belongs to it."""
    return [F.to_date(name) if table[name].type == "timestamp_ntz" else F.col(name) for name in table.key]


def day_of(table: Table) -> Column:
    """The day by which the table's rows are kept together, or null where they have none."""
    return F.to_date(table.timeline) if table.timeline else F.lit(None).cast("date")


def key_text(table: Table) -> Column:
    """The key's values, for people to read."""
    return F.concat_ws(", ", *(F.coalesce(value.cast("string"), F.lit("")) for value in key_of(table)))


def survey(rows: DataFrame, table: Table, is_bad: Column) -> Survey:
    """Count the rows, the bad ones and the distinct keys in one pass.

    A series is a key without its day, such as a store's product. Each 64 days of it are one word, in which each row
    sets its day's bit. A key stands twice if there are more rows than bits, so only the words need to be shuffled.
    """
    day = day_of(table)
    good_day = F.when(~is_bad, day)
    day_number = F.lit(0)
    if table.timeline in table.key:
        day_number = F.coalesce(F.unix_date(day), F.lit(0))
    bit = F.call_function("shiftleft", F.lit(1).cast("long"), day_number.bitwiseAND(2**_WORD_BITS - 1))

    if table.repeats:  # Only two files can clash, and only on a day that both have for a store.
        word = F.xxhash64(day, "store_id")
        groups = ["_word", FILE]
        repeats = F.count("*") > F.count_distinct("_word")
    else:
        series = [name for name in table.key if name != table.timeline]
        word = F.xxhash64(F.shiftright(day_number, _WORD_BITS), *series)
        groups = ["_word"]
        repeats = F.sum("rows") > F.sum("keys")

    rows = rows.withColumn("_word", word)
    words = rows.groupBy(*groups).agg(
        F.count("*").alias("rows"),
        F.count_if(is_bad).alias("bad"),
        F.bit_count(F.bit_or(bit)).alias("keys"),
        F.min(good_day).alias("first"),
        F.max(good_day).alias("last"),
    )
    totals = words.agg(F.sum("rows"), F.sum("bad"), repeats, F.min("first"), F.max("last"))
    count, bad, repeated, first, last = totals.collect()[0]
    days = (first, last) if first else None
    return Survey(count or 0, bad or 0, bool(repeated), days)


def repeated_keys(rows: DataFrame, table: Table) -> DataFrame:
    """The keys that stand twice in one file. A bad row counts too: the readable one need not be the right one."""
    counts = rows.groupBy(_key_in_file(table).alias(_REPEATED)).count()
    return counts.where(F.col("count") > 1).select(_REPEATED)


def with_repeats(rows: DataFrame, table: Table, repeated: DataFrame, cure: str) -> DataFrame:
    """The rows, with a fault on every one that has one of the `repeated_keys`."""
    rows = rows.join(repeated, _key_in_file(table) == F.col(_REPEATED), "left")
    cause = f"must not stand twice; keep one row, or make one of them with {cure}"
    twice = fault(F.lit(", ".join(table.key)), F.lit(cause), key_text(table))
    is_first_fault = F.col(FAULT).isNull() & F.col(_REPEATED).isNotNull()
    return rows.withColumn(FAULT, F.when(is_first_fault, twice).otherwise(F.col(FAULT)))


def without_repeats(rows: DataFrame, table: Table, repeated: DataFrame) -> DataFrame:
    return rows.join(repeated, _key_in_file(table) == F.col(_REPEATED), "left_anti")


def _key_in_file(table: Table) -> Column:
    """A row's file and key as one text, in which empty values match each other as nulls would not."""
    values = (F.coalesce(F.col(name).cast("string"), F.lit("")) for name in (FILE, *table.key))
    return F.concat_ws("\x1f", *values)


def findings(rows: DataFrame, table: Table, places: Mapping[int, str]) -> list[Finding]:
    """Each kind of fault with its count and first examples, the commonest first.

    `places` has a phrase per file, such as "a.csv line".
    """
    parts = [F.col(FAULT)[part].alias(part) for part in ("column", "cause", "value", "stops")]
    bad = rows.where(F.col(FAULT).isNotNull())
    bad = bad.select(*parts, FILE, PLACE, key_text(table).alias("key"))
    some = bad.take(_SEARCHED)
    counts: Counter[tuple[str | None, str, bool]] = Counter()
    if len(some) < _SEARCHED:  # Those are all, which spares a pass.
        counts.update((row["column"], row["cause"], row["stops"]) for row in some)
    else:
        for column, cause, stops, count in bad.groupBy("column", "cause", "stops").count().collect():
            counts[column, cause, stops] = count

    found = []
    for kind in sorted(counts, key=lambda kind: (-counts[kind], str(kind))):
        column, cause, stops = kind
        alike = [row for row in some if row["column"] == column and row["cause"] == cause]
        first = nsmallest(_EXAMPLES, alike, key=_order_of_examples)
        examples = "; ".join(_shown(row, table, places) for row in first)
        text = f"{column or 'a row'} {cause} ({counted(counts[kind], 'row')}): {examples}"
        found.append(Finding(counts[kind], stops, text.removesuffix(": ")))
    return found


def _order_of_examples(row: Row) -> tuple[str, int, int, str]:
    """By file and place. The rows of a repeated key stand together, so that both are shown."""
    repeated_key = row["key"] if row["value"] == row["key"] else ""
    return repeated_key, row[FILE], row[PLACE] or 0, row["key"]


def described(found: list[Finding]) -> str:
    """What follows "TABLE has" in a message."""
    count = sum(finding.rows for finding in found)
    return "\n  ".join([f"{counted(count, 'bad row')}:", *(finding.text for finding in found)])


def check(rows: DataFrame, table: Table, origin: str) -> None:
    """Refuse a user's own table if any of these rows breaks the contract."""
    seen = survey(rows, table, F.col(FAULT).isNotNull())
    if seen.repeats and not table.repeats:
        cure = Hints(setting=f"inputs.{table.name}").adding_up
        rows = with_repeats(rows, table, repeated_keys(rows, table), cure)
    found = findings(rows, table, {}) if seen.bad or seen.repeats else []
    if found:
        raise EndcapError(f"{origin}, read as {table.name}, has {described(found)}")


def _shown(row: Row, table: Table, places: Mapping[int, str]) -> str:
    """A faulty value and where it stands: by its place in a file, or else by its row's key."""
    by_key = f"the row with ({', '.join(table.key)}) = ({row['key'][:120]})"
    place = f"{places[row[FILE]]} {row[PLACE]}" if row[PLACE] else by_key
    return f"{row['value'][:60]!r} in {place}" if row["value"] else place
