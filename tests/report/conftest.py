import shutil

import pandas as pd
import pytest

import endcap
from endcap.lake.folder import Folder
from endcap.lake.location import Location
from endcap.running.record import PROBLEMS, stamped
from tests.report.chain import HOSTILE, answers, published
from tests.warehouses import read


@pytest.fixture(scope="session")
def chain(tmp_path_factory):
    """The warehouse of chain.py. Copy it before changing it."""
    path = published(tmp_path_factory.mktemp("chain"), answers())
    problems = read(path, "runs")[["as_of", "run_id", "job"]].assign(subject="stores", cause=HOSTILE)
    Folder(Location.parse(path)).append_arrow(stamped(PROBLEMS), stamped(PROBLEMS).to_arrow(pd.DataFrame(problems)))
    return path


@pytest.fixture(scope="session")
def write(spark, tmp_path_factory):
    """Writes a warehouse's report to a new folder."""

    def written(warehouse, name="report.html", **options):
        return endcap.report(warehouse=warehouse, out=tmp_path_factory.mktemp("out") / name, spark=spark, **options)

    return written


@pytest.fixture(scope="session")
def report(write, chain):
    return write(chain)


@pytest.fixture
def copy(chain, tmp_path):
    return shutil.copytree(chain, tmp_path / "warehouse")
