"""What later exports do to earlier ones: nothing is lost, blanked or doubled without a word."""

import json
import shutil
from datetime import datetime

import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake

from endcap import EndcapError
from endcap.ingest.ordering import is_oldest_first, oldest_first
from endcap.lake import forgotten
from endcap.lake.folder import Folder
from endcap.lake.inputs import REJECTED_ROWS
from endcap.lake.location import Location
from endcap.lake.merging import triage
from endcap.lake.warehouse import properties

TILL = "store_id,basket_id,shopper_id,sold_at,product_id,quantity,sales_value\n"
SALES = "store_id,product_id,date,units\n"


def till(*lines, shopper="ann", time="10:00:07"):
    return TILL + "".join(f"S,1,{shopper},2025-03-04 {time},{line}\n" for line in lines)


def test_a_basket_may_come_in_two_files_and_in_two_commands(load, held):
    loaded = load("transactions", till("milk,1,2", "eggs,1,3"), till("tea,1,4", "milk,1,2"))
    assert (loaded.rows, loaded.added, loaded.combined) == (4, 3, 1)
    assert load("transactions", till("jam,1,5", "jam,1,5")).added == 2
    assert held("transactions", "product_id") == [("eggs",), ("jam",), ("jam",), ("milk",), ("tea",)]


def test_other_values_for_a_baskets_product_stop_one_command_and_correct_a_later_one(load, held):
    with pytest.raises(EndcapError, match=r"Two files give transactions different values.*milk"):
        load("transactions", till("milk,1,2"), till("milk,2,4"))
    load("transactions", till("milk,1,2", "eggs,1,3"))
    assert load("transactions", till("milk,2,4")).replaced == 1
    assert held("transactions", "product_id", "quantity") == [("eggs", 1), ("milk", 2)]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (till("milk,5,9", shopper="bob", time="15:30:21"), [("ann", 1), ("bob", 5)]),
        (till("milk,5,9", shopper="", time="15:30:21"), [("ann", 1), (None, 5)]),
        (till("milk,1,2", shopper="bob"), [("bob", 1)]),
        (till("milk,5,9", time="11:00:07"), [("ann", 5)]),
        (till("milk,5,9", shopper="", time="10:00"), [(None, 5)]),
    ],
)
def test_another_tills_receipt_stays_beside_the_first_and_a_correction_does_not(load, held, later, expected):
    load("transactions", till("milk,1,2"))
    load("transactions", later)
    assert held("transactions", "shopper_id", "quantity") == expected


def test_till_lines_keep_the_shopper_the_time_and_the_money_that_a_later_export_lacks(load, held):
    load("transactions", till("milk,1,2", "milk,3,5", "tea,1,4", "tea,1,4"))
    lines = "".join(f"S,1,2025-03-04,{line}\n" for line in ("milk,3", "milk,1", "tea,2"))
    loaded = load("transactions", f"store_id,basket_id,sold_at,product_id,quantity\n{lines}")
    assert (loaded.unchanged, loaded.replaced) == (2, 1)
    assert held("transactions", "product_id", "quantity", "sales_value") == [
        ("milk", 1, 2),
        ("milk", 3, 5),
        ("tea", 2, 8),
    ]
    assert set(held("transactions", "shopper_id", "sold_at")) == {("ann", datetime(2025, 3, 4, 10, 0, 7))}


def test_two_receipts_of_one_number_stay_apart_under_an_export_without_times(load, held):
    load("transactions", till("milk,3,6"), till("milk,1,2", shopper="bob", time="15:30:21"))
    again = "store_id,basket_id,sold_at,product_id,quantity\nS,1,2025-03-04,milk,1\nS,1,2025-03-04,milk,3\n"
    assert load("transactions", again).unchanged == 2


def test_a_folder_by_days_only_merges_the_tables_without_days(ingest, load, saved, held):
    load("products", "product_id\nA\n")
    saved("in/products.csv", "product_id\nB\n")
    ingest(saved("in/daily_sales.csv", f"{SALES}1,B,2025-03-04,5\n").parent, mode="days")
    assert held("products", "product_id") == [("A",), ("B",)]


