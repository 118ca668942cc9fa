"""Making one row of all that share a key: till lines become daily sales, or a catalogue."""

from collections.abc import Collection, Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.lake.contract import Table
from endcap.lake.inputs.columns import ADDITIVE
from endcap.lake.raw import FILE


def added_up(rows: DataFrame, table: Table, absent: Collection[str], flags: Sequence[str] = ()) -> DataFrame:
    """Amounts are summed, and any other column takes its commonest value. A flag holds where it did in every row.

    `absent` are the columns that no row has, and `flags` are further columns of truth values.
    """
    # Two shoppers' lines are never one.
    key = [name for name in table.names if name in table.key or name == "shopper_id"]
    given = [name for name in table.names if name not in key and name not in absent]
    amounts = [name for name in given if name in ADDITIVE]
    others = [name for name in given if name not in ADDITIVE]

    # In decimals, so that the same file gives the same sums in any order. Only a vast amount does not fit them.
    totals = []
    values = {}
    for name in amounts:
        exact = f"_exact_{name}"
        vast = f"_vast_{name}"
        in_decimals = F.col(name).try_cast("decimal(28,9)")
        rows = rows.withColumns({exact: in_decimals, vast: F.when(in_decimals.isNull(), F.col(name))})
        totals += [F.sum(exact).alias(exact), F.sum(vast).alias(vast)]
        values[name] = _plus(F.col(exact).cast("double"), F.col(vast))
    totals += [F.min(flag).alias(flag) for flag in flags]
    totals.append(F.max(FILE).alias(FILE))

    # First a row for each key and mix of other values, so that the votes are counted over few rows.
    rows = rows.groupBy(*key, *others).agg(*totals, F.count("*").alias("_rows"))
    if others:
        rows = rows.withColumns({f"_votes_{name}": _votes(key, name) for name in others})
        rows = rows.groupBy(*key).agg(*totals, *map(_commonest, others))

    for name in table.names:
        if name in absent and name not in key:
            values[name] = F.lit(None).cast(table[name].type)
    columns = [values.get(name, F.col(name)).alias(name) for name in table.names]
    return rows.select(*columns, FILE, *flags)


def _votes(key: Sequence[str], name: str) -> Column:
    """How many of a key's rows have this value. An empty one gets none."""
    return F.sum(F.when(F.col(name).isNotNull(), F.col("_rows")).otherwise(0)).over(Window.partitionBy(*key, name))


def _commonest(name: str) -> Column:
    """The value with the most votes. Of equals it is the greatest, so that the rows' order does not matter."""
    winner = F.max(F.struct(f"_votes_{name}", name))
    return winner[name].alias(name)


def _plus(one: Column, other: Column) -> Column:
    """Null only if both are."""
    return F.coalesce(one + other, one, other)
