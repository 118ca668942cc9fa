"""The sample that the driver learns from: some products in some stores."""

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.lake.inputs import DAILY_SALES
from endcap.shelf_state.model.calendar import Calendar
from endcap.shelf_state.prepare.days import ShelfRun

# The sample takes runs of neighbouring stores, since those of one distribution centre are evidence for each other.
RUNS = 6
RUN_STORES = 10


def sample(run: ShelfRun, calendar: Calendar, facts: DataFrame) -> pd.DataFrame:
    """Its facts. They are chosen by their ids alone, and so are the same on any cluster."""
    in_sample = F.col("store_id").isin(_stores(calendar))
    most_series = max(run.settings.learning_series_days // calendar.days, 1)
    is_chosen = _chosen_products(run.read(DAILY_SALES).where(in_sample), most_series)

    for_every_store = F.isnull("store_id")
    rows = facts.where(is_chosen & (in_sample | for_every_store))
    return rows.toArrow().to_pandas(strings_to_categorical=True)


def _chosen_products(sales: DataFrame, most_series: int) -> Column:
    """Products are taken in the order of their ids' hashes, for as long as their series fit, and at least one."""
    digest = F.xxhash64("product_id")
    series = sales.select("product_id", "store_id").distinct()
    series_counts = series.groupBy(digest.alias("digest")).count()
    first_products = series_counts.orderBy("digest").limit(most_series).toArrow().to_pandas()

    fits = first_products["count"].cumsum() <= most_series
    last = max(fits.sum(), 1) - 1
    return digest <= int(first_products.digest[last])


def _stores(calendar: Calendar) -> list[str]:
    """The first few of each stretch of the stores. Those whose sales are deliveries count only if all are."""
    stores = calendar.store_ids
    if not calendar.delivered_to.all():
        stores = stores[~calendar.delivered_to]
    runs = [neighbours[:RUN_STORES] for neighbours in np.array_split(stores, RUNS)]
    return np.concatenate(runs).tolist()
