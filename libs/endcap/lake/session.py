"""Getting a Spark session: the caller's, the platform's, or a quiet local one with Delta."""

from __future__ import annotations

import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from importlib import metadata, util
from typing import IO, TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, Field

from endcap import terminal
from endcap.errors import EndcapError
from endcap.lake.location import Location

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

DELTA = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
# A run is many small queries, so what Spark spends on describing and compiling each one counts.
_LEAN = {
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.codegen.cache.maxEntries": "1000",
    "spark.sql.ui.explainMode": "simple",
}
# Results must not depend on how the caller's session is set. Serverless allows both of these.
_WHILE_WORKING = {"spark.sql.session.timeZone": "UTC", "spark.sql.ansi.enabled": "true"}
_JVM = "-XX:+UseParallelGC -XX:MetaspaceSize=256m -XX:ReservedCodeCacheSize=300m"
# Only millions of rows repay the optimising compiler, which takes most of a core for a minute, and the 64 MB that each
# task would otherwise clear for its first row.
SMALL_DATA = {"spark.driver.extraJavaOptions": f"{_JVM} -XX:TieredStopAtLevel=1", "spark.buffer.pageSize": "2m"}
_START_FAULTS = {
    "unresolved dependency": "Spark could not fetch Delta's JARs from Maven. Connect once so that they are cached, "
    "or name a mirror under spark.conf as spark.jars.repositories.",
    "UnsupportedClassVersionError": "This Java is too old for Spark. Install Java 17 or 21, and set JAVA_HOME to it.",
    "JAVA_HOME is not set": "Spark found no Java. Install Java 17 or 21, and set JAVA_HOME to it.",
    "bin/java: No such file": "JAVA_HOME names a folder without Java. Set it to Java 17 or 21.",
}


class SparkSettings(BaseModel):
    """For a session that Endcap starts itself. A platform's session is taken as it is."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True)

    cores: int = Field(default=0, ge=0)
    """The cores to use; 0 for all."""
    memory: str = Field(default="3g", pattern=r"^\d+[mg]$")
    """The JVM's heap. Python's workers need up to 1 GB per core beside it."""
    packages: list[str] = []
    """Further Maven coordinates, such as org.apache.hadoop:hadoop-aws for S3."""
    conf: dict[str, str | bool] = {}
    """Further Spark properties. They are never recorded, so they may hold credentials."""
    verbose: bool = False
    """Show Spark's own log."""

    def with_defaults(self, conf: Mapping[str, str]) -> SparkSettings:
        return self.model_copy(update={"conf": {**conf, **self.conf}})


@contextmanager
def session(
    location: Location, settings: SparkSettings, given: SparkSession | None = None, *, small: bool = False
) -> Iterator[SparkSession]:
    """A session to work in. It is left running, with its properties as they were."""
    spark = given or find_or_start(settings, catalog=bool(location.schema), small=small)
    before = {key: spark.conf.get(key) for key in _WHILE_WORKING}
    try:
        for key, value in _WHILE_WORKING.items():
            spark.conf.set(key, value)
        yield spark
    finally:
        for key, old in before.items():
            spark.conf.set(key, str(old))


def find_or_start(settings: SparkSettings, *, catalog: bool = False, small: bool = False) -> SparkSession:
    """`catalog` and `small` tell a new local session whether tables have names, and whether there is little data."""
    if not util.find_spec("pyspark"):
        raise EndcapError("There is no Spark here. Run on a cluster, or install Endcap with its extra `local`.")
    from pyspark.sql import SparkSession

    if not settings.verbose:  # pyspark logs each error that it raises, stack and all.
        for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
            logging.getLogger(name).disabled = True
    if active := SparkSession.getActiveSession():
        return active
    if {"SPARK_REMOTE", "DATABRICKS_RUNTIME_VERSION"} & set(os.environ):
        return SparkSession.builder.getOrCreate()
    with terminal.step("Start Spark"):
        if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit has started the JVM, with its own properties.
            return SparkSession.builder.config(map={**DELTA, **_LEAN}).getOrCreate()
        return _start_local(settings, catalog, small)


def delta_package() -> str:
    """The Maven coordinates of the Delta build that fits the installed pyspark."""
    spark = ".".join(metadata.version("pyspark").split(".")[:2])
    return f"io.delta:delta-spark_{spark}_2.13:{metadata.version('delta-spark')}"


def _start_local(settings: SparkSettings, catalog: bool, small: bool) -> SparkSession:
    from pyspark.sql import SparkSession

    cores = settings.cores or os.cpu_count() or 1
    conf = {
        **DELTA,
        **_LEAN,
        "spark.master": f"local[{cores}]",
        "spark.app.name": "endcap",
        "spark.driver.memory": settings.memory,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": _JVM,
        "spark.jars.packages": ",".join([delta_package(), *settings.packages]),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": str((2 if small else 4) * cores),
        "spark.sql.files.openCostInBytes": "1m",  # The least that a task reads. A million facts can fit into it.
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": str(cores),
        "spark.databricks.delta.optimize.maxFileSize": str(64 * 2**20),
        # The default catalog forgets its tables at exit; Hive's keeps them in the working folder.
        "spark.sql.catalogImplementation": "hive" if catalog else "in-memory",
        **(SMALL_DATA if small else {}),
    }
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    with tempfile.TemporaryFile() as log:
        try:
            with nullcontext() if settings.verbose else _output_to(log):
                return SparkSession.builder.config(map={**conf, **settings.conf}).getOrCreate()
        except Exception as error:
            log.seek(0)
            output = log.read().decode(errors="replace")
            known = (cure for sign, cure in _START_FAULTS.items() if sign in output)
            last = (output.strip() or str(error)).splitlines()[-1]
            unknown = f"Spark did not start ({last.strip()}). It needs Java 17 or later; --verbose shows its log."
            raise EndcapError(next(known, unknown)) from error


@contextmanager
def _output_to(log: IO[bytes]) -> Iterator[None]:
    """Point this process's stdout and stderr at a file. A JVM that starts meanwhile keeps writing there."""
    sys.stdout.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        for descriptor in saved:
            os.dup2(log.fileno(), descriptor)
        yield
    finally:
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)
