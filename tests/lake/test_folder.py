"""Reading and writing a local folder, on either engine."""

import subprocess
import sys
from datetime import date

import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.engine import SparkSettings
from endcap.lake.folder import Folder
from endcap.lake.inputs import DAILY_SALES, TRANSACTIONS
from endcap.lake.location import Location
from endcap.lake.session import open_warehouse
from endcap.running.record import partitions, stamped
from tests.running.toy import TOTALS, run_toy, sales
from tests.warehouses import fill, read

MOMENTS = ["2025-01-09 23:59:59.999999", "2025-01-10 00:00:00", "2025-01-11 23:59:59.999999", "2025-01-12 00:00:00"]


@pytest.fixture
def opened(spark, tmp_path):
    with open_warehouse(Location.parse(tmp_path), SparkSettings(), spark) as warehouse:
        yield warehouse


@pytest.mark.embedded
def test_only_the_files_of_the_wanted_days_are_opened(opened):
    for moment in MOMENTS:
        line = {"basket_id": moment, "store_id": "A", "product_id": "tea", "quantity": 1}
        opened.append_arrow(
            TRANSACTIONS, TRANSACTIONS.to_arrow(pd.DataFrame([line | {"sold_at": pd.Timestamp(moment)}]))
        )
    found = {
        row.basket_id for row in opened.read_days(TRANSACTIONS, None, date(2025, 1, 10), date(2025, 1, 11)).collect()
    }
    assert set(MOMENTS[1:3]) <= found <= set(MOMENTS[:3])  # The log rounds times, which may let a neighbour in.
    assert opened.read_days(TRANSACTIONS, None, date(2030, 1, 1), date(2030, 1, 2)).count() == 0


def test_a_run_reads_the_version_at_which_it_began(opened, tmp_path):
    fill(tmp_path, {"daily_sales": sales(["A"])})
    version = opened.commits("daily_sales")[0].version
    fill(tmp_path, {"daily_sales": sales(["B"])})
    assert opened.read_days(DAILY_SALES, version, None, date(2025, 2, 1)).count() == 40


@pytest.mark.parametrize("name", ["{b,c}*?", "100% é #1", "as_of=x", "My Documents"])
def test_a_folders_name_is_neither_a_pattern_nor_an_address(spark, tmp_path, name):
    path = fill(tmp_path / name, {"daily_sales": sales(["A"])})
    result = run_toy(spark, path)
    assert read(path, "totals", result).units.tolist() == [40]
    with open_warehouse(Location.parse(path), SparkSettings(), spark) as warehouse:
        assert warehouse.read_run("totals", result.run_id).count() == 1


def test_each_run_is_read_back_from_its_partition(opened, spark, monkeypatch):
    for run_id, count in (("one", 3), ("none", 0), ("two", 2)):
        values = {"as_of": date(2025, 1, 1), "run_id": run_id, "store_id": "007", "units": 1, "received": 0, "draw": 0}
        rows = spark.range(count).withColumns({name: F.lit(value) for name, value in values.items()})
        opened.write(stamped(TOTALS), rows, partitions=partitions(TOTALS))
    expected = [(date(2025, 1, 1), "one", "007", 3), (date(2025, 1, 1), "two", "007", 2)]
    for most in (64, 1):
        monkeypatch.setattr("endcap.lake.folder._MOST_PARTITIONS", most)
        counts = opened.read("totals").groupBy("as_of", "run_id", "store_id").count().collect()
        assert sorted(map(tuple, counts)) == expected
    assert opened.read_run("totals", "two").count() == 2


def test_a_write_replaces_only_the_rows_that_meet_its_condition(opened, tmp_path):
    fill(tmp_path, {"daily_sales": sales(["A"])})
    late = "date >= '2025-01-16'"
    opened.write(DAILY_SALES, opened.read("daily_sales").where(late).withColumn("units", F.lit(2)), replace=late)
    assert read(tmp_path, "daily_sales").units.value_counts().to_dict() == {1: 30, 2: 10}


def test_the_files_of_a_first_write_that_was_killed_do_not_block_the_next(opened, spark, tmp_path):
    (tmp_path / "daily_sales").mkdir()
    sales().to_parquet(tmp_path / "daily_sales" / "part-00000-left.parquet")
    opened.append_arrow(DAILY_SALES, DAILY_SALES.to_arrow(sales(["A"])))
    assert len(read(tmp_path, "daily_sales")) == 40


def test_rows_that_somebody_else_changed_are_checked(spark, tmp_path):
    order = {"store_id": "A", "product_id": "tea", "ordered_on": date(2025, 1, 9), "ordered_units": 6}
    fill(tmp_path, {"daily_sales": sales(), "orders": pd.DataFrame([order])})
    DeltaTable(tmp_path / "orders").update({"ordered_units": "-ordered_units"})
    fill(tmp_path, {"orders": pd.DataFrame([order | {"store_id": "7"}])})  # A later ingest vouches for nothing.
    with pytest.raises(EndcapError, match="ordered_units must not be negative"):
        run_toy(spark, tmp_path)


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
