"""All five jobs in three ways, with equal tables: embedded, on Spark in a folder, and in a catalog over Connect."""

import re
import shutil
import sys
from datetime import date

import pandas as pd
import pyarrow.parquet as pq
import pytest

import endcap
from endcap import jobs
from endcap.lake.folder import Folder
from endcap.lake.jvm import DELTA, delta_package
from endcap.lake.location import Location
from tests.conftest import QUICK
from tests.platform.answers import assert_same_answers
from tests.platform.test_bundle import WHEEL_TASKS
from tests.processes import ON_SPARK, ROOT, finish, free_port, serving, start
from tests.running.toy import run_toy, sales
from tests.warehouses import fill, read

pytestmark = [pytest.mark.slow, pytest.mark.embedded]

CLIENT = ROOT / "tests/platform/serverless.py"
UNTRACKED = {"tracking.enabled": False}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The address of a Connect server with Delta."""
    port, folder = free_port(), tmp_path_factory.mktemp("server")
    binding = {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.connect.grpc.binding.port": port}
    conf = DELTA | QUICK | binding | {"spark.ui.enabled": "false", "spark.databricks.delta.snapshotPartitions": 1}
    options = ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "--packages", delta_package()]
    options += ["--driver-memory", "3g", *(f"--conf={key}={value}" for key, value in conf.items()), "spark-internal"]
    with serving(port, folder / "server.log", "spark-submit", *options, cwd=folder):
        yield f"sc://127.0.0.1:{port}"


def bundle_tasks(folder, schema):
    """Each task's entry point and parameters, with the settings files in their place."""
    shutil.copytree(ROOT / "conf", folder / "conf")
    values = {"var.catalog": "spark_catalog", "var.schema": schema, "workspace.file_path": ".", "bundle.target": "prod"}
    for name in (*jobs.NAMES, "maintain"):
        task = WHEEL_TASKS[name]["python_wheel_task"]
        named = " ".join(f"--{key}={value}" for key, value in (task["named_parameters"] | {"as_of": ""}).items())
        yield task["entry_point"] + " " + re.sub(r"\$\{([\w.]+)}", lambda found: values[found[1]], named)


def test_spark_gives_the_embedded_answers_in_a_folder_and_the_embedded_engine_carries_on(
    spark, retailer, retailer_inputs, tmp_path
):
    path = shutil.copytree(retailer_inputs, tmp_path / "warehouse")
    words = ["run", "all", "--warehouse", path, "--set=tracking.enabled=false", *ON_SPARK]
    finish(start(sys.executable, "-m", "endcap", *words))
    assert read(path, "runs").engine.tolist() == ["jvm"] * 5
    assert_same_answers(retailer, path)

    again = endcap.run("sell_through", warehouse=path, settings=UNTRACKED, spark=spark)["sell_through"]
    endcap.maintain(warehouse=path, spark=spark)
    assert read(path, "runs", again).engine.item() == "embedded"
    assert_same_answers(retailer, path)


CHANGED_IN_SPARK = """
import sys
from pyspark.sql import SparkSession

spark = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
sales, orders = (f"delta.`{sys.argv[2]}/{name}`" for name in ("daily_sales", "orders"))
spark.sql(f"ALTER TABLE {sales} SET TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')")
spark.sql(f"DELETE FROM {sales} WHERE store_id = 'B'")
spark.sql(f"ALTER TABLE {orders} SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')")
spark.sql(f"INSERT INTO {orders} VALUES ('A', 'tea', DATE '2025-01-10', NULL, 6, NULL, 6)").collect()
"""


def test_inputs_that_spark_gave_deletion_vectors_or_column_mapping_are_read(spark, server, tmp_path):
    order = {"store_id": "A", "product_id": "tea", "ordered_on": date(2025, 1, 9), "ordered_units": 6}
    fill(tmp_path, {"daily_sales": sales(["A", "B"]), "orders": pd.DataFrame([order | {"received_units": 6}])})
    finish(start(sys.executable, "-c", CHANGED_IN_SPARK, server, tmp_path))
    assert list(tmp_path.glob("daily_sales/deletion_vector*"))
    assert endcap.tables(warehouse=tmp_path).set_index("name").rows[["daily_sales", "orders"]].tolist() == [40, 2]
    assert set(endcap.show("daily_sales", limit=None, warehouse=tmp_path).store_id) == {"A"}
    totals = read(tmp_path, "totals", run_toy(spark, tmp_path))
    assert totals[["store_id", "units", "received"]].values.tolist() == [["A", 40, 12]]


def test_the_bundle_gives_the_embedded_answers_in_a_catalog_over_connect(server, retailer, retailer_inputs, tmp_path):
    folder = Folder(Location.parse(retailer_inputs))
    (tmp_path / "inputs").mkdir()
    for name in folder.names():
        pq.write_table(folder.fetch(name), tmp_path / "inputs" / f"{name}.parquet")
    tasks = list(bundle_tasks(tmp_path, "endcap"))[:-1]  # The next test has maintain.
    printed = finish(start(sys.executable, CLIENT, server, *tasks, cwd=tmp_path, TZ="America/Anchorage"))
    assert "refused:" not in printed, printed

    def published(name):
        return pq.read_table(tmp_path / "published" / f"{name}.parquet").to_pandas(date_as_object=False)

    assert published("runs").engine.tolist() == ["jvm"] * 5
    assert_same_answers(retailer, published)


def test_each_task_starts_with_databricks_connect_in_place_of_pyspark(server, dist, install, python_3_12, tmp_path):
    programs = install(f"{next(dist.glob('*.whl'))}[report]", "databricks-connect==18.0.*", python=python_3_12)
    tasks = bundle_tasks(tmp_path, "empty")
    printed = finish(start(programs / "python", CLIENT, server, *tasks, cwd=tmp_path, PYTHONPATH=None))
    assert re.findall(r"refused: (\w+) failed: \w+ needs", printed) == list(jobs.NAMES)
    assert "holds no table of Endcap's" in printed
