import openpyxl
import pandas as pd
import pytest

from endcap.report import workbook
from tests.report.chain import HOSTILE
from tests.report.pages import sheets
from tests.warehouses import fill, publish


@pytest.fixture(scope="module")
def file(write, chain):
    return write(chain, "new/Lists.XLSX")


@pytest.fixture(scope="module")
def book(file):
    return sheets(file)


def test_each_list_has_its_sheet_and_all_its_rows(book):
    assert {name: len(rows) for name, rows in book.items()} == {
        "This week": 5,
        "Shelf actions": 360,
        "Sell-outs": 1,
        "Listed products": 2,
        "Store lists": 1,
        "Repurchase pivot": 4,
        "Store gaps": 1,
        "New sites": 5,
        "Catchments": 0,
        "Advertising budget": 6,
        "National budget": 3,
        "Budget by market": 2,
        "Channel returns": 6,
        "Held channels": 1,
        "Markdown plans": 1,
        "Stock outlook": 2,
        "Markdowns": 3,
    }
    assert list(book["Shelf actions"]["At stake a week"]) == list(range(360, 0, -1))


def test_a_site_has_its_net_gain_with_its_interval_and_its_losers(book):
    best = book["New sites"].iloc[0]
    assert list(best.filter(like="Net gain")) == [70, 20, 95]
    assert best["Who loses most a week"] == "Zürich Süd: 12; site 1: 11"


def test_a_shelf_action_counts_the_lists_that_lost_its_product(book):
    lost = book["Shelf actions"].set_index(["Store id", "Product id"])["Lists that lost it"]
    assert lost[lost != 0].to_dict() == {("s0", "p2"): 2}


def test_the_pivot_has_days_down_and_chances_across(book):
    pivot = book["Repurchase pivot"].set_index(["Name", "Days since the last purchase"]).filter(like="Chance")
    assert list(pivot) == ["Chance 0\N{EN DASH}10%", "Chance 10\N{EN DASH}20%"]
    assert pivot.loc["Dairy"].to_numpy().tolist() == [[5, 6], [7, 8]]


def test_users_text_is_never_a_formula_and_no_shopper_is_named(file):
    cells = [cell for sheet in openpyxl.load_workbook(file) for row in sheet.iter_rows() for cell in row]
    assert {(cell.data_type, cell.hyperlink) for cell in cells if HOSTILE in str(cell.value)} == {("s", None)}
    assert not any("@mail.example" in str(cell.value) for cell in cells)


def test_names_and_ids_come_back_as_written_and_a_long_list_says_where_it_stops(write, tmp_path, monkeypatch):
    names = ["=SUM(A1)", "{=SUM(A1)}", "<r><t>x & y</r>", "https://shop.example", "cut off"]
    products = pd.DataFrame({"product_id": ["007", "1e3", "3", "4", "5"], "name": names})
    actions = products[["product_id"]].assign(store_id="01", state="backroom", value_at_stake=[5.0, 4, 3, 2, 1])
    publish(fill(tmp_path, {"products": products}), "shelf_state", "2025-10-15", {"shelf_actions": actions})
    (tmp_path / "DEMO").write_text("All is simulated.")
    monkeypatch.setattr(workbook, "ROWS", 4)
    file = write(tmp_path, "lists.xlsx")
    rows = sheets(file)["Shelf actions"]
    assert rows[["Product id", "Product"]].to_numpy().tolist() == products.head(4).to_numpy().tolist()
    assert rows["Lists that lost it"].isna().all(), "without lists the count is unknown, not 0"
    week, sheet, _ = openpyxl.load_workbook(file).worksheets
    assert (week["A2"].value, sheet["A1"].value) == ("All is simulated.", "Shelf actions (simulated)")
    assert sheet["A2"].value.startswith("As of 15 Oct 2025. Holds 4 of 5 rows: the first 4 of each store.")
