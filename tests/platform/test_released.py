"""A warehouse that version 0.1.0 wrote is read, whole, and carried on by both engines."""

import shutil
import subprocess
import sys

import pandas as pd
import pyarrow.parquet as pq
import pytest

import endcap
from endcap import jobs
from endcap.lake.folder import Folder
from endcap.lake.location import Location
from tests.platform.answers import assert_same_answers
from tests.processes import ON_SPARK, ROOT, finish, start
from tests.warehouses import read

pytestmark = [pytest.mark.slow, pytest.mark.embedded]

FORMAT_1 = "227fdd8"
ITS_OWN = ["h3-pyspark==1.2.6"]
"""What that version needs and this one does not."""


@pytest.fixture(scope="module")
def released(retailer_inputs, tmp_path_factory):
    """The tests' retailer, ingested and run by that version. Its files are in `exports` beside it."""
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["git", "archive", FORMAT_1, "--output", folder / "source.tar", "libs"], cwd=ROOT, check=True)
    shutil.unpack_archive(folder / "source.tar", folder, filter="data")
    finish(
        start("uv", "pip", "install", "--python", sys.executable, "--target", folder / "libs", "--no-deps", *ITS_OWN)
    )
    inputs = Folder(Location.parse(retailer_inputs))
    (folder / "exports").mkdir()
    for name in inputs.names():
        pq.write_table(inputs.fetch(name), folder / "exports" / f"{name}.parquet")
    for words in (["ingest", "exports"], ["run", "all"]):
        finish(start(sys.executable, "-m", "endcap", *words, *ON_SPARK, cwd=folder, PYTHONPATH=folder / "libs"))
    return folder / "warehouse"


def test_the_embedded_engine_reads_it_whole_and_carries_on(spark, released, retailer, tmp_path):
    path = shutil.copytree(released, tmp_path / "warehouse")
    before = {name: read(path, name) for name in Folder(Location.parse(path)).names()}
    assert endcap.report(warehouse=path, spark=spark).stat().st_size
    assert len(endcap.sql("SELECT * FROM shelf_actions_with_lists", warehouse=path, spark=spark))

    endcap.ingest(released.parent / "exports", warehouse=path, spark=spark)
    later = endcap.run("all", warehouse=path, spark=spark)
    assert set(later) == set(jobs.NAMES)
    assert_same_answers(retailer, path, set(jobs.NAMES) - {"shopping_list"})  # That one now has a registered model.

    for result in later.values():
        endcap.unpublish(result.run_id, warehouse=path, spark=spark)
    endcap.maintain(warehouse=path, spark=spark)
    for name, rows in before.items():
        now = read(path, name)[rows.columns]
        now = now[now.status == "succeeded"] if name == "runs" else now
        ordered = [one.astype(str).sort_values(list(rows.columns), ignore_index=True) for one in (rows, now)]
        pd.testing.assert_frame_equal(*ordered, obj=name)


def test_spark_carries_it_on(released, retailer, tmp_path):
    path = shutil.copytree(released, tmp_path / "warehouse")
    names = ["shelf_state", "sell_through"]
    products = released.parent / "exports" / "products.parquet"  # With the columns that 0.1.0 did not keep.
    for words in (["ingest", "products", products], ["run", *names]):
        finish(start(sys.executable, "-m", "endcap", *words, "--warehouse", path, *ON_SPARK))
    assert_same_answers(retailer, path, names)
