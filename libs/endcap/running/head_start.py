"""Importing a job's libraries takes seconds. On one machine it is done while the JVM starts and plans on another core.

As a program, this is the process from which a local Spark forks its Python workers, so that they all begin with the
libraries loaded. It only imports: no thread pool has been used by the time of a fork.
"""

import gc
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module

from pyspark import daemon
from pyspark.sql import SparkSession

from endcap.running.job import Job
from endcap.running.settings import TrackingSettings
from endcap.running.tracking import import_mlflow

_MODULE = "ENDCAP_JOB_MODULE"


def properties(job: Job) -> dict[str, str]:
    """For a local session that is about to start."""
    return {"spark.python.daemon.module": __name__, f"spark.executorEnv.{_MODULE}": job.module}


@contextmanager
def on_driver(job: Job, tracking: TrackingSettings) -> Iterator[None]:
    """Import while the block runs. A fault is let pass, since the run meets it again and reports it."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(import_module, job.module)
        if tracking.enabled:
            pool.submit(import_mlflow)
        yield


@contextmanager
def on_workers(spark: SparkSession) -> Iterator[None]:
    """Have Spark start that process while the block runs, which it does for the first task that needs Python."""
    with ThreadPoolExecutor(1) as pool:
        if spark.conf.get("spark.python.daemon.module", None) == __name__:
            pool.submit(lambda: spark.range(1, numPartitions=1).mapInArrow(lambda rows: rows, "id bigint").collect())
        yield


if __name__ == "__main__":
    with suppress(ImportError):
        import_module(os.environ[_MODULE])
    gc.freeze()  # Spark collects garbage after each task, and would walk through all those libraries every time.
    daemon.manager()
