"""Drivers that are killed, and drivers that race. Each is a process of its own, on the tests' engine."""

import signal
import sys

import pytest

import endcap
from endcap.lake.location import Location
from endcap.running.views import latest
from tests.conftest import ON_JVM
from tests.marketing_mix import case as media
from tests.processes import ON_SPARK, finish, start
from tests.running.toy import run_toy, sales
from tests.sell_through import case as stock
from tests.warehouses import fill, read

ENGINE = ON_SPARK if ON_JVM else []


def driver(*arguments):
    return start(sys.executable, "-m", "tests.faults.driver", *arguments)


def visible(spark, path):
    """The runs that the views show, and the units that they add up to."""
    totals, metrics = (spark.sql(latest(Location.parse(path), name)).toPandas() for name in ("totals", "metrics"))
    return {*totals.run_id, *metrics.run_id}, totals.units.sum()


@pytest.mark.parametrize(
    ("moment", "published"), [("during:totals", False), ("before:runs", False), ("after:runs", True)]
)
def test_a_killed_run_leaves_one_whole_answer(spark, tmp_path, moment, published):
    first = run_toy(spark, fill(tmp_path, {"daily_sales": sales()}))
    fill(tmp_path, {"daily_sales": sales(["new"])})
    finish(driver(tmp_path, moment), -signal.SIGKILL)

    runs = read(tmp_path, "runs")
    assert len(runs) == 1 + published
    assert visible(spark, tmp_path) == (({runs.run_id.max()}, 160) if published else ({first.run_id}, 120))
    again = run_toy(spark, tmp_path)
    assert visible(spark, tmp_path) == ({again.run_id}, 160)
    assert set(read(tmp_path, "totals").run_id) == {again.run_id}


@pytest.mark.parametrize(
    ("moment", "units"),
    [("before:daily_sales", {120}), ("during:daily_sales", {120, 360}), ("after:daily_sales", {360})],
)
def test_a_killed_ingest_leaves_the_old_table_or_the_new(spark, tmp_path, moment, units):
    path = fill(tmp_path / "warehouse", {"daily_sales": sales()})
    sales(days=30).assign(units=2).to_csv(tmp_path / "corrected.csv", index=False)
    finish(driver(path, moment, tmp_path / "corrected.csv"), -signal.SIGKILL)
    assert read(path, "daily_sales").units.sum() in units
    endcap.ingest("daily_sales", tmp_path / "corrected.csv", warehouse=path, spark=spark)
    assert read(path, "daily_sales").units.sum() == 360


def test_of_two_runs_of_one_day_at_once_one_stands_whole(spark, tmp_path):
    fill(tmp_path, {"daily_sales": sales()})
    for rival in [driver(tmp_path, "never"), driver(tmp_path, "never")]:
        finish(rival)
    winner = read(tmp_path, "runs").run_id.max()
    assert visible(spark, tmp_path) == ({winner}, 120)
    assert read(tmp_path, "totals").run_id.tolist() == [winner] * 3


def test_two_jobs_at_once_on_a_new_warehouse_both_succeed_quietly(tmp_path):
    fill(tmp_path, media.tiny_case() | stock.tiny_case())
    names = ["marketing_mix", "sell_through"]
    for job in [start(sys.executable, "-m", "endcap", "run", name, "--warehouse", tmp_path, *ENGINE) for name in names]:
        printed = finish(job)
        assert not any(noise in printed for noise in ("WARN", "INFO", "ivy", "Warning")), printed
    runs = read(tmp_path, "runs").sort_values("job")
    assert runs[["job", "status"]].values.tolist() == [[name, "succeeded"] for name in names]
    assert runs.mlflow_run_id.notna().all()
    assert set(read(tmp_path, "metrics").job) == set(names)