def test_a_units_sale_outlives_an_export_without_it_unless_they_contradict(load, held):
    load("stock_units", "unit_id,product_id,listed_on,sold_on\n1,A,2025-03-01,2025-03-05\n")
    load("stock_units", "unit_id,product_id,listed_on\n1,B,2025-03-02\n")
    assert held("stock_units", "product_id", "sold_on") == [("B", datetime(2025, 3, 5))]
    with pytest.raises(EndcapError, match="contradicts, for 1: it must not lie before listed_on"):
        load("stock_units", "unit_id,product_id,listed_on\n1,B,2025-03-09\n")


def test_a_long_export_is_matched_only_on_the_days_that_differ(load, held, monkeypatch):
    monkeypatch.setattr(triage, "ROWS_AT_ONCE", 2)
    stored = ["1,A,2025-03-03,1,5", "1,A,2025-03-04,2,6", "2,A,2025-03-04,3,7", "3,A,2025-03-04,4,8"]
    load("daily_sales", "\n".join([SALES.strip() + ",sales_value", *stored]))
    later = ["1,A,2025-03-03,1", "1,A,2025-03-04,2", "2,A,2025-03-04,9", "2,A,2025-03-05,5"]
    loaded = load("daily_sales", SALES + "\n".join(later))
    assert (loaded.added, loaded.replaced, loaded.unchanged) == (1, 1, 2)
    assert held("daily_sales", "units", "sales_value") == [(1, 5), (2, 6), (4, 8), (5, None), (9, 7)]


def test_frames_whose_key_is_partly_constant_are_merged(ingest, held):
    lines = pd.DataFrame({"product_id": "A", "sold_at": [datetime(2025, 3, 4, 10)], "quantity": 1})
    ingest("transactions", lines, lines.copy(), derive={"store_id": "'web'", "basket_id": "1"}, mode="days")
    assert held("transactions", "store_id", "quantity") == [("web", 1)]
    sales = pd.DataFrame({"date": [datetime(2025, 3, 4)], "sales": 1})
    ingest("market_sales", sales, sales.assign(sales=2), mode="days")
    assert held("market_sales", "market", "sales") == [(None, 2)]
    orders = pd.DataFrame({"product_id": "A", "ordered_on": "2025-03-04", "received_on": [None, "2025-03-05"]})
    ingest("orders", orders, derive={"store_id": "'web'", "ordered_units": "3"}, add_up=True)
    assert held("orders", "ordered_units", "received_on") == [(6, datetime(2025, 3, 5))]


def test_a_catalogue_is_put_together_from_files_with_different_columns(load, held):
    load("stores", "store_id,name\n1,North\n2,South\n", "store_id,dc_id\n1,D\n")
    assert held("stores", "store_id", "name", "dc_id") == [("1", "North", "D"), ("2", "South", None)]


@pytest.mark.parametrize("step", [1, -1])
def test_an_order_with_and_without_its_id_is_not_stored_twice(load, held, step):
    header = "store_id,product_id,ordered_on,ordered_units"
    first, second = [f"{header},order_id\n1,A,2025-03-04,6,X\n", f"{header}\n1,A,2025-03-04,6\n"][::step]
    load("orders", first)
    with pytest.raises(EndcapError, match=r"once with its order_id, and once without.*--mode days"):
        load("orders", second)
    load("orders", second, mode="days")
    assert held("orders", "ordered_units") == [(6,)]


def test_spend_without_its_market_is_national_only_if_the_user_says_so(load, held):
    load("media_spend", "market,date,TV\nnorth,2025-03-03,5\n")
    with pytest.raises(EndcapError, match="--map market="):
        load("media_spend", "date,TV\n2025-03-03,7\n")
    load("media_spend", "date,TV\n2025-03-03,7\n", columns={"market": ""})
    assert held("media_spend", "market", "spend") == [("north", 5), (None, 7)]


def test_a_day_is_corrected_for_the_files_stores_alone(load, held):
    load("daily_sales", f"{SALES}1,B,2025-03-04,5\n2,B,2025-03-04,6\n1,B,2025-03-05,7\n")
    corrected = f"{SALES}1,C,2025-03-04,5\n"
    assert "1 row with keys that the file lacks" in load("daily_sales", corrected).notes[-1]
    assert load("daily_sales", corrected, mode="days").removed == 1
    assert held("daily_sales", "store_id", "product_id", "units") == [("1", "B", 7), ("1", "C", 5), ("2", "B", 6)]
    with pytest.raises(EndcapError, match="--mode days does not fit"):
        load("stores", "store_id\n1\n", mode="days")


