"""A job of a few lines, for testing the ground without a model's cost."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.lake.contract import Column, Table
from endcap.lake.inputs import DAILY_SALES, ORDERS
from endcap.lake.location import Location
from endcap.lake.session import open_warehouse
from endcap.running.groups import fit_groups
from endcap.running.job import Job
from endcap.running.runner import run_job
from endcap.running.settings import JobSettings, PlatformSettings

TOTALS = Table(
    "totals",
    "Units per store",
    Column("store_id", "string", "The store", key=True),
    Column("units", "double", "Units sold"),
    Column("received", "double", "Units received"),
    Column("draw", "double", "A seeded random number"),
)
JOB = Job("toy", "How much?", JobSettings, (DAILY_SALES,), (ORDERS,), (DAILY_SALES,), (TOTALS,))


def sales(stores=("007", "7", "A"), days=20):
    index = pd.MultiIndex.from_product([stores, ["milk", "tea"], pd.date_range("2025-01-01", periods=days)])
    return index.to_frame(index=False, name=["store_id", "product_id", "date"]).assign(units=1.0)


def total(group):
    if group.key == ("bad",):
        raise CannotFit("it is a bad store")
    row = {"store_id": group.key[0], "units": group["sales"].units.sum()}
    row |= {"received": group["orders"].received_units.sum(), "draw": np.random.default_rng(group.seed).random()}
    return {"totals": pd.DataFrame([row])}


def answer(run):
    inputs = {"sales": run.read(DAILY_SALES), "orders": run.read(ORDERS)}
    run.write(TOTALS, fit_groups(run, inputs, ["store_id"], total, [TOTALS])["totals"])
    run.metric("TV&Radio/../x", "recall@10", 0.5)
    run.log_model({"slope": 2})


def run_toy(spark, warehouse, as_of=None, *, work=answer, platform=None, **settings):
    # The embedded engine's workers cannot import this, which costs them nothing but their head start.
    sys.modules["endcap.toy.job"] = SimpleNamespace(answer=work)
    location = Location.parse(warehouse)
    chosen = PlatformSettings(**({"tracking": {"enabled": False}} | (platform or {})))
    with open_warehouse(location, chosen.spark, spark) as opened:
        return run_job(JOB, opened, JobSettings(**settings), chosen, as_of)
