"""Till times, on a simulated chain whose shelves run out of a known stock."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from endcap.shelf_state.model.calendar import HOURS
from endcap.shelf_state.model.facts import FactKind
from endcap.shelf_state.model.purchases import count_purchases
from endcap.shelf_state.model.shelves import shelves_in
from tests.shelf_state.chains import calendar, coded, judged, rows, sales, timed

SHAPE = (12, 4, 60)
OPEN = range(8, 21)
BREAKFAST = 11


@pytest.fixture(scope="module")
def chain():
    """Demand and sales by the hour. P00 in S0 is short on most days, and the last product sells only in the morning."""
    rng = np.random.default_rng(0)
    rate = np.zeros((*SHAPE, HOURS))
    rate[..., OPEN] = 1.5
    rate[BREAKFAST, ..., 12:] = 0
    demand = rng.poisson(rate)
    stock = np.where(rng.random(SHAPE) < 0.1, rng.integers(4, 20, SHAPE), 99)
    stock[0, 0] = np.where(rng.random(SHAPE[2]) < 0.7, 9, 99)
    stock[1, 0, -1] = 6
    stock[BREAKFAST] = 99
    sold = np.diff(np.minimum(demand.cumsum(axis=-1), stock[..., None]), prepend=0)
    return demand, sold, demand.sum(axis=-1) >= stock


@pytest.fixture(scope="module")
def tables(chain):
    return judged(timed(chain[1]), calendar(SHAPE, hours=OPEN), state_days=SHAPE[2])


def test_the_chance_of_being_out_at_close_is_sharp_and_calibrated(chain, tables):
    out = chain[2].ravel()
    chance = tables["shelf_states"].p_out_at_close
    assert average_precision_score(out, chance) > 0.85
    assert chance.sum() / out.sum() == pytest.approx(1, abs=0.25)


def test_the_hour_and_the_rest_of_the_days_sales_are_found(chain, tables):
    demand, sold, _ = chain
    day = tables["shelf_states"].query("store_id == 'S0' and product_id == 'P01'").iloc[-1]
    assert day.ran_out_hour == np.flatnonzero(sold[1, 0, -1]).max() and day.state == "healthy"
    assert tables["shelf_states"].lost_after_running_out.sum() == pytest.approx((demand - sold).sum(), rel=0.2)
    assert set(tables["shelf_history"].state) == {"sold_out"}


def test_a_shelf_that_keeps_selling_out_early_is_to_order_more(tables):
    task = tables["tasks"].loc["S0", "P00"]
    assert task.action.startswith("Order more") and "The last sale typically comes between 1" in task.evidence


def test_a_morning_product_has_not_run_out(tables):
    days = tables["shelf_states"].query("product_id == 'P11'")
    assert days.lost_units.sum() < 0.05 * days.units.sum() and ("S0", "P11") not in tables["tasks"].index


def test_till_lines_that_hold_a_part_of_the_sales_tell_no_hours(chain):
    units = chain[1].sum(axis=-1)
    only_at_nine = rows(FactKind.HOURS, units > 3, 2**9, 1)
    states = judged([sales(units), only_at_nine], calendar(SHAPE, hours=OPEN))["today"]
    assert states.ran_out_hour.isna().all()


def test_one_time_for_all_lines_is_no_time():
    assert (calendar(SHAPE, hours=[0]).last_hour == -1).all()


def in_bursts():
    """Shelves that never run out. Each day's customers come within the same three hours."""
    rng = np.random.default_rng(0)
    middle = rng.integers(OPEN.start, OPEN.stop, (*SHAPE, 1))
    hour = np.arange(HOURS)
    return rng.poisson(1.5 * ((abs(hour - middle) <= 1) & np.isin(hour, OPEN)))


def test_bursts_of_trade_are_no_sell_outs():
    sold = in_bursts()
    answer = judged(timed(sold), calendar(SHAPE, hours=OPEN), state_days=SHAPE[2])
    assert answer["shelf_states"].lost_units.sum() < 0.02 * sold.sum()
    assert answer["shelf_states"].ran_out_hour.notna().mean() < 0.002


def test_till_times_show_how_many_units_a_purchase_holds():
    rng = np.random.default_rng(0)
    purchases = rng.poisson(0.15 * np.isin(np.arange(HOURS), OPEN), (*SHAPE, HOURS))
    units = rng.binomial(5 * purchases, 0.4) + purchases  # From 1 to 6 units each, and 3 on average.
    (shelves,) = shelves_in(coded(*timed(units)), calendar(SHAPE, hours=OPEN))
    _, size = count_purchases(shelves, shelves.watched)
    assert size.mean() == pytest.approx(3, rel=0.15)


def test_one_clear_sell_out_is_found_in_a_chain_that_has_no_others():
    sold = np.random.default_rng(0).poisson(3 * np.isin(np.arange(HOURS), OPEN), (*SHAPE, HOURS))
    sold[0, 0, -1, 11:] = 0
    answer = judged(timed(sold), calendar(SHAPE, hours=OPEN))
    assert answer["today"].p_out_at_close["S0", "P00"] > 0.5
    assert list(answer["tasks"].index) == [("S0", "P00")]
