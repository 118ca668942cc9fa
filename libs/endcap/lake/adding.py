"""Making one row of all that share a key: till lines become daily sales, or a catalogue."""

from collections.abc import Collection, Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.lake.contract import Table
from endcap.lake.inputs.columns import ADDITIVE
from endcap.lake.raw import FILE


def added_up(rows: DataFrame, table: Table, absent: Collection[str], flags: Sequence[str] = ()) -> DataFrame:
    """Amounts are summed, and any other column takes its commonest value. A flag holds where it did in every row."""
    # Two shoppers' lines are never one.
    key = [name for name in table.names if name in table.key or name == "shopper_id"]
    given = [name for name in table.names if name not in key and name not in absent]
    amounts = [name for name in given if name in ADDITIVE]
    others = [name for name in given if name not in ADDITIVE]

    # In decimals, so that the same file gives the same sums in any order. Only a vast amount does not fit them.
    for name in amounts:
        exact = F.col(name).try_cast("decimal(28,9)")
        rows = rows.withColumns({f"_exact_{name}": exact, f"_vast_{name}": F.when(exact.isNull(), F.col(name))})
    parts = [f"_{kind}_{name}" for name in amounts for kind in ("exact", "vast")]
    totals = [
        *(F.sum(part).alias(part) for part in parts),
        *(F.min(flag).alias(flag) for flag in flags),
        F.max(FILE).alias(FILE),
    ]
    rows = rows.groupBy(*key, *others).agg(*totals, F.count("*").alias("_rows"))
    if others:
        rows = rows.withColumns({f"_votes_{name}": _votes(key, name) for name in others})
        commonest = (F.max(F.struct(f"_votes_{name}", name))[name].alias(name) for name in others)
        rows = rows.groupBy(*key).agg(*totals, *commonest)

    sums = {name: _plus(F.col(f"_exact_{name}").cast("double"), F.col(f"_vast_{name}")) for name in amounts}
    empty = {name: F.lit(None).cast(table[name].type) for name in table.names if name not in (*key, *given)}
    values = sums | empty
    return rows.select(*(values.get(name, F.col(name)).alias(name) for name in table.names), FILE, *flags)


def _votes(key: Sequence[str], name: str) -> Column:
    """How many of a key's rows have this value. An empty one gets none."""
    return F.sum(F.when(F.col(name).isNotNull(), F.col("_rows")).otherwise(0)).over(Window.partitionBy(*key, name))


def _plus(one: Column, other: Column) -> Column:
    return F.coalesce(one + other, one, other)
