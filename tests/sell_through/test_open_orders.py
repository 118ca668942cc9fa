"""Open orders: when they are expected, what the shelves then sell, and what that does to the plan."""

import numpy as np
import pandas as pd
import pytest

from endcap.demo import seasons
from endcap.demo.case import LAST_DAY
from endcap.sell_through.advice import holds
from endcap.sell_through.model.shelves.incoming import IncomingStock, expected_sold_with, units_sold_with
from endcap.sell_through.model.shelves.sales import expected_sold
from tests.sell_through.shelf_case import SHELF, Answers, day_of, weekly_discounts
from tests.sell_through.test_shelf_job import on, run
from tests.sell_through.test_shelves import FEW_LEFT, FLOORS, curve_of, small, staples

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

DAYS = 30
DAILY_DEMAND = 2.0
# The stock on hand, and the units that come by day.
DELIVERIES = [
    (0, {10: 100}),
    (5, {20: 100}),
    (10, {25: 8}),
    (20, {11: 40}),
    (40, {3: 15}),
    (3, {9: 6, 30: 20}),
    (30, {31: 50}),
]


def one_shelf(stock, deliveries):
    """The arguments of `expected_sold_with`, by the week."""
    incoming = IncomingStock.of(
        day=np.array([list(deliveries)]),
        units=np.array([list(deliveries.values())], float),
        days=np.array([DAYS]),
        period_days=np.array([7]),
        periods=5,
    )
    demand_so_far = DAILY_DEMAND * np.array([[7.0, 14, 21, 28, DAYS]])
    return incoming, curve_of(np.array([float(stock)])), demand_so_far


def shoppers_buy(stock, deliveries, shoppers):
    """By trial, the sales to `shoppers` by [day, trial]. They come one by one, and may not find their size."""
    rng = np.random.default_rng(1)
    left = np.full(shoppers.shape[1], stock)
    sold = np.zeros_like(left)
    for day, count in enumerate(shoppers, start=1):
        left += deliveries.get(day, 0)
        for shopper in range(count.max()):
            finds_size = rng.random(len(left)) < FEW_LEFT[np.searchsorted(FLOORS[1:], left)]
            buys = (shopper < count) & (left > 0) & finds_size
            left -= buys
            sold += buys
    return sold


@pytest.mark.parametrize(("stock", "deliveries"), DELIVERIES)
def test_units_sold_equal_a_walk_in_small_steps(stock, deliveries):
    left = stock
    sold = 0
    for day in range(1, DAYS + 1):
        left += deliveries.get(day, 0)
        for _ in range(200):
            taken = min(left, DAILY_DEMAND / 200 * FEW_LEFT[np.searchsorted(FLOORS[1:], left)])
            left -= taken
            sold += taken
    assert units_sold_with(*one_shelf(stock, deliveries))[0, -1] == pytest.approx(sold, abs=0.03)


@pytest.mark.parametrize(("stock", "deliveries"), DELIVERIES)
def test_expected_sales_equal_a_simulation_of_shoppers(stock, deliveries):
    rng = np.random.default_rng(0)
    level = DAILY_DEMAND * rng.gamma(20, 1 / 20, 4000)
    simulated = shoppers_buy(stock, deliveries, rng.poisson(level, (DAYS, len(level))))
    assert expected_sold_with(*one_shelf(stock, deliveries))[0, -1] == pytest.approx(simulated.mean(), rel=0.03)


@pytest.mark.parametrize("stock", [1, 20, 60, 200])
def test_a_delivery_of_next_to_nothing_changes_next_to_nothing(stock):
    incoming, curve, demand = one_shelf(stock, {12: 1e-6})
    assert expected_sold_with(incoming, curve, demand)[0, -1] == pytest.approx(
        expected_sold(curve, demand)[0, -1], rel=0.01
    )


def test_a_shelf_that_runs_out_sells_again_from_its_delivery_and_its_interval_holds():
    rng = np.random.default_rng(0)
    inputs = staples(rng.poisson(14, (40, 30)))
    counts = inputs["inventory"]
    is_today = day_of(counts.date) == 0
    inputs["inventory"] = counts.assign(on_hand=counts.on_hand.mask(is_today, 10.0))
    outlook = Answers(inputs, counts.loc[is_today, SHELF].assign(day=21, units=100))()["stock_outlook"]

    # All 10 sell in the first 20 days. The last 10 days have 20 shoppers on average.
    sold = 10 + rng.poisson(20, (1000, 1))
    assert outlook.expected_units.mean() == pytest.approx(30, rel=0.04)
    assert 0.72 < ((outlook.units_low.to_numpy() <= sold) & (sold <= outlook.units_high.to_numpy())).mean() < 0.88
    np.testing.assert_allclose(outlook.expected_left, 110 - outlook.expected_units)
    assert (outlook.on_hand == 10).all()
    assert (outlook.p_sold > 0.99).all()


