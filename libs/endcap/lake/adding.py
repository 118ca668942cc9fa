"""Making one row of all that share a key: till lines become daily sales, or a catalogue."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.lake.contract import Table
from endcap.lake.inputs.columns import ADDITIVE
from endcap.lake.raw import FILE


def added_up(rows: DataFrame, table: Table, flags: Sequence[str] = ()) -> DataFrame:
    """Amounts are summed, and any other column takes its commonest value. A flag holds where it did in every row."""
    # Two shoppers' lines are never one.
    key = [name for name in table.names if name in table.key or name == "shopper_id"]
    results = [F.max(FILE).alias(FILE), *(F.min(flag).alias(flag) for flag in flags)]
    for name in table.names:
        if name in ADDITIVE:
            rows = rows.withColumn(f"_exact_{name}", F.col(name).try_cast("decimal(28,9)"))
            results.append(_sum(F.col(name), F.col(f"_exact_{name}")).alias(name))
        elif name not in key:
            rows = rows.withColumn(f"_votes_{name}", F.count(name).over(Window.partitionBy(*key, name)))
            results.append(F.max(F.struct(f"_votes_{name}", name))[name].alias(name))
    return rows.groupBy(*key).agg(*results)


def _sum(value: Column, exact: Column) -> Column:
    """In decimals, so that the same file gives the same sums in any order. Only a vast amount does not fit them."""
    return F.when(F.count(exact) == F.count(value), F.sum(exact).cast("double")).otherwise(F.sum(value))
