"""The queries of docs/sql.md, taken from the page by the analysts' notebook, against the same sums in pandas."""

import re

import pytest

from tests.test_notebooks import NOTEBOOKS, run_notebook
from tests.warehouses import read

PAGE = (NOTEBOOKS.parent / "docs" / "sql.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def answers(retailer):
    return run_notebook("sql_for_analysts", retailer)["answers"]


def test_every_query_of_the_page_is_run_and_has_rows(answers):
    assert len(answers) == PAGE.count("```sql")
    assert all(len(rows) for rows in answers.values())


def test_lists(answers, retailer):
    rows = answers["What will this shopper buy on the next visit?"]
    lists = read(retailer, "shopping_lists").set_index(["shopper_id", "rank"]).product_id
    assert list(rows.product_id) == [lists[shopper, rank] for shopper in rows.shopper_id.unique() for rank in (1, 2, 3)]


def test_new_stores(answers, retailer):
    cells = read(retailer, "geo_potential").query("not has_store").groupby("cell")
    sales = cells.mean_weekly_sales.sum()[cells.applicable.all()]
    assert answers["Where would a new store sell most?"].weekly_sales[0] == round(sales.max())


def test_shelves(answers, retailer):
    rows = answers["Why has a product stopped selling, and who notices?"]
    lost = read(retailer, "shopping_lists").groupby(["store_id", "replaces_product_id"]).shopper_id.nunique()
    assert rows.at_stake_a_week[0] == round(read(retailer, "shelf_actions").value_at_stake.max())
    assert list(rows.lists_lost) == [lost.get((row.store_id, row.product_id), 0) for row in rows.itertuples()]


def test_channels(answers, retailer):
    rows = answers["What does each channel return, and where should the money go?"]
    assert len(rows) == len(read(retailer, "media_channels"))
    assert rows.change_in_spend.sum() == pytest.approx(0, abs=len(rows)), "by default the budget only moves"


def test_markdowns(answers, retailer):
    rows = answers["Which units will not sell in time, and what discount would do it?"]
    steps = read(retailer, "sell_through").query("action != 'hold'").groupby(["product_id", "action", "new_discount"])
    assert rows.value_at_risk[0] == round(steps.value_at_risk.sum().max())


def test_days(answers, retailer):
    rows = answers["How has a figure moved from day to day?"]
    assert list(rows.shelves_to_fix) == [len(read(retailer, "shelf_actions"))]


def test_duckdb_and_deltalake(retailer, tmp_path, monkeypatch):
    (tmp_path / "demo-warehouse").symlink_to(retailer)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    by_cause = names["by_cause"].set_index("state").shelves
    assert by_cause.to_dict() == read(retailer, "shelf_actions").state.value_counts().to_dict()
