"""Apache Spark with delta-spark: the platform's session, or a quiet local one."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from importlib import metadata, util
from typing import IO, TYPE_CHECKING, Any

from endcap import terminal
from endcap.errors import NoEngine
from endcap.lake.engine import KEEP_FREED_MEMORY, SparkSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_EXTENSIONS = "spark.sql.extensions"
DELTA = {
    _EXTENSIONS: "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
_LEAN = {
    # A run is many small queries, so what Spark spends on describing and compiling each one counts.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.codegen.cache.maxEntries": "1000",
    "spark.sql.ui.explainMode": "simple",
    # Its sums have far more groups than fit the small hash table that Spark would try first for each row.
    "spark.sql.codegen.aggregate.map.twolevel.enabled": "false",
}
_JVM = "-XX:+UseParallelGC -XX:MetaspaceSize=256m -XX:ReservedCodeCacheSize=300m"
# With such high thresholds, the optimising compiler takes on the loops over rows and leaves the planner alone.
_ONLY_HOTTEST_CODE = (
    "-XX:Tier4InvocationThreshold=250000 -XX:Tier4MinInvocationThreshold=30000 "
    "-XX:Tier4CompileThreshold=750000 -XX:Tier4BackEdgeThreshold=500000"
)
# Only millions of rows repay the optimising compiler, which takes most of a core for a minute, and the 64 MB that each
# task would otherwise clear for its first row.
_FOR_SMALL_DATA = {"spark.driver.extraJavaOptions": f"{_JVM} -XX:TieredStopAtLevel=1", "spark.buffer.pageSize": "2m"}
# What Spark's log holds when it fails to start, and what the user is told then.
_START_FAULTS = {
    "unresolved dependency": "Spark could not fetch Delta's JARs from Maven. Connect once so that they are cached, "
    "or name a mirror under spark.conf as spark.jars.repositories.",
    "UnsupportedClassVersionError": "This Java is too old for Spark. Install Java 17 or 21, and set JAVA_HOME to it.",
    "JAVA_HOME is not set": "Spark found no Java. Install Java 17 or 21, and set JAVA_HOME to it.",
    "bin/java: No such file": "JAVA_HOME names a folder without Java. Set it to Java 17 or 21.",
}


def find_or_start(settings: SparkSettings, *, catalog: bool = False, small: bool = False) -> SparkSession:
    """The session is left running. A new local one is told whether tables have names, and whether they are small."""
    if not util.find_spec("pyspark"):
        raise NoEngine("There is no Spark here. Run on a cluster, or install Endcap with its extra `local`.")
    from pyspark.sql import SparkSession

    active = SparkSession.getActiveSession()
    if active:
        return active
    if {"SPARK_REMOTE", "DATABRICKS_RUNTIME_VERSION"} & set(os.environ):
        return SparkSession.builder.getOrCreate()
    with terminal.step("Start Spark"):
        if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit has started the JVM.
            return SparkSession.builder.config(map=with_delta(_submitted_properties())).getOrCreate()
        return _start_local(settings, catalog, small)


def with_delta(own: Mapping[str, Any]) -> dict[str, Any]:
    """The user's own properties, and Endcap's where they say nothing. Their extensions stay beside Delta's."""
    listed = own.get(_EXTENSIONS, "").split(",")
    theirs = [name.strip() for name in listed if name.strip()]
    extensions = dict.fromkeys([*theirs, DELTA[_EXTENSIONS]])
    return {**DELTA, **_LEAN, **own, _EXTENSIONS: ",".join(extensions)}


def _submitted_properties() -> dict[str, str]:
    """What spark-submit was told of the properties that Endcap sets. They must be known before the session is made."""
    from py4j.java_gateway import GatewayParameters, JavaGateway

    port = int(os.environ["PYSPARK_GATEWAY_PORT"])
    secret = os.environ["PYSPARK_GATEWAY_SECRET"]
    address = GatewayParameters(port=port, auth_token=secret)
    with closing(JavaGateway(gateway_parameters=address)) as java:
        values = {name: java.jvm.System.getProperty(name) for name in (*DELTA, *_LEAN)}
    return {name: value for name, value in values.items() if value}


def delta_package() -> str:
    """The Maven coordinates of the Delta build that fits the installed pyspark."""
    major, minor, *_ = metadata.version("pyspark").split(".")
    delta = metadata.version("delta-spark")
    return f"io.delta:delta-spark_{major}.{minor}_2.13:{delta}"


def _start_local(settings: SparkSettings, catalog: bool, small: bool) -> SparkSession:
    """Start Spark on this machine. Its log is kept from the terminal, and read only to explain a failure."""
    from pyspark.sql import SparkSession

    properties = _local_properties(settings, catalog)
    if small:
        properties |= _FOR_SMALL_DATA
    builder = SparkSession.builder.config(map=with_delta({**properties, **settings.conf}))

    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    with tempfile.TemporaryFile() as log:
        try:
            with nullcontext() if settings.verbose else _output_to(log):
                return builder.getOrCreate()
        except Exception as error:
            log.seek(0)
            output = log.read().decode(errors="replace")
            raise NoEngine(_why_not_started(output, error)) from error


def _local_properties(settings: SparkSettings, catalog: bool) -> dict[str, str]:
    """Spark's own defaults are meant for a cluster. These suit the few cores of one machine."""
    cores = settings.core_count
    properties = {
        "spark.master": f"local[{cores}]",
        "spark.app.name": "endcap",
        "spark.driver.memory": settings.memory,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": f"{_JVM} {_ONLY_HOTTEST_CODE}",
        "spark.jars.packages": ",".join([delta_package(), *settings.packages]),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": str(4 * cores),
        "spark.sql.files.minPartitionNum": str(2 * cores),  # Three files on two cores would leave one idle at the end.
        "spark.sql.files.openCostInBytes": "1m",  # The least that a task reads. A million facts can fit into it.
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": str(cores),
        "spark.databricks.delta.optimize.maxFileSize": str(64 * 2**20),
        # The default catalog forgets its tables at exit; Hive's keeps them in the working folder.
        "spark.sql.catalogImplementation": "hive" if catalog else "in-memory",
    }
    for variable, value in KEEP_FREED_MEMORY.items():
        properties[f"spark.executorEnv.{variable}"] = value
    return properties


def _why_not_started(output: str, error: Exception) -> str:
    """A message with the cure, if the JVM's output shows a known fault, and else with its last line."""
    for sign, message in _START_FAULTS.items():
        if sign in output:
            return message
    last_line = (output.strip() or str(error)).splitlines()[-1]
    return f"Spark did not start ({last_line.strip()}). It needs Java 17 or later; --verbose shows its log."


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
