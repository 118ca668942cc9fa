import subprocess
import sys

SCRIPT = """
import sys
from contextlib import suppress
from pyspark.sql import SparkSession, functions as F
import endcap

with suppress(endcap.EndcapError):  # The warehouse is empty.
    endcap.run("sell_through", warehouse=sys.argv[1], settings={"tracking.enabled": False})
loaded = F.udf(lambda: " ".join(name for name in sys.modules if name.endswith(".job") and "running" not in name))
print(SparkSession.getActiveSession().range(1).select(loaded()).collect()[0][0])
"""


def test_a_local_worker_begins_with_its_own_job_loaded(tmp_path):
    done = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["endcap.sell_through.job"]
