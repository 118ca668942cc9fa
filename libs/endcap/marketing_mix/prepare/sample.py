"""The markets from which all the others borrow. They are few, so the driver can hold them."""

import pandas as pd
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

SAMPLED_MARKETS = 24
"""With this many, what is common is known about five times as well as one market differs from it."""


def sampled_markets(inputs: dict[str, DataFrame]) -> dict[str, dict[str, pd.DataFrame]]:
    """Each one's inputs, by name; none if there is only one market."""
    names = _sampled_names(inputs)
    if len(names) < 2:
        return {}

    sample: dict[str, dict[str, pd.DataFrame]] = {name: {} for name in names}
    in_sample = F.col("market").isin(names)
    for input_name, frame in inputs.items():
        rows = frame.where(in_sample).toArrow()
        # The engine's order of rows must not change a value.
        by_every_column = [(column, "ascending") for column in rows.column_names]
        rows = rows.sort_by(by_every_column)
        for name in names:
            own = rows.filter(pc.field("market") == name)
            sample[name][input_name] = own.to_pandas(date_as_object=False)
    return sample


def _sampled_names(inputs: dict[str, DataFrame]) -> list[str]:
    """Markets with lift tests of their own come first, since they have the most to lend."""
    own_tests = inputs["tests"].where(~F.col("national"))
    tested = own_tests.select("market").distinct().withColumn("tested", F.lit(True))
    markets = inputs["sales"].select("market").distinct().join(tested, "market", "left")
    # A hash is as good as a random order, and is the same on every engine and day.
    shuffled = markets.orderBy(F.col("tested").isNull(), F.md5("market"))
    first_markets = shuffled.limit(SAMPLED_MARKETS).collect()
    return [row.market for row in first_markets]
