"""The shelves' demand, plan and backtest, on plain frames."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest

from endcap.demo import seasons
from endcap.demo.case import LAST_DAY
from endcap.sell_through.advice import holds as reasons
from endcap.sell_through.model.shelves import search
from endcap.sell_through.model.shelves.incoming import IncomingStock, expected_sold_with
from endcap.sell_through.model.shelves.sales import SalesCurve, expected_sold, units_sold
from tests.sell_through.shelf_case import SHELF, Answers, day_of, weekly_discounts

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FLOORS = np.array([0.0, 2, 6])
FEW_LEFT = np.array([0.4, 0.7, 1.0])


def small(**options):
    return seasons.simulate(**{"styles": 30, "stores": 6, "categories": 2} | options)


@pytest.fixture(scope="module")
def case():
    return small(styles=60)


@pytest.fixture(scope="module")
def answers(case):
    return Answers(case.inputs)


@pytest.fixture(scope="module")
def result(answers):
    return answers(horizon_days=28)


@pytest.fixture(scope="module")
def truth(case, result):
    return result["stock_outlook"][SHELF].merge(case.truth["shelves"], validate="1:1")


def curve_of(stock, dispersion=1.0, variance=0.05):
    count = len(stock)
    return SalesCurve(
        stock, np.tile(FLOORS, (count, 1)), FEW_LEFT, np.full(count, dispersion), np.full(count, variance)
    )


def test_units_sold_equal_a_walk_in_small_steps():
    stock = left = np.array([1.0, 4, 9, 30])
    for _ in range(8000):
        left = (left - 0.001 * FEW_LEFT[np.searchsorted(FLOORS[1:], left)]).clip(min=0)
    np.testing.assert_allclose(units_sold(curve_of(stock), np.full((4, 1), 8.0))[:, 0], stock - left, atol=0.01)


def test_expected_sales_equal_a_simulation_of_shoppers():
    rng = np.random.default_rng(0)
    stock = np.array([1.0, 4, 9, 30])
    shoppers = rng.poisson(8 * rng.gamma(20, 1 / 20, (4, 20_000))).astype(float)
    simulated = units_sold(curve_of(stock), shoppers).mean(axis=1)
    np.testing.assert_allclose(expected_sold(curve_of(stock), np.full((4, 1), 8.0))[:, 0], simulated, rtol=0.02)


@pytest.mark.parametrize("has_deliveries", [False, True], ids=["on hand", "with deliveries"])
@pytest.mark.parametrize(("most_steps", "gap"), [(9, 1), (2, 1), (1, 1), (3, 3)])
def test_the_search_earns_what_trying_every_path_does(most_steps, gap, has_deliveries):
    rng = np.random.default_rng(1)
    count = 60
    weeks = 7
    ladder = np.arange(6) / 10
    sales_curve = curve_of(rng.integers(3, 200, count).astype(float))
    stock = sales_curve.stock[:, None]
    demand = stock * rng.uniform(0.02, 0.2, (count, 1)) * rng.uniform(0.6, 1.4, (count, weeks))
    lift = np.exp(rng.uniform(1, 5, (count, 1)) * ladder)
    margin = np.tile(0.9 - ladder, (count, 1))
    incoming = IncomingStock.of(
        day=rng.integers(1, 7 * weeks, (count, 1)),
        units=has_deliveries * stock * rng.uniform(0.2, 2, (count, 1)),
        days=np.full(count, 7 * weeks),
        period_days=np.full(count, 7),
        periods=weeks,
    )

    grid = search.sales_grid(sales_curve, demand.sum(1) * lift[:, -1])
    shelves = search.SearchShelves(sales_curve.stock, grid, demand, lift, margin)
    numbers = [np.full(count, value) for value in (weeks, len(ladder) - 1, 0, gap)]
    rules = search.SearchRules(np.arange(count + 1), *numbers, *np.zeros((4, count)))
    paths = search.best_paths(shelves, rules, most_steps, incoming, sales_curve)

    def earnings(paths):
        demand_so_far = (demand * np.take_along_axis(lift, paths, 1)).cumsum(axis=1)
        sold = expected_sold_with(incoming, sales_curve, demand_so_far)
        return (np.diff(sold, prepend=0) * np.take_along_axis(margin, paths, 1)).sum(axis=1)

    def is_allowed(path):
        changes = np.flatnonzero(np.diff(path, prepend=0))
        return len(changes) <= most_steps and (np.diff(changes) >= gap).all()

    every = filter(is_allowed, combinations_with_replacement(range(len(ladder)), weeks))
    share_of_best = earnings(paths) / np.max([earnings(np.tile(path, (count, 1))) for path in every], axis=0)
    assert all(map(is_allowed, paths))
    assert share_of_best.mean() > 0.998
    assert share_of_best.min() > (0.96 if has_deliveries else 0.975)


def test_the_response_to_price_survives_markdowns_that_aim_at_slow_sellers(answers, truth):
    for name, (_, category) in answers.categories.items():
        true_lift = np.exp(0.2 * truth.response[truth.category == name].mean())
        assert category.curves.lift[20] == pytest.approx(true_lift, rel=0.1)


def test_expected_units_are_close_to_the_truth(case, result, truth):
    sold = seasons.follow(truth, np.zeros((len(truth), 4)))[1].sum(axis=1)
    outlook = result["stock_outlook"]
    assert len(outlook) == len(case.truth["shelves"])
    assert (outlook.on_hand == truth.on_hand).all()
    assert np.abs(outlook.expected_units - sold).sum() < 0.15 * sold.sum()
    assert outlook.eval("0 <= units_low <= units_high <= on_hand").all()


def test_the_plan_earns_what_it_promises_and_beats_any_one_discount_for_all(result, truth):
    planned = seasons.follow(truth, weekly_discounts(result["markdown_plan"], truth, 8))[0]
    flat = [seasons.follow(truth, np.full((len(truth), 8), discount))[0] for discount in np.arange(7) / 10]
    outlook = result["stock_outlook"]
    gain = planned - flat[0]
    assert planned.sum() > 1.03 * max(earnings.sum() for earnings in flat)
    assert outlook.gain.sum() == pytest.approx(gain.sum(), rel=0.25)
    assert ((outlook.gain_low <= gain) & (gain <= outlook.gain_high))[outlook.gain > 0].mean() > 0.7


def test_a_plan_runs_from_tomorrow_to_the_seasons_end_and_its_discounts_only_rise(result):
    plan, outlook = result["markdown_plan"], result["stock_outlook"].set_index(SHELF)
    shelves = plan.assign(first=day_of(plan.starts_on), last=day_of(plan.ends_on)).groupby(SHELF)
    assert set(shelves["first"].min()) == {1}
    assert set(shelves["last"].max()) == {56}
    assert (day_of(plan.starts_on) - shelves["last"].shift()).dropna().eq(1).all()
    assert (shelves.discount.diff().dropna() > 0).all()
    sold = shelves.expected_units.sum()[outlook.index]
    np.testing.assert_allclose(sold + outlook.left_with_plan, outlook.on_hand)
    assert (outlook.new_discount == shelves.discount.first()[outlook.index]).all()
    assert ((outlook.action == "mark down") == (outlook.new_discount > outlook.discount)).all()


def test_stock_that_will_sell_out_is_not_marked_down(result, truth):
    sells_out_early = seasons.follow(truth, np.zeros((len(truth), 4)))[1].sum(axis=1) >= truth.on_hand
    assert sells_out_early.sum() > 10
    assert not result["stock_outlook"].new_discount[sells_out_early].any()


def test_the_buyers_rules_hold(answers, result):
    def markdowns(**settings):
        return answers(**settings)["markdown_plan"].query("step > 0")

    free = result["markdown_plan"]
    assert free.step.max() > 2
    assert markdowns(most_steps=1).step.max() == 1
    assert markdowns(most_steps=0).empty
    assert markdowns(least_days_between_steps=20).groupby(SHELF).starts_on.diff().min() == pd.Timedelta(days=21)

    assert (free.discount <= free.deepest_tried + 0.05 + 1e-9).all()
    assert markdowns(steps_past_tried=0).eval("discount <= deepest_tried").all()

    one_price = answers(one_price_per_product=True)["markdown_plan"]
    paths = one_price.groupby(SHELF)[["starts_on", "discount"]].apply(lambda rows: str(rows.values))
    assert set(paths.groupby("product_id").nunique()) == {1}
    assert 0.5 < one_price.drop_duplicates(SHELF).gain.sum() / result["stock_outlook"].gain.sum() < 1


def test_the_floor_at_cost_holds(case):
    products = case.inputs["products"].assign(unit_cost=lambda rows: 0.8 * rows.list_price)
    assert Answers(case.inputs | {"products": products})(floor_at_cost=True)["markdown_plan"].discount.max() == 0.2


def test_a_wanted_sell_through_is_reached_or_said_to_be_out_of_reach(answers, result):
    def is_reached(outlook):
        return outlook.left_with_plan <= 0.035 * (outlook.on_hand + outlook.sold_so_far)

    outlook = answers(target_sell_through=0.97)["stock_outlook"]
    assert is_reached(outlook).mean() > is_reached(result["stock_outlook"]).mean() + 0.2
    assert outlook.reason[~is_reached(outlook)].str.contains("reaches the sell-through").all()


def test_a_holding_cost_brings_markdowns_forward(answers, result):
    dear = answers(holding_cost_per_day=0.3)["stock_outlook"]
    assert dear.new_discount.mean() > result["stock_outlook"].new_discount.mean() + 0.03


@pytest.mark.parametrize(
    ("options", "reason"), [({"response": 0}, reasons.NO_EFFECT), ({"past_seasons": 0}, reasons.NOT_TRIED)]
)
def test_without_evidence_that_a_discount_sells_more_none_is_advised(options, reason):
    result = Answers(small(**options).inputs)(target_sell_through=0.99)
    assert not result["markdown_plan"].step.any()
    assert set(result["stock_outlook"].reason) == {reason}


def test_bad_prices_are_counted_and_never_become_advice(case, result):
    dear, doubled = result["stock_outlook"].groupby("product_id").gain.sum().nlargest(2).index
    products, sales = case.inputs["products"].copy(), case.inputs["daily_sales"].copy()
    products.loc[products.product_id == dear, "salvage_value"] = 500
    sales.loc[sales.product_id == doubled, "sales_value"] *= 2
    spoilt = Answers(case.inputs | {"products": products, "daily_sales": sales})()
    assert set(spoilt["faults"].fault) == {"salvage", "above_list"}
    assert not spoilt["markdown_plan"].query("product_id in (@dear, @doubled)").discount.any()


def test_without_a_seasons_end_the_plan_runs_to_the_horizon_and_says_so(case):
    result = Answers(case.inputs | {"products": case.inputs["products"].assign(season_ends_on=pd.NaT)})(horizon_days=20)
    assert day_of(result["markdown_plan"].ends_on).max() == 20
    assert result["markdown_plan"].step.any()
    assert result["stock_outlook"].reason.str.contains("to the horizon").all()


def staples(units, on_hand=500.0):
    """The input tables for weekly `units` by [product, week], in one store whose stock never runs out."""
    product, week = np.indices(units.shape).reshape(2, -1)
    first_days = pd.Timestamp(LAST_DAY) - pd.to_timedelta(7 * (units.shape[1] - week) - 1, "D")
    rows = pd.DataFrame({"store_id": "s", "product_id": [f"p{n:03}" for n in product], "date": first_days})
    products = rows[["product_id"]].drop_duplicates().assign(category="c", season_ends_on=pd.NaT)
    return {
        "daily_sales": rows.assign(units=units.ravel(), sales_value=np.nan).query("units > 0"),
        "inventory": rows.assign(date=rows.date + pd.Timedelta(days=6), on_hand=on_hand),
        "orders": rows.assign(received_on=rows.date, received_units=0.0).head(0),
        "products": products.assign(list_price=np.nan, unit_cost=np.nan, salvage_value=np.nan),
    }


@pytest.mark.parametrize("stopped", [3, 30], ids=["a few", "the whole category"])
def test_goods_that_have_stopped_selling_are_not_expected_to_sell(stopped):
    units = np.random.default_rng(0).poisson(20, (30, 26))
    units[:stopped, -6:] = 0
    outlook = Answers(staples(units))()["stock_outlook"]
    assert outlook.expected_units[:stopped].max() < 3
    assert set(outlook.action[:stopped]) == {"clear"}
    assert outlook.expected_units[stopped:].between(70, 100).all()
    assert (outlook.reason[stopped:] == reasons.STAPLE).all()


def test_goods_that_have_sold_all_year_are_not_marked_down_for_want_of_a_seasons_end():
    rng = np.random.default_rng(0)
    is_promoted = rng.random((20, 52)) < 0.15
    inputs = staples(rng.poisson(np.where(is_promoted, 60, 10)))
    sales = inputs["daily_sales"]
    sales = sales.assign(sales_value=sales.units * np.where(is_promoted.ravel()[sales.index], 7, 10))
    last_count = inputs["inventory"].drop_duplicates("product_id", keep="last")
    outlook = Answers(inputs | {"daily_sales": sales, "inventory": last_count})()["stock_outlook"]
    assert set(outlook.deepest_tried) == {0.3}
    assert set(outlook.reason) == {reasons.STAPLE}


def test_last_years_season_comes_back():
    week = np.arange(104)
    rate = 20 * np.where(week % 52 >= 46, 2.0, 1.0)
    units = np.random.default_rng(0).poisson(rate, (30, 104))
    outlook = Answers(staples(units[:, :98]))(horizon_days=28)["stock_outlook"]
    assert outlook.expected_units.mean() == pytest.approx(160, rel=0.15)


@pytest.mark.parametrize("scale", [6, 0.01, 1000])
def test_the_answer_does_not_depend_on_what_sales_are_counted_in(scale):
    units = np.random.default_rng(0).poisson(3, (60, 30))
    plain, scaled = (Answers(staples(factor * units, 500.0 * factor))()["stock_outlook"] for factor in (1, scale))
    np.testing.assert_allclose(scaled.expected_units / scale, plain.expected_units, rtol=0.1)
    widths = [(outlook.units_high - outlook.units_low).mean() for outlook in (plain, scaled)]
    assert widths[1] / scale == pytest.approx(widths[0], rel=0.2)


def test_the_backtest_beats_the_last_four_weeks_and_its_intervals_hold(answers):
    metrics = answers.model.backtest.metrics
    assert metrics["units_error"] < metrics["units_error_last_four_weeks"]
    assert 0.72 < metrics["coverage"] < 0.88


def test_intervals_that_prove_too_narrow_are_widened_and_the_backtest_has_not_seen_why():
    rng = np.random.default_rng(0)
    calm = rng.poisson(40, (150, 30))
    wild = calm.copy()
    wild[:, -4:] = rng.poisson(40 * rng.lognormal(0, 0.25, (150, 1)), (150, 4))
    before, after = (Answers(staples(units, 5000.0)).model.backtest for units in (calm, wild))
    assert before.widening < 1.2
    assert after.widening > 2
    assert after.metrics["coverage"] < 0.5
    assert after.metrics["coverage_widened"] > 0.75
    assert after.metrics["expected_units"] == pytest.approx(before.metrics["expected_units"])


def test_a_single_count_of_todays_stock_is_enough_for_a_backtest():
    inputs = staples(np.random.default_rng(0).poisson(10, (80, 20)))
    last_count = inputs["inventory"].drop_duplicates("product_id", keep="last")
    metrics = Answers(inputs | {"inventory": last_count}).model.backtest.metrics
    assert metrics["shelves"] == 80
    assert metrics["expected_units"] == pytest.approx(80 * 40, rel=0.05)


def test_row_order_changes_no_digit(case, result):
    shuffled = Answers({name: rows.sample(frac=1, random_state=0) for name, rows in case.inputs.items()})
    for name, table in shuffled(horizon_days=28).items():
        pd.testing.assert_frame_equal(table, result[name], check_exact=True)


@pytest.mark.parametrize("units", [[[1]], [[0, 1]], [[5, 0, 0]], [[1e9, 0, 1e-3, 7]], [[1] * 60]])
def test_the_thinnest_histories_get_sane_rows(units):
    result = Answers(staples(np.array(units, float)))()
    assert result["stock_outlook"].eval("0 <= units_low <= units_high <= on_hand and 0 <= p_sold <= 1").all()
    assert result["lots"].eval("0 <= p_low <= p_sold <= p_high <= 1").all()
