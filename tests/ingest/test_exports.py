"""Exports in the shapes that tills, shops and marketing tools give them load with one command."""

import gzip
import io
import shlex
import zipfile
from datetime import date, datetime, time

import pandas as pd
import pytest
from deltalake import write_deltalake

from endcap import EndcapError, cli
from endcap.ingest.files import File
from endcap.ingest.options import Options
from endcap.ingest.preparing import prepared
from endcap.ingest.readers import workers
from endcap.lake.engine import SparkSettings
from endcap.lake.inputs import DAILY_SALES, PRODUCTS
from endcap.lake.location import Location
from endcap.lake.session import open_warehouse
from endcap.running.settings import InputSource
from endcap.running.sources import Sources

INVOICES = "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID\n"
MONDAY = f"{INVOICES}1,007,Mug,6,2025-03-03 08:26,2.5,17.0\nC2,007,broken,-1,2025-03-03 09:00,2.5,\n"
TUESDAY = f"{INVOICES}3,007,Mug,2,2025-03-04 10:00,2.25,18.0\n3,8,,1,2025-03-04 10:00,4,18.0\n"
SCANS = "Date,Time,Transaction,Item\n30-10-2016,09:58:11,1,Bread\n30-10-2016,10:05:34,2,Bread\n"


def offered(ingest, *arguments, **options):
    """The message for missing columns, and the arguments of the command that it prints."""
    with pytest.raises(EndcapError) as refusal:
        ingest(*arguments, **options)
    (command,) = (line for line in str(refusal.value).splitlines() if line.startswith("  endcap "))
    parsed = vars(cli.parser().parse_args(shlex.split(command)[1:]))
    return str(refusal.value), {name: parsed[name] for name in ("columns", "derive", "add_up", "mode")}


def test_the_offered_commands_load_a_folder_of_invoices_and_its_catalogue(ingest, saved, held, place):
    saved("it's here/2025-03-03.csv", MONDAY)
    folder = saved("it's here/more/2025-03-04.csv.gz", gzip.compress(TUESDAY.encode())).parent.parent
    message, options = offered(ingest, "transactions", folder, mode="days")
    assert "basket_id, store_id, product_id, sold_at are missing" in message
    assert "UnitPrice    '2.5'" in message
    assert (options["mode"], place.exists()) == ("days", False)
    ingest("transactions", folder, **options)
    assert held("transactions", "basket_id", "shopper_id", "product_id", "sales_value") == [
        ("1", "17", "007", 15),
        ("3", "18", "007", 4.5),
        ("3", "18", "8", 4),
        ("C2", None, "007", -2.5),
    ]
    loaded = ingest("products", folder, **offered(ingest, "products", folder)[1])["products"]
    assert held("products", "product_id", "name") == [("007", "Mug"), ("8", None)]
    assert loaded.outcome == "4 rows; added up to 2; a new table"


def test_for_a_folder_of_tables_the_command_names_the_one_that_lacks_columns(ingest, saved):
    saved("in/products.csv", "product_id\nA\n")
    path = saved("in/stores.csv", "Shop\n1\n")
    assert f"endcap ingest stores {path} --warehouse" in offered(ingest, path.parent)[0]


def test_scans_with_the_time_apart_become_till_lines_or_daily_sales(ingest, saved, held):
    path = saved("scans.csv", SCANS)
    for table in ("transactions", "daily_sales"):
        ingest(table, path, **offered(ingest, table, path)[1])
    times = [(datetime(2016, 10, 30, 9, 58, 11), 1), (datetime(2016, 10, 30, 10, 5, 34), 1)]
    assert held("transactions", "sold_at", "quantity") == times
    assert held("daily_sales", "date", "units") == [(datetime(2016, 10, 30), 2)]


@pytest.mark.parametrize(
    ("header", "row", "units"),
    [
        ("units_in_dc,total_sales_units", "8,3", "total_sales_units"),
        ("units_in_dc,units_on_order", "8,3", "THEIR_COLUMN"),
        ("unit,Qty", "kg,3", "Qty"),
    ],
)
def test_only_a_column_whose_name_and_values_fit_is_offered(ingest, saved, header, row, units):
    path = saved("feed.csv", f"store_id,sku,date,{header}\n1,2,20250304,{row}\n")
    assert offered(ingest, "daily_sales", path)[1]["columns"] == {"product_id": "sku", "units": units}


