"""One local Spark session for all tests, and one small retailer for those that need all five answers."""

import os
import shutil
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

import endcap
from endcap.lake.session import SMALL_DATA, SparkSettings, find_or_start
from endcap.running import runner
from tests.warehouses import fill

# Workers unpickle the tests' own fit functions by name.
os.environ["PYTHONPATH"] = os.pathsep.join(
    [str(Path(__file__).parent.parent), *filter(None, [os.getenv("PYTHONPATH")])]
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

QUICK = SMALL_DATA | {"spark.sql.shuffle.partitions": "2"}


@pytest.fixture(scope="session")
def spark():
    session = find_or_start(SparkSettings(cores=2, conf=QUICK))
    yield session
    session.stop()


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
def spark_jobs():
    """How many Spark jobs each of Endcap's started for `retailer`."""
    return {}


@pytest.fixture(scope="session")
def retailer(spark, retailer_inputs, spark_jobs, tmp_path_factory):
    """A warehouse in which all five jobs have answered for that retailer. Copy it before changing it."""
    path = shutil.copytree(retailer_inputs, tmp_path_factory.mktemp("retailer"), dirs_exist_ok=True)
    scheduler, run_job = spark.sparkContext._jsc.sc().dagScheduler(), runner.run_job

    def counted(job, *rest):
        before = scheduler.numTotalJobs()
        result = run_job(job, *rest)
        spark_jobs[job.name] = scheduler.numTotalJobs() - before
        return result

    with mock.patch.object(runner, "run_job", counted):
        endcap.run("all", warehouse=path, settings={"tracking.enabled": False}, spark=spark)
    return path
