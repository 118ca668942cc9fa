import os
from functools import partial

import pandas as pd
import pytest
from pyspark import TaskContext

from endcap.errors import EndcapError
from endcap.lake.inputs import DAILY_SALES
from endcap.running.groups import fit_groups
from tests.running.toy import TOTALS, run_toy, sales
from tests.warehouses import fill, read

BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"


def task_of(group):
    return {
        "totals": pd.DataFrame(
            {"store_id": group.key, "units": 0, "received": 0, "draw": TaskContext.get().partitionId()}
        )
    }


def record_tasks(run):
    run.write(TOTALS, fit_groups(run, {"sales": run.read(DAILY_SALES)}, ["store_id"], task_of, [TOTALS])["totals"])


@pytest.mark.jvm
def test_few_groups_are_spread_evenly_and_the_session_is_left_as_it_was(spark, tmp_path):
    fill(tmp_path, {"daily_sales": sales(list("ABCDEFGH"))})
    result = run_toy(spark, tmp_path, work=record_tasks)
    assert read(tmp_path, "totals", result).draw.value_counts().tolist() == [4, 4]
    assert spark.conf.get(BATCH_BYTES, None) is None
    spark.conf.set(BATCH_BYTES, "7m")
    run_toy(spark, tmp_path, work=record_tasks)
    kept = spark.conf.get(BATCH_BYTES)
    spark.conf.unset(BATCH_BYTES)
    assert kept == "7m"


def fitting(fit):
    def answer(run):
        run.write(TOTALS, fit_groups(run, {"sales": run.read(DAILY_SALES)}, ["store_id"], fit, [TOTALS])["totals"])

    return answer


def with_bug_below(limit, group):
    if int(group.key[0]) < limit:
        return [][0]
    return {"totals": pd.DataFrame({"store_id": group.key, "units": 1, "received": 0, "draw": 0})}


def test_a_bug_in_a_tenth_of_the_groups_fails_the_run_and_leaves_its_trace(spark, tmp_path, capsys):
    fill(tmp_path, {"daily_sales": sales(list(map(str, range(20))), days=3)})
    good = run_toy(spark, tmp_path, work=fitting(partial(with_bug_below, 1)))
    assert "1 of 20 groups met a fault" in capsys.readouterr().err
    assert "in with_bug_below" in read(tmp_path, "problems").trace.item()

    with pytest.raises(EndcapError, match=r"2 of 20 groups met a fault.*IndexError"):
        run_toy(spark, tmp_path, work=fitting(partial(with_bug_below, 2)))
    assert read(tmp_path, "totals").run_id.tolist() == [good.run_id] * 19
    assert "in with_bug_below" in read(tmp_path, "runs").query("status == 'failed'").trace.item()


def threads_and_process(group):
    import threadpoolctl

    threads = max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
    return {"totals": pd.DataFrame({"store_id": group.key, "units": threads, "received": os.getpid(), "draw": 0})}


@pytest.mark.embedded
def test_models_run_in_other_processes_with_one_thread_and_a_dead_one_fails_the_run(spark, tmp_path):
    fill(tmp_path, {"daily_sales": sales()})
    with pytest.raises(EndcapError, match=r"process that fits the models crashed with EXIT\(3\)"):
        run_toy(spark, tmp_path, work=fitting(lambda group: os._exit(3)))
    rows = read(tmp_path, "totals", run_toy(spark, tmp_path, work=fitting(threads_and_process)))
    assert rows.units.tolist() == [1] * 3
    assert os.getpid() not in set(rows.received)


@pytest.mark.embedded
def test_a_large_input_is_fitted_in_parts(spark, tmp_path):
    def sizes(groups):
        stores = groups["sales"].store_id
        return {"totals": pd.DataFrame({"store_id": stores.unique(), "units": len(stores), "received": 0, "draw": 0})}

    def answer(run):
        inputs = {"sales": run.read(DAILY_SALES)}
        rows = fit_groups(run, inputs, ["store_id"], sizes, [TOTALS], together=True, call_megabytes=0.02)
        run.write(TOTALS, rows["totals"])

    fill(tmp_path, {"daily_sales": sales(list(map(str, range(200))))})
    rows = read(tmp_path, "totals", run_toy(spark, tmp_path, work=answer))
    assert len(rows) == rows.store_id.nunique() == 200
    assert rows.units.max() < 800
