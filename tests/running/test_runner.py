import json
from datetime import date

import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake
from pyspark.errors import PySparkException

from endcap.errors import EndcapError, MissingInput
from tests.conftest import ON_JVM
from tests.running.toy import TOTALS, answer, run_toy, sales
from tests.warehouses import fill, read

ORDER = {"store_id": "A", "product_id": "tea", "ordered_on": date(2025, 1, 9), "ordered_units": 6}
ORDERS = pd.DataFrame([ORDER | {"received_on": date(2025, 1, 12), "received_units": 6}])


@pytest.fixture(scope="module")
def twice(spark, tmp_path_factory):
    """A warehouse with an odd name, in which the last day was run twice and an earlier day once."""
    path = tmp_path_factory.mktemp("runner") / "it's a `ware` house;"
    fill(path, {"daily_sales": sales(("007", "7", "A", "bad")), "orders": ORDERS})
    first = run_toy(spark, path)
    before = read(path, "totals", first)
    second = run_toy(spark, path, platform={"tracking": {"enabled": True}})
    return path, before, second, run_toy(spark, path, date(2025, 1, 10))


def test_running_a_day_twice_leaves_one_equal_copy(twice):
    path, before, second, earlier = twice
    for table in ("totals", "metrics", "problems"):
        assert set(read(path, table).run_id) == {second.run_id, earlier.run_id}
    values = [rows[TOTALS.names].set_index("store_id").sort_index() for rows in (before, read(path, "totals", second))]
    pd.testing.assert_frame_equal(*values)
    assert values[0].units.to_dict() == {"007": 40, "7": 40, "A": 40}
    assert values[0].draw.nunique() == 3


def test_a_run_sees_neither_later_facts_nor_later_outcomes(twice):
    path, _, second, earlier = twice
    assert second.as_of == date(2025, 1, 20)
    assert read(path, "totals", second).received.sum() == 6
    assert read(path, "totals", earlier).received.sum() == 0
    assert set(read(path, "totals", earlier).units) == {20}


def test_a_group_that_cannot_be_fitted_is_a_problem(twice):
    path, _, second, _ = twice
    rows = read(path, "problems", second)[["job", "subject", "cause"]]
    assert rows.values.tolist() == [["toy", "store_id bad", "it is a bad store"]]


def test_tables_carry_comments_and_the_plainest_protocol(twice):
    for name in ("totals", "runs", "metrics", "problems"):
        table = DeltaTable(twice[0] / name)
        assert all(field.metadata["comment"] for field in table.schema().fields)
        assert (table.protocol().min_reader_version, table.protocol().min_writer_version) == (1, 2)


def test_the_run_is_recorded_and_tracked(twice):
    from mlflow import MlflowClient

    path, _, second, _ = twice
    row = read(path, "runs", second).iloc[0]
    assert (row.status, row.engine) == ("succeeded", "jvm" if ON_JVM else "embedded")
    assert set(json.loads(row.input_versions)) == {"daily_sales", "orders"}
    tracked = MlflowClient(f"sqlite:///{path}/mlflow.db").get_run(row.mlflow_run_id)
    assert tracked.info.status == "FINISHED"
    assert tracked.data.metrics == {"TV_Radio____x/recall_10": 0.5}
    assert tracked.data.params["history_days"] == "730"
    assert [json.loads(file.read_text()) for file in path.rglob("model.json")] == [{"slope": 2}]


def test_a_run_in_which_no_group_fits_fails_and_says_so(spark, tmp_path):
    fill(tmp_path, {"daily_sales": sales(["bad"])})
    with pytest.raises(EndcapError, match=r"could fit nothing.*bad store"):
        run_toy(spark, tmp_path)
    assert read(tmp_path, "runs").status.tolist() == ["failed"]


def test_a_missing_input_is_named(spark, tmp_path):
    with pytest.raises(MissingInput, match="needs daily_sales"):
        run_toy(spark, tmp_path)


def test_somebody_elses_table_is_never_changed(spark, tmp_path):
    fill(tmp_path, {"daily_sales": sales()})
    write_deltalake(tmp_path / "totals", pd.DataFrame({"mine": [1]}))
    with pytest.raises(EndcapError, match="not made by Endcap"):
        run_toy(spark, tmp_path)
    assert DeltaTable(tmp_path / "totals").version() == 0


def test_daily_sales_come_from_transactions_within_the_settings_window(spark, tmp_path):
    lines = sales(["A"]).rename(columns={"date": "sold_at", "units": "quantity"}).assign(basket_id="1")
    fill(tmp_path, {"transactions": lines.assign(sold_at=lines.sold_at + pd.Timedelta("23:59:59"))})
    lockdown = {"first": "2025-01-10", "last": "2025-01-12"}
    result = run_toy(spark, tmp_path, history_start="2025-01-06", leave_out=[lockdown])
    assert read(tmp_path, "totals", result).units.tolist() == [2 * (15 - 3)]


@pytest.mark.jvm
def test_without_a_cache_a_scratch_table_serves_and_is_removed(spark, tmp_path, monkeypatch):
    def refuse(frame):
        raise PySparkException("PERSIST TABLE is not supported on serverless compute")

    monkeypatch.setattr(type(spark.range(1)), "persist", refuse)
    seen = []
    fill(tmp_path, {"daily_sales": sales()})
    result = run_toy(spark, tmp_path, work=lambda run: (answer(run), seen.extend(tmp_path.glob("scratch_*"))))
    assert len(read(tmp_path, "totals", result)) == 3
    assert seen and not any(table.exists() for table in seen)


@pytest.mark.jvm
def test_a_uri_warehouse_works_through_spark_alone(spark, tmp_path, monkeypatch):
    from endcap.lake.location import Location

    fill(tmp_path, {"daily_sales": sales()})
    monkeypatch.setattr(Location, "parse", lambda text: Location(f"file:{text}"))
    run_toy(spark, tmp_path)
    second = run_toy(spark, tmp_path)
    monkeypatch.undo()
    assert read(tmp_path, "totals").run_id.tolist() == [second.run_id] * 3
    assert read(tmp_path, "runs").status.tolist() == ["succeeded"] * 2
