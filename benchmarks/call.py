"""A script for Python and spark-submit that calls one verb: call.py VERB ARGUMENTS KEYWORDS, the last two as JSON."""

import json
import sys
from typing import Any

import endcap


def bare(warehouse: str, settings: dict[str, Any]) -> None:
    """The least that any job costs: a Delta session, set up as Endcap's own, that writes one small table."""
    from endcap.lake.jvm import find_or_start
    from endcap.settings import Settings

    spark = find_or_start(Settings.load(None, settings).platform.spark, small=True)
    spark.range(100).write.format("delta").save(warehouse)


def quick_start(warehouse: str, settings: dict[str, Any]) -> None:
    """The same in a session as Delta's own documentation sets it up."""
    from delta import configure_spark_with_delta_pip
    from pyspark.sql import SparkSession

    from endcap.lake.jvm import DELTA

    builder = SparkSession.builder.master(f"local[{settings['spark.cores']}]").config(map=DELTA)
    configure_spark_with_delta_pip(builder).getOrCreate().range(100).write.format("delta").save(warehouse)


BARE = {"bare": bare, "quick_start": quick_start}

if __name__ == "__main__":
    verb = BARE.get(sys.argv[1]) or getattr(endcap, sys.argv[1])
    verb(*json.loads(sys.argv[2]), **json.loads(sys.argv[3]))
