"""The workers' side of `fit_groups`, with a sort standing in for Spark's shuffle."""

import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from endcap.lake.contract import Column, Table
from endcap.running import parcels
from endcap.running.fitting import COUNTS, Fitting
from endcap.running.on_spark import answer_task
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
    fitting = Fitting(fit, ["shop"], [FIRSTS, PROBLEMS], together, True, {"rows": slotted.schema.remove(2)})
    result = pa.Table.from_batches(answer_task(fitting, call_bytes, packed.sort_by(parcels.SLOT).to_batches()))
    tables = [result[table.name].combine_chunks().flatten().to_pylist() for table in (FIRSTS, PROBLEMS)]
    counts = [sum(result[name].drop_null().to_pylist()) for name in COUNTS]
    return *(sorted(tuple(row.values())[:3] for row in table) for table in tables), counts


@given(st.integers(0, 99), st.booleans(), st.sampled_from([1, 2**20]))
def test_results_depend_on_neither_order_nor_company_and_failures_stay_alone(seed, together, call_bytes):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"shop": rng.integers(20, size=80).astype(str), "value": rng.integers(-2, 60, 80)})
    least = rows.groupby("shop").value.min()
    answers, problems, counts = fitted(rows, together=together, call_bytes=call_bytes)
    assert answers == list(least[least >= 0].items())
    assert problems == [(None, f"shop {shop}", "ValueError: negative") for shop in least.index[least < 0]]
    assert counts == [len(answers), 0, len(problems)]


def test_a_call_gets_no_more_than_its_budget_and_one_slot():
    sizes = []
    rows = pd.DataFrame({"shop": np.arange(1000).astype(str), "value": 1})
    fitted(rows, together=True, call_bytes=1, fit=lambda group: sizes.append(len(group["rows"])) or {})
    assert sizes == [200] * 5
