"""The sample that the driver learns from: some products in some stores."""

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.lake.inputs import DAILY_SALES
from endcap.shelf_state.model.calendar import Calendar
from endcap.shelf_state.prepare.days import ShelfRun

# The sample takes runs of neighbouring stores, since those of one distribution centre are evidence for each other.
RUNS = 6
RUN_STORES = 10


def sample(run: ShelfRun, calendar: Calendar, facts: DataFrame) -> pd.DataFrame:
    """Its facts. They are chosen by their ids alone, and so are the same on any cluster."""
    with_tills = calendar.store_ids if calendar.delivered_to.all() else calendar.store_ids[~calendar.delivered_to]
    stores = np.concatenate([neighbours[:RUN_STORES] for neighbours in np.array_split(with_tills, RUNS)]).tolist()
    in_sample = F.col("store_id").isin(stores)
    most_series = max(run.settings.learning_series_days // calendar.days, 1)

    series = run.read(DAILY_SALES).where(in_sample).select("product_id", "store_id").distinct()
    lot = F.xxhash64("product_id")
    products = series.groupBy(lot.alias("lot")).count().orderBy("lot").limit(most_series).toArrow().to_pandas()
    fitting = max((products["count"].cumsum() <= most_series).sum(), 1)
    chosen = lot <= int(products.lot[fitting - 1])
    return facts.where(chosen & (in_sample | F.isnull("store_id"))).toArrow().to_pandas(strings_to_categorical=True)