def test_a_zip_holds_one_tables_files_or_a_folder_of_tables(ingest, held, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "SMALL_BYTES", 0)
    parquet = io.BytesIO()
    pd.DataFrame({"store_id": ["2"]}).to_parquet(parquet)
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/stores_1.csv", "store_id\n1\n")
        archive.writestr("export/stores_2.parquet", parquet.getvalue())
        archive.writestr("__MACOSX/export/._stores_1.csv", bytes(9))
        archive.writestr("export/about.pdf", "")
    assert ingest("stores", tmp_path / "all.zip")["stores"].added == 2
    assert ingest(tmp_path / "all.zip")["stores"].unchanged == 2


@pytest.mark.parametrize(
    ("column", "sql", "expected"),
    [
        ("units", "Qty * `Unit price`", [3703.5, 1]),
        ("units", 'round(coalesce(Extra, 0) + "Unit price")', [1235, 3]),
        ("units", "CASE WHEN Code LIKE 'C%' OR Kind = 'return' THEN -Qty ELSE Qty END", [3, -2]),
        ("units", "CASE Kind WHEN 'sale' THEN abs(qty) ELSE CAST(Qty AS DOUBLE) / 4 END", [3, 0.5]),
        ("units", "replace(Code, 'C', '')", [7, 8]),
        ("store_id", "Code || '-' || Qty", ["007-3", "C8-2"]),
        ("store_id", "CASE WHEN Qty > 2 THEN Code ELSE 'Qty' END", ["007", "Qty"]),
        ("store_id", "007", ["007", "007"]),
        ("date", "date_add(date, -6)", ["2025-03-03", "2025-03-03"]),
    ],
)
def test_derived_columns_calculate_with_numbers_and_leave_text_alone(read, saved, column, sql, expected):
    header = "store_id;product_id;date;units;Code;Kind;Qty;Unit price;Extra\n"
    path = saved("a.csv", f"{header}1;A;2025-03-09;1;007;sale;3;1.234,50 €;\n1;B;2025-03-09;1;C8;return;2;0,5;2\n")
    rows = sorted(read("daily_sales", path, derive={column: sql}), key=lambda row: row[1])
    assert [row[DAILY_SALES.names.index(column)] for row in rows] == expected


@pytest.mark.parametrize(
    ("derive", "message"),
    [
        ({"store_id": "web"}, r"--derive store_id=web cannot be worked out.*as in 'web'.*The columns are 'store_id'"),
        ({"units": "units *"}, "cannot be worked out"),
        ({"units": "units * price"}, r"must have a number under 'price' \(1 row\).*line 3"),
        ({"shop": "'web'"}, "In --derive, Endcap's name comes first"),
    ],
)
def test_a_column_that_cannot_be_derived_is_named(load, derive, message):
    with pytest.raises(EndcapError, match=message):
        text = "store_id,product_id,date,units,price\n1,A,2025-03-04,1,2\n1,B,2025-03-04,1,free\n"
        load("daily_sales", text, derive=derive)


def test_a_typed_day_and_time_of_day_make_a_time(read):
    lines = pd.DataFrame({"basket_id": [1], "product_id": 2, "day": date(2025, 3, 4), "at": time(9, 5), "quantity": 1})
    derive = {"store_id": "'web'", "sold_at": "concat(day, ' ', `at`)"}
    assert read("transactions", lines, derive=derive) == [("1", None, "web", "2", "2025-03-04 09:05:00", 1, None)]


def test_a_large_frame_gives_the_same_rows(read, monkeypatch):
    monkeypatch.setattr(workers, "SMALL_BYTES", 0)
    frame = pd.DataFrame({"store_id": ["007"], "product_id": 1, "date": pd.Timestamp("2025-03-04 23:00"), "units": 2})
    assert read("daily_sales", frame) == [("007", "1", "2025-03-04", 2, None)]


