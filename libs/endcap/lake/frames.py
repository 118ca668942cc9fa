"""Two things that every job asks of Spark."""

from collections.abc import Iterable
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


def stacked(frames: Iterable[DataFrame]) -> DataFrame:
    """The rows of all frames, matched by name. A column that a frame lacks is null there."""
    return reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), frames)


def exact_sum(column: Column | str) -> Column:
    """A sum that does not depend on the rows' order, as a sum of doubles would."""
    values = F.col(column) if isinstance(column, str) else column
    return F.sum(values.try_cast("decimal(28,9)")).cast("double")
