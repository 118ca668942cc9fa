import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endcap.errors import EndcapError
from endcap.lake.inputs import FINDINGS
from endcap.shelf_state.priors import Priors
from endcap.shelf_state.tables import STATES
from endcap.shelf_state.what_if import Report, posterior

STEADY = [5, 4, 6, 5, 7, 3, 5] * 4
STOPPED = STEADY + [0] * 9
CHANCES = [f"p_{state}" for state in STATES]


@pytest.mark.parametrize(
    ("report", "state"),
    [
        (Report("empty_shelf"), "shelf_oos"),
        (Report("cannot_ship", "warehouse"), "dc_oos"),
        (Report("reset"), "not_carried"),
        (Report("in_backroom"), "backroom"),
    ],
)
def test_a_report_settles_the_cause_of_nine_zero_days(report, state):
    assert posterior(STOPPED, [report]).state.iloc[-1] == state


def test_an_empty_shelf_report_in_a_week_with_sales_is_not_believed():
    before, after = (posterior(STEADY, reports).iloc[-3] for reports in ([], [Report("empty_shelf", day=-3)]))
    assert before.p_empty < after.p_empty < 0.01


def test_a_reliable_source_counts_for_more():
    priors = Priors(source_reliability={"auditor": 0.95})
    store, auditor = (posterior(STOPPED, [Report("reset", name)], priors=priors) for name in ("store", "auditor"))
    assert auditor.p_not_carried.iloc[-1] > store.p_not_carried.iloc[-1]


def test_nine_zero_days_mean_much_for_a_fast_seller_and_little_for_a_slow_one():
    assert posterior([10] * 70 + [0] * 9).p_empty.iloc[-1] > 0.99
    assert posterior([0, 0, 0, 0, 0, 0, 1] * 10 + [0] * 9).p_empty.iloc[-1] < 0.15


def test_earlier_days_are_judged_with_hindsight():
    selling = [5, 2, 6, 4, 9, 3, 1] * 4
    that_day, a_week_later = (posterior(selling + [0] * days).p_empty[len(selling)] for days in (1, 8))
    assert that_day < 0.7 < 0.85 < a_week_later


def test_an_outage_does_not_drag_demand_down():
    assert posterior(STEADY * 2 + [0] * 60, on_hand=[50] * 116).lost_units.iloc[-1] == pytest.approx(5, rel=0.15)


def test_days_before_the_first_sign_and_days_without_data_are_no_outage():
    days = posterior([0] * 30 + STEADY + [np.nan] * 9)
    assert days.index[0] == 30 and set(days.state) == {"healthy"} and days.lost_units.iloc[-9:].sum() == 0


@pytest.mark.parametrize(
    ("units", "on_hand"),
    [
        ([3, 1, 4, 2, 5, 3], ()),
        ([2], ()),
        ([5] * 60, ()),
        ([0] * 60, [12] * 60),
        (STEADY, -np.cumsum(STEADY)),
        (STEADY, [0] * len(STEADY)),
        ([0.31, 0.22, 0.47, 0.18] * 15, ()),
        ([*STEADY, -2], ()),
        ([40_000, 52_000, 47_000] * 9, ()),
    ],
    ids=["six days", "one day", "constant", "never sold", "negative book", "empty book", "weighed", "returns", "huge"],
)
def test_odd_series_are_healthy(units, on_hand):
    days = posterior(units, on_hand=on_hand)
    assert len(days) == len(units) and days.drop(columns="ran_out_hour").notna().all().all()
    assert set(days.state) == {"healthy"} and days.lost_units.sum() < 0.02 * np.sum(units) + 0.1


def test_a_weighed_product_that_stops_is_noticed():
    today = posterior([0.31, 0.22, 0.47, 0.18] * 15 + [0] * 5).iloc[-1]
    assert today.p_empty > 0.9 and today.lost_units == pytest.approx(0.3, rel=0.25)


def test_empty_books_tell_on_the_first_day_what_sales_need_weeks_for():
    slow = [1, 0, 0] * 10 + [1, 0]
    assert posterior(slow, on_hand=11 - np.cumsum(slow)).p_empty.iloc[-1] > 0.9 > 0.2 > posterior(slow).p_empty.iloc[-1]


@given(
    units=st.lists(st.sampled_from([0, 0, 0, 1, 2, 30, -1, 0.4, np.nan]), min_size=5, max_size=40),
    reports=st.lists(st.builds(Report, st.sampled_from(FINDINGS), st.sampled_from("abc"), st.integers(-5, -1))),
    seed=st.integers(0, 99),
)
def test_chances_sum_to_one_whatever_the_reports_order_and_sources_names(units, reports, seed):
    rng = np.random.default_rng(seed)
    book = rng.choice([0, 3, 20, -2, np.nan], len(units) + 1)
    renamed = dict(zip("abc", rng.permutation(["warehouse", "store", "agency"]), strict=True))
    shuffled = [reports[at]._replace(source=renamed[reports[at].source]) for at in rng.permutation(len(reports))]
    one, other = (posterior([1, *units], filed, on_hand=book)[CHANCES] for filed in (reports, shuffled))
    np.testing.assert_allclose(one.sum(axis=1, skipna=False), 1)
    pd.testing.assert_frame_equal(one, other, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"units": []}, "units must be"),
        ({"units": [0, 0]}, "neither a sale nor stock"),
        ({"units": [1, 2], "on_hand": [1]}, "on_hand has 1 days"),
        ({"units": [1], "reports": [Report("gone")]}, "'gone' is no finding"),
        ({"units": [1], "reports": [Report("reset", day=5)]}, "lies outside"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(EndcapError, match=message):
        posterior(**arguments)
