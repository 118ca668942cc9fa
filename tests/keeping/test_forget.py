import json

import pandas as pd
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

import endcap
from endcap.lake.inputs import TRANSACTIONS
from tests.running.toy import run_toy
from tests.warehouses import fill, publish, read

GONE, STAYS = "0-card (+1)", "card-2"  # The first sorts first, so it is a file's least value in Delta's log.


def lines(day, shoppers=(GONE, STAYS)):
    rows = {"basket_id": range(len(shoppers)), "shopper_id": shoppers, "store_id": "A", "product_id": "tea"}
    return pd.DataFrame(rows).astype(str).assign(sold_at=pd.Timestamp(day), quantity=1.0)


def files_that_hold(text, folder):
    def content(file):
        return json.dumps(pq.read_table(file).to_pydict(), default=str) if file.suffix == ".parquet" else ""

    files = [file for file in folder.rglob("*") if file.is_file()]
    return [file for file in files if text.encode() in file.read_bytes() or text in content(file)]


@pytest.fixture
def warehouse(spark, tmp_path, monkeypatch):
    path = tmp_path / "warehouse"
    with monkeypatch.context() as released:  # Version 0.1.0 kept every column's statistics.
        released.setattr("endcap.lake.folder.properties", lambda table: {"endcap.table": table.name})
        fill(path, {"transactions": lines("2025-01-01", [STAYS])})
        for day in ("2025-01-02", "2025-01-03"):
            fill(path, {"transactions": lines(day)})
            publish(path, "shopping_list", day, {"shopping_lists": pd.DataFrame({"shopper_id": [GONE, STAYS]})})
    export = pd.concat([lines("2025-01-04"), lines("2025-01-05").assign(quantity="some")])
    export.to_csv(tmp_path / "tills.csv", index=False)
    endcap.ingest("transactions", tmp_path / "tills.csv", bad_rows="reject", warehouse=path, spark=spark)
    return path


def test_no_file_holds_a_forgotten_shopper_and_an_old_export_does_not_bring_them_back(spark, warehouse):
    assert len(files_that_hold(GONE, warehouse)) > 5
    counts = endcap.forget(GONE, warehouse=warehouse, spark=spark).set_index("table").rows
    assert counts[counts > 0].to_dict() == {"transactions": 3, "shopping_lists": 2, "rejected_rows": 1}
    assert files_that_hold(GONE, warehouse) == []
    assert read(warehouse, "transactions").shopper_id.fillna("nobody").value_counts().to_dict() == {
        STAYS: 4,
        "nobody": 3,
    }
    assert read(warehouse, "shopping_lists").shopper_id.tolist() == [STAYS] * 2
    assert len(read(warehouse, "rejected_rows")) == 2

    endcap.ingest("transactions", warehouse.parent / "tills.csv", bad_rows="reject", warehouse=warehouse, spark=spark)
    assert files_that_hold(GONE, warehouse) == []
    assert read(warehouse, "transactions").quantity.sum() == 7
    assert endcap.forget(GONE, warehouse=warehouse, spark=spark).rows.sum() == 0


def test_a_report_in_the_warehouse_goes_whatever_its_name(spark, tmp_path):
    publish(tmp_path, "shopping_list", "2025-01-02", {"shopping_lists": pd.DataFrame({"shopper_id": [GONE]})})
    publish(tmp_path, "shelf_state", "2025-01-02", {"shelf_states": pd.DataFrame({"store_id": ["A"]})})
    page = endcap.report(warehouse=tmp_path, out=tmp_path / "north.html", stores="A", spark=spark)
    notes = tmp_path / "notes.html"
    notes.write_text("The user's own")
    endcap.forget(GONE, warehouse=tmp_path, spark=spark)
    assert not page.exists()
    assert notes.exists()


def test_a_run_passes_over_them_in_a_table_that_is_not_endcaps(spark, tmp_path):
    path = fill(tmp_path / "warehouse", {"products": pd.DataFrame({"product_id": ["tea"]})})
    write_deltalake(tmp_path / "pos", TRANSACTIONS.to_arrow(lines("2025-01-01")))
    endcap.forget(GONE, warehouse=path, spark=spark)
    seen = []

    def look(run):
        seen.extend(row.shopper_id for row in run.read(TRANSACTIONS).orderBy("basket_id").collect())

    run_toy(spark, path, work=look, platform={"inputs": {"transactions": {"table": str(tmp_path / "pos")}}})
    assert seen == [None, STAYS]
