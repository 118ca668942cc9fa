"""A client that calls the bundle's tasks as Databricks does, in a Connect session that refuses what serverless refuses.

    python serverless.py ADDRESS TASK...

A task is its entry point and its parameters. Before them, `inputs/` is ingested if it is there; after them, the
published tables are saved in `published/`. It needs nothing of the tests, so that it runs beside databricks-connect.
"""

import logging
import pkgutil
import sys
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path

import pyarrow.parquet as pq
from pyspark.errors import AnalysisException
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession
from pyspark.sql.connect.conf import RuntimeConf
from pyspark.sql.connect.dataframe import DataFrame

import endcap
from endcap import jobs

WAREHOUSE = "spark_catalog.endcap"
ALLOWED = {
    "spark.sql.shuffle.partitions",
    "spark.sql.session.timeZone",
    "spark.sql.ansi.enabled",
    "spark.sql.files.maxPartitionBytes",
    "spark.sql.legacy.timeParserPolicy",
}


def refusing_other_properties(method):
    def guarded(conf, key, *arguments, **options):
        asked_by_endcap = sys._getframe(1).f_globals["__name__"].startswith("endcap")
        if asked_by_endcap and key not in ALLOWED:
            raise AnalysisException(f"[CONFIG_NOT_AVAILABLE] Configuration {key} is not available.")
        return method(conf, key, *arguments, **options)

    return guarded


def refuse(*_, **__):
    raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported on serverless compute.")


class Errors(logging.Handler):
    count = 0

    def emit(self, record):
        Errors.count += 1


address, *tasks = sys.argv[1:]
spark = SparkSession.builder.remote(address).getOrCreate()
spark.conf.set("spark.sql.session.timeZone", "Pacific/Kiritimati")
spark.conf.set("spark.sql.ansi.enabled", "false")
spark.conf.set("spark.sql.shuffle.partitions", "3")
spark.range(1).count()  # Delta sets properties of its own at a session's first query, and one at each commit.
before = spark.conf.getAll

for name in ("get", "set", "unset"):
    setattr(RuntimeConf, name, refusing_other_properties(getattr(RuntimeConf, name)))
for name in ("persist", "cache", "checkpoint", "localCheckpoint"):
    setattr(DataFrame, name, refuse)
for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
    PySparkLogger.getLogger(name).addHandler(Errors())

for module in pkgutil.walk_packages(endcap.__path__, "endcap."):
    if module.name != "endcap.__main__":
        import_module(module.name)
if Path("inputs").is_dir():
    endcap.ingest("inputs", warehouse=WAREHOUSE, spark=spark)
for entry_point, *parameters in (task.split() for task in tasks):
    sys.argv = ["endcap", *parameters]
    try:
        next(point for point in distribution("endcap").entry_points if point.name == entry_point).load()()
    except endcap.EndcapError as error:
        print("refused:", error)

assert Errors.count == 0
changed = {key for key, _ in spark.conf.getAll.items() ^ before.items()}
assert changed <= {"spark.databricks.delta.lastCommitVersionInSession"}, changed
if Path("inputs").is_dir():
    Path("published").mkdir()
    assert not [row for row in spark.sql(f"SHOW TABLES IN {WAREHOUSE}").collect() if "scratch" in row.tableName]
    for name in jobs.outputs():
        view = name if name == "runs" else f"{name}_latest"
        pq.write_table(spark.table(f"{WAREHOUSE}.{view}").toArrow(), f"published/{name}.parquet")