@pytest.fixture(scope="module")
def case():
    return small(styles=60)


@pytest.fixture(scope="module")
def without(case):
    return Answers(case.inputs)()


@pytest.fixture(scope="module")
def incoming(case):
    """Every second shelf gets half its first stock again, at the start of the third week."""
    shelves = case.truth["shelves"][::2]
    return shelves[SHELF].assign(day=15, units=np.ceil(shelves.depth / 2))


@pytest.fixture(scope="module")
def answers(case, incoming):
    return Answers(case.inputs, incoming)


def truly_earned(shelves, plan):
    """By the simulator: two weeks with the stock on hand, and six with what is left of it and the delivery."""
    discounts = weekly_discounts(plan, shelves, 8) if plan is not None else np.zeros((len(shelves), 8))
    before, sold_before = seasons.follow(shelves.assign(salvage_value=0.0), discounts[:, :2])
    stock = shelves.on_hand - sold_before.sum(axis=1) + shelves.units
    after, sold_after = seasons.follow(shelves.assign(on_hand=stock, age=shelves.age + 2), discounts[:, 2:])
    return before.sum() + after.sum(), (stock - sold_after.sum(axis=1)).sum()


def test_the_plan_that_counts_the_deliveries_earns_more_and_what_it_promises(case, incoming, answers, without):
    result = answers()
    shelves = incoming.merge(case.truth["shelves"])
    outlook = incoming[SHELF].merge(result["stock_outlook"])
    held, left_if_held = truly_earned(shelves, None)
    planned, left = truly_earned(shelves, result["markdown_plan"])
    unaware, _ = truly_earned(shelves, without["markdown_plan"])

    assert planned - held > 1.15 * (unaware - held)
    assert outlook.gain.sum() == pytest.approx(planned - held, rel=0.25)
    assert outlook.expected_left.sum() == pytest.approx(left_if_held, rel=0.1)
    assert outlook.left_with_plan.sum() == pytest.approx(left, rel=0.25)
    assert outlook.reason.str.contains("counting the stock on order").all()


@pytest.mark.parametrize(
    "settings", [{}, {"one_price_per_product": True}, {"holding_cost_per_day": 0.2, "target_sell_through": 0.9}]
)
def test_the_plan_accounts_for_every_unit(answers, settings):
    result = answers(**settings)
    outlook = result["stock_outlook"].set_index(SHELF)
    sold = result["markdown_plan"].groupby(SHELF).expected_units.sum()[outlook.index]
    np.testing.assert_allclose(sold + outlook.left_with_plan, outlook.on_hand + outlook.incoming_units)
    held = outlook[outlook.next_markdown_on.isna()]
    np.testing.assert_allclose(held.left_with_plan, held.expected_left, atol=1e-6)


def test_the_other_shelves_and_the_book_stock_stay_as_they_were(answers, without):
    outlook = answers()["stock_outlook"]
    before = without["stock_outlook"]
    others = outlook.incoming_units == 0
    assert others.sum() > 100
    pd.testing.assert_frame_equal(outlook[others], before[others], rtol=1e-12)
    of_book_stock = ["on_hand", "p_sold", "value_at_risk", "sell_through", "weeks_of_cover"]
    pd.testing.assert_frame_equal(outlook[of_book_stock], before[of_book_stock], check_exact=True)


def test_a_delivery_after_the_seasons_end_changes_nothing(case, incoming, without):
    for name, table in Answers(case.inputs, incoming.assign(day=57))().items():
        pd.testing.assert_frame_equal(table, without[name], check_exact=True)


def test_a_sold_out_shelf_is_planned_from_its_delivery_on(case):
    counts = case.inputs["inventory"]
    empty = counts.loc[(day_of(counts.date) == 0) & (counts.on_hand == 0), SHELF].astype(object)
    result = Answers(case.inputs, empty.assign(day=17, units=500))()
    outlook = empty.merge(result["stock_outlook"])
    assert len(outlook) == len(empty) > 0
    assert set(outlook.action) == {"hold"}
    assert set(day_of(outlook.next_markdown_on)) == {15}
    assert outlook.p_sold.isna().all()
    assert empty.merge(result["lots"]).empty


