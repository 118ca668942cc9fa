"""The simulators keep their own books, and the retailer's parts fit each other."""

import numpy as np
import pandas as pd
import pytest
import shapely

from endcap.demo import baskets, geography, media, seasons, shelves, stock
from endcap.demo.retailer import TABLES
from endcap.lake.inputs import INPUTS

SHELF_DAY = ["store_id", "product_id", "date"]


@pytest.mark.parametrize(
    "simulate",
    [
        lambda seed: shelves.simulate(seed, stores=3, products=4, days=30),
        lambda seed: stock.simulate(seed, products=10, units=200),
        lambda seed: seasons.simulate(seed, styles=6, stores=2),
        lambda seed: media.simulate(seed, markets=1, days=200),
        lambda seed: geography.simulate(seed, stores=10, width=0.7),
    ],
)
def test_a_seed_defines_a_case(simulate):
    first, again, other = (simulate(seed).inputs for seed in (1, 1, 2))
    assert all(first[name].equals(again[name]) for name in first)
    assert not all(first[name].equals(other[name]) for name in first)


def test_a_bare_shelf_sells_nothing_and_sales_never_exceed_demand():
    case = shelves.simulate(stores=10, products=20, days=120, faults=3)
    sales = case.inputs["daily_sales"].merge(case.truth["states"], on=SHELF_DAY)
    assert set(case.truth["states"].state) == set(range(len(shelves.STATES)))
    assert not sales.state.isin(shelves.BARE).any()
    sold = sales.groupby(SHELF_DAY[:2], observed=True).units.sum()
    lost = case.truth["demand"].set_index(SHELF_DAY[:2]).units.sub(sold, fill_value=0)
    assert lost.min() >= 0 < lost.max()


def test_the_true_chance_of_a_sale_comes_true():
    """The outlook of new units, against what became of older ones. A markdown within the month adds a little."""
    case = stock.simulate(products=50, units=30_000)
    units = case.inputs["stock_units"]
    age = (pd.Timestamp(case.as_of) - pd.to_datetime(units.listed_on)).dt.days
    days_to_sale = (pd.to_datetime(units.sold_on) - pd.to_datetime(units.listed_on)).dt.days
    stated = units[age <= 2].merge(case.truth["units"]).p_sold.mean()
    older = (age > 40) & ~(days_to_sale <= 1)
    assert (days_to_sale[older] <= 31).mean() == pytest.approx(stated, abs=0.06)


def test_a_channels_return_is_its_effect_over_its_spend():
    case = media.simulate(markets=2, days=200)
    spend = case.inputs["media_spend"]
    for curve in case.truth["channels"].to_dict("records"):
        own = spend[
            (spend.market == curve["market"]) & (spend.channel == curve["channel"]) & (spend.date <= case.as_of)
        ]
        assert media.effect(own.spend.to_numpy(), curve).sum() / own.spend.sum() == pytest.approx(curve["roi"])
    assert (case.truth["channels"].roi == 0).sum() == 2


def test_the_north_has_people_and_no_stores():
    land = geography.simulate(stores=200)
    north = shapely.from_wkt(land.inputs["regions"].set_index("region_id").geometry[geography.NORTH]).buffer(-0.1)
    stores, places = (land.inputs[name] for name in ("stores", "places"))
    assert not shapely.contains_xy(north, stores.lon, stores.lat).any()
    assert shapely.contains_xy(north, places.lon, places.lat).any()


def test_accuracy_of_lists_by_hand():
    lists = pd.DataFrame({"shopper_id": "a", "rank": [1, 2, 3], "product_id": ["x", "y", "z"]})
    later = pd.DataFrame({"shopper_id": ["a", "a", "a", "no list"], "product_id": ["x", "z", "w", "x"]})
    figures = baskets.accuracy(lists, later)
    assert figures["r_precision_10"] == pytest.approx(2 / 3 / 2)
    assert figures["map_20"] == pytest.approx((1 + 2 / 3) / 3 / 2)
    assert figures["hits_20"] == 1


@pytest.mark.parametrize("name", TABLES)
def test_the_retailers_tables_share_their_ids_and_days(small_retailer, name):
    table, contract = small_retailer.table(name), INPUTS[name]
    assert len(contract.to_arrow(table))
    for column, owner in (("store_id", "stores"), ("product_id", "products")):
        if column in table:
            assert table[column].isin(small_retailer.table(owner)[column]).all()
    if contract.day:
        assert pd.to_datetime(table[contract.day]).max().date() <= small_retailer.as_of


def test_no_unit_sells_from_a_bare_shelf(small_retailer):
    sold = small_retailer.table("stock_units").rename(columns={"sold_on": "date"})
    states = sold.merge(small_retailer.shelves.truth["states"], on=SHELF_DAY).state
    assert len(states) and not np.isin(states, shelves.BARE).any()
