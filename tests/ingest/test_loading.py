"""What an ingest does to the warehouse, on real Delta tables."""

import json
from datetime import date

import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake

import endcap
from endcap import EndcapError, cli
from endcap.ingest.files import File
from endcap.ingest.folders import in_folder
from tests.warehouses import fill
from tests.warehouses import read as stored

FIRST, SECOND, THIRD = (date(2025, 3, day) for day in (1, 2, 3))


def sales(*rows):
    return pd.DataFrame([("007", *row) for row in rows], columns=["store_id", "product_id", "date", "units"])


def test_a_merge_rewrites_only_the_days_it_changes(ingest, saved, place):
    folder = saved("in/Stores.csv", "store_id\n007\n").parent
    sales(("A", FIRST, 1), ("B", FIRST, 1)).to_parquet(folder / "daily_sales.parquet")
    assert {name: loaded.rows for name, loaded in ingest(folder).items()} == {"daily_sales": 2, "stores": 1}
    for day in (SECOND, THIRD):
        ingest("daily_sales", sales(("A", day, 1), ("B", day, 1)))
    before = set(DeltaTable(place / "daily_sales").file_uris())
    assert len(before) == 3

    overlap = sales(("A", SECOND, 1), ("A", THIRD, 5), ("C", THIRD, 2))
    loaded = ingest("daily_sales", overlap)["daily_sales"]
    assert (loaded.added, loaded.replaced) == (1, 1)
    assert stored(place, "daily_sales").groupby("product_id").units.sum().to_dict() == {"A": 7, "B": 3, "C": 2}
    assert len(before & set(DeltaTable(place / "daily_sales").file_uris())) == 2

    version = DeltaTable(place / "daily_sales").version()
    assert ingest("daily_sales", overlap)["daily_sales"].outcome.endswith("nothing changed")
    assert DeltaTable(place / "daily_sales").version() == version


def test_a_correction_can_move_a_unit_to_another_day(ingest, place):
    units = pd.DataFrame({"unit_id": ["1", "2"], "product_id": "A", "listed_on": FIRST})
    fill(place, {"stock_units": units})
    ingest("stock_units", units[:1].assign(listed_on=THIRD))
    assert sorted(stored(place, "stock_units")[["unit_id", "listed_on"]].astype(str).values.tolist()) == [
        ["1", "2025-03-03"],
        ["2", "2025-03-01"],
    ]


def test_a_catalogue_keeps_the_columns_that_a_file_lacks_until_it_is_replaced(ingest, saved, place):
    fill(place, {"stores": pd.DataFrame({"store_id": ["1", "2"], "name": ["North", "South"]})})
    path = saved("stores.csv", "store_id,dc_id\n1,D\n")
    ingest("stores", path)
    assert sorted(stored(place, "stores")[["name", "dc_id"]].values.tolist()) == [["North", "D"], ["South", None]]
    ingest("stores", path, mode="replace")
    assert stored(place, "stores")[["name", "dc_id"]].values.tolist() == [[None, "D"]]


def test_nothing_is_written_for_a_bad_folder_or_an_empty_replacement(ingest, saved, place):
    fill(place, {"stores": pd.DataFrame({"store_id": ["1"]})})
    saved("in/products.csv", "product_id\nA\n")
    with pytest.raises(EndcapError, match=r"(?s)has no rows, and would wipe stores.*Nothing was written"):
        ingest(saved("in/stores.csv", "store_id\n").parent, mode="replace")
    with pytest.raises(EndcapError, match="store_id must not be empty"):
        ingest("stores", saved("bad.csv", "store_id,name\n,North\n"), mode="replace", bad_rows="reject")
    assert [path.name for path in place.glob("[a-z]*")] == ["stores"]
    assert stored(place, "stores").store_id.tolist() == ["1"]


