"""Which new and stored rows tell of the same thing, and which of them stays.

`side_by_side` gives each row an age, `matched` gives it an identity and the values that its file lacks, and `winners`
keeps each identity's newest rows. The identity is the key and, for till lines, the receipt.
"""

from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.checks import day_of, key_of
from endcap.lake.contract import Table
from endcap.lake.inputs.columns import ADDITIVE
from endcap.lake.merging.incoming import BLANK, Incoming, lacks
from endcap.lake.raw import FILE

AGE = "_age"
"""Orders the rows of one key: the stored ones, then file after file, and in a file a blank before a value."""
STORED = -1
"""The AGE of the rows that the table holds already."""

_RECEIPT = "_receipt"
"""Beside a till line: its shopper or its time, whichever tells two receipts with one number apart."""
_SCOPES = ("store_id", "dc_id", "market")

# In seconds.
_MINUTE = 60
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR


def is_new_row() -> Column:
    """Whether a row comes from a file, and not from the table."""
    return F.col(AGE) != STORED


def key_columns(table: Table) -> list[str]:
    """The key's values get columns of their own, since only the day of a time belongs to the key."""
    return [f"_key{position}" for position in range(len(table.key))]


def identity(table: Table) -> list[str]:
    """The columns in which rows agree if they tell of the same thing."""
    return [*key_columns(table), _RECEIPT] if table.repeats else key_columns(table)


def scope_of(table: Table) -> Column:
    """The store or market for which a file covers a day."""
    columns = dict(zip(table.key, key_columns(table), strict=True))
    scopes = [columns[name] for name in _SCOPES if name in columns]
    return F.coalesce(*scopes, F.lit(""))


def scoped_day(table: Table) -> Column:
    """One number for each store's or market's day."""
    return F.xxhash64(scope_of(table), day_of(table))


def with_unknown_times(incoming: Incoming) -> Incoming:
    """Till lines at midnight come from a file with days alone, which does not speak of the time."""
    at_midnight = _second_of_day() == 0
    if not incoming.table.repeats or incoming.rows.where(at_midnight).isEmpty():
        return incoming
    rows = incoming.rows.withColumn(lacks("sold_at"), at_midnight)
    lacking = [*incoming.lacking, "sold_at"]
    return replace(incoming, rows=rows, lacking=lacking)


def side_by_side(incoming: Incoming, stored: DataFrame | None) -> DataFrame:
    """The new rows, their blanks and the stored rows in one frame, with their AGE and their `key_columns`."""
    table = incoming.table

    def aged(rows: DataFrame, age: Column, *, blank: bool = False, complete: bool = False) -> DataFrame:
        """Rows that are `complete` speak of every column, so they never take over a value."""
        flags = []
        for name in incoming.lacking:
            flag = F.lit(False) if complete else F.col(lacks(name))
            flags.append(flag.alias(lacks(name)))
        return rows.select(
            *table.names,
            *flags,
            age.alias(AGE),
            F.lit(blank).alias(BLANK),
        )

    # Each file has two ages: an even one for its blanks, and the next for its values.
    age_of_blanks = 2 * F.col(FILE)
    rows = aged(incoming.rows, age_of_blanks + 1)
    if incoming.blanks is not None:
        blanks = aged(incoming.blanks, age_of_blanks, blank=True, complete=True)
        rows = rows.union(blanks.distinct())
    if stored is not None:
        oldest = aged(stored, F.lit(STORED), complete=True)
        rows = rows.union(oldest)
    keys = dict(zip(key_columns(table), key_of(table), strict=True))
    return rows.withColumns(keys)


def matched(rows: DataFrame, incoming: Incoming) -> DataFrame:
    """Rows that stand side by side, with their `identity` and the values that their own file does not speak of."""
    table = incoming.table
    if table.repeats:
        rows = _with_receipt(rows, table)
    if incoming.blanks is not None:
        # A blank with nothing to set to zero gives no row.
        only_blanks = F.min(BLANK).over(_alike(table))
        rows = rows.withColumn("_only_blanks", only_blanks)
        rows = rows.where(~F.col("_only_blanks"))
    if incoming.lacking:
        rows = _completed(rows, table, incoming.lacking)
    return rows


def winners(rows: DataFrame, table: Table, *, by_days: bool) -> DataFrame:
    """Each key's newest rows. With `by_days`, no stored row outlives a day that the new rows cover."""
    newest = F.max(AGE).over(_alike(table))
    rows = rows.withColumn("_newest", newest)
    wins = F.col(AGE) == F.col("_newest")
    if by_days:
        rows = rows.withColumn("_day", scoped_day(table))
        newest_of_day = F.max(AGE).over(Window.partitionBy("_day"))
        rows = rows.withColumn("_newest_of_day", newest_of_day)
        day_is_untouched = F.col("_newest_of_day") == STORED
        wins &= is_new_row() | day_is_untouched
    return rows.where(wins)


