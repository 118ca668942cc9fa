from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pandas as pd
from deltalake import DeltaTable, write_deltalake

import endcap
from endcap.lake.contract import Column, Table
from endcap.lake.folder import Folder
from endcap.lake.location import Location
from endcap.lake.warehouse import scratch_name
from tests.running.toy import TOTALS, run_toy, sales
from tests.warehouses import fill, publish, read


def test_maintenance_compacts_and_removes_old_days_only_when_asked(spark, tmp_path):
    for day, rows in sales(days=12).groupby("date"):
        fill(tmp_path, {"daily_sales": rows})
        publish(tmp_path, "shelf_state", day, {"shelf_states": pd.DataFrame({"store_id": ["A"]})})
    write_deltalake(tmp_path / "orders", pd.DataFrame({"mine": [1]}))
    dead, alive = (scratch_name(datetime.now(UTC) - timedelta(days)) for days in (9, 0))
    for name in (dead, alive):
        table = Table(name, "", Column("id", "bigint", ""))
        Folder(Location.parse(tmp_path)).append_arrow(table, table.to_arrow(pd.DataFrame({"id": [1]})))

    files = endcap.maintain(warehouse=tmp_path, spark=spark).set_index("table")
    assert files.loc[["daily_sales", "runs"]].values.tolist() == [[12, 1], [12, 1]]
    assert len(read(tmp_path, "shelf_states")) == 12
    assert [path.name for path in tmp_path.glob("scratch_*")] == [alive]

    endcap.maintain(keep_days=2, warehouse=tmp_path, spark=spark)
    assert sorted(read(tmp_path, "shelf_states").as_of.dt.day) == [11, 12]
    assert read(tmp_path, "runs").status.value_counts().to_dict() == {"expired": 10, "succeeded": 2}
    assert len(read(tmp_path, "daily_sales")) == 72
    assert DeltaTable(tmp_path / "orders").version() == 0


def test_a_table_from_an_earlier_version_gains_columns_and_keeps_its_rows(spark, tmp_path, monkeypatch):
    fill(tmp_path, {"daily_sales": sales()})
    with monkeypatch.context() as earlier:
        earlier.setattr(TOTALS, "columns", (TOTALS.columns[0], replace(TOTALS.columns[1], comment="Older words")))
        old = run_toy(spark, tmp_path, pd.Timestamp("2025-01-10").date())
    new = run_toy(spark, tmp_path)
    assert read(tmp_path, "totals", old).draw.isna().tolist() == [True] * 3
    assert read(tmp_path, "totals", new).draw.notna().tolist() == [True] * 3
    assert DeltaTable(tmp_path / "totals").schema().fields[-1].metadata["comment"] == "A seeded random number"
