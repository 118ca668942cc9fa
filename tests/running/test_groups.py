import pandas as pd
from pyspark import TaskContext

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


def deal(run):
    run.write(TOTALS, fit_groups(run, {"sales": run.read(DAILY_SALES)}, ["store_id"], task_of, [TOTALS])["totals"])


def test_few_groups_are_dealt_evenly_and_the_session_is_left_as_it_was(spark, tmp_path):
    fill(tmp_path, {"daily_sales": sales(list("ABCDEFGH"))})
    assert read(tmp_path, "totals", run_toy(spark, tmp_path, work=deal)).draw.value_counts().tolist() == [4, 4]
    assert spark.conf.get(BATCH_BYTES, None) is None
    spark.conf.set(BATCH_BYTES, "7m")
    run_toy(spark, tmp_path, work=deal)
    kept = spark.conf.get(BATCH_BYTES)
    spark.conf.unset(BATCH_BYTES)
    assert kept == "7m"