def refuse_doubles(rows: DataFrame, incoming: Incoming, *, by_days: bool) -> None:
    """An order that comes once with its id and once without would be stored twice."""
    table = incoming.table
    for name in incoming.unsure_keys:
        # --mode days removes the stored row. But a file without markets covers no market's days, so those would stay.
        removes_stored = by_days and name != "market"
        is_removed = (F.col(AGE) == STORED) & F.lit(removes_stored)
        staying = rows.where(~F.col(BLANK) & ~is_removed)

        others = [other for other in table.key if other != name]
        examples = (
            staying.groupBy(*others)
            .agg(_with_and_without(name).alias("_twice"))
            .where("_twice")
            .select(*others)
            .take(1)
        )
        if not examples:
            continue
        names = ", ".join(others)
        values = ", ".join(map(str, examples[0]))
        cure = "if the rows are for all markets, give --map market=" if name == "market" else "give --mode days."
        raise EndcapError(
            f"{table.name} would hold ({names}) = ({values}) twice: "
            f"once with its {name}, and once without. Export it with {name} each time, or {cure}"
        )


def _with_and_without(name: str) -> Column:
    """Whether a group's rows have this column in one file and lack it in another.

    One file that has both kinds of row shows that they are different things.
    """
    age = F.col(AGE)
    age_without = F.when(F.col(name).isNull(), age)
    age_with = F.when(F.col(name).isNotNull(), age)
    newest_differ = F.max(age_without) != F.max(age_with)
    oldest_differ = F.min(age_without) != F.min(age_with)
    return newest_differ & oldest_differ


def _with_receipt(rows: DataFrame, table: Table) -> DataFrame:
    """Tell apart the receipts of two tills that gave out the same number on one day.

    Lines are of one receipt if all name one shopper, or if they have the same time to the precision of the coarsest.
    """
    rows = rows.withColumn("_second", _second_of_day())
    second = F.col("_second")
    # How finely a line tells its time, in seconds.
    at_midnight = second == 0
    on_the_minute = second % _MINUTE == 0
    step = F.when(at_midnight, _DAY).when(on_the_minute, _MINUTE).otherwise(1)
    shopper = F.coalesce("shopper_id", F.lit(""))

    same_key = Window.partitionBy(*key_columns(table))
    rows = rows.withColumns(
        {
            "_step": F.max(step).over(same_key),
            "_first_shopper": F.min(shopper).over(same_key),
            "_last_shopper": F.max(shopper).over(same_key),
        }
    )
    all_are_named = F.col("_first_shopper") != ""  # An empty id would sort first.
    all_are_one = F.col("_first_shopper") == F.col("_last_shopper")
    time_is_unknown = F.col("_step") == _DAY
    by_shopper = all_are_named & (all_are_one | time_is_unknown)
    rounded_time = second - second % F.col("_step")
    receipt = F.when(by_shopper, shopper).otherwise(rounded_time.cast("string"))
    return rows.withColumn(_RECEIPT, receipt)


def _second_of_day() -> Column:
    time = F.col("sold_at")
    return _HOUR * F.hour(time) + _MINUTE * F.minute(time) + F.second(time).cast("int")


def _alike(table: Table, *further: str) -> WindowSpec:
    """The rows that tell of the same thing, and agree in these further columns."""
    return Window.partitionBy(*identity(table), *further)


def _completed(rows: DataFrame, table: Table, lacking: Sequence[str]) -> DataFrame:
    """The rows, each with the newest value that is known of a column that it lacks."""
    if table.repeats:  # A product's lines in a basket are numbered, to pair them with another file's.
        of_one_file = _alike(table, AGE)
        in_order = of_one_file.orderBy("quantity", "sold_at", "sales_value", "shopper_id")
        line = F.row_number().over(in_order)
        lines = F.count("*").over(of_one_file)
        rows = rows.withColumns({"_line": line, "_lines": lines})

    # A column's source is the age of the newest file that speaks of it.
    sources = {}
    for name in lacking:
        is_given = ~F.col(lacks(name))
        age_if_given = F.when(is_given, F.col(AGE))
        sources[f"_source_{name}"] = F.max(age_if_given).over(_alike(table))
    rows = rows.withColumns(sources)
    return rows.withColumns({name: _taken_over(table, name) for name in lacking})


def _taken_over(table: Table, name: str) -> Column:
    """A row's own value of this column or, if it lacks one, that of the column's source."""
    alike = _alike(table)
    is_lacking = F.col(lacks(name))
    source = F.col(f"_source_{name}")
    is_source = (F.col(AGE) == source) & ~is_lacking
    known = F.when(is_source, F.col(name))
    value = F.max(known).over(alike)

    if table.repeats:  # Line by line if they are as many. Else money goes in equal shares, so that none is lost.
        lines = F.col("_lines")
        as_many_lines = F.count_if(is_source).over(alike) == lines
        of_same_line = F.max(known).over(_alike(table, "_line"))
        if name in ADDITIVE:
            value = F.sum(known).over(alike) / lines
        value = F.when(as_many_lines, of_same_line).otherwise(value)

    # In one file, a line at midnight beside one at noon is as it was written.
    from_another_file = source != F.col(AGE)
    takes_over = is_lacking & from_another_file
    return F.when(takes_over, value).otherwise(F.col(name))
