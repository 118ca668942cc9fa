"""Demand as real tills show it: lots, bursts, days off and ends. None of these is an outage."""

import numpy as np
import pytest

from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.model.facts import FactKind
from tests.shelf_state.chains import about_product, calendar, judged, rows, sales

ONE_STORE = (30, 1, 200)
CHAIN = (10, 6, 200)
SHELF = ("S0", "P00")


def poisson(mean, shape=ONE_STORE):
    return np.random.default_rng(0).poisson(mean, shape).astype(float)


def run(units, *others, **settings):
    return judged([sales(units), *others], calendar(units.shape), **settings)


def lost_share(tables, units):
    return tables["shelf_history"].lost_units.sum() / units.sum()


@pytest.mark.parametrize("unit", [1000, 6, 0.001])
def test_the_answer_is_the_same_in_any_unit(unit):
    units = poisson(np.geomspace(0.2, 60, 30)[:, None, None])
    units[::4, 0, -3:] = 0
    plain = run(units)["today"]
    scaled = run(units * unit)["today"]
    np.testing.assert_allclose(scaled.p_empty, plain.p_empty, atol=1e-3)
    np.testing.assert_allclose(scaled.lost_units / unit, plain.lost_units, rtol=1e-2, atol=1e-4)


def test_a_day_without_bananas_is_an_empty_shelf():
    units = poisson(3)
    units[0, 0] = np.random.default_rng(1).normal(30, 5, 200).round(3)
    units[0, 0, -1] = 0
    today = run(units)["today"].loc[SHELF]
    assert today.p_empty > 0.95 and today.lost_units == pytest.approx(30, rel=0.15)


def test_goods_bought_in_sixes_lose_nothing():
    units = 6 * poisson(0.5)
    tables = run(units)
    assert lost_share(tables, units) < 0.01 and len(tables["tasks"]) <= 1


def test_unrecorded_promotions_and_drift_lose_next_to_nothing():
    rng = np.random.default_rng(2)
    promoted = (rng.random((30, 1, 30)) < 0.12).repeat(7, axis=2)[..., :200]
    drift = np.exp(rng.normal(0, 0.04, ONE_STORE).cumsum(axis=2))
    units = poisson(drift * np.where(promoted, 6, 1))
    assert lost_share(run(units), units) < 0.01


def test_a_stores_day_off_is_healthy():
    units = poisson(8, CHAIN)
    units[0, 0, ::-7] = 0
    tables = run(units)
    assert tables["today"].p_healthy[SHELF] > 0.9 and lost_share(tables, units) < 1e-3 and tables["tasks"].empty


def test_a_day_far_under_the_usual_is_first_a_sign_of_running_out():
    units = poisson(20)
    units[0, 0, -1] = 2
    tables = run(units)
    assert tables["today"].p_out_at_close[SHELF] > 0.5 > tables["today"].p_empty[SHELF]
    assert tables["tasks"].action.to_dict() == {SHELF: "Check the shelf; it probably ran out"}


def test_weeks_far_under_the_usual_are_a_drop_in_demand():
    units = poisson(20)
    units[0, 0, -12:] = [4, 5, 3, 6, 4, 5, 4, 3, 5, 6, 4, 4]
    assert run(units)["tasks"].action[SHELF].startswith("Review the price")


def test_sales_alone_name_no_cause():
    units = poisson(5)
    units[0, 0, -12:] = 0
    tables = run(units)
    task = tables["tasks"].loc[SHELF]
    assert (task.action, task.cause_known, task.state) == ("Check the shelf; the cause is unknown", False, "shelf_oos")
    assert tables["shelf_history"].query("product_id == 'P00'").lost_units.sum() == pytest.approx(60, rel=0.2)


def assert_ended(tables):
    assert tables["today"].state[SHELF] == "ended" and SHELF not in tables["tasks"].index
    assert tables["shelf_history"].query("store_id == 'S0' and product_id == 'P00'").empty


def test_a_product_that_sold_on_one_day_has_ended():
    units = poisson(3)
    units[0, 0] = 0
    units[0, 0, 100] = 21
    assert_ended(run(units))


def test_stock_that_has_sold_nowhere_for_weeks_has_ended_but_in_one_store_it_is_missing():
    units = poisson(3, CHAIN)
    units[0, :, -45:] = 0
    units[1, 0, -45:] = 0
    tables = run(units, rows(FactKind.INVENTORY, np.ones(CHAIN, bool), 40))
    assert_ended(tables)
    assert tables["today"].p_empty["S0", "P01"] > 0.9


def test_a_season_that_came_back_lost_nothing_in_between():
    units = poisson(3)
    units[0, 0, 40:160] = 0
    tables = run(units)
    assert tables["today"].state[SHELF] == "healthy" and tables["shelf_history"].query("product_id == 'P00'").empty


WEEKS_LAST_DAYS = np.arange(364, -1, -7)
SIGNS = {
    "category": about_product(FactKind.CATEGORY, 0, WEEKS_LAST_DAYS, np.where(WEEKS_LAST_DAYS > 350, 5, 300)),
    "last year": about_product(FactKind.YEAR_AGO, 0, amount=30),
    "catalogue": about_product(FactKind.SEASON_END, 0, day=354),
}


@pytest.mark.parametrize("sign", SIGNS)
def test_a_sign_tells_an_end_from_an_outage(sign):
    units = poisson(4, (10, 1, 365))
    units[0, 0, :200] = units[0, 0, -10:] = 0
    assert run(units)["today"].p_empty[SHELF] > 0.8
    assert_ended(run(units, SIGNS[sign]))


def test_a_report_of_an_end_closes_the_task_until_the_product_sells_again():
    units = poisson(5, CHAIN)
    reported = np.zeros(CHAIN, bool)
    units[0, 0, -9:] = units[1, 0, 50:150] = units[1, 0, -6:] = 0
    reported[0, 0, -3] = reported[1, 0, 50] = True
    tables = run(units, rows(FactKind.SHELF_REPORTS, reported, FINDINGS.index("ended"), 0), sources=["store"])
    assert tables["today"].p_ended[SHELF] == 1
    assert tables["tasks"].index.tolist() == [("S0", "P01")]


def test_each_product_has_its_own_rate_of_outages():
    rng = np.random.default_rng(3)
    units = poisson(5, (20, 6, 200))
    units[:10] *= rng.random((10, 6, 200)) > 0.12
    units[:, 0, -3:] = [5, 5, 0]
    today = run(units)["today"].p_empty["S0"]
    assert today[:10].mean() > 0.5 > 2 * today[10:].mean()
