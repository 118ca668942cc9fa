"""The two engines that run Endcap's DataFrame code, and which of them a call gets."""

import os
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from endcap.errors import NoEngine
from endcap.lake.location import Location, is_local_path

Engine = Literal["embedded", "jvm"]

KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20),
}
"""The environment of a process that fits models. By default glibc gives each large array back to the system as it is
freed, and the next one then pays for fresh pages, which can be a fifth of a model's time. See mallopt(3)."""

# The variables by which a platform shows that it has a session, each with what messages call it.
_PLATFORMS = {
    "DATABRICKS_RUNTIME_VERSION": "Databricks",
    "SPARK_REMOTE": "SPARK_REMOTE",
    "PYSPARK_GATEWAY_PORT": "spark-submit",
}


class SparkSettings(BaseModel):
    """For an engine that Endcap starts itself. A platform's session is taken as it is."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True)

    engine: Literal["auto", "embedded", "jvm"] = "auto"
    """embedded (Sail, with no Java) or jvm (Apache Spark). By default a local folder gets the first."""
    cores: int = Field(default=0, ge=0)
    """The cores to use; 0 for all."""
    memory: str = Field(default="3g", pattern=r"^[1-9]\d*[mg]$")
    """The engine's memory, beyond which it spills to disk. The models need up to 1 GB per core beside it."""
    tasks: int = Field(default=0, ge=0)
    """How many of Spark's tasks fit the models. By default spark.sql.shuffle.partitions, or 64 where that is auto."""
    packages: list[str] = []
    """Further Maven coordinates, such as org.apache.hadoop:hadoop-aws for S3. They choose the JVM."""
    conf: dict[str, str | bool] = {}
    """Further Spark properties. They choose the JVM. They are never recorded, so they may hold credentials."""
    verbose: bool = False
    """Show the engine's own log."""

    @property
    def core_count(self) -> int:
        """`cores`, with the machine's number in place of 0."""
        if self.cores:
            return self.cores
        from loky import cpu_count  # Unlike the standard library's, it knows a container's limit.

        return cpu_count()

    @property
    def memory_bytes(self) -> int:
        unit = 2**30 if self.memory.endswith("g") else 2**20
        return int(self.memory[:-1]) * unit


def chosen_engine(
    location: Location, settings: SparkSettings, *, session_given: bool = False, tables: Iterable[str] = ()
) -> Engine:
    """The embedded engine, unless something calls for Spark. `tables` are those that are read beside the warehouse."""
    reasons = _reasons_for_spark(location, settings, session_given, tables)
    if reasons and settings.engine == "embedded":
        raise NoEngine(f"spark.engine is embedded, but {reasons[0]} needs Apache Spark. Take one of the two away.")
    return "jvm" if reasons or settings.engine == "jvm" else "embedded"


def _reasons_for_spark(
    location: Location, settings: SparkSettings, session_given: bool, tables: Iterable[str]
) -> list[str]:
    """All that the embedded engine cannot serve, each in words for a message."""
    reasons = [platform for variable, platform in _PLATFORMS.items() if variable in os.environ]
    if session_given:
        reasons.append("a given Spark session")
    if not location.folder:
        reasons.append(f"the warehouse {location}")
    reasons += [table for table in tables if not is_local_path(table)]
    if settings.packages:
        reasons.append("spark.packages")
    if settings.conf:
        reasons.append("spark.conf")
    return reasons
