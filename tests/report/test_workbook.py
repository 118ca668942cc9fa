import openpyxl
import pandas as pd
import pytest

import endcap
from endcap.report import workbook
from tests.report.pages import HOSTILE, sheets
from tests.warehouses import fill, publish, read


@pytest.fixture(scope="module")
def book(retailer, tmp_path_factory):
    return sheets(endcap.report(warehouse=retailer, out=tmp_path_factory.mktemp("book") / "new" / "Lists.XLSX"))


def test_the_work_lists_hold_every_row_with_the_costliest_first(book, retailer):
    actions, units = read(retailer, "shelf_actions"), read(retailer, "sell_through")
    assert list(book["Shelf actions"]["At stake a week"]) == pytest.approx(sorted(actions.value_at_stake)[::-1])
    assert set(book["Markdowns"]["Unit id"]) == set(units.unit_id[units.action != "hold"])
    assert len(book["Store gaps"]) == read(retailer, "geo_store_gaps").below_interval.sum()
    assert len(book["New sites"]) == len(read(retailer, "geo_opportunities"))
    assert book["Advertising budget"]["Planned"].sum() == pytest.approx(
        read(retailer, "media_budget").planned_spend.sum()
    )


def test_a_shelf_action_counts_the_lists_that_lost_its_product(book, retailer):
    lost = read(retailer, "shopping_lists").groupby(["store_id", "replaces_product_id"]).shopper_id.nunique()
    shown = book["Shelf actions"].set_index(["Store id", "Product id"])["Lists that lost it"]
    assert shown.sum() > 0
    assert shown.to_dict() == {shelf: lost.get(shelf, 0) for shelf in shown.index}


def test_the_pivot_has_days_down_and_chances_across(book, retailer):
    pivot, cells = book["Repurchase pivot"], read(retailer, "repurchase_pivot")
    cell = cells.nlargest(1, "shoppers").iloc[0]
    row = pivot.set_index(["Category or product id", "Days since the last purchase"]).loc[
        (cell.subject, f"{cell.days_from}\N{EN DASH}{cell.days_to}")
    ]
    assert row[f"Chance {100 * cell.score_from:.0f}\N{EN DASH}{cell.score_to:.0%}"] == cell.shoppers
    assert pivot.filter(like="Chance").to_numpy().sum() == pivot["All buyers"].sum() == cells.shoppers.sum()


def test_users_text_is_never_a_formula(hostile, tmp_path):
    book = openpyxl.load_workbook(endcap.report(warehouse=hostile, out=tmp_path / "lists.xlsx"))
    for sheet in book.worksheets[1:]:
        cells = [cell for row in sheet.iter_rows() for cell in row if HOSTILE in str(cell.value)]
        assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_names_and_ids_come_back_as_written_and_a_long_list_says_where_it_stops(tmp_path, monkeypatch):
    names = ["=SUM(A1)", "{=SUM(A1)}", "<r><t>x & y</r>", "https://shop.example", "cut off"]
    products = pd.DataFrame({"product_id": ["007", "1e3", "3", "4", "5"], "name": names})
    actions = products[["product_id"]].assign(store_id="01", state="backroom", value_at_stake=[5.0, 4, 3, 2, 1])
    publish(fill(tmp_path, {"products": products}), "shelf_state", "2025-10-15", {"shelf_actions": actions})
    (tmp_path / "DEMO").write_text("All is simulated.")
    monkeypatch.setattr(workbook, "ROWS", 4)
    file = endcap.report(warehouse=tmp_path, out=tmp_path / "lists.xlsx")
    rows = sheets(file)["Shelf actions"]
    assert rows[["Product id", "Product"]].to_numpy().tolist() == products.head(4).to_numpy().tolist()
    assert rows["Lists that lost it"].isna().all(), "without lists the count is unknown, not 0"
    week, sheet = openpyxl.load_workbook(file).worksheets
    assert (week["A2"].value, sheet["A1"].value) == ("All is simulated.", "Shelf actions (simulated)")
    assert sheet["A2"].value == "As of 15 Oct 2025. The top 4 of 5 rows."
