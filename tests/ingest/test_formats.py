"""Files as people save them give the rows of a clean one, or a message that names the cause."""

import gzip
import json
import zipfile
from datetime import date, datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

import endcap
from endcap import EndcapError
from endcap.ingest.readers import delimited, workbooks, workers

HEADER = "store_id,product_id,date,units,sales_value"
ODD = "12\" pizza, `large`; ../'x'"
QUOTED = '"' + ODD.replace('"', '""') + '"'
SPELLINGS = {
    "plain.csv": f"{HEADER}\n007,@,2025-03-04,1500,1234.5\n12,{QUOTED},2025-03-14,-1,\n",
    "windows [1]*{a,b}+%20.CSV": f'\ufeff{HEADER}\r\n007, @ ,3/4/2025,"1,500","$1,234.50"\r\n\r\n'
    f"12.0,{QUOTED},3/14/2025,(1),n/a\r\n,,,,",
    "packed.csv.gz": f"{HEADER}\n007,@,04.03.25,1.5e3,1234.5\n{HEADER}\n12,{QUOTED},14.03.25,-1\n",
    "german.txt": "Umsatz, März\n\nSales Value;Units;a.`b`;Date;Product ID;StoreID;\n"
    f"1.234,50 €;1.500;x;4 Mar 2025;@;007;\n;1-;;14-Mar-25;{QUOTED};12;\n",
}


@pytest.fixture(params=["small", "large"])
def _either_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(workers, "SMALL_BYTES", 0)
        monkeypatch.setattr(delimited, "BLOCK", 20)


def sales(*products):
    return sorted(
        [*(("007", name, "2025-03-04", 1500, 1234.5) for name in products), ("12", ODD, "2025-03-14", -1, None)],
        key=str,
    )


@pytest.mark.usefixtures("_either_size")
def test_every_spelling_of_a_text_file_gives_the_same_rows(read, saved):
    texts = {name: text.replace("@", name[:3]).encode() for name, text in SPELLINGS.items()}
    paths = [saved(name, gzip.compress(text) if name.endswith(".gz") else text) for name, text in texts.items()]
    assert read("daily_sales", *paths) == sales("pla", "win", "pac", "ger")


@pytest.mark.usefixtures("_either_size")
@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_a_named_encoding_and_a_quoted_line_break_are_read(read, saved, encoding):
    path = saved("p.tsv", 'product_id\tname\r\n1\t"Crème\r\nfor 2 €"\r\n#2\tC:\\\n3\tx\r\n'.encode(encoding))
    assert [row[:2] for row in read("products", path, encoding=encoding)] == [
        ("#2", "C:\\"),
        ("1", "Crème\nfor 2 €"),
        ("3", "x"),
    ]


@pytest.mark.usefixtures("_either_size")
def test_bad_rows_are_counted_and_placed(read, saved):
    lines = ["Sales", "", HEADER, "1,A,2025-03-04,1,2", "1,B,2025-03-04,many,2", "1,C,2025-03-04,1,2,50"]
    path = saved("bad.csv", "\n".join([*lines, "1,A,2025-03-04,1,2", "1,4.01235E+12,2025-03-04,1,2"]))
    with pytest.raises(EndcapError, match="daily_sales has 5 bad rows") as refusal:
        read("daily_sales", path)
    message = str(refusal.value).replace(f"{path} line", "at")
    assert "(2 rows): '1, A, 2025-03-04' in at 4; '1, A, 2025-03-04' in at 7" in message
    assert "units must be a number, such as 1234.5 (1 row): 'many' in at 5" in message
    assert "with commas (1 row): at 6" in message
    assert "'4.01235E+12' in at 8" in message


@pytest.mark.usefixtures("_either_size")
@pytest.mark.parametrize(
    "rows",
    [
        '1,"Milk\n2,Bread\n',
        '1,"Milk\n2,Bread\n3,"Tea\n',
        '1,Milk\n2,"Big" loaf, rye\n',
        '1,12" pizza\n2,"Milk\n3,Bread\n',
    ],
)
def test_an_open_quote_does_not_swallow_what_follows(spark, saved, tmp_path, rows):
    with pytest.raises(EndcapError, match="has a quote that"):
        endcap.ingest("products", saved("p.csv", f"product_id,name\n{rows}"), warehouse=tmp_path, spark=spark)