@pytest.mark.parametrize("actuals", ["date,TV,Radio\n2025-03-03,,9\n", "date,TV\n2025-03-03,-\n"])
def test_planned_spend_does_not_count_as_spent_once_the_actuals_have_none(load, held, actuals):
    load("media_spend", "date,TV,TV impressions,Radio,Print\n2025-03-03,5000,70,9,\n")
    assert "1 set to 0 by an empty cell" in load("media_spend", actuals).outcome
    assert held("media_spend", "channel", "spend", "impressions") == [("Radio", 9, None), ("TV", 0, None)]


def test_a_channel_has_one_spelling_in_all_files_and_tables(load, held):
    load("media_spend", "date,TV,TV impressions\n2025-03-03,5,70\n")
    load("media_spend", "date,channel,spend\n2025-03-03,tv,6\n2025-03-10,Tv,-\n")
    assert held("media_spend", "channel", "spend", "impressions") == [("TV", 0, None), ("TV", 6, 70)]
    header = "channel,starts_on,ends_on,extra_spend,extra_sales,standard_error"
    load("lift_tests", f"{header}\ntv,2025-03-03,2025-03-09,1,2,1\n")
    assert held("lift_tests", "channel") == [("TV",)]


def test_a_bad_row_waits_until_its_key_is_stored_whatever_the_file_is_called(load, held):
    monday = f"{SALES}1,A,2025-03-03,1\n1,B,2025-03-03,many\n1,C,Monday,3\n"
    for _twice in range(2):
        assert load("daily_sales", monday, bad_rows="reject").rejected == 2
    load("daily_sales", f"{SALES}1,A,2025-03-04,1\n1,B,2025-03-04,2\n1,C,2025-03-04,4\n")
    assert held("rejected_rows", "value") == [("Monday",), ("many",)]
    load("daily_sales", SALES, f"{SALES}1,B,2025-03-03,2\n")
    assert held("rejected_rows", "value") == [("Monday",)]
    load("daily_sales", monday.replace("many", "2").replace("Monday", "2025-03-03"))
    assert held("rejected_rows", "value") == []


def test_rejected_rows_of_the_first_release_are_kept_and_put_right(load, held, place, tmp_path):
    cells = {"store_id": "1", "product_id": "B", "date": "2025-03-03", "units": "many"}
    old = ["daily_sales", str(tmp_path / "export0.csv"), 2, "units", "must be a number", "many"]
    rows = pd.DataFrame([[*old, json.dumps(cells, separators=(",", ":"))]], columns=REJECTED_ROWS.names[:7])
    owned = {"configuration": properties(REJECTED_ROWS), "raise_if_key_not_exists": False}
    arrow = REJECTED_ROWS.to_arrow(rows).drop_columns("row_key")
    write_deltalake(DeltaTable.create(place / "rejected_rows", arrow.schema, **owned), arrow, mode="append")
    load("daily_sales", f"{SALES}1,A,2025-03-04,1\n1,C,2025-03-04,few\n", bad_rows="reject")
    assert held("rejected_rows", "value") == [("few",), ("many",)]
    load("daily_sales", f"{SALES}1,B,2025-03-03,2\n")
    assert held("rejected_rows", "value") == [("few",)]


def test_na_is_no_shopper_but_is_a_product_and_as_a_market_is_asked_about(load, held):
    load("transactions", till("NA,1,2", shopper="NA"))
    assert held("transactions", "shopper_id", "product_id") == [(None, "NA")]
    markets = "market,date,sales\nNULL,2025-03-03,1\nNA,2025-03-10,2\n"
    with pytest.raises(EndcapError, match="may mean North America or no market; give --derive market=market or"):
        load("market_sales", markets, bad_rows="reject")
    load("market_sales", markets, derive={"market": "market"})
    assert held("market_sales", "market", "sales") == [("NA", 2), (None, 1)]
    load("market_sales", markets, derive={"market": "nullif(market, 'NA')"}, mode="replace")
    assert held("market_sales", "market") == [(None,), (None,)]


