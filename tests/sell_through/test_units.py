"""The hazard, the decisions and the backtest, on plain frames."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pydantic import ValidationError

from endcap.sell_through.advice.unit_shard import UnitModel
from endcap.sell_through.model.units import backtest
from endcap.sell_through.model.units.hazard import fit_category
from endcap.sell_through.model.units.outlook import UnitOutlook
from endcap.sell_through.model.units.stock import Stock
from endcap.sell_through.model.units.terms import DISCOUNT, age_basis
from endcap.sell_through.settings import SellThroughSettings
from tests.sell_through.case import AS_OF, EFFECT, simulate, stock_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def answers(rows, new_products=(), unit_cost=np.nan, **settings):
    """Every table, by name, with each category as one shard."""
    rows = rows.assign(in_sample=True, in_history=True, in_backroom=False)
    model = UnitModel.learn(rows, AS_OF, SellThroughSettings(**settings))
    shards = []
    for category, own in rows.groupby("category"):
        ids = [*own.product_id.unique(), *(f"{category} {name}" for name in new_products)]
        tables = model.answer(pd.DataFrame({"product_id": ids, "alike": False, "unit_cost": unit_cost}), own, None)
        shards.append({name: table.assign(category=category) for name, table in tables.items()})
    return {
        name: pd.concat([shard[name] for shard in shards if len(shard[name])] or [pd.DataFrame()]) for name in shards[0]
    }


def fitted(rows):
    coats = rows[rows.category == "coats"]
    stock = Stock.of(coats)
    return stock, fit_category(stock.spells(), UnitModel.learn(coats, AS_OF, SellThroughSettings()).chain)


def ratio(result, driver):
    return result["sell_through_drivers"].set_index(["category", "driver"]).sort_index().loc["coats", driver].iloc[0]


@pytest.fixture(scope="module")
def simulation():
    return simulate(units=12_000, products=300)


@pytest.fixture(scope="module")
def result(simulation):
    return answers(simulation.rows, ["new"], holding_cost_per_day=0.3)


def test_chances_are_close_to_the_truth_and_intervals_cover_it(simulation, result):
    units = result["sell_through"].set_index("unit_id")
    truth = simulation.truth[units.index]
    assert (units.p_sold - truth).abs().mean() < 0.06
    assert abs((units.p_sold - truth).mean()) < 0.015
    assert 0.72 < truth.between(units.p_low, units.p_high).mean() < 0.88


def test_the_discounts_effect_survives_targeting_that_fools_a_pooled_fit():
    stock, fit = fitted(simulate(units=15_000, products=2500).rows)
    spells = stock.spells()
    pooled = spells.assign(days=spells.stop - spells.start).groupby(spells.discount > 0)[["sold", "days"]].sum()
    rates = pooled.sold / pooled.days
    assert np.log(rates[True] / rates[False]) / spells.discount[spells.discount > 0].mean() < 0
    assert fit.category.coefficients[DISCOUNT] == pytest.approx(EFFECT, abs=0.3)


def test_with_ample_data_the_effect_and_its_error_equal_a_daily_regression_with_fixed_effects():
    stock, fit = fitted(simulate(units=3000, products=6).rows)
    spells = stock.spells()
    daily = spells.loc[spells.index.repeat(spells.stop - spells.start)]
    age = daily.start + daily.groupby(level=0).cumcount()
    dummies = pd.get_dummies(daily[["product_id", "store_id"]], drop_first=True)
    design = np.column_stack([daily.discount, age_basis(age.to_numpy())[:, :2], dummies]).astype(float)
    family = sm.families.Binomial(sm.families.links.CLogLog())
    theirs = sm.GLM((daily.sold & (age == daily.stop - 1)).to_numpy(float), design, family).fit()
    assert fit.category.coefficients[DISCOUNT] == pytest.approx(theirs.params[0], abs=theirs.bse[0])
    assert np.sqrt(fit.category.covariance[DISCOUNT, DISCOUNT]) == pytest.approx(theirs.bse[0], rel=0.15)


def test_a_dearer_unit_of_the_same_product_sells_more_slowly():
    result = answers(simulate(price_effect=-1.5).rows)
    assert ratio(result, "unit_price").hazard_ratio == pytest.approx(1.1**-1.5, abs=0.025)
    full_price = result["sell_through_products"].query("discount == 0 and product_id == 'p1'")
    assert len(full_price) == 3
    assert full_price.sort_values("list_price").p_sold.is_monotonic_decreasing


@pytest.mark.parametrize("effect", [EFFECT, 0, -2])
def test_a_deeper_discount_never_lowers_the_chance(effect):
    stock, fit = fitted(simulate(units=2000, effect=effect).rows)
    chances = UnitOutlook(fit, stock.on_shelf(), 30).chance(np.linspace(0, 1, 21))
    assert (np.diff(chances) >= 0).all()


def test_discounts_that_do_nothing_are_not_advised():
    units = answers(simulate(effect=-0.5).rows)["sell_through"]
    assert (units.new_discount == units.discount).all()
    assert "mark down" not in set(units.action)


def test_the_needed_discount_is_the_first_price_point_that_is_enough(result):
    points = result["sell_through_products"].query("category == 'coats'")
    first = points.discount.where(points.p_sold >= 0.8).groupby(points.product_id, observed=True).transform("min")
    np.testing.assert_array_equal(points.discount_needed, first)
    assert ((points.discount_status == "reached") == first.notna()).all()
    assert (points.beyond_tried == (first > 0.4)).all()


def test_actions_follow_from_the_status_and_never_raise_the_price(result):
    units = result["sell_through"]
    assert set(units.action) == {"hold", "mark down", "clear"}
    assert (units.new_discount >= units.discount).all()
    assert not (units.best_discount < units.discount).any()
    assert (units.query("p_sold >= 0.8").action == "hold").all()
    assert (units.query("action == 'mark down' and discount_needed <= 0.45").p_sold_after >= 0.8).all()
    assert (units.query("action == 'clear'").discount_status == "unreachable").all()


def test_advice_goes_one_step_past_what_was_tried_and_one_giveaway_is_no_trial(simulation, result):
    coats = result["sell_through"].query("category == 'coats'")
    assert set(coats.deepest_tried) == {0.4}
    assert coats.discount_needed.max() > 0.6
    assert coats.new_discount.max() == coats.best_discount.max() == 0.45

    rows = simulation.rows.head(4000).copy()
    rows.loc[rows[rows.sold & rows.day.notna()].index[0], "discount"] = 0.9
    assert answers(rows, steps_past_tried=0)["sell_through"].new_discount.max() == 0.4


def test_no_markdown_goes_below_cost_where_that_is_the_floor():
    units = answers(simulate(units=4000).rows, unit_cost=30.0, floor_at_cost=True)["sell_through"]
    cut = units[units.new_discount > units.discount]
    assert len(cut) > 20
    assert (cut.list_price * (1 - cut.new_discount)).min() >= 30 - 1e-9


def test_a_product_that_has_stopped_selling_everywhere_is_not_expected_to_sell():
    rows = simulate(units=6000, products=12).rows
    unsold = (rows.product_id == "p1") & (rows.left > -45)
    rows = rows.assign(left=rows.left.mask(unsold), sold=rows.sold & ~unsold)
    chances = answers(rows)["sell_through"].groupby("product_id", observed=True).p_sold.mean()
    assert chances["p1"] < 0.03
    assert chances.drop("p1").min() > 0.15


def test_a_shelf_of_single_units_expects_the_sum_of_their_chances(simulation, result):
    shelves = result["stock_outlook"].set_index(["store_id", "product_id"])
    units = result["sell_through"].groupby(["store_id", "product_id"], observed=True)
    np.testing.assert_allclose(shelves.expected_units, units.p_sold.sum()[shelves.index])

    truly = result["sell_through"].assign(p=lambda rows: simulation.truth[rows.unit_id].to_numpy())
    truly["sells"] = np.random.default_rng(0).random(len(truly)) < truly.p
    sold = truly.groupby(["store_id", "product_id"], observed=True).sells.sum()[shelves.index]
    assert 0.8 < sold.between(shelves.units_low, shelves.units_high).mean() < 0.97  # Small counts cannot hit 80%.


def test_a_category_without_markdowns_gets_chances_and_no_discount_effect(result):
    hats = result["sell_through"].query("category == 'hats'")
    assert hats.p_sold.between(0, 1).all()
    assert set(hats.query("p_sold < 0.8").discount_status) == {"unknown"}
    assert set(hats.action) == {"hold"}
    assert hats.best_discount.isna().all()
    assert set(result["sell_through_products"].query("category == 'hats'").discount) == {0}
    assert result["sell_through_drivers"].query("category == 'hats' and driver == 'discount'").empty


def test_a_product_without_history_gets_its_categorys_answer_with_a_wider_interval(result):
    points = result["sell_through_products"].query("category == 'coats' and discount == 0").set_index("product_id")
    new, others = points.loc["coats new"], points.drop("coats new")
    assert (new.basis, set(others.basis)) == ("category", {"product"})
    assert new.p_sold == pytest.approx(others.p_sold.mean(), abs=0.04)
    assert new.p_high - new.p_low > (others.p_high - others.p_low).max()


def test_the_stay_on_the_shelf_equals_a_sum_over_days(simulation):
    stock, fit = fitted(simulation.rows)
    units = stock.on_shelf().head(20)
    sold, days = UnitOutlook(fit, units, 30).stay(np.array([0.2]))
    daily = np.hstack([UnitOutlook(fit, units, horizon).chance(np.array([0.2])) for horizon in range(1, 366)])
    np.testing.assert_allclose(sold[:, 0], daily[:, -1], atol=0.02)
    np.testing.assert_allclose(days[:, 0], 0.5 + (1 - daily).sum(axis=1), rtol=0.06)


def test_a_higher_holding_cost_calls_for_deeper_discounts(simulation, result):
    dear = answers(simulation.rows, holding_cost_per_day=3)["sell_through"].query("category == 'coats'")
    cheap = result["sell_through"].query("category == 'coats'")
    assert (dear.best_discount >= cheap.best_discount).all()
    assert dear.best_discount.mean() > cheap.best_discount.mean() + 0.1


def test_the_backtest_beats_kaplan_meier_and_is_calibrated(result):
    figures = backtest.figures(result["tally"].groupby(["forecast", "tenth"], as_index=False).sum(numeric_only=True))
    assert figures["backtest", "brier"] < figures["backtest", "brier_kaplan_meier"]
    assert figures["backtest", "calibration_error_at_actual_discounts"] < 0.05


def test_the_backtests_forecasts_know_nothing_of_what_followed(simulation, result):
    rows = simulation.rows
    nothing_sold = rows.assign(sold=rows.sold & (rows.left <= -30), left=rows.left.where(rows.left <= -30))
    tally = answers(nothing_sold)["tally"]
    assert tally.observed.sum() == 0
    np.testing.assert_allclose(tally.predicted, result["tally"].predicted)


def test_days_off_the_shelf_do_not_count_against_a_unit():
    simulation = simulate(units=12_000, bare_share=0.5)

    def errors(*rows):
        units = answers(pd.concat(rows))["sell_through"].set_index("unit_id")
        return units.p_sold - simulation.truth[units.index]

    blind, told = errors(simulation.rows), errors(simulation.rows, simulation.absences)
    assert blind.mean() < -0.03
    assert abs(told.mean()) < 0.015
    assert told.abs().mean() < 0.8 * blind.abs().mean()


def test_row_order_changes_no_digit(simulation, result):
    shuffled = answers(simulation.rows.sample(frac=1, random_state=0), ["new"], holding_cost_per_day=0.3)
    for name, table in result.items():
        pd.testing.assert_frame_equal(shuffled[name], table, check_exact=True)


@pytest.mark.parametrize(
    "units",
    [
        [{"listed": 0}],
        [{"listed": -3, "left": -3, "sold": True}],
        [{"listed": -3000, "store_id": None, "list_price": np.nan}],
        [{"listed": -50, "list_price": 0.0, "day": -60, "discount": 1.0}],
        [{"listed": -9, "day": -9, "hidden": 1}, {"listed": -9, "day": 1, "hidden": -1}],
        [{"unit_id": str(n), "listed": -n, "left": -n, "sold": True} for n in range(300)],
        [{"unit_id": str(n), "listed": -n} for n in range(300)],
    ],
    ids=["new", "sold at once", "old", "free", "never seen", "all sold at once", "none sold"],
)
def test_the_thinnest_histories_get_sane_rows(units):
    stock = stock_of(*units)
    rows = stock.units.join(stock.changes.set_index("unit")).assign(category="c").astype({"product_id": str})
    result = answers(rows, holding_cost_per_day=1)
    assert len(result["sell_through_products"]) == 1
    for table in (result["sell_through"], result["sell_through_products"]):
        if len(table):
            assert table.eval("0 <= p_low <= p_sold <= p_high <= 1").all()
            assert "unreachable" not in set(table.discount_status)


def test_a_discount_of_30_in_the_settings_is_refused():
    with pytest.raises(ValidationError, match=r"write 30% as 0\.3"):
        SellThroughSettings(discounts=[10, 30])