@pytest.mark.usefixtures("_either_size")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_open_quote_is_blamed_on_its_own_file(read, saved, encoding):
    good = saved("a.csv", 'product_id,name\n1,"a\nb"\n'.encode(encoding))
    bad = saved("b.csv", 'product_id,name\n2,"Milk\n3,Bread\n'.encode(encoding))
    with pytest.raises(EndcapError, match=r"b.csv, line 2 has a quote"):
        read("products", good, bad, encoding=encoding)


@pytest.mark.usefixtures("_either_size")
def test_an_inch_mark_does_not_hide_a_quoted_line_break(read, saved):
    path = saved("p.csv", 'product_id,size,name\n1,5","Thin\rand 6"" wide"\n2,12" or so,Pizza\n')
    assert [(*row[:2], row[7]) for row in read("products", path)] == [
        ("1", 'Thin\nand 6" wide', '5"'),
        ("2", "Pizza", '12" or so'),
    ]


def test_foreign_bytes_far_down_a_large_file_are_found(read, saved, monkeypatch):
    monkeypatch.setattr(workers, "SMALL_BYTES", 0)
    monkeypatch.setattr(delimited, "_HEAD_BYTES", 22)
    with pytest.raises(EndcapError, match=r"line 3 is not UTF-8 text.*--encoding cp1252"):
        read("products", saved("p.csv", "product_id,name\n1,Milk\n2,Crème\n".encode("cp1252")))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "store_id\n1\nCafé".encode("cp1252"), "line 3 is not UTF-8 text.*--encoding cp1252"),
        ("a.csv", "store_id\n1\n".encode("utf-16-le"), "--encoding utf-16"),
        ("a.csv", "", "a.csv is empty"),
        ("a.csv.gz", gzip.compress(b"store_id\n1\n")[:-9], "a.csv.gz cannot be read"),
        ("a.parquet", "store_id\n1\n", "a.parquet cannot be read as Parquet"),
        ("a.xlsx", "store_id\n1\n", "a.xlsx cannot be read as an Excel workbook"),
        ("a.xls", "", r"Save it as .*\.xlsx"),
        ("a.jsonl", "[]", "no line that is one JSON object"),
        ("a.json", '{"store_id": 1}\n{"store_id": 2}', r"name it \.jsonl"),
        ("a.geojson", '{"crs": {"name": "EPSG:3857"}, "features": [{}]}', "not in degrees"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_its_cure(read, saved, name, content, message):
    with pytest.raises(EndcapError, match=message):
        read("stores", saved(name, content))


def test_accents_and_spaces_that_look_the_same_are_the_same(read, saved):
    assert read("stores", saved("s.csv", "store_id\nCafe\u0301\u00a0Nord"))[0][0] == "Café Nord"


@pytest.mark.usefixtures("_either_size")
def test_the_typed_formats_give_the_same_rows(read, saved, tmp_path):
    def frame(product):
        days = pd.to_datetime(["2025-03-04 23:30", "2025-03-14 00:00"])
        values = [pd.Categorical(["007", "12"]), [product, ODD], days, [1500, -1], [1234.5, float("nan")]]
        return pd.DataFrame(dict(zip(HEADER.split(","), values, strict=True)))

    frame("nanos").assign(**{"a.`b": None}).to_parquet(tmp_path / "a[1].parquet")
    frame("zoned").assign(date=lambda f: f.date.dt.tz_localize("America/Chicago")).to_parquet(tmp_path / "b.parquet")
    pq.write_to_dataset(pa.table(frame("parts")), tmp_path / "parts", partition_cols=["store_id"])
    write_deltalake(tmp_path / "delta", frame("delta").astype({"store_id": str}).assign(date=lambda f: f.date.dt.date))
    (tmp_path / "delta").rename(tmp_path / "d[e]lta")
    frame("lines").to_json(tmp_path / "c.jsonl", orient="records", lines=True, date_format="iso")
    paths = [tmp_path / name for name in ("a[1].parquet", "b.parquet", "parts", "d[e]lta")]
    assert read("daily_sales", *paths, f"file:{tmp_path}/c.jsonl") == sales("nanos", "zoned", "parts", "delta", "lines")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        sheet["A4"].number_format = "000"
    book.save(path)
    return path


def test_a_workbook_is_read_as_excel_shows_it(read, tmp_path):
    rows = [
        ["Sales"],
        [],
        HEADER.split(","),
        [7, 7.0, date(2025, 3, 4), 1.234, "3,5"],
        [],
        ["012", 1.125, datetime(2025, 3, 5, 23), 2],
    ]
    path = workbook(tmp_path / "a.xlsx", Notes=[["date", "today"]], Export=rows)
    assert read("daily_sales", path) == [
        ("007", "7", "2025-03-04", 1.234, 3.5),
        ("012", "1.125", "2025-03-05", 2, None),
    ]


def test_a_merged_cell_holds_for_all_its_rows_but_an_amount_counts_once(read, tmp_path):
    def merged(rows, *ranges):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cells in ranges:
            book.active.merge_cells(cells)
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    promotions = [
        ["store_id", "product_id", "starts_on", "ends_on"],
        ["north", "A", "2025-03-03", "2025-03-09"],
        [],
        [None, "B"],
        [None, "C", "2025-03-10", "2025-03-16"],
    ]
    assert read("promotions", merged(promotions, "A2:A4", "C2:C4", "D2:D4")) == [
        ("north", "A", "2025-03-03", "2025-03-09", None),
        ("north", "B", "2025-03-03", "2025-03-09", None),
        (None, "C", "2025-03-10", "2025-03-16", None),
    ]
    spend = [["market", "date", "channel", "spend"], ["north", "2025-03-03", "TV", 90], [None, "2025-03-10", "TV"]]
    assert read("media_spend", merged(spend, "A2:A9", "D2:D3")) == [
        ("north", "2025-03-03", "TV", 90, None),
        ("north", "2025-03-10", "TV", 0, None),
    ]


def test_a_workbook_with_only_a_header_has_no_rows(read, tmp_path):
    assert read("stores", workbook(tmp_path / "a.xlsx", Stores=[["store_id"]])) == []


def test_a_workbook_with_two_fitting_sheets_asks_which(read, tmp_path):
    path = workbook(tmp_path / "a.xlsx", North=[["store_id"], [1]], South=[["store_id", "name"], [2]])
    with pytest.raises(EndcapError, match=r"'South', 'North'.*--sheet"):
        read("stores", path)


def test_a_workbook_past_the_limits_is_refused(read, tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", Stores=[["store_id"], [1], [2], [3]])
    monkeypatch.setattr(workbooks, "MOST_CELLS", 2)
    with pytest.raises(EndcapError, match="more than 2 cells"):
        read("stores", path)
    monkeypatch.setattr(workbooks, "MOST_BYTES", 2**20)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/more.xml", bytes(2**21))
    with pytest.raises(EndcapError, match="unpacks to 2 MB, and the limit for a workbook is 1 MB"):
        read("stores", path)


def test_geojson_gives_polygons_and_points(read, saved):
    def collection(geometry, **more):
        return json.dumps(
            {"type": "FeatureCollection", "features": [{"type": "Feature", "geometry": geometry, **more}]}
        )

    shape = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1.5], [0, 0]]]}
    ((area, geometry, *_),) = read("areas", saved("a.geojson", collection(shape, id="007", properties=None)))
    assert (area, json.loads(geometry)) == ("007", shape)
    point = collection({"type": "Point", "coordinates": [-93.625, 41.125]}, properties={"OSM": 7.0, "Category": "bar"})
    assert read("places", saved("p.geojson", point), columns={"place_id": "osm"}) == [
        ("7", "bar", 41.125, -93.625, None)
    ]


def test_wide_spend_gives_a_row_per_channel(read, saved):
    path = saved(
        "m.csv", "Date,Week,TV spend,TV impressions,a.`b`;'c',Total\n2025-03-04,10,5,900,,5\n2025-03-11,11,0,,2.5,2.5\n"
    )
    assert read("media_spend", path, ignore=["week"]) == [
        (None, "2025-03-04", "TV", 5, 900),
        (None, "2025-03-11", "a.`b`;'c'", 2.5, None),
        (None, "2025-03-11", "TV", 0, None),
    ]


def test_a_total_alone_is_no_wide_file(read, saved):
    with pytest.raises(EndcapError, match="channel, spend are missing"):
        read("media_spend", saved("m.csv", "date,Total\n2025-03-04,5\n"))


def test_wide_features_need_to_be_told_how_they_combine(read, saved):
    path = saved("f.csv", "area_id,Population,income\n007,1200,5.5\n")
    with pytest.raises(EndcapError, match="--aggregate income=sum"):
        read("area_features", path)
    assert read("area_features", path, aggregate={"": "mean"}) == [
        ("007", "income", 5.5, "mean"),
        ("007", "population", 1200, "sum"),
    ]