def test_rejected_rows_are_kept_until_their_file_is_put_right(ingest, saved, spark, place):
    path = saved("it's `;.csv", "store_id,a.`b,lat\n1,,10\n2,'); DROP,95\n3,,\n3,,\n")
    assert ingest("stores", path, bad_rows="reject")["stores"].rejected == 3
    assert stored(place, "stores").store_id.tolist() == ["1"]
    first = endcap.show("rejected_rows", warehouse=place).sort_values("place").iloc[0]
    assert first[["file", "place", "column_name", "value"]].tolist() == [str(path), 3, "lat", "95"]
    assert json.loads(first.cells) == {"store_id": "2", "a.`b": "'); DROP", "lat": "95"}

    path.write_text("store_id,lat\n1,10\n2,\n3,\n")
    ingest("stores", path)
    assert endcap.sql("SELECT count(*) AS n FROM rejected_rows", warehouse=place, spark=spark).n[0] == 0


@pytest.mark.usefixtures("spark")
def test_the_command_checks_a_file_without_writing(saved, place, capsys):
    path = saved("a.csv", "Shop;product_id;date;units;note\n007;A;03/04/2025;1,234;x\n")
    options = ["--map", "store_id=Shop", "--dates", "dmy", "--decimal", "comma", "--warehouse", str(place)]
    cli.main(["ingest", "daily_sales", str(path), "--check", *options])
    said = capsys.readouterr().out
    for part in ("store_id from 'Shop'", "semicolons", "decimal comma", "not used: 'note'", "2025-04-03", "1.234"):
        assert part in said
    assert not place.exists()


def test_a_folders_files_are_found_by_their_names(saved):
    names = ["Daily Sales 10.csv", "daily_sales_9.parquet", "stores_old.csv", "~$stores.xlsx", "stores.xlsx"]
    (folder,) = {File.at(saved(name, "").parent) for name in names}
    found = {table: [file.name for file in files] for table, files in in_folder(folder).items()}
    assert found == {"daily_sales": ["daily_sales_9.parquet", "Daily Sales 10.csv"], "stores": ["stores.xlsx"]}
    saved("stores.csv", "")
    with pytest.raises(EndcapError, match="both named after stores"):
        in_folder(folder)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["store", __file__], {}, "Did you mean stores"),
        (["stores"], {}, "Name a table and its files"),
        (["stores", "nowhere.csv"], {}, "no file or folder 'nowhere.csv'"),
        (["stores", __file__], {"columns": {"Shop": "store_id"}}, "Endcap's name comes first"),
        (["stores", __file__], {"mode": "append"}, "merge, days, replace"),
        (["stores", __file__], {"time_zone": "Paris"}, "no time zone 'Paris'"),
        (["stores", __file__], {"encoding": "ansi-ish"}, "no encoding"),
        (["stores", "file://me:hunter2@/a.csv"], {}, r"^file://\*\*\*@/a.csv holds a credential"),
        (["stores", "file:/a.csv?sig=hunter2"], {}, r"^file:/a.csv\?sig=\*\*\* holds a credential"),
    ],
)
def test_a_wrong_command_is_refused_before_spark_is_needed(place, arguments, options, message):
    with pytest.raises(EndcapError, match=message):
        endcap.ingest(*arguments, warehouse=place, spark=object(), **options)


def test_the_demos_warehouse_and_other_peoples_tables_are_left_alone(ingest, saved, place):
    path = saved("stores.csv", "store_id\n1\n")
    write_deltalake(place / "stores", pd.DataFrame({"mine": [1]}))
    with pytest.raises(EndcapError, match="not made by Endcap"):
        ingest("stores", path)
    (place / "DEMO").touch()
    with pytest.raises(EndcapError, match="the demo's warehouse"):
        ingest("stores", path)


def test_a_wide_export_with_other_capitals_replaces_spend_and_does_not_double_it(ingest, place, tmp_path):
    fill(place, {"media_spend": pd.DataFrame({"date": [FIRST], "channel": "Paid Search", "spend": 5})})
    (tmp_path / "later.csv").write_text("date,paid_search\n2025-03-01,6\n")
    ingest("media_spend", tmp_path / "later.csv")
    assert stored(place, "media_spend")[["channel", "spend"]].values.tolist() == [["Paid Search", 6]]
