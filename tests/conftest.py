"""One session for all tests, and one small retailer for those that need all five answers.

The session is the embedded engine's. With ENDCAP_TEST_ENGINE=jvm it is Apache Spark's.
"""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import endcap
from endcap.lake.embedded import embedded_session
from endcap.lake.engine import SparkSettings
from endcap.lake.jvm import find_or_start
from tests.warehouses import fill

# Workers unpickle the tests' own fit functions by name.
os.environ["PYTHONPATH"] = os.pathsep.join(
    [str(Path(__file__).parent.parent), *filter(None, [os.getenv("PYTHONPATH")])]
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

ON_JVM = os.getenv("ENDCAP_TEST_ENGINE") == "jvm"
# Tiny tables repay neither the JVM's optimising compiler nor large pages.
QUICK = {
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC -XX:MetaspaceSize=256m -XX:TieredStopAtLevel=1",
    "spark.buffer.pageSize": "2m",
    "spark.sql.shuffle.partitions": "2",
}


def pytest_runtest_setup(item):
    if item.get_closest_marker("jvm") and not ON_JVM:
        pytest.skip("needs Apache Spark: make test-spark")
    if item.get_closest_marker("embedded") and ON_JVM:
        pytest.skip("is about the embedded engine")


@pytest.fixture(scope="session")
def spark():
    if ON_JVM:
        session = find_or_start(SparkSettings(cores=2, conf=QUICK))
        yield session
        session.stop()
    else:
        with embedded_session(SparkSettings(cores=2)) as session:
            yield session


@pytest.fixture(scope="session")
def small_retailer():
    """The demo's retailer, with the simulations' truth, at about the least size on which all jobs and links work."""
    from endcap.demo.retailer import Retailer

    sizes = {"shoppers": 60, "products": 150, "stores": 48, "staples": 5, "slow_sellers": 16, "units": 8000}
    # Few shelves are bare on any day. This seed leaves some units in a backroom.
    return Retailer(seed=10, **sizes, shelf_days=120, media_days=400, land_degrees=1.0)


@pytest.fixture(scope="session")
def retailer_inputs(small_retailer, tmp_path_factory):
    """A warehouse with that retailer's inputs alone. Copy it before running a job."""
    from endcap.demo.retailer import TABLES

    return fill(tmp_path_factory.mktemp("retailer_inputs"), {name: small_retailer.table(name) for name in TABLES})


@pytest.fixture(scope="session")
def retailer(spark, retailer_inputs, tmp_path_factory):
    """A warehouse in which all five jobs have answered for that retailer. Copy it before changing it."""
    path = shutil.copytree(retailer_inputs, tmp_path_factory.mktemp("retailer"), dirs_exist_ok=True)
    endcap.run("all", warehouse=path, settings={"tracking.enabled": False}, spark=spark)
    return path