def test_a_last_line_that_is_cut_short_is_a_bad_row_until_it_comes_whole(load, held):
    whole = "store_id,product_id,date,units,sales_value\n1,A,2025-03-04,3\n1,B,2025-03-04,12,30"
    with pytest.raises(EndcapError, match=r"must not be cut short.*\(1 row\).*line 3"):
        load("daily_sales", whole[:-4])
    assert load("daily_sales", whole[:-4], bad_rows="reject").rejected == 1
    load("daily_sales", whole.replace("03-04", "03-05"))
    assert held("rejected_rows", "place") == [(3,)]
    assert load("daily_sales", whole).added == 1
    assert held("rejected_rows", "place") == []


@pytest.mark.parametrize(
    ("name", "first", "broken", "mended"),
    [
        ("p.csv", "product_id,name\n1,Tea\n", "2,Mug, large\n", '2,"Mug, large"\n'),
        (
            "p.jsonl",
            '{"product_id": 1, "name": "Tea"}\n',
            '{"name": "Mug, large',
            '{"name": "Mug, large", "product_id": 2}',
        ),
    ],
)
def test_a_line_that_cannot_be_split_is_set_aside_whole(ingest, saved, held, name, first, broken, mended):
    ingest("products", saved(name, first + broken), bad_rows="reject")
    assert "Mug,large" in held("rejected_rows", "cells")[0][0].replace(" ", "")
    ingest("products", saved(name, first + mended))
    assert held("rejected_rows", "cells") == []


def test_of_dated_files_the_newer_wins_or_nothing_is_written(ingest, saved, held):
    def exports(folder, *days):
        return [saved(f"{folder}/sales_{day}.csv", f"{SALES}1,A,2025-03-04,{age}\n") for age, day in enumerate(days)]

    older, newer = exports("clear", "31-03-2025", "01-04-2025")
    ingest("daily_sales", older.parent)
    assert held("daily_sales", "units") == [(1,)]
    for doubtful in ([newer, older], [exports("unclear", "02-03-2025", "01-04-2025")[0].parent]):
        with pytest.raises(EndcapError, match="in doubt which is the newer"):
            ingest("daily_sales", *doubtful)


@pytest.mark.parametrize(
    ("names", "known"),
    [
        (["s.csv", "s_9.csv", "s_10.csv.gz"], True),
        (["s_2024-12.csv", "s_2025-01.csv"], True),
        (["s_12-31-2024.csv", "s_01-02-2025.csv"], True),
        (["s_20250331.csv", "s_20250401.csv"], True),
        (["s_01042025.csv", "s_31032025.csv"], False),
        (["s_01-2025.csv", "s_12-2024.csv"], False),
        (["april.csv", "march.csv"], False),
    ],
)
def test_names_tell_the_order_only_where_they_can_be_read_in_one_way(names, known):
    assert oldest_first(names[::-1], str) == names
    assert is_oldest_first(names, chosen=False) == known


def test_a_first_ingest_that_was_killed_can_be_repeated(load, held, place):
    load("daily_sales", f"{SALES}1,A,2025-03-04,1\n")
    shutil.rmtree(place / "daily_sales" / "_delta_log")
    load("daily_sales", f"{SALES}1,A,2025-03-04,2\n")
    assert held("daily_sales", "units") == [(2,)]


def test_a_forgotten_shopper_comes_back_neither_in_the_lines_nor_in_the_rejected_rows(load, held, place):
    forgotten.remember(Folder(Location.parse(place)), ["40417"])
    lines = ["S,1,40417.0,2025-03-04,milk,1,2", "S,2,40417,2025-03-04,milk,x,2", "S,3,,2025-03-04,tea,1,2,40417"]
    lines.append("S,6,,40417,tea,1,2")
    others = ["S,4,ann,2025-03-04,milk,1,2", "S,5,ann,2025-03-04,tea,x,2"]
    loaded = load("transactions", TILL + "\n".join([*lines, *others]), bad_rows="reject")
    assert "1 line of forgotten shoppers, stored without their ids" in loaded.notes
    assert held("transactions", "basket_id", "shopper_id") == [("1", None), ("4", "ann")]
    rejected = str(held("rejected_rows", *REJECTED_ROWS.names[2:]))
    assert (loaded.rejected, "40417" in rejected, "ann" in rejected) == (4, False, True)
