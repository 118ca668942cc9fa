"""Which engine a call gets, and the embedded one as a user meets it."""

import sys
from types import SimpleNamespace

import pytest

from endcap.errors import NoEngine
from endcap.lake.engine import SparkSettings, chosen_engine
from endcap.lake.jvm import DELTA, with_delta
from endcap.lake.location import Location
from endcap.lake.session import open_warehouse
from tests.processes import finish, free_port, start
from tests.running.toy import sales
from tests.warehouses import fill, read

FOLDER = Location.parse("./warehouse")


def test_a_local_folder_gets_the_embedded_engine():
    assert chosen_engine(FOLDER, SparkSettings(cores=1, memory="1g"), tables=["/data/pos"]) == "embedded"
    assert chosen_engine(FOLDER, SparkSettings(engine="jvm")) == "jvm"


@pytest.mark.parametrize(
    ("location", "settings", "options", "variable"),
    [
        (Location.parse("main.endcap"), {}, {}, None),
        (Location.parse("s3a://lake/endcap"), {}, {}, None),
        (FOLDER, {"packages": ["a:b:1"]}, {}, None),
        (FOLDER, {"conf": {"spark.a": "1"}}, {}, None),
        (FOLDER, {}, {"session_given": True}, None),
        (FOLDER, {}, {"tables": ["retail.pos.lines"]}, None),
        (FOLDER, {}, {"tables": ["s3a://lake/pos"]}, None),
        *((FOLDER, {}, {}, name) for name in ("SPARK_REMOTE", "DATABRICKS_RUNTIME_VERSION", "PYSPARK_GATEWAY_PORT")),
    ],
)
def test_all_else_gets_spark_and_neither_stands_in_silently(location, settings, options, variable, monkeypatch):
    if variable:
        monkeypatch.setenv(variable, "1")
    assert chosen_engine(location, SparkSettings(**settings), **options) == "jvm"
    with pytest.raises(NoEngine, match="needs Apache Spark"):
        chosen_engine(location, SparkSettings(engine="embedded", **settings), **options)


def test_spark_3_is_refused():
    old = SimpleNamespace(version="3.5.6-amzn-1")
    with pytest.raises(NoEngine, match=r"needs Spark 4\.0 or later"), open_warehouse(FOLDER, SparkSettings(), old):
        pass


def test_the_users_extensions_and_catalog_stay():
    own = {"spark.sql.extensions": "com.example.Rules", "spark.sql.catalog.spark_catalog": "com.example.Catalog"}
    merged = with_delta(own)
    assert merged["spark.sql.extensions"] == f"com.example.Rules,{DELTA['spark.sql.extensions']}"
    assert merged["spark.sql.catalog.spark_catalog"] == "com.example.Catalog"
    assert with_delta(DELTA).items() >= DELTA.items()


SCRIPT = """
import os, sys, endcap
from concurrent.futures import ThreadPoolExecutor
from pyspark.sql import SparkSession
from tests.running.toy import run_toy

print("started")
before = dict(os.environ)
with ThreadPoolExecutor() as threads:
    glance = threads.submit(endcap.sql, "SELECT 1", warehouse=sys.argv[1])
    run_toy(None, sys.argv[1])
    assert len(glance.result()) == 1
assert dict(os.environ) == before and SparkSession.getActiveSession() is None
"""


def test_a_script_without_a_main_guard_runs_once_without_java_and_behind_a_proxy(tmp_path):
    path = fill(tmp_path / "warehouse", {"daily_sales": sales()})
    (tmp_path / "script.py").write_text(SCRIPT)
    surroundings = {
        "JAVA_HOME": tmp_path,
        "PATH": tmp_path,
        "http_proxy": f"http://127.0.0.1:{free_port()}",
        "no_proxy": None,
    }
    assert finish(start(sys.executable, tmp_path / "script.py", path, **surroundings)).count("started") == 1
    assert read(path, "runs")[["status", "engine"]].values.tolist() == [["succeeded", "embedded"]]


def test_a_join_and_a_sort_that_do_not_fit_are_spilled(tmp_path):
    rows = "(SELECT id, repeat(string(id), 8) AS text FROM range(1500000))"
    query = f"SELECT count(*), max(a.text = b.text) FROM {rows} a JOIN {rows} b ON a.id = b.id"
    words = ["sql", query, "--set=spark.memory=200m", "--set=spark.cores=2", "--warehouse", tmp_path]
    printed = finish(start(sys.executable, "-m", "endcap", *words))
    assert "spill to disk" in printed
    assert printed.split()[-2:] == ["1500000", "True"]
