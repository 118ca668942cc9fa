"""spark-submit against a standalone master with two workers, set up as docs/clusters.md says."""

import re
import shutil
import subprocess
import time

import psutil
import pytest

from endcap import jobs
from endcap.lake.jvm import delta_package
from tests.conftest import QUICK
from tests.platform.answers import assert_same_answers
from tests.processes import ROOT, UNPRIVILEGED, free_port, serving, start

pytestmark = pytest.mark.slow


def kill_an_executor_that_is_fitting(cluster, job):
    """A Python worker that has loaded numba's compiler is inside the model."""
    while job.poll() is None:
        for process in psutil.Process(cluster.pid).children(recursive=True):
            try:
                if any("llvmlite" in part.path for part in process.memory_maps()):
                    next(parent for parent in process.parents() if parent.name() == "java").kill()
                    return
            except psutil.NoSuchProcess:
                continue
        time.sleep(0.2)


def test_a_cluster_gives_the_local_answers_and_survives_an_executor(wheel_bin, retailer, retailer_inputs, tmp_path):
    port, path = free_port(), shutil.copytree(retailer_inputs, tmp_path / "warehouse")
    package = next(wheel_bin.parent.glob("lib/*/site-packages/endcap"))
    node = {"PATH": f"{wheel_bin}:/usr/bin:/bin", "PYTHONPATH": None, "cwd": tmp_path, "SPARK_LOCAL_IP": "127.0.0.1"}
    conf = QUICK | {
        "spark.executor.extraJavaOptions": QUICK["spark.driver.extraJavaOptions"],
        "spark.pyspark.python": wheel_bin / "python",
        "spark.databricks.delta.snapshotPartitions": 1,
    }
    submit = [wheel_bin / "spark-submit", "--master", f"spark://127.0.0.1:{port}", "--packages", delta_package()]
    submit += [f"--conf={key}={value}" for key, value in conf.items()]

    subprocess.run(["chmod", "-R", "a-w", package], check=True)
    master = [*UNPRIVILEGED, ROOT / "scripts" / "cluster"]
    nowhere = {"XDG_CACHE_HOME": package}  # Compiled kernels have no place to be kept.
    try:
        with serving(port, tmp_path / "cluster.log", *master, CLUSTER_PORT=port, **nowhere, **node) as cluster:
            for name in jobs.NAMES:
                options = ["--warehouse", path, "--set=tracking.enabled=false"]
                with (tmp_path / f"{name}.log").open("w") as log:
                    job = start(*submit, ROOT / "jobs" / f"{name}.py", *options, output=log, **node)
                if name == "marketing_mix":
                    kill_an_executor_that_is_fitting(cluster, job)
                assert job.wait(900) == 0, (tmp_path / f"{name}.log").read_text()[-4000:]
    finally:
        subprocess.run(["chmod", "-R", "u+w", package], check=True)
    assert re.search(r"Lost task .*ExecutorLostFailure", (tmp_path / "marketing_mix.log").read_text())
    assert_same_answers(retailer, path)
