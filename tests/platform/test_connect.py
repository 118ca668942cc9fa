"""All five jobs against a real Connect server, in a session that is set against them."""

import shutil
import sys

import pytest

from endcap.lake.jvm import DELTA, delta_package
from tests.conftest import QUICK
from tests.platform.answers import assert_same_answers
from tests.processes import finish, free_port, serving, start

pytestmark = pytest.mark.slow

CLIENT = """
import sys
from pyspark.sql import SparkSession
import endcap

spark = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
spark.conf.set("spark.sql.session.timeZone", "Pacific/Kiritimati")
spark.conf.set("spark.sql.ansi.enabled", "false")
spark.conf.set("spark.sql.shuffle.partitions", "3")
spark.range(1).count()  # Delta sets properties of its own at a session's first query, and one at each commit.
before = spark.conf.getAll
assert len(endcap.run("all", warehouse=sys.argv[2], settings={"tracking.enabled": False}, spark=spark)) == 5
changed = {key for key, _ in spark.conf.getAll.items() ^ before.items()}
assert changed <= {"spark.databricks.delta.lastCommitVersionInSession"}, changed
assert spark.range(3).count() == 3
"""


def test_all_jobs_give_the_local_answers_and_leave_the_session_as_it_was(retailer, retailer_inputs, tmp_path):
    port, path = free_port(), shutil.copytree(retailer_inputs, tmp_path / "warehouse")
    binding = {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.connect.grpc.binding.port": port}
    conf = DELTA | QUICK | binding | {"spark.ui.enabled": "false", "spark.databricks.delta.snapshotPartitions": 1}
    server = ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "--packages", delta_package()]
    server += ["--driver-memory", "3g", *(f"--conf={key}={value}" for key, value in conf.items()), "spark-internal"]
    with serving(port, tmp_path / "server.log", "spark-submit", *server, cwd=tmp_path):
        finish(start(sys.executable, "-c", CLIENT, f"sc://127.0.0.1:{port}", path, TZ="America/Anchorage"))
    assert_same_answers(retailer, path)
