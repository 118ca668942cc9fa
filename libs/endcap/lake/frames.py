"""What several jobs ask of Spark."""

from collections.abc import Iterable
from functools import reduce

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError


def stacked(frames: Iterable[DataFrame]) -> DataFrame:
    """The rows of all frames, matched by name. A column that a frame lacks is null there."""
    return reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), frames)


def exact_sum(column: Column | str) -> Column:
    """A sum that does not depend on the rows' order, as a sum of doubles would."""
    values = F.col(column) if isinstance(column, str) else column
    return F.sum(values.try_cast("decimal(28,9)")).cast("double")


def sum_of_lines(column: str) -> Column:
    """The same for a few till lines, in whole millionths, which is several times as fast as in decimals."""
    return F.sum(F.rint(F.nanvl(column, F.lit(None)) * 1e6)) / 1e6


def draw(*columns: Column | str) -> Column:
    """A number from 0 to below 1 that looks random but depends on the values alone, so samples repeat."""
    return F.pmod(F.xxhash64(*columns), F.lit(2**30)) / 2**30


def at_most(frame: DataFrame, limit: int, refusal: str) -> pd.DataFrame:
    """The rows on the driver, unless there are more than it should hold."""
    rows = frame.limit(limit + 1).toArrow()
    if len(rows) > limit:
        raise EndcapError(refusal)
    return rows.to_pandas()
