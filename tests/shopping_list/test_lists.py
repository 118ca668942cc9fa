import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endcap.shopping_list.advice.lists import Rules, make_lists
from endcap.shopping_list.advice.pivot import Bought, pivot_cells
from endcap.shopping_list.advice.reasons import reasons
from endcap.shopping_list.advice.shelves import ChainSales, StoreRows, StoreShelves, stopped
from endcap.shopping_list.model.features import features
from endcap.shopping_list.model.shortlist import OFFERED, UNAVAILABLE, Candidates
from tests.shopping_list import arrays, case

CATALOGUE = arrays.catalogue(case.catalogue())
IDS = np.array(CATALOGUE.ids.to_pylist())


def listed(chances, empty=(), basket_share=0.1, **rules):
    """A group here is a brand's two sizes."""
    product = CATALOGUE.find(list(chances))
    scored = pd.DataFrame(
        {"shopper": 0, "product": product, "probability": chances.values(), "basket_share": basket_share}
    )
    scored = scored.assign(group=CATALOGUE.family[product], section=CATALOGUE.section[product])
    lists = make_lists(scored.assign(unavailable=np.isin(list(chances), empty)), Rules(**rules))
    return lists.assign(id=IDS[lists["product"]], lost=np.where(lists.replaces >= 0, IDS[lists.replaces], ""))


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
def test_an_empty_shelf_gives_way_to_its_group_then_its_section_then_the_next_best(empty, expected):
    lists = listed(CHANCES, empty, length=3)
    assert list(zip(lists.id, lists.lost, lists.probability, strict=True)) == expected


def test_a_product_of_small_baskets_rises_and_the_expected_hits_stay():
    lists = listed({"milk-A1": 0.5, "cigars-A1": 0.3}, basket_share=[0.1, 1])
    assert (lists.id.tolist(), lists.probability.tolist()) == (["cigars-A1", "milk-A1"], [0.4, 0.4])


@given(seed=st.integers(0, 10**6), length=st.integers(1, 40), one_per_group=st.booleans())
def test_any_list_is_as_full_as_can_be_distinct_available_and_falling(seed, length, one_per_group):
    random, ids = np.random.default_rng(seed), IDS
    empty = random.random(len(ids)) < random.random()
    chances = dict(zip(ids, random.random(len(ids)), strict=True))
    lists = listed(chances, ids[empty], random.random(len(ids)), length=length, one_per_group=one_per_group)
    unit = CATALOGUE.family if one_per_group else IDS
    assert len(set(unit[lists["product"]])) == len(lists) == min(length, len(set(unit[~empty])))
    assert lists["rank"].tolist() == list(range(1, len(lists) + 1))
    assert lists.probability.is_monotonic_decreasing
    assert not empty[lists["product"]].any()
    assert set(lists.lost) <= {"", *ids[empty]}


def test_a_promotion_in_one_store_is_not_called_wide():
    promotion = {"product_id": ["tea-A1"], "first_day": [10], "last_day": [30], "stores": [1]}
    shop = arrays.panel(arrays.bought((1, "tea-A1", [9])), case.catalogue(), promotion)
    tea = Candidates(np.array([0]), CATALOGUE.find(["tea-A1"]))
    told = reasons(listed({"tea-A1": 0.5}), features(shop.on(9), tea), CATALOGUE)
    assert told == ["Bought once, today; on promotion in some or all stores"]


def test_the_pivot_counts_each_buyer_of_the_year_once():
    products = CATALOGUE.find(["milk-A1", "yogurt-A1", "milk-A1"])
    bought = Bought(np.array([0, 0, 1]), products, days_since=np.array([3, 40, 365]), chance=np.full(3, 0.3))
    cells = pivot_cells(bought, CATALOGUE, CATALOGUE.find(["yogurt-A1", "unknown"]))
    columns = ["subject", "days_from", "days_to", "score_from", "shoppers", "expected_buyers"]
    assert cells[columns].to_numpy().tolist() == [
        ["dairy", 0, 7, 0.4, 1, 510_000],
        ["yogurt-A1", 29, 56, 0.2, 1, 300_000],
    ]


def columns(**values):
    return dict(zip(values, np.broadcast_arrays(*values.values()), strict=True))


def trading(days):
    return columns(day=days, baskets=50)


def test_only_many_missing_sales_show_that_a_product_has_stopped():
    sales = columns(lines=[300, 8, 3000], first_day=0, last_day=[100, 100, 195])
    assert stopped(sales, trading(range(200))).tolist() == [True, False, False]
    assert not stopped(sales, trading([*range(101), 199])).any(), "a closed store is no evidence"


@pytest.mark.parametrize(
    ("planned", "found_empty", "offered", "unavailable"),
    [
        ({}, {}, [0, 3], []),
        ({}, {1: 199}, [0, 3], [1]),
        ({}, {0: 199}, [3], [0]),
        ({}, {0: 198}, [0, 3], []),
        ({3: False}, {}, [0], []),
        ({0: True, 2: True}, {}, [0, 2], []),
        ({0: False, 1: False}, {}, [0, 1, 3], []),
    ],
    ids=["evidence", "an outage", "sold out today", "has sold since", "partial assortment", "complete", "closed"],
)
def test_what_a_store_offers(planned, found_empty, offered, unavailable):
    """Product 0 sells, 1 has stopped, 2 sells well elsewhere and never here, 3 is rare everywhere."""
    days = trading(range(200))
    everywhere = columns(lines=[9000, 9000, 9000, 5], recent_lines=1, first_day=0, last_day=199)
    chain = ChainSales.of(everywhere, days, np.ones(4), np.ones(4, bool), today=199)
    store = StoreRows(
        traffic=days,
        sales=columns(product=[0, 1], lines=[900, 300], recent_lines=1, first_day=0, last_day=[199, 100]),
        assortment=columns(product=np.array(list(planned), int), current=np.array(list(planned.values()), bool)),
        unavailable=columns(product=np.array(list(found_empty), int), day=list(found_empty.values())),
    )
    shelves = StoreShelves.of(chain, store)
    assert np.flatnonzero(shelves.state == OFFERED).tolist() == sorted(shelves.best_sellers) == offered
    assert np.flatnonzero(shelves.state == UNAVAILABLE).tolist() == unavailable
