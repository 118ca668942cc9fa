import numpy as np
import pandas as pd
import pytest
from lifelines import ExponentialFitter, KaplanMeierFitter

from endcap.sell_through.model.survival import life_table, survival_curves, survival_on


def curves_of(start, stop, sold, item=0):
    spells = pd.DataFrame({"start": start, "stop": stop, "sold": sold, "item": item})
    return survival_curves(life_table(spells["item"], spells))


@pytest.mark.parametrize("late_entry", [False, True])
def test_curves_and_bands_equal_lifelines_on_data_with_ties(late_entry):
    rng = np.random.default_rng(1)
    item, sold = rng.integers(8, size=400), rng.random(400) < 0.7
    start = rng.integers(6, size=400) * (rng.random(400) < 0.4) * late_entry
    stop = start + rng.geometric(0.12, 400)
    for number, ours in curves_of(start, stop, sold, item).groupby("item"):
        own = item == number
        theirs = KaplanMeierFitter().fit(stop[own], sold[own], entry=start[own])
        np.testing.assert_allclose(ours.survival, theirs.survival_function_.loc[ours.day].iloc[:, 0], atol=1e-12)
        np.testing.assert_allclose(ours[["low", "high"]], theirs.confidence_interval_.loc[ours.day], atol=1e-12)
        assert ours.median_days.iloc[0] == theirs.median_survival_time_
        exponential = ExponentialFitter().fit(stop[own], sold[own], entry=start[own])
        assert ours.exponential_rate.iloc[0] == pytest.approx(1 / exponential.lambda_, rel=1e-3)


def test_late_entrants_are_not_at_risk_before_they_enter():
    curve = curves_of([0, 0, 3, 3], [2, 4, 5, 6], True).set_index("day")
    assert curve.survival[2] == 0.5
    assert curve.at_risk.tolist() == [2, 3, 2, 1]


def test_a_product_with_one_unit_and_one_with_no_sale_get_rows():
    one, unsold = curves_of([0, 0, 0], [1, 5, 9], [True, False, False], [0, 1, 1]).itertuples()
    assert (one.day, one.survival, one.median_days, one.exponential_rate) == (1, 0, 1, 1)
    assert (unsold.day, unsold.survival, unsold.low, unsold.high, unsold.exponential_rate) == (9, 1, 1, 1, 0)
    assert np.isnan([unsold.median_days, unsold.exponential_median_days, unsold.exponential_p_value]).all()


def test_the_exponential_is_rejected_at_its_stated_rate_if_true_and_nearly_always_if_not():
    rng, item = np.random.default_rng(2), np.repeat(np.arange(400), 100)

    def rejected(days):
        curves = curves_of(0, days.clip(max=60), days <= 60, item)
        return (curves.groupby("item").exponential_p_value.first() < 0.05).mean()

    assert 0.02 < rejected(rng.geometric(0.04, len(item))) < 0.08
    assert rejected(np.ceil(25 * rng.weibull(2, len(item))).astype(int)) > 0.95


def test_a_curve_is_read_as_steps():
    curves = curves_of(0, [2, 4, 6, 3], [True, True, False, True], [0, 0, 0, 1])
    read = survival_on(curves, np.array([0, 1, 0, 0, 7]), np.array([99, 3, 1, 3, 5]))
    np.testing.assert_allclose(read, [1 / 3, 0, 1, 2 / 3, 1])
