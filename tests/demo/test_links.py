"""One `run all` on the small retailer: every job answers, and shelf state reaches the other three."""

from endcap import jobs
from tests.warehouses import read

SHELF = ["store_id", "product_id"]


def test_every_job_answers_as_of_the_baskets_last_day(retailer, small_retailer):
    runs = read(retailer, "runs").sort_values("run_id")
    assert tuple(runs.job) == jobs.NAMES
    assert set(runs.status) == {"succeeded"}
    assert set(runs.as_of.dt.date) == {small_retailer.as_of}


def test_lists_replace_only_what_shelf_state_or_the_books_found_empty(retailer):
    replaced = read(retailer, "shopping_lists").dropna(subset="replaces_product_id")
    shelves = replaced[["store_id", "replaces_product_id"]].rename(columns={"replaces_product_id": "product_id"})
    books = read(retailer, "inventory").sort_values("date").drop_duplicates(SHELF, keep="last")
    found = shelves.merge(read(retailer, "shelf_states"), on=SHELF).merge(books, on=SHELF, how="left")
    bare, sold_out = found.p_empty + found.p_ended > 0.5, found.on_hand <= 0
    assert len(found) == len(replaced)
    assert (bare | sold_out).all()
    assert (bare & ~sold_out).any()


def test_geo_potential_adds_back_lost_sales(retailer):
    assert read(retailer, "geo_store_gaps").weekly_lost_sales.max() > 0


def test_units_in_the_backroom_go_to_the_shelf(retailer):
    units = read(retailer, "sell_through").merge(read(retailer, "shelf_states"), on=["store_id", "product_id"])
    assert set(units.action[units.state == "backroom"]) == {"send to shelf"}
