"""Counting the faults of conformed rows in one aggregation, and naming them only if there are any."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.conform import FAULT, fault
from endcap.lake.contract import Table
from endcap.lake.raw import FILE, PLACE
from endcap.wording import counted

_EXAMPLES = 3


@dataclass(frozen=True)
class Survey:
    rows: int
    suspect: bool
    """Whether a row has a fault or a key may stand twice. Keys are compared by hash, so `findings` decides."""
    days: tuple[date, date] | None
    """The first and the last day."""


@dataclass(frozen=True)
class Finding:
    rows: int
    files: list[int]
    stops: bool
    text: str


def key_of(table: Table) -> list[Column]:
    """The key's values. Of a time, only the day belongs to it."""
    return [F.to_date(name) if table[name].type == "timestamp_ntz" else F.col(name) for name in table.key]


def day_of(table: Table) -> Column:
    """The day by which the table's rows are kept together, or null where they have none."""
    return F.to_date(table.timeline) if table.timeline else F.lit(None).cast("date")


def survey(rows: DataFrame, table: Table) -> Survey:
    """One pass. A series' days are bits in words of 64, so finding repeated keys shuffles only the words."""
    day, dated = day_of(table), table.timeline in table.key
    series = [name for name in table.key if name != table.timeline]
    day_number = F.coalesce(F.unix_date(day), F.lit(0)) if dated else F.lit(0)
    word = F.xxhash64(FILE, F.shiftright(day_number, 6), *series)  # 2**6 days to a word.
    bit = F.call_function("shiftleft", F.lit(1).cast("long"), day_number.bitwiseAND(63))
    words = rows.groupBy(F.col(FILE) if table.repeats else word).agg(
        F.count("*").alias("rows"),
        F.count_if(F.col(FAULT).isNotNull()).alias("bad"),
        F.bit_count(F.bit_or(bit)).alias("keys"),
        F.min(day).alias("first"),
        F.max(day).alias("last"),
    )
    totals = words.agg(F.sum("rows"), F.sum("bad"), F.sum("keys"), F.min("first"), F.max("last"))
    count, bad, keys, first, last = totals.collect()[0]
    return Survey(count or 0, bool(bad) or (keys != count and not table.repeats), (first, last) if first else None)


def with_repeats(rows: DataFrame, table: Table) -> DataFrame:
    """The rows, with a fault on every one that shares its key with another of its file."""
    if table.repeats:
        return rows
    # A bad row counts too: of two rows with one key, the readable one need not be the right one.
    repeated = F.count("*").over(Window.partitionBy(FILE, *table.key)) > 1
    twice = fault(F.lit(", ".join(table.key)), F.lit("must not stand twice; keep one row, or add them up"), _key(table))
    return rows.withColumn(FAULT, F.coalesce(FAULT, F.when(repeated, twice)))


def findings(rows: DataFrame, table: Table, places: Mapping[int, str]) -> list[Finding]:
    """Each kind of fault with its count and first examples. `places` has a phrase per file, such as "a.csv line"."""
    bad = rows.where(F.col(FAULT).isNotNull()).select(f"{FAULT}.*", FILE, PLACE, _key(table).alias("key"))
    kind = Window.partitionBy("column", "cause")
    # Rows with one key stand together, so that the examples show both.
    order = F.when(F.col("value") == F.col("key"), F.col("key")), FILE, PLACE, "key"
    counts = {"rows": F.count("*").over(kind), "files": F.collect_set(FILE).over(kind)}
    ranked = bad.withColumns(counts | {"rank": F.row_number().over(kind.orderBy(*order))})
    kinds: dict[tuple[str, str], list[Row]] = {}
    for row in sorted(ranked.where(F.col("rank") <= _EXAMPLES).collect(), key=lambda row: (-row["rows"], row["rank"])):
        kinds.setdefault((row["column"], row["cause"]), []).append(row)
    return [_finding(examples, table, places) for examples in kinds.values()]


def described(found: list[Finding]) -> str:
    count = sum(finding.rows for finding in found)
    return "\n  ".join([f"{counted(count, 'bad row')}:", *(finding.text for finding in found)])


def check(rows: DataFrame, table: Table, origin: str) -> None:
    """Refuse a user's own table if any of these rows breaks the contract."""
    if survey(rows, table).suspect and (found := findings(with_repeats(rows, table), table, {})):
        raise EndcapError(f"{origin}, read as {table.name}, has {described(found)}")


def _key(table: Table) -> Column:
    return F.concat_ws(", ", *(F.coalesce(F.col(name).cast("string"), F.lit("")) for name in table.key))


def _finding(examples: list[Row], table: Table, places: Mapping[int, str]) -> Finding:
    def shown(row: Row) -> str:
        by_key = f"the row with ({', '.join(table.key)}) = ({row['key'][:120]})"
        place = f"{places[row[FILE]]} {row[PLACE]}" if row[PLACE] else by_key
        return f"{row['value'][:60]!r} in {place}" if row["value"] else place

    first = examples[0]
    subject = f"{first['column'] or 'a row'} {first['cause']}"
    text = f"{subject} ({counted(first['rows'], 'row')}): {'; '.join(map(shown, examples))}"
    return Finding(first["rows"], first["files"], first["stops"], text)
