"""The markets from which all the others borrow. They are few, so the driver can hold them."""

import pandas as pd
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

SAMPLED_MARKETS = 24
"""With this many, what is common is known about five times as well as one market differs from it."""


def sampled_markets(inputs: dict[str, DataFrame]) -> dict[str, dict[str, pd.DataFrame]]:
    """Each one's inputs, by name; none if there is only one market. Those with lift tests of their own come first."""
    tested = inputs["tests"].where(~F.col("national")).select("market").distinct().withColumn("tested", F.lit(True))
    markets = inputs["sales"].select("market").distinct().join(tested, "market", "left")
    shuffled = markets.orderBy(F.col("tested").isNull(), F.md5("market"))
    names = [row.market for row in shuffled.limit(SAMPLED_MARKETS).collect()]
    if len(names) < 2:
        return {}

    sample: dict[str, dict[str, pd.DataFrame]] = {name: {} for name in names}
    for part, frame in inputs.items():
        rows = frame.where(F.col("market").isin(names)).toArrow()
        rows = rows.sort_by([(column, "ascending") for column in rows.column_names])
        for name in names:
            sample[name][part] = rows.filter(pc.field("market") == name).to_pandas(date_as_object=False)
    return sample
