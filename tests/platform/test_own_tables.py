"""Inputs that are a user's existing tables are read in place."""

from datetime import date

import pandas as pd
import pytest
from deltalake import write_deltalake

from endcap.errors import EndcapError
from endcap.running.ids import Ids
from tests.running.toy import run_toy, sales
from tests.warehouses import fill, read


def test_a_table_with_its_own_names_and_instants_is_read_without_a_copy(spark, tmp_path):
    evenings = pd.date_range("2025-01-01 20:00", periods=10, tz="America/Chicago").tz_convert("UTC").as_unit("us")
    lines = pd.DataFrame({"receipt": range(10), "shop": 7, "sku": "tea", "rung_at": evenings, "qty": 2})
    write_deltalake(tmp_path / "pos", lines)
    columns = {"basket_id": "receipt", "store_id": "shop", "product_id": "sku", "sold_at": "rung_at", "quantity": "qty"}
    source = {"table": str(tmp_path / "pos"), "columns": columns, "time_zone": "America/Chicago"}
    result = run_toy(spark, tmp_path / "warehouse", platform={"inputs": {"transactions": source}})
    assert result.as_of == date(2025, 1, 10)
    assert read(tmp_path / "warehouse", "totals")[["store_id", "units"]].values.tolist() == [["7", 20]]
    assert not (tmp_path / "warehouse" / "transactions").exists()


def test_a_table_that_is_not_there_is_named(spark, tmp_path):
    with pytest.raises(EndcapError, match=r"inputs\.daily_sales\.table names pos\.nothing"):
        run_toy(spark, tmp_path, platform={"inputs": {"daily_sales": {"table": "pos.nothing"}}})


def test_ids_that_match_nothing_are_reported_with_their_share(spark, tmp_path):
    tables = {"sales": [("007",), ("008",), ("008",)], "some": [("7",), ("008",)], "none": [("7",), ("8",)]}

    def compare(run):
        ids = {name: spark.createDataFrame(rows, "id string") for name, rows in tables.items()}
        run.check_ids(Ids("id", {"sales": ids["sales"], "stores": ids["some"]}))
        with pytest.raises(EndcapError, match=r"No id of sales is in stores, such as '007'.* like '7'"):
            matching = Ids("id", {"sales": ids["sales"], "products": ids["sales"]})
            run.check_ids(matching, Ids("id", {"sales": ids["sales"], "stores": ids["none"]}))

    run_toy(spark, fill(tmp_path, {"daily_sales": sales()}), work=compare)
    assert read(tmp_path, "problems").cause[0].startswith("1 of 2 ids (50.0%) are not in stores, such as '007'")
