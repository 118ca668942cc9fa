"""A folder's short cuts give what Delta itself gives."""

import subprocess
import sys
from datetime import date

import pandas as pd
import pytest
from deltalake import write_deltalake
from pyspark.sql import functions as F

from endcap.lake.folder import Folder
from endcap.lake.inputs import DAILY_SALES, TRANSACTIONS
from endcap.lake.location import Location
from endcap.lake.warehouse import Warehouse
from endcap.running.record import partitions, stamped
from tests.running.toy import TOTALS, run_toy, sales
from tests.warehouses import fill, read

MOMENTS = ["2025-01-09 23:59:59.999999", "2025-01-10 00:00:00", "2025-01-11 23:59:59.999999", "2025-01-12 00:00:00"]


@pytest.mark.parametrize("writer", ["spark", "deltalake"])
def test_only_the_files_of_the_wanted_days_are_opened(spark, tmp_path, writer):
    folder = Folder(Location.parse(tmp_path), spark)
    for moment in MOMENTS:
        line = {"basket_id": moment, "store_id": "A", "product_id": "tea", "quantity": 1}
        rows = TRANSACTIONS.to_arrow(pd.DataFrame([line | {"sold_at": pd.Timestamp(moment)}]))
        (Warehouse if writer == "spark" else Folder).append_arrow(folder, TRANSACTIONS, rows)
    found = folder.read_days(TRANSACTIONS, 3 + (writer == "deltalake"), date(2025, 1, 10), date(2025, 1, 11))
    assert set(MOMENTS[1:3]) <= {row.basket_id for row in found.collect()}
    assert len(found.inputFiles()) <= 3  # The log rounds times to milliseconds, which may let a neighbour in.
    assert folder.read_days(TRANSACTIONS, None, date(2030, 1, 1), date(2030, 1, 2)).count() == 0


def test_a_run_reads_the_version_at_which_it_began(spark, tmp_path):
    folder = Folder(Location.parse(fill(tmp_path, {"daily_sales": sales(["A"])})), spark)
    version = folder.version("daily_sales")
    fill(tmp_path, {"daily_sales": sales(["B"])})
    assert folder.read_days(DAILY_SALES, version, None, date(2025, 2, 1)).count() == 40


def test_rows_that_a_user_deleted_with_deletion_vectors_stay_deleted(spark, tmp_path):
    table = Location.parse(fill(tmp_path, {"daily_sales": sales(["A", "B"])})).identifier("daily_sales")
    spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')")
    spark.sql(f"DELETE FROM {table} WHERE store_id = 'B'")
    assert read(tmp_path, "totals", run_toy(spark, tmp_path)).store_id.tolist() == ["A"]


@pytest.mark.parametrize("name", ["{b,c}*?", "100% é #1", "as_of=x"])
def test_a_folders_name_is_neither_a_pattern_nor_an_address(spark, tmp_path, name):
    path = fill(tmp_path / name, {"daily_sales": sales(["A"])})
    result = run_toy(spark, path)
    assert read(path, "totals", result).units.tolist() == [40]
    assert Folder(Location.parse(path), spark).read_run("totals", result.run_id).count() == 1


def test_delta_reads_what_a_run_appends_and_nothing_is_left_over(spark, tmp_path):
    folder, stored = Folder(Location.parse(tmp_path), spark), stamped(TOTALS)
    left = tmp_path / ".staging/totals/killed"
    left.mkdir(parents=True)
    for run_id, count in (("one", 3), ("none", 0), ("two", 2)):
        values = {"as_of": date(2025, 1, 1), "run_id": run_id, "store_id": "007", "units": 1, "received": 0, "draw": 0}
        rows = spark.range(count).withColumns({name: F.lit(value) for name, value in values.items()})
        folder.append(stored, rows, partitions=partitions(TOTALS))
    counts = folder.read("totals").groupBy("as_of", "run_id", "store_id").count().collect()
    assert sorted(map(tuple, counts)) == [(date(2025, 1, 1), "one", "007", 3), (date(2025, 1, 1), "two", "007", 2)]
    assert folder.read_run("totals", "two").collect() == Warehouse.read_run(folder, "totals", "two").collect()
    assert not any(left.parent.iterdir())


def test_a_process_may_exit_right_after_a_glance_at_many_files(tmp_path):
    for number in range(30):
        fill(tmp_path, {"daily_sales": sales([str(number)])})
    script = "import endcap, sys; endcap.show('daily_sales', limit=1, warehouse=sys.argv[1])"
    assert [subprocess.run([sys.executable, "-c", script, tmp_path]).returncode for _ in range(5)] == [0] * 5


def test_a_users_partitions_with_odd_values_are_read_without_spark(tmp_path):
    rows = pd.DataFrame({"category": ["milk & tea", "50% off", "a/b=c", "é"], "product_id": list("1234")})
    write_deltalake(tmp_path / "products", rows, partition_by="category")
    found = Folder(Location.parse(tmp_path)).fetch("products").sort_by("product_id")
    assert found["category"].to_pylist() == rows.category.tolist()
