"""The workers' side of `fit_groups`, with a sort standing in for Spark's shuffle."""

import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from pyspark.sql.pandas.types import from_arrow_schema

from endcap.lake.contract import Column, Table
from endcap.running import parcels
from endcap.running.fitting import Fitting
from endcap.running.record import PROBLEMS

FIRSTS = Table("firsts", "", Column("shop", "string", ""), Column("value", "bigint", ""))


def first_values(group):
    rows = group["rows"]
    if (rows.value < 0).any():
        raise ValueError("negative")
    return {"firsts": rows.groupby("shop", as_index=False).first()}


def fitted(rows, *, together, call_bytes=2**20, fit=first_values):
    slotted = pa.record_batch(rows.assign(**{parcels.SLOT: rows.shop.astype(int) % 5})).replace_schema_metadata()
    halves = [slotted.slice(0, len(rows) // 2), slotted.slice(len(rows) // 2)]
    packed = pa.Table.from_batches([batch for half in halves for batch in parcels.pack("rows", [half])])
    schemas = {"rows": from_arrow_schema(slotted.drop_columns(parcels.SLOT).schema)}
    work = Fitting(fit, ["shop"], [FIRSTS, PROBLEMS], together, ordered=True).work
    result = pa.Table.from_batches(work(schemas, call_bytes, packed.sort_by(parcels.SLOT).to_batches()))
    return [sorted(tuple(row.values()) for row in result[n].combine_chunks().flatten().to_pylist()) for n in (1, 2)]


@given(st.integers(0, 99), st.booleans(), st.sampled_from([1, 2**20]))
def test_results_depend_on_neither_order_nor_company_and_failures_stay_alone(seed, together, call_bytes):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"shop": rng.integers(20, size=80).astype(str), "value": rng.integers(-2, 60, 80)})
    least = rows.groupby("shop").value.min()
    answers, problems = fitted(rows, together=together, call_bytes=call_bytes)
    assert answers == list(least[least >= 0].items())
    assert problems == [(None, f"shop {shop}", "ValueError: negative") for shop in least.index[least < 0]]


def test_a_call_gets_no_more_than_its_budget_and_one_slot():
    sizes = []
    rows = pd.DataFrame({"shop": np.arange(1000).astype(str), "value": 1})
    fitted(rows, together=True, call_bytes=1, fit=lambda group: sizes.append(len(group["rows"])) or {})
    assert sizes == [200] * 5