def test_a_users_own_table_is_derived_from_and_added_up(spark, tmp_path):
    lines = {"product_id": "A", "date": date(2025, 3, 4), "units": [1, 2], "price": ["1,5", "2"]}
    write_deltalake(tmp_path / "theirs", pd.DataFrame(lines))
    derive = {"store_id": "'web'", "sales_value": "units * price"}
    named = {"daily_sales": InputSource(table=str(tmp_path / "theirs"), derive=derive, add_up=True)}
    with open_warehouse(Location.parse(tmp_path / "warehouse"), SparkSettings(), spark) as warehouse:
        (row,) = Sources(warehouse, [DAILY_SALES], named).read(DAILY_SALES, None, date(2025, 3, 4)).collect()
    assert tuple(row) == ("web", "A", date(2025, 3, 4), 3, 5.5)


def test_a_column_a_day_gives_a_row_per_filled_cell(read, saved):
    path = saved("a.csv", "store,item,13/03/2025,14/03/2025,Total\n1,A,0,2,2\n1,B,,1.5,1.5\n")
    assert read("daily_sales", path, columns={"store_id": "store", "product_id": "item"}) == [
        ("1", "A", "2025-03-13", 0, None),
        ("1", "A", "2025-03-14", 2, None),
        ("1", "B", "2025-03-14", 1.5, None),
    ]


@pytest.mark.parametrize(
    ("header", "options", "expected"),
    [
        ("Year,Week,Sales,Total media spend,TV", {}, [("TV", 5, None)]),
        ("revenue,tv_S,fb_I,fb_S,newsletter", {}, [("fb", 4, 3), ("tv", 2, None)]),
        ("A_impression,A_spend,A_reach,conversions,mood_control", {}, [("A", 2, 1)]),
        ("Sales,TV,Mail impressions,b,c", {"only": ["sales", "*impressions"]}, [("Mail", 0, 3), ("Sales", 1, None)]),
        ("TV,x_1,x_2,x [3],x[3]", {"ignore": ["x_*", "x[*"]}, [("TV", 1, None), ("x [3]", 4, None)]),
        (
            "sp_tv,ip_tv,sp_dm,a,b",
            {"columns": {"spend": "sp_*", "impressions": "ip_*"}},
            [("dm", 3, None), ("tv", 1, 2)],
        ),
    ],
)
def test_a_wide_files_channels_are_its_media_or_what_is_asked_for(read, saved, header, options, expected):
    rows = read("media_spend", saved("m.csv", f"date,{header}\n2025-03-03,1,2,3,4,5\n"), **options)
    assert [row[2:] for row in rows] == expected


def test_hundreds_of_channels_load(read, saved):
    header, row = ",".join(f"ch{number}" for number in range(500)), ",".join(map(str, range(500)))
    rows = read("media_spend", saved("m.csv", f"date,{header}\n2025-03-03,{row}\n"))
    assert {name: spend for _, _, name, spend, _ in rows} == {f"ch{number}": number for number in range(500)}


def test_a_style_that_shows_only_far_down_a_file_counts_for_all_of_it(read, saved):
    lines = "".join(f"1;{product};2025-03-04;2\n" for product in range(1500))
    path = saved("a.csv", f"store_id;product_id;date;units\n{lines}1;X;2025-03-04;1.500\n1;Y;14.03.2025;0,5\n")
    assert [row[2:4] for row in read("daily_sales", path)[-2:]] == [("2025-03-04", 1500), ("2025-03-14", 0.5)]


@pytest.mark.jvm
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_a_file_under_a_uri_goes_through_the_same_reader(spark, saved, place, encoding):
    path = saved("p.csv", 'Title\r\nproduct_id;name\r\n1;"Crème\r\nfraîche"\r\n2\r\n'.encode(encoding))
    with open_warehouse(Location.parse(place), SparkSettings(), spark) as warehouse:
        batch = prepared(warehouse, PRODUCTS, [File(path.as_uri(), "theirs")], Options(encoding=encoding))
        assert sorted(row[:2] for row in batch.incoming.rows.collect()) == [("1", "Crème\nfraîche"), ("2", None)]
        path.write_bytes("product_id;name\n1;Tea\n2".encode(encoding))
        with pytest.raises(EndcapError, match="must not be cut short"):
            prepared(warehouse, PRODUCTS, [File(path.as_uri(), "theirs")], Options(encoding=encoding))
