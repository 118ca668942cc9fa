import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endcap.shopping_list.catalogue import Catalogue
from endcap.shopping_list.explain import pivot_cells
from endcap.shopping_list.lists import Rules, make_lists
from endcap.shopping_list.shelves import Chain, Shelves, stopped
from tests.shopping_list import arrays, case


@pytest.fixture(scope="module")
def market():
    """Nobody switches here, so a group is a brand's two sizes."""
    return arrays.panel(arrays.bought((1, "tea-A1", [1]), (1, "milk-A1", [1])), case.catalogue()).on(1).market


def listed(market, chances, empty=(), smallness=0.1, **rules):
    ids = market.catalogue.ids
    scored = pd.DataFrame({"shopper": 0, "product": ids.get_indexer(list(chances)), "probability": chances.values()})
    lists = make_lists(scored.assign(smallness=smallness, empty=np.isin(list(chances), empty)), market, Rules(**rules))
    return lists.assign(id=ids[lists["product"]], lost=np.where(lists.replaces >= 0, ids[lists.replaces], ""))


CHANCES = {"milk-A1": 0.9, "tea-A1": 0.5, "bread-A1": 0.4, "juice-A1": 0.3, "milk-B1": 0.2, "milk-A2": 0.1}


@pytest.mark.parametrize(
    ("empty", "expected"),
    [
        (["milk-A1"], [("milk-A2", "milk-A1", 0.9), ("tea-A1", "", 0.5), ("bread-A1", "", 0.4)]),
        (["milk-A1", "milk-A2"], [("milk-B1", "milk-A1", 0.9), ("tea-A1", "", 0.5), ("bread-A1", "", 0.4)]),
        (["tea-A1"], [("milk-A1", "", 0.9), ("bread-A1", "", 0.4), ("juice-A1", "tea-A1", 0.3)]),
        (list(CHANCES), []),
    ],
)
def test_an_empty_shelf_gives_way_to_its_group_then_its_section_then_the_next_best(market, empty, expected):
    lists = listed(market, CHANCES, empty, length=3)
    assert list(zip(lists.id, lists.lost, lists.probability, strict=True)) == expected


def test_a_product_of_small_baskets_rises_and_the_expected_hits_stay(market):
    lists = listed(market, {"milk-A1": 0.5, "cigars-A1": 0.3}, smallness=[0.1, 1])
    assert (lists.id.tolist(), lists.probability.tolist()) == (["cigars-A1", "milk-A1"], [0.4, 0.4])


@given(seed=st.integers(0, 10**6), length=st.integers(1, 40), one_per_group=st.booleans())
def test_any_list_is_as_full_as_can_be_distinct_available_and_falling(market, seed, length, one_per_group):
    random, ids = np.random.default_rng(seed), market.catalogue.ids
    empty = random.random(len(ids)) < random.random()
    chances = dict(zip(ids, random.random(len(ids)), strict=True))
    lists = listed(market, chances, ids[empty], random.random(len(ids)), length=length, one_per_group=one_per_group)
    unit = market.level("group" if one_per_group else "product")
    assert len(set(unit[lists["product"]])) == len(lists) == min(length, len(set(unit[~empty])))
    assert lists["rank"].tolist() == list(range(1, len(lists) + 1))
    assert lists.probability.is_monotonic_decreasing
    assert not empty[lists["product"]].any()
    assert set(lists.lost) <= {"", *ids[empty]}


def test_the_pivot_counts_each_buyer_of_the_year_once(market):
    products = market.catalogue.ids.get_indexer(["milk-A1", "yogurt-A1", "milk-A1", "tea-A1"])
    scored = pd.DataFrame({"shopper": [0, 0, 1, 1], "product": products, "days_since": [3, 40, 365, np.nan]})
    cells = pivot_cells(scored.assign(probability=0.3), market.catalogue, ["yogurt-A1", "unknown"])
    columns = ["subject", "days_from", "days_to", "score_from", "shoppers", "expected_buyers"]
    assert cells[columns].to_numpy().tolist() == [
        ["dairy", 0, 7, 0.4, 1, 510_000],
        ["yogurt-A1", 29, 56, 0.2, 1, 300_000],
    ]


def trading(days):
    return pd.DataFrame({"day": days, "baskets": 50})


def test_only_many_missing_sales_show_that_a_product_has_stopped():
    sales = pd.DataFrame({"purchases": [300, 8, 3000], "first_day": 0, "last_day": [100, 100, 195]})
    assert stopped(sales, trading(range(200))).tolist() == [True, False, False]
    assert not stopped(sales[:2], trading([*range(101), 199])).any(), "a closed store is no evidence"


@pytest.mark.parametrize(
    ("planned", "empty", "offered"),
    [
        ({}, [], [0, 3]),
        ({}, [1], [0, 1, 3]),
        ({3: False}, [], [0]),
        ({0: True, 2: True}, [], [0, 2]),
        ({0: False, 1: False}, [], [0, 1, 3]),
    ],
    ids=["evidence", "an outage is no delisting", "partial assortment", "complete assortment", "closed"],
)
def test_what_a_store_offers(planned, empty, offered):
    """Product 0 sells, 1 has stopped, 2 sells well elsewhere and never here, 3 is rare everywhere."""
    catalogue = Catalogue.of(pd.DataFrame({"product_id": list("0123")}))
    everywhere = pd.DataFrame({"product_id": list("0123"), "purchases": [9000, 9000, 9000, 5], "first_day": 0})
    chain = Chain.of(catalogue, everywhere.assign(last_day=199), trading(range(200)))
    sales = pd.DataFrame({"product": [0, 1], "purchases": [900, 300], "first_day": 0, "last_day": [199, 100]})
    assortment = pd.DataFrame({"product": np.array(list(planned), int), "current": list(planned.values())})
    shelves = Shelves.of(chain, sales, trading(range(200)), assortment, pd.DataFrame({"product": np.array(empty, int)}))
    assert np.flatnonzero(shelves.allows(np.arange(4), np.zeros(4, bool))).tolist() == offered
