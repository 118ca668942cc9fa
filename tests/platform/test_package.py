"""The built package, away from the checkout."""

import re
import shutil
import tarfile

import pyarrow.parquet as pq
import pytest

from endcap import jobs
from endcap.lake.folder import Folder
from endcap.lake.location import Location
from tests.platform.test_bundle import WHEEL_TASKS
from tests.processes import ON_SPARK, ROOT, finish, start
from tests.warehouses import read

pytestmark = pytest.mark.slow

# From the release notes of Databricks Runtime 17.3 LTS for Machine Learning.
RUNTIME_17_3 = "pandas==2.2.3\nnumpy==2.1.3\npyarrow==19.0.1\nmlflow-skinny==3.0.1\nxgboost-cpu==3.0.0\n"

# Databricks finds the entry point by name in any group, and calls it with no arguments in a session that it owns.
DATABRICKS = """
import sys
from importlib.metadata import distribution
import endcap
from endcap.lake.engine import SparkSettings
from endcap.lake.jvm import find_or_start

spark = find_or_start(SparkSettings(), catalog=True)
endcap.ingest("inputs", warehouse="spark_catalog.endcap")
for package, name, *parameters in (task.split() for task in sys.argv[1:]):
    sys.argv = [package, *parameters]
    next(point for point in distribution(package).entry_points if point.name == name).load()()
print("published:", *sorted(spark.table("endcap.runs").where("status = 'succeeded'").toPandas().job))
"""


def run_demo(bin_folder, folder, job):
    printed = finish(start(bin_folder / "endcap", "demo", job, *ON_SPARK, cwd=folder, PYTHONPATH=None))
    assert read(folder / "demo-warehouse", "runs")[["job", "status"]].values.tolist() == [[job, "succeeded"]]
    assert "report.html" in printed


def test_the_wheel_runs_the_demo_in_an_empty_environment(wheel_bin, tmp_path):
    run_demo(wheel_bin, tmp_path, "sell_through")


def test_a_git_url_runs_the_demo_in_an_empty_environment(install, tmp_path):
    run_demo(install(f"endcap[local] @ git+{ROOT.as_uri()}"), tmp_path, "marketing_mix")


def test_the_wheel_brings_no_spark_and_fits_the_runtime(dist, tmp_path):
    (tmp_path / "wanted.txt").write_text(f"{RUNTIME_17_3}{next(dist.glob('*.whl'))}")
    resolved = finish(start("uv", "pip", "compile", "--python-version=3.12", tmp_path / "wanted.txt"))
    assert "numba==" in resolved and "spark==" not in resolved.replace("h3-pyspark==", "")
    with tarfile.open(next(dist.glob("*.tar.gz"))) as archive:
        assert {"setup.py", "pyproject.toml", "LICENSE"} <= {name.partition("/")[2] for name in archive.getnames()}


def test_every_task_of_the_bundle_runs_as_databricks_calls_it(wheel_bin, retailer_inputs, tmp_path):
    folder = Folder(Location.parse(retailer_inputs))
    (tmp_path / "inputs").mkdir()
    for name in folder.names():
        pq.write_table(folder.fetch(name), tmp_path / "inputs" / f"{name}.parquet")
    shutil.copytree(ROOT / "conf", tmp_path / "conf")
    values = {
        "var_catalog": "spark_catalog",
        "var_schema": "endcap",
        "workspace_file_path": ".",
        "bundle_target": "prod",
    }
    calls = []
    for task in (WHEEL_TASKS[name]["python_wheel_task"] for name in (*jobs.NAMES, "maintain")):
        named = " ".join(f"--{key}={value}" for key, value in (task["named_parameters"] | {"as_of": ""}).items())
        named = re.sub(r"\$\{(\w+)\.(\w+)}", lambda found: values["_".join(found.groups())], named)
        calls.append(f"{task['package_name']} {task['entry_point']} {named}")
    printed = finish(start(wheel_bin / "python", "-c", DATABRICKS, *calls, cwd=tmp_path, PYTHONPATH=None))
    assert f"published: {' '.join(sorted(jobs.NAMES))}" in printed

    # The catalog outlives that process, and its views serve the next.
    query = "SELECT count(DISTINCT job) AS jobs FROM spark_catalog.endcap.metrics_latest"
    words = ["sql", query, "--warehouse=spark_catalog.endcap", *ON_SPARK]
    assert finish(start(wheel_bin / "endcap", *words, cwd=tmp_path, PYTHONPATH=None)).split()[-1] == "5"