def test_goods_without_an_end_that_are_ordered_again_are_staples(case, incoming):
    products = case.inputs["products"].assign(season_ends_on=pd.NaT, salvage_value=np.nan)
    outlook = Answers(case.inputs | {"products": products}, incoming)()["stock_outlook"]
    assert set(incoming.merge(outlook).reason) == {holds.STAPLE}


def order(product, placed, units=100.0, lead_time=None, received=np.nan):
    received_on = pd.NaT if lead_time is None else on(placed + lead_time)
    return {
        "store_id": "a",
        "product_id": product,
        "ordered_on": on(placed),
        "ordered_units": units,
        "received_on": received_on,
        "received_units": received,
    }


def test_timing_and_fill_rate_come_from_the_received_orders_that_were_known_on_the_day(spark, tmp_path):
    categories = dict.fromkeys(["coat", "hat", "late", "lost", "slow", "empty"], "clothes") | {"pan": "kitchen"}
    products = pd.DataFrame({"product_id": list(categories), "category": list(categories.values())})
    products = pd.concat([products, pd.DataFrame({"product_id": ["toy"], "category": "toys"})])
    lead_times = [10, 10, 12, 14, 24]
    orders = [
        # Clothes take 14 days on average and come at 80%. Toys take 4 days and come in full.
        *(order("coat", -60 - n, lead_time=days, received=80.0) for n, days in enumerate(lead_times)),
        *(order("toy", -60 - n, lead_time=4) for n in range(5)),
        order("coat", -2),
        order("coat", -1, units=50.0),
        order("hat", -4, lead_time=25, received=3.0),  # It comes after the run's day, which the run must not know.
        order("hat", 1),
        order("slow", -13),
        order("late", -31),
        order("lost", -32),
        order("empty", 0),
        order("pan", 0),
        order("toy", -1),
    ]
    keys = pd.MultiIndex.from_product([["a"], products.product_id, on(range(-69, 1))])
    counts = products[["product_id"]].assign(store_id="a", date=on(0), on_hand=50.0)
    tables = {
        "products": products,
        "daily_sales": keys.to_frame(False, [*SHELF, "date"]).assign(units=2.0),
        "inventory": counts.assign(on_hand=counts.on_hand.mask(counts.product_id == "empty", 0)),
        "orders": pd.DataFrame(orders),
    }
    result, read = run(spark, tmp_path, tables, as_of=LAST_DAY)

    outlook = read("stock_outlook").set_index("product_id")
    units = {"coat": 120, "hat": 80, "slow": 80, "late": 80, "lost": 0, "empty": 80, "pan": 90, "toy": 100}
    assert outlook.incoming_units.to_dict() == pytest.approx(units)
    days = {"coat": 12, "hat": 10, "slow": 6, "late": 1, "empty": 14, "pan": 9, "toy": 3}
    assert day_of(outlook.next_delivery_on).dropna().to_dict() == days
    assert result.metrics["plan", "incoming_units"] == pytest.approx(sum(units.values()))

    assert set(outlook.on_hand.drop("empty")) == {50}
    assert len(read("sell_through")) == 7 * 50
    assert outlook.expected_units["empty"] == pytest.approx(2 * 17, rel=0.1)
    problems = read("problems").set_index("subject").cause
    assert problems["orders.received_on"].startswith("1 shelf, such as 'lost' in store 'a', had an open order")


@pytest.mark.parametrize("lead_time", [0, 10], ids=["only deliveries on record", "lead times on record"])
def test_like_units_with_ids_get_their_orders_if_the_records_can_time_them(spark, tmp_path, lead_time):
    units = pd.DataFrame({"unit_id": np.arange(60).astype(str), "store_id": "a", "product_id": "coat"})
    units = units.assign(listed_on=on(-19), sold_on=pd.Series(on(units.index // 2 - 19)).where(units.index < 40))
    orders = [*(order("coat", -40 - n, lead_time=lead_time) for n in range(5)), order("coat", 0)]
    _, read = run(spark, tmp_path, {"stock_units": units, "orders": pd.DataFrame(orders)}, as_of=LAST_DAY)

    (shelf,) = read("stock_outlook").itertuples()
    assert (shelf.on_hand, shelf.incoming_units) == (20, 100 if lead_time else 0)
    assert (shelf.expected_units > 20) == bool(lead_time)
    assert ("orders.ordered_on" in set(read("problems").subject)) == (not lead_time)
