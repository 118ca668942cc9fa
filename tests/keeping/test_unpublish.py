from datetime import date

import pytest

import endcap
from endcap import jobs
from tests.running import toy
from tests.running.toy import run_toy, sales
from tests.warehouses import fill, read


@pytest.fixture
def runs(spark, tmp_path, monkeypatch):
    """A run of an earlier day, and two of the last day, between which a store was added."""
    monkeypatch.setattr(jobs, "job", lambda name: toy.JOB)
    fill(tmp_path, {"daily_sales": sales(["A"])})
    earlier, first = run_toy(spark, tmp_path, date(2025, 1, 10)), run_toy(spark, tmp_path)
    fill(tmp_path, {"daily_sales": sales(["B"])})
    return earlier.run_id, first.run_id, run_toy(spark, tmp_path).run_id


def stored(path):
    return read(path, "totals").groupby("run_id").units.sum().to_dict(), set(read(path, "metrics").run_id)


def test_each_withdrawal_makes_the_run_before_the_latest_again(spark, tmp_path, runs):
    earlier, first, second = runs
    assert endcap.unpublish(second, warehouse=tmp_path, spark=spark) == first
    assert stored(tmp_path) == ({earlier: 20, first: 40}, {earlier, first})
    assert endcap.unpublish(first, warehouse=tmp_path, spark=spark) == earlier
    assert stored(tmp_path) == ({earlier: 20}, {earlier})
    assert read(tmp_path, "runs").sort_values("run_id").status.tolist() == ["succeeded", "withdrawn", "withdrawn"]
    with pytest.raises(endcap.EndcapError, match="has it as withdrawn"):
        endcap.unpublish(first, warehouse=tmp_path, spark=spark)
    with pytest.raises(endcap.EndcapError, match=f"Did you mean {earlier}"):
        endcap.unpublish(earlier[:-1], warehouse=tmp_path, spark=spark)


def test_a_replaced_run_whose_files_are_gone_is_not_published_empty(spark, tmp_path, runs):
    earlier, first, second = runs
    for file in (tmp_path / "totals").glob(f"*/run_id={first}/*.parquet"):
        file.unlink()
    assert endcap.unpublish(second, warehouse=tmp_path, spark=spark) == earlier
    assert stored(tmp_path) == ({earlier: 20}, {earlier})
