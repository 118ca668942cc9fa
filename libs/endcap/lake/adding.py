"""Making one row of all that share a key: till lines become daily sales, or a catalogue."""

from collections.abc import Collection, Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.lake.contract import Table
from endcap.lake.inputs.columns import ADDITIVE
from endcap.lake.raw import FILE

_EXACT_TYPE = "decimal(28,9)"
"""Amounts are summed as decimals, so that the same file gives the same sums in any order."""
_ROW_COUNT = "_rows"


def added_up(rows: DataFrame, table: Table, absent: Collection[str], flags: Sequence[str] = ()) -> DataFrame:
    """A row per key, with the table's columns, the newest FILE and the flags.

    Amounts are summed, and any other column takes its commonest value. `absent` are the columns that no row has.
    `flags` are further columns of truth values: each holds for a key if it did in all of the key's rows.
    """
    key = []
    amounts = []
    others = []
    values = {}  # The result's columns, where they are not simply those of the grouped rows.
    for name in table.names:
        if name in table.key or name == "shopper_id":  # Two shoppers' lines are never one.
            key.append(name)
        elif name in absent:
            values[name] = F.lit(None).cast(table[name].type)
        elif name in ADDITIVE:
            amounts.append(name)
        else:
            others.append(name)

    # An amount that is too large for a decimal is summed apart, as a double.
    totals = []
    for name in amounts:
        exact = f"_exact_{name}"
        too_large = f"_too_large_{name}"
        as_decimal = F.col(name).try_cast(_EXACT_TYPE)
        as_double = F.when(as_decimal.isNull(), F.col(name))
        rows = rows.withColumns({exact: as_decimal, too_large: as_double})
        totals.append(F.sum(exact).alias(exact))
        totals.append(F.sum(too_large).alias(too_large))
        values[name] = _plus(F.col(exact).cast("double"), F.col(too_large))
    for flag in flags:
        totals.append(F.min(flag).alias(flag))
    totals.append(F.max(FILE).alias(FILE))

    # First a row for each key and mix of other values, so that the votes are counted over few rows.
    row_count = F.count("*").alias(_ROW_COUNT)
    rows = rows.groupBy(*key, *others).agg(*totals, row_count)
    if others:
        votes = {f"_votes_{name}": _votes(key, name) for name in others}
        commonest = [_commonest(name) for name in others]
        rows = rows.withColumns(votes)
        rows = rows.groupBy(*key).agg(*totals, *commonest)

    columns = []
    for name in table.names:
        value = values.get(name, F.col(name))
        columns.append(value.alias(name))
    return rows.select(*columns, FILE, *flags)


def _votes(key: Sequence[str], name: str) -> Column:
    """How many of a key's rows have this value. An empty one gets none."""
    has_value = F.col(name).isNotNull()
    votes = F.when(has_value, F.col(_ROW_COUNT)).otherwise(0)
    same_value = Window.partitionBy(*key, name)
    return F.sum(votes).over(same_value)


def _commonest(name: str) -> Column:
    """The value with the most votes. Of equals it is the greatest, so that the rows' order does not matter."""
    winner = F.max(F.struct(f"_votes_{name}", name))
    return winner[name].alias(name)


def _plus(one: Column, other: Column) -> Column:
    """A sum that is null only if both terms are."""
    return F.coalesce(one + other, one, other)
