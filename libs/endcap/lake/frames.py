"""What several jobs ask of Spark."""

from collections.abc import Iterable, Mapping
from datetime import date
from functools import reduce

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, NullType

from endcap.errors import EndcapError

_MILLIONTHS = 1e6
_DRAW_STEPS = 2**30


def union(frames: Iterable[DataFrame]) -> DataFrame:
    """The rows of frames that have the same columns in the same order."""
    return reduce(lambda one, other: one.union(other), frames)


def stacked(frames: Iterable[DataFrame]) -> DataFrame:
    """The rows of all frames, matched by name. A column that a frame lacks is null there."""
    frames = list(frames)
    if len(frames) == 1:
        return frames[0]

    # Each column's type, from the first frame in which it is more than a bare null.
    types: dict[str, DataType] = {}
    for frame in frames:
        for field in frame.schema:
            type_so_far = types.get(field.name, NullType())
            if isinstance(type_so_far, NullType):
                types[field.name] = field.dataType

    def completed(frame: DataFrame) -> DataFrame:  # Sail would leave a missing column without a type.
        present = set(frame.columns)
        columns = []
        for name, kind in types.items():
            columns.append(F.col(name) if name in present else _null(name, kind))
        return frame.select(columns)

    return union(map(completed, frames))


def no_rows(spark: SparkSession, types: Mapping[str, DataType | str]) -> DataFrame:
    """An empty frame with columns of these names and types."""
    columns = [_null(name, kind) for name, kind in types.items()]
    return spark.range(0).select(columns)


def _null(name: str, kind: DataType | str) -> Column:
    return F.lit(None).cast(kind).alias(name)


def day_value(day: date) -> Column:
    """A day as a constant. Handed over as a Python date, it would pass through the machine's time zone."""
    return F.lit(str(day)).cast("date")


def exact_sum(column: Column | str) -> Column:
    """A sum that does not depend on the rows' order, as a sum of doubles would."""
    values = F.col(column) if isinstance(column, str) else column
    return F.sum(values.try_cast("decimal(28,9)")).cast("double")


def sum_of_lines(column: str) -> Column:
    """The same for a few till lines, in whole millionths, which is several times as fast as in decimals."""
    values = F.nanvl(column, F.lit(None))
    millionths = F.rint(values * _MILLIONTHS)
    return F.sum(millionths) / _MILLIONTHS


def draw(*columns: Column | str) -> Column:
    """A number from 0 to below 1 that looks random but depends on the values alone, so samples repeat."""
    return F.pmod(F.xxhash64(*columns), F.lit(_DRAW_STEPS)) / _DRAW_STEPS


def at_most(frame: DataFrame, limit: int, refusal: str) -> pd.DataFrame:
    """The rows on the driver, unless there are more than it should hold."""
    return arrow_at_most(frame, limit, refusal).to_pandas()


def arrow_at_most(frame: DataFrame, limit: int, refusal: str) -> pa.Table:
    """The same rows as Arrow."""
    rows = frame.limit(limit + 1).toArrow()
    if len(rows) > limit:
        raise EndcapError(refusal)
    return rows
