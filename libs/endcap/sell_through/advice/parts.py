"""The tables that pass between a run's steps, and are not published."""

import pickle
from typing import Any

import pandas as pd

from endcap.lake.contract import Column, Table
from endcap.running.fitting import Group
from endcap.sell_through.tables import SELL_THROUGH

MODELS = Table(
    "models",
    "What was learned about a category, on its way to the category's shards",
    Column("category", "string", "The category", key=True),
    Column("model", "binary", "Pickled"),
)
LIFE = Table(
    "life",
    "A shard's part of its category's life table",
    Column("category", "string", "The category", key=True),
    Column("day", "bigint", "Days on offer", key=True),
    Column("change", "bigint", "By how many the units on offer change after that day"),
    Column("sold", "bigint", "Units sold on that day"),
)
TALLY = Table(
    "tally",
    "A shard's part of the single units' backtest",
    Column("forecast", "string", "Whose forecast", key=True),
    Column("tenth", "int", "The tenth in which its chance lies", key=True),
    Column("units", "double", "The units that were scored"),
    Column("predicted", "double", "Their chances, summed"),
    Column("expected", "double", "Their expected sales, on the days and at the discounts that they really had"),
    Column("observed", "double", "Their sales"),
    Column("squared_error", "double", "Of each chance against its outcome, summed"),
)
FAULTS = Table(
    "faults",
    "A shard's count of the shelves whose records have a fault",
    Column("fault", "string", "Its name", key=True),
    Column("shelves", "bigint", "How many have it"),
    Column("example", "string", "The first of them, in words"),
)
LOTS = Table(
    "lots",
    "The like units that came to a shelf on one day, with the answer that each of them gets",
    Column("first_number", "bigint", "The first of them that is left; empty where units have ids", optional=True),
    Column("last_number", "bigint", "The last", optional=True),
    *(column for column in SELL_THROUGH.columns if column.name != "unit_id"),
)


def packed(category: str, model: object) -> pd.DataFrame:
    """A row of `MODELS`."""
    return pd.DataFrame({"category": [category], "model": [pickle.dumps(model)]})


def unpacked(shard: Group) -> Any:
    """The model that a shard was given, if any. This run made it a moment ago."""
    models = shard.tables.get(MODELS.name)
    return pickle.loads(models["model"][0].as_py()) if models else None
