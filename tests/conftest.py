"""One Spark session for all tests: a local one, or the Connect server that SPARK_REMOTE names."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

from endcap.lake.session import SparkSettings, find_or_start

# Workers unpickle the tests' own fit functions by name.
os.environ["PYTHONPATH"] = os.pathsep.join(
    [str(Path(__file__).parent.parent), *filter(None, [os.getenv("PYTHONPATH")])]
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# Tiny inputs never repay the JVM's optimising compiler, nor more partitions than cores.
QUICK = {
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=300m",
    "spark.sql.shuffle.partitions": "2",
}


@pytest.fixture(scope="session")
def spark():
    session = find_or_start(SparkSettings(cores=2, conf=QUICK))
    yield session
    session.stop()
