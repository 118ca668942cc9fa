"""Ids in the other inputs that match nothing in the sales. Workers note them in passing, which spares a scan."""

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.lake.contract import Column, Table
from endcap.shelf_state.facts import Kind
from endcap.shelf_state.store_calendar import Calendar

IDS = Table(
    "ids",
    "The ids in each input",
    Column("input", "string", "The input table"),
    Column("field", "string", "The id's column"),
    Column("id", "string", "The id"),
    Column("matched", "boolean", "Whether the sales have it"),
)


def note_ids(facts: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
    parts, kind = [], facts.kind.to_numpy()
    for field in ("product_id", "store_id"):
        ids = facts[field].cat.categories
        present = np.zeros((len(Kind), len(ids) + 1), bool)
        present[kind, facts[field].cat.codes] = True
        matched = present[Kind.DAILY_SALES, :-1] if field == "product_id" else ids.isin(calendar.store_ids)
        for other in list(Kind)[1:]:
            own = present[other, :-1]
            parts.append(
                pd.DataFrame({"input": other.name.lower(), "field": field, "id": ids[own], "matched": matched[own]})
            )
    return pd.concat(parts)


def count_ids(ids: DataFrame) -> DataFrame:
    """The arguments of `Run.report_ids`, for each input and column."""
    unmatched = F.when(~F.col("matched"), F.col("id"))
    counts = ids.distinct().groupBy("input", "field")
    return counts.agg(
        F.count("id").alias("total"), F.count(unmatched).alias("unmatched"), F.min(unmatched).alias("example")
    )
