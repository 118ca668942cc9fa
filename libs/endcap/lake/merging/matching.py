"""Which new and stored rows tell of the same thing, and which of them stays."""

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

_RECEIPT = "_receipt"
_MINUTE = 60
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR


def key_columns(table: Table) -> list[str]:
    """The key's values get columns of their own, since only the day of a time belongs to the key."""
    return [f"_key{position}" for position in range(len(table.key))]


def identity(table: Table) -> list[str]:
    """The columns in which rows agree if they tell of the same thing."""
    return [*key_columns(table), _RECEIPT] if table.repeats else key_columns(table)


def scope_of(table: Table) -> Column:
    """The store or market for which a file covers a day."""
    columns = dict(zip(table.key, key_columns(table), strict=True))
    places = [columns[name] for name in ("store_id", "dc_id", "market") if name in columns]
    return F.coalesce(*places, F.lit(""))


def scoped_day(table: Table) -> Column:
    """One number for each store's or market's day."""
    return F.xxhash64(scope_of(table), day_of(table))


def with_unknown_times(incoming: Incoming) -> Incoming:
    """Till lines at midnight come from a file with days alone, which does not speak of the time."""
    at_midnight = _second_of_day() == 0
    if not incoming.table.repeats or incoming.rows.where(at_midnight).isEmpty():
        return incoming
    rows = incoming.rows.withColumn(lacks("sold_at"), at_midnight)
    return replace(incoming, rows=rows, lacking=[*incoming.lacking, "sold_at"])


def side_by_side(incoming: Incoming, stored: DataFrame | None) -> DataFrame:
    """All rows, with their AGE and their `key_columns`."""
    table = incoming.table

    def aged(rows: DataFrame, age: Column, *, blank: bool = False, complete: bool = False) -> DataFrame:
        flags = [F.lit(False).alias(lacks(name)) if complete else lacks(name) for name in incoming.lacking]
        return rows.select(*table.names, *flags, age.alias(AGE), F.lit(blank).alias(BLANK))

    # Each file has two ages: an even one for its blanks, and the next for its values.
    age_of_blanks = 2 * F.col(FILE)
    rows = aged(incoming.rows, age_of_blanks + 1)
    if incoming.blanks is not None:
        blanks = aged(incoming.blanks, age_of_blanks, blank=True, complete=True)
        rows = rows.union(blanks.distinct())
    if stored is not None:
        rows = rows.union(aged(stored, F.lit(STORED), complete=True))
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
        rows = rows.withColumn("_only_blanks", only_blanks).where(~F.col("_only_blanks"))
    return _completed(rows, table, incoming.lacking) if incoming.lacking else rows


def winners(rows: DataFrame, table: Table, *, by_days: bool) -> DataFrame:
    """Each key's newest rows. With `by_days`, no stored row outlives a day that the new rows cover."""
    rows = rows.withColumn("_newest", F.max(AGE).over(_alike(table)))
    wins = F.col(AGE) == F.col("_newest")
    if by_days:
        rows = rows.withColumn("_day", scoped_day(table))
        rows = rows.withColumn("_newest_of_day", F.max(AGE).over(Window.partitionBy("_day")))
        is_new = F.col(AGE) != STORED
        day_is_untouched = F.col("_newest_of_day") == STORED
        wins &= is_new | day_is_untouched
    return rows.where(wins)


def refuse_doubles(rows: DataFrame, incoming: Incoming, *, by_days: bool) -> None:
    """An order that comes once with its id and once without would be stored twice."""
    table = incoming.table
    for name in incoming.unsure_keys:
        others = [other for other in table.key if other != name]
        # One file that has both kinds of row shows that they are different things.
        age_without = F.when(F.col(name).isNull(), F.col(AGE))
        age_with = F.when(F.col(name).isNotNull(), F.col(AGE))
        newest_differ = F.max(age_without) != F.max(age_with)
        oldest_differ = F.min(age_without) != F.min(age_with)
        in_different_files = newest_differ & oldest_differ
        # A file without markets covers no market's days, so those rows would stay.
        is_removed = (F.col(AGE) == STORED) & F.lit(by_days and name != "market")
        staying = rows.where(~F.col(BLANK) & ~is_removed)
        groups = staying.groupBy(*others).agg(in_different_files.alias("_twice"))
        if example := groups.where("_twice").select(*others).take(1):
            cure = "if the rows are for all markets, give --map market=" if name == "market" else "give --mode days."
            raise EndcapError(
                f"{table.name} would hold ({', '.join(others)}) = ({', '.join(map(str, example[0]))}) twice: "
                f"once with its {name}, and once without. Export it with {name} each time, or {cure}"
            )


def _with_receipt(rows: DataFrame, table: Table) -> DataFrame:
    """Tell apart the receipts of two tills that gave out the same number on one day.

    Lines are of one receipt if all name one shopper, or if they have the same time to the precision of the coarsest.
    """
    rows = rows.withColumn("_second", _second_of_day())
    second = F.col("_second")
    # How finely a line tells its time, in seconds.
    step = F.when(second == 0, _DAY).when(second % _MINUTE == 0, _MINUTE).otherwise(1)
    shopper = F.coalesce("shopper_id", F.lit(""))

    same_key = Window.partitionBy(*key_columns(table))
    rows = rows.withColumns(
        {
            "_step": F.max(step).over(same_key),
            "_first_shopper": F.min(shopper).over(same_key),
            "_last_shopper": F.max(shopper).over(same_key),
        }
    )
    all_are_named = F.col("_first_shopper") != ""
    all_are_one = F.col("_first_shopper") == F.col("_last_shopper")
    time_is_unknown = F.col("_step") == _DAY
    by_shopper = all_are_named & (all_are_one | time_is_unknown)
    rounded_time = (second - second % F.col("_step")).cast("string")
    return rows.withColumn(_RECEIPT, F.when(by_shopper, shopper).otherwise(rounded_time))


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
        line = F.row_number().over(of_one_file.orderBy("quantity", "sold_at", "sales_value", "shopper_id"))
        rows = rows.withColumns({"_line": line, "_lines": F.count("*").over(of_one_file)})

    # A column's source is the age of the newest file that speaks of it.
    sources = {}
    for name in lacking:
        age_if_given = F.when(~F.col(lacks(name)), F.col(AGE))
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
        shared = F.sum(known).over(alike) / lines if name in ADDITIVE else value
        value = F.when(as_many_lines, of_same_line).otherwise(shared)

    # In one file, a line at midnight beside one at noon is as it was written.
    from_another_file = source != F.col(AGE)
    return F.when(is_lacking & from_another_file, value).otherwise(F.col(name))
