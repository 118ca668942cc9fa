"""The expressions that type and check rows. Each Spark action is dear, so one action answers many cases."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from pyspark.sql import functions as F

from endcap import EndcapError
from endcap.lake import checks, spelling
from endcap.lake.conform import FAULT, conformed
from endcap.lake.engine import SparkSettings
from endcap.lake.inputs import DAILY_SALES, PROMOTIONS, SHELF_REPORTS, STOCK_UNITS, STORES, TRANSACTIONS
from endcap.lake.location import Location
from endcap.lake.merging.days import on_days
from endcap.lake.missing import located
from endcap.lake.raw import DECIMALS, Hints, Raw
from endcap.lake.session import open_warehouse
from endcap.running.settings import InputSource
from endcap.running.sources import Sources

NUMBERS = {  # Read with a decimal point, and with a decimal comma.
    "12": (12, 12),
    "1,234": (1234, 1.234),
    "1.234": (1.234, 1234),
    "0,125": (None, 0.125),
    "1,234.5": (1234.5, None),
    "1.234.567,5": (None, 1234567.5),
    "1\u00a0234,5": (None, 1234.5),
    "1'234.5": (1234.5, None),
    "12,34,567": (1234567, None),
    "$1,200.50": (1200.5, None),
    "-$5": (-5, -5),
    "12,50 €": (None, 12.5),
    "EUR 3": (3, 3),
    "($4.50)": (-4.5, None),
    "4.5-": (-4.5, None),
    "\u22123": (-3, -3),
    "7%": (0.07, 0.07),
    "12,5 %": (None, 0.125),
    "1.5E+03": (1500, None),
    ".5": (0.5, None),
    **dict.fromkeys(
        ["1,23,4", "1d", "0x10", "about 3", "3 4", "#DIV/0!", "Infinity", "$", "--3", "(-3)"], (None, None)
    ),
}
TIMES = {  # Read with the day first.
    "2025-03-04": "2025-03-04 00:00:00",
    "2025/3/4": "2025-03-04 00:00:00",
    "20250304": "2025-03-04 00:00:00",
    "04.03.2025": "2025-03-04 00:00:00",
    "4/3/25 9:05": "2025-03-04 09:05:00",
    "4 March 2025": "2025-03-04 00:00:00",
    "04-MAR-25": "2025-03-04 00:00:00",
    "Tuesday, March 4th, 2025": "2025-03-04 00:00:00",
    "04/03/2025 11:30:15 PM": "2025-03-04 23:30:15",
    "04/03/2025 12:30 AM": "2025-03-04 00:30:00",
    "04/03/2025 12:30 pm": "2025-03-04 12:30:00",
    "2025-03-04T23:30:00.5-05:00": "2025-03-04 23:30:00.500000",
    **dict.fromkeys(["2025-02-30", "03/14/2025", "45720", "2025", "2025-03", "today", "2025-03-04 soon", "4 Mar"]),
    **dict.fromkeys(["04/03/2025 25:00", "March 2025", "2025-03-04 10:00 EST"]),
}


@pytest.fixture(scope="module", autouse=True)
def warehouse(spark):
    with open_warehouse(Location.parse("unused"), SparkSettings(), spark) as opened:
        yield opened


def typed(spark, table, schema, rows, **hints):
    frame = spark.createDataFrame(rows, schema).coalesce(1)
    return conformed(Raw.of(frame, "theirs"), table, Hints(**hints)).with_faults()


def test_numbers_are_read_in_either_style_or_not_at_all():
    cases, draw = dict(NUMBERS), random.Random(0)
    for value in (round(draw.uniform(-1, 1) * 10 ** draw.randint(0, 9), 2) for _ in range(200)):
        cases[f"{value:,.2f}"] = (value, None)
        cases[f"{value:,.2f}".translate(str.maketrans(",.", ".,"))] = (None, value)
    read = {text: [spelling.number(text, mark) for mark in DECIMALS] for text in cases}
    assert {text: tuple(way and float(way) for way in ways) for text, ways in read.items()} == cases


def test_times_are_read_as_the_clock_showed_them_or_not_at_all():
    cases, draw = dict(TIMES), random.Random(0)
    for form in ("%d/%m/%Y %I:%M %p", "%d %b %Y %H:%M", "%B %d, %Y %H:%M", "%d.%m.%y %H:%M") * 50:
        time = datetime(2001, 1, 1) + timedelta(minutes=draw.randrange(20_000_000))
        cases[time.strftime(form)] = str(time)
    read = {text: spelling.moment(text, "dmy") for text in cases}
    assert {text: time and time.replace("T", " ") for text, time in read.items()} == cases


def test_stored_types_become_the_contracts_and_each_bad_value_is_named(spark):
    day, nan = date(2025, 3, 4), float("nan")
    rows = [
        (7.0, Decimal("12.00"), 20250304, None, date(9999, 12, 31), 0.1),
        (8.0, Decimal(1), 20250304, day, None, nan),
        (2.0**60, Decimal(1), 20250304, None, None, 1.0),
        (nan, Decimal(1), 20250304, None, None, 1.0),
        (9.0, Decimal(1), 45720, None, None, 1.0),
        (10.0, Decimal(1), 20250305, day, None, 1.0),
        (11.0, Decimal(1), 20250304, None, None, float("inf")),
        (12.0, Decimal(1), 250304, None, None, 1.0),
        (13.0, Decimal(1), 30250304, None, None, 1.0),
    ]
    schema = "`Unit ID` double, `a.b``c` decimal(9,2), listed_on int, sold_on date, removed_on date, list_price float"
    read = typed(spark, STOCK_UNITS, schema, rows, columns={"product_id": "a.b`c"}).collect()
    assert [(*(row[name] for name in STOCK_UNITS.names), row[FAULT]) for row in read[:2]] == [
        ("7", "12", None, day, None, None, 0.1, None),
        ("8", "1", None, day, day, None, None, None),
    ]
    assert [f"{row[FAULT].column} {row[FAULT].cause}"[:28] for row in read[2:]] == [
        "unit_id is a number too long",
        "unit_id must not be empty",
        "listed_on must be a date, su",
        "sold_on must not lie before ",
        "list_price must be finite",
        "listed_on must be a date, su",
        "listed_on must lie between t",
    ]


def test_findings_and_missing_ids_are_taken_as_people_write_them(spark):
    rows = [("NULL", "D1", " 007 ", date(2025, 3, 4), "NA", "Empty shelf")]
    schema = "store_id string, dc_id string, product_id string, date date, source string, finding string"
    (row,) = typed(spark, SHELF_REPORTS, schema, rows).collect()
    assert (*(row[name] for name in SHELF_REPORTS.names), row[FAULT]) == (
        None,
        "D1",
        "007",
        date(2025, 3, 4),
        "NA",
        "empty_shelf",
        None,
    )


def test_a_time_gets_the_stores_day_and_one_in_utc_needs_the_zone(spark):
    def read(kind, values, **hints):
        schema = f"basket_id int, store_id int, product_id int, quantity int, sold_at {kind}"
        rows = typed(spark, TRANSACTIONS, schema, [(1, 1, 1, 1, value) for value in values], **hints)
        return rows.select(F.when(F.col(FAULT).stops, "asks").otherwise(F.col("sold_at").cast("string")))

    instant, zone = datetime(2025, 7, 5, 2, 30, tzinfo=UTC), {"time_zone": "America/Chicago"}
    texts = ["2025-07-05T02:30:00Z", "2025-07-04 21:30:00-05:00", "2025-07-04 21:30"]
    unzoned = read("timestamp", [instant]), read("string", texts)
    zoned = read("timestamp", [instant], **zone), read("string", texts, **zone)
    assert [row[0] for rows in (*unzoned, *zoned) for row in rows.collect()] == ["asks"] * 2 + [
        "2025-07-04 21:30:00"
    ] * 6


@pytest.mark.parametrize(
    ("dates", "units", "question"),
    [
        (["03/04/2025", "05/04/2025"], ["1", "2"], r"'03/04/2025' can be read with .* --dates dmy or --dates mdy"),
        (["2025-03-04"] * 2, ["1,234", "2"], r"'1,234' can be read with .* --decimal point or --decimal comma"),
        (["13/04/2025", "04/13/2025"], ["1", "2"], r"'04/13/2025' and '13/04/2025' are written in different styles"),
    ],
)
def test_a_style_that_the_values_do_not_prove_is_asked_for(spark, dates, units, question):
    rows = [(1, 1, *pair) for pair in zip(dates, units, strict=True)]
    with pytest.raises(EndcapError, match=question):
        typed(spark, DAILY_SALES, "store_id int, product_id int, date string, units string", rows)


@pytest.mark.parametrize(
    ("table", "header", "columns", "message"),
    [
        (DAILY_SALES, "store_id,product_id,date,Units sold", {}, "(?s)units is missing.*--map 'units=Units sold'"),
        (DAILY_SALES, "store_id,product_id,date,units", {"units": "net"}, "'net' .for units. is missing"),
        (STORES, "store_id,Store ID", {}, "store_id stands twice"),
        (PROMOTIONS, "Store No,product_id,starts_on,ends_on", {}, "'Store No' looks like it"),
    ],
)
def test_a_column_that_is_missing_or_in_doubt_is_named_with_its_cure(spark, table, header, columns, message):
    names = header.split(",")
    with pytest.raises(EndcapError, match=message):
        located(Raw.of(spark.createDataFrame([[1] * len(names)], names), "theirs"), table, Hints(columns))


def test_a_mapping_can_swap_columns():
    raw = Raw(None, ["StoreID", "Latitude", "lon"], {0: "theirs"})
    assert located(raw, STORES, Hints({"lat": "lon", "lon": "latitude"})) == {"store_id": 0, "lat": 2, "lon": 1}


def test_days_that_share_a_bit_are_not_taken_for_one(spark):
    days = [date(1969, 12, 1) + timedelta(offset) for offset in range(200)]
    rows = [(store, 1, day, 1) for store in (1, 2) for day in days]
    frame = typed(spark, DAILY_SALES, "store_id int, product_id int, date date, units int", rows)
    assert checks.survey(frame, DAILY_SALES, F.lit(False)) == checks.Survey(400, 0, False, (days[0], days[-1]))


def test_scattered_days_become_few_spans_that_hold_them_all():
    days = [date(2020, 1, 1) + timedelta(step * step) for step in range(60)]
    spans = [span.split("'")[1::2] for span in on_days(DAILY_SALES, days).split(" OR ")]
    assert len(spans) == 32
    assert all(any(first <= str(day) < end for first, end in spans) for day in days)


def test_a_run_holds_a_users_own_table_to_the_same_rules_within_its_window(warehouse, tmp_path):
    days = [datetime(2025, month, day, 3, tzinfo=UTC) for month, day in ((1, 2), (1, 2), (3, 5))]
    write_deltalake(
        tmp_path / "theirs", pa.table({"shop": [7] * 3, "product_id": ["007"] * 3, "date": days, "units": [1, 2, 3]})
    )
    named = {
        "daily_sales": InputSource(
            table=str(tmp_path / "theirs"), columns={"store_id": "shop"}, time_zone="America/Chicago"
        )
    }
    sources = Sources(warehouse, [DAILY_SALES], named)
    as_of = date(2025, 3, 4)
    recent = sources.read(DAILY_SALES, as_of, as_of)
    assert [tuple(row) for row in recent.collect()] == [("7", "007", as_of, 3.0, None)]
    with pytest.raises(EndcapError, match=r"must not stand twice.*\(2 rows\): '7, 007, 2025-01-01'"):
        sources.read(DAILY_SALES, None, as_of)
